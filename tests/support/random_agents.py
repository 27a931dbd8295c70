"""Random graphs that use all that a replay must serve. Each part can be changed a little.

`python -m support.random_agents URL SEED...` runs one graph for each seed, as a program would.
"""

import asyncio
import random
import sys
import time
import uuid
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta

import httpx
import requests
from langgraph.config import get_store
from langgraph.graph import START, StateGraph
from langgraph.store.memory import InMemoryStore
from support.fake_model import FakeModel, ask
from support.outside_graphs import Shelf, State, Vectors, count_words, really, writer

MODEL = FakeModel(respond=lambda messages: f"{messages[-1].text[:40]} {really('model')}")
_CLIENT = httpx.Client()


def _remember(n):
    key = uuid.uuid4().hex
    get_store().put(("notes",), key, {"n": n})
    return get_store().get(("notes",), key).updated_at


def _in_a_pool(n):
    with ThreadPoolExecutor() as pool:
        return list(pool.map(lambda _: MODEL.invoke(f"{n} {uuid.uuid4()}").text, range(3)))


# Each is given the server's URL and a number, and does something else for another number.
PARTS = [
    lambda url, n: str(datetime.now() + timedelta(seconds=n)),
    lambda url, n: time.time() + n / 1000,
    lambda url, n: str(uuid.uuid5(uuid.uuid4(), str(n))),
    lambda url, n: random.random() + n,
    lambda url, n: MODEL.invoke(f"At {datetime.now(UTC):%M:%S.%f} for {uuid.uuid4().hex[:6]}: {n}").text,
    lambda url, n: [chunk.text for chunk in MODEL.stream(str(n))],
    lambda url, n: count_words.invoke({"text": str(n)}).most_common(),
    lambda url, n: _CLIENT.post(url, json={"at": time.time(), "n": n}).json(),
    lambda url, n: requests.get(f"{url}/pieces", {"id": str(uuid.uuid4()), "n": n}).text,
    lambda url, n: Shelf().invoke(str(n)),
    lambda url, n: Vectors().embed_query(str(n)),
    lambda url, n: _remember(n),
    lambda url, n: _in_a_pool(n),
    lambda url, n: writer("file").invoke(ask(str(n)))["files"],
]


def random_graph(url, seed, change=False):
    """With `change`, one part of one node is given another number."""
    chance = random.Random(seed)
    layers = [
        [f"n{layer}{at}" for at in range(chance.randint(1, 3))] for layer in range(chance.randint(1, 3))
    ]
    work = {name: chance.choices(PARTS, k=chance.randint(1, 3)) for layer in layers for name in layer}
    changed_node, is_async = chance.choice(list(work)), chance.random() < 0.3
    changed_part = chance.randrange(len(work[changed_node]))

    def node_for(name):
        def node(state):
            numbers = (change and (name, at) == (changed_node, changed_part) for at in range(3))
            return {"out": [part(url, int(n)) for part, n in zip(work[name], numbers)]}

        async def in_a_coroutine(state):
            return await asyncio.to_thread(node, state)

        inner = in_a_coroutine if is_async else node
        subgraph = StateGraph(State).add_node("inner", inner).add_edge(START, "inner")
        return subgraph.compile() if chance.random() < 0.3 else inner

    builder = StateGraph(State)
    for before, layer in zip([START, *layers], layers):
        for name in layer:
            builder.add_node(name, node_for(name)).add_edge(before, name)
    return builder.compile(store=InMemoryStore()), changed_node, is_async


if __name__ == "__main__":
    for seed in sys.argv[2:]:
        graph, _, is_async = random_graph(sys.argv[1], int(seed))
        given = ask(), {"configurable": {"thread_id": f"seed {seed}"}}
        asyncio.run(graph.ainvoke(*given)) if is_async or int(seed) % 2 else graph.invoke(*given)
