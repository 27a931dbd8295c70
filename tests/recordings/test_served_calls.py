"""A call that is served does all that the real one did, and what cannot be served does not run."""

import asyncio
import os
import queue
import sqlite3
import subprocess
import sys
import threading
from collections import Counter, OrderedDict, defaultdict
from contextlib import closing
from multiprocessing.pool import ThreadPool
from types import SimpleNamespace

import pandas as pd
import psycopg
import pytest
from langchain_core.messages import AIMessageChunk
from langchain_core.outputs import ChatGenerationChunk
from langchain_core.runnables import RunnableLambda
from langchain_core.tools import tool
from langgraph.config import get_stream_writer
from langgraph.store.memory import InMemoryStore
from support.fake_model import FakeModel, ask
from support.outside_graphs import count_words, really, writer
from support.replays import chain, changing, difference, giving, recorded, without_effects
from support.running import cli

from loopscope.recordings import reader


def test_a_tool_writes_to_the_state_the_store_and_the_stream(path):
    def graph(store):
        def work(state):
            events = writer("a").stream(ask(), stream_mode=["custom", "values"])
            return {"x": [data if mode == "custom" else data.get("files") for mode, data in events]}

        return chain(work=work).copy({"store": store})

    recorded(graph(real := InMemoryStore()), path, ask())
    assert {"wrote": "a"} in reader.load(path).steps[-1].state["x"]
    assert without_effects(path, graph(served := InMemoryStore())) is None
    assert served.get(("files",), "a").value == real.get(("files",), "a").value


class Row:
    def __init__(self, **fields):
        vars(self).update(fields)


class Rows(list):
    pass


TABLE = pd.DataFrame(
    {
        "n": [1, 2],
        "x": [0.1, float("nan")],
        "at": pd.to_datetime(["2024-01-02", None], utc=True),
        "kind": pd.Categorical(["a", "b"]),
        "name": ["ann", None],
    }
)
RESULTS = {
    "a Counter": (Counter("aab"), lambda one: one.most_common(1)),
    "an OrderedDict": (OrderedDict(a=1, b=2), lambda one: one.popitem(last=False)),
    "a defaultdict": (defaultdict(list, a=[1]), lambda one: one["missing"]),
    "a list of its own": (Rows([1]), lambda one: one[0]),
    "an object": (Row(inner=SimpleNamespace(n=(1, 2))), lambda one: one.inner.n),
    "a table": (TABLE, lambda one: [one.to_csv(), str(one.dtypes)]),
    "a grouped table": (TABLE.groupby(["kind", "n"]).x.sum(), lambda one: one.to_string()),
}


@pytest.mark.parametrize("as_an_artifact", [False, True])
@pytest.mark.parametrize("name", RESULTS)
def test_a_result_has_its_own_type(name, as_an_artifact, path):
    result, use = RESULTS[name]

    @tool(response_format="content_and_artifact" if as_an_artifact else "content")
    def fetch():
        """Fetches."""
        really("fetch")
        copy = result.copy() if isinstance(result, dict) else result
        return ("Fetched", copy) if as_an_artifact else copy

    def work():
        call = {"type": "tool_call", "name": "fetch", "args": {}, "id": "1"}
        got = fetch.invoke(call).artifact if as_an_artifact else fetch.invoke({})
        return [type(got).__name__, use(got)]

    assert changing(path, work) is None
    assert reader.load(path).unrecorded() == []


class InBlocks(FakeModel):
    def _stream(self, *given, **named):
        really("model")
        for block in ({"type": "reasoning", "reasoning": "Hm"}, *({"type": "text", "text": x} for x in "ab")):
            yield ChatGenerationChunk(message=AIMessageChunk([block]))


async def inner_events():
    events = (lambda text: text) | FakeModel(respond=lambda _: f"Reply {really('model')}")
    streamed = [one async for one in events.astream_events("q") if one["event"] == "on_chat_model_stream"]
    return [one["data"]["chunk"].text for one in streamed]


async def tokens_of_invoke():
    model = FakeModel(respond=lambda _: f"Reply {really('model')}")

    async def call(text):
        return await model.ainvoke(text)

    events = RunnableLambda(call).astream_events("q")
    return [one["data"]["chunk"].text async for one in events if one["event"] == "on_chat_model_stream"]


def in_blocks():
    chunks = list(InBlocks(respond=str, output_version="v1").stream("q"))
    return [[chunk.content for chunk in chunks], sum(chunks[1:], chunks[0]).content]


@pytest.mark.parametrize("work", [inner_events, tokens_of_invoke, in_blocks])
def test_a_reply_comes_in_its_chunks(work, path):
    assert changing(path, work) is None
    assert len(reader.load(path).steps[-1].state["x"][0 if work is in_blocks else slice(None)]) > 2


def count(text="a"):
    return dict(count_words.invoke({"text": text}))


def on_a_new_thread():
    results = []
    thread = threading.Thread(target=lambda: results.append(count()))
    thread.start()
    thread.join()
    return results


def test_a_tool_is_served_on_other_threads(path):
    with ThreadPool(2) as pool:
        ways = [
            on_a_new_thread,
            lambda: pool.apply(count),
            lambda: [pool.map(count, "aaa"), pool.starmap(count, ["a", "b"]), list(pool.imap(count, "ab"))],
        ]
        assert [changing(path, way) for way in ways] == [None] * 3


def test_a_tool_on_a_thread_that_cannot_be_followed_is_named_and_refused(path):
    jobs, results = queue.Queue(), queue.Queue()

    def serve():
        while jobs.get():
            try:
                results.put(count())
            except OSError as error:
                results.put(str(error))

    threading.Thread(target=serve, daemon=True).start()
    found = changing(path, lambda: (jobs.put(True), results.get())[1])
    jobs.put(False)
    assert (found.node, "a thread that the node did not start" in found.got) == ("work", True)
    assert "work used a model or a tool on a thread" in reader.load(path).unrecorded()[0]


def write_to(file):
    with closing(sqlite3.connect(file)) as database, database:
        database.cursor().execute("INSERT INTO paid VALUES (1)")


@pytest.mark.parametrize(
    ("work", "named"),
    [
        (lambda file: subprocess.run([sys.executable, "-c", ""]).returncode, "a subprocess (python"),
        (lambda file: os.system("true"), "a subprocess (true)"),
        (write_to, "the SQLite database shop.db"),
    ],
)
def test_what_cannot_be_recorded_is_named_and_then_refused(work, named, path, tmp_path):
    with closing(sqlite3.connect(file := tmp_path / "shop.db")) as database:
        database.execute("CREATE TABLE paid (n)")
        graph = giving(lambda: work(file))
        [sentence] = reader.load(recorded(graph, path, ask())).unrecorded()
        paid = database.execute("SELECT * FROM paid").fetchall()
        found = difference(path, graph)
        assert (sentence.startswith(f"work used {named}"), found.node, named in found.got) == (
            True,
            "work",
            True,
        )
        assert database.execute("SELECT * FROM paid").fetchall() == paid
    assert difference(path, graph, live_tools=True) is None


def test_postgres_is_named_and_then_refused(postgres_url, path):
    with psycopg.connect(postgres_url, autocommit=True) as database:
        found = changing(path, lambda: database.execute("SELECT 1").fetchone())
    assert ("a Postgres database" in found.got, len(reader.load(path).unrecorded())) == (True, 1)


def test_what_a_tool_uses_is_not_named_unless_it_is_in_its_result(path):
    @tool
    def shell(lock: bool):
        """Runs a command."""
        os.system("true")
        return threading.Lock() if lock else "Done"

    assert changing(path, lambda: shell.invoke({"lock": False})) is None
    assert reader.load(path).unrecorded() == []
    recorded(giving(lambda: bool(shell.invoke({"lock": True}))), path, ask())
    assert reader.load(path).unrecorded() == [
        "work used a lock in the result of shell, which cannot be recorded."
    ]


def test_the_command_that_records_names_the_node(project):
    node = "lambda state: {'messages': [subprocess.getoutput('echo hi')]}"
    project(
        {
            "app.py": f"""
                import subprocess
                from langgraph.graph import START, MessagesState, StateGraph
                graph = StateGraph(MessagesState).add_node("greet", {node}).add_edge(START, "greet").compile()
            """
        }
    )
    assert (
        "greet used a subprocess (echo)"
        in cli("run", "app.py:graph", "--input", "x", "--record", "a.json").err
    )


SECRET = "sk-proj-0123456789abcdefghij"


class CountsAsItGoes(FakeModel):
    def _stream(self, *given, **named):
        for at in range(0, len(SECRET), 7):
            yield ChatGenerationChunk(
                message=AIMessageChunk(SECRET[at : at + 7], response_metadata={"at": at})
            )


@tool
def tells():
    """Streams a key."""
    for at in range(0, len(SECRET), 7):
        get_stream_writer()({"piece": SECRET[at : at + 7]})


@pytest.mark.parametrize(
    "work", [lambda: bool(list(CountsAsItGoes(respond=str).stream("q"))), lambda: tells.invoke({})]
)
def test_a_secret_is_not_kept_in_pieces(work, path):
    assert changing(path, work) is None
    assert SECRET[7:14] not in path.read_text()


def test_a_read_of_sqlite_is_named_and_made_again(path, tmp_path):
    def work():
        with closing(sqlite3.connect(tmp_path / "shop.db")) as database:
            database.set_trace_callback((heard := []).append)
            return [database.execute("WITH one AS (SELECT 1) SELECT * FROM one").fetchall(), len(heard)]

    assert changing(path, work) is None
    assert (reader.load(path).steps[-1].state["x"], len(reader.load(path).unrecorded())) == ([[[1]], 1], 1)


def test_calls_that_are_taken_as_they_come_end_in_the_same_order(path):
    @tool
    async def slow(ms: int) -> int:
        """Takes its time."""
        await asyncio.sleep(ms / 1000)
        return ms

    async def work():
        return [await one for one in asyncio.as_completed([slow.ainvoke({"ms": ms}) for ms in (150, 1, 75)])]

    assert changing(path, work) is None
