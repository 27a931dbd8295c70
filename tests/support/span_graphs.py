"""Graphs with every kind of span. Run as a program, this calls each of them in the way that it is told."""

import asyncio
import contextlib
import itertools
import sys
from typing import Annotated

from langchain.agents import create_agent
from langchain.agents.middleware import ModelRetryMiddleware, dynamic_prompt, wrap_model_call, wrap_tool_call
from langchain_core.caches import InMemoryCache
from langchain_core.embeddings import DeterministicFakeEmbedding
from langchain_core.messages import AIMessage
from langchain_core.tools import tool
from langchain_core.vectorstores import InMemoryVectorStore
from langgraph.cache.memory import InMemoryCache as NodeCache
from langgraph.channels import UntrackedValue
from langgraph.config import get_store
from langgraph.graph import END, START, MessagesState, StateGraph
from langgraph.prebuilt import InjectedState, ToolNode
from langgraph.store.memory import InMemoryStore
from langgraph.types import CachePolicy, Command, RetryPolicy
from support.fake_model import FakeModel, ask, scripted
from support.small_graphs import agent, delegating
from typing_extensions import TypedDict


def one_node(node, state=MessagesState, **options):
    return StateGraph(state).add_node("work", node, **options).add_edge(START, "work")


def retried_and_caught():
    attempts = itertools.count()

    @tool
    def broken() -> str:
        """Always fails."""
        raise KeyError("no such row")

    def work(state):
        if not next(attempts):
            raise ConnectionError("first try")
        with contextlib.suppress(KeyError):
            broken.invoke({})

    return one_node(work, retry_policy=RetryPolicy(initial_interval=0, jitter=False)).compile()


class Narrow(TypedDict):
    score: int


class Scored(MessagesState):
    score: int
    handle: Annotated[str, UntrackedValue]


def routed():
    def narrow(state: Narrow):
        return "last"

    def wide(state):
        return END

    builder = one_node(lambda state: {"score": 3, "handle": "never-" + "stored"}, Scored)
    builder.add_node("last", lambda state: {}).add_conditional_edges("work", narrow)
    return builder.add_conditional_edges("last", wide).compile()


def with_middleware():
    attempts = itertools.count()

    @dynamic_prompt
    def polite(request):
        return "Be polite."

    @wrap_tool_call
    def shouting(request, handler):
        reply = handler(request)
        reply.content = reply.content.upper()  # in place
        return reply

    @tool
    def greet(times: int, state: Annotated[dict, InjectedState], config: str = "", name: str = "you") -> str:
        """Greets."""
        return f"hello {name}"

    def respond(messages):
        if not next(attempts):
            raise TimeoutError("busy")
        return "Done." if messages[-1].type == "tool" else [("greet", {"times": "2", "config": "night"})]

    middleware = [polite, ModelRetryMiddleware(initial_delay=0, jitter=False), shouting]
    return create_agent(FakeModel(respond=respond), [greet], middleware=middleware)


def retrieving():
    texts = InMemoryVectorStore.from_texts(["Tea is 3 EUR."], DeterministicFakeEmbedding(size=8))

    def work(state):
        found = texts.as_retriever().invoke("price of tea")
        get_store().put(("prices",), "tea", {"text": found[0].page_content})
        get_store().get(("prices",), "tea")

    return one_node(work).compile(store=InMemoryStore())


def priced():
    usage = {
        "input_tokens": 1000,
        "output_tokens": 100,
        "total_tokens": 1100,
        "input_token_details": {"cache_read": 400, "cache_creation": 200},
        "output_token_details": {"reasoning": 30},
    }

    def answering(name, **fields):
        return scripted(
            AIMessage("Yes.", usage_metadata=usage, response_metadata={"model_name": name}), **fields
        )

    known, unknown = answering("claude-sonnet-4-5", cache=InMemoryCache()), answering("home-made")

    def twice(state):
        for _ in range(2):
            known.invoke("Same?")

    def other(state):
        unknown.invoke("Hi")

    return one_node(twice).add_node(other).add_edge("work", "other").compile()


class Private(MessagesState):
    aside: Annotated[list, UntrackedValue]
    handle: Annotated[str, UntrackedValue]


def private():
    @tool
    def greet(who: Annotated[str, InjectedState("handle")]) -> str:
        """Greets."""
        return "hello"

    def work(state):
        call = AIMessage("", tool_calls=[{"name": "greet", "args": {}, "id": "1"}])
        secret = "never-" + "stored"
        return Command(update={"aside": [AIMessage(secret)], "handle": secret, "messages": [call]})

    return one_node(work, Private).add_node(ToolNode([greet])).add_edge("work", "tools").compile()


def cached():
    builder = StateGraph(Scored).add_node(
        "work", lambda state: {"score": 7}, cache_policy=CachePolicy(key_func=lambda _: "k")
    )
    builder.add_sequence([("between", lambda state: {})]).add_edge(START, "work").add_edge("work", "between")
    attempts = itertools.count()
    builder.add_conditional_edges("between", lambda state: END if next(attempts) else "work")
    return builder.compile(cache=NodeCache())


def swapping():
    class Model(FakeModel):
        temperature: float = 0

    @wrap_model_call
    def hotter(request, handler):
        headers = {"Authorization": "Bearer never-" + "stored", "x-tenant": "acme"}
        model = request.model.model_copy(update={"temperature": 1.5})
        return handler(request.override(model=model, model_settings={"extra_headers": headers}))

    return create_agent(Model(respond=lambda messages: "Hi"), middleware=[hotter])


GRAPHS = {
    **{make.__name__: make for make in (private, cached, swapping)},
    "agent": agent,
    "delegating": lambda: delegating(questions=("one", "two")),
    **{make.__name__: make for make in (retried_and_caught, routed, with_middleware, retrieving, priced)},
}

if __name__ == "__main__":
    for name, make in GRAPHS.items():
        graph, given = make(), ask(name)
        is_async = sys.argv[1] == "ainvoke" and name not in ("with_middleware", "swapping")
        asyncio.run(graph.ainvoke(given)) if is_async else graph.invoke(given)
