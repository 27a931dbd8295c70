"""The ways in which docs/limits.md says that a stepped run can differ from `invoke`."""

import asyncio
import sqlite3
import time
from contextlib import closing
from typing import Annotated, Any, TypedDict

import pytest
from langgraph.channels import UntrackedValue
from langgraph.channels.transcript import TranscriptChannel
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.checkpoint.serde.jsonplus import JsonPlusSerializer
from langgraph.errors import NodeTimeoutError
from langgraph.store.memory import InMemoryStore
from support.small_graphs import Inner, Log, nested, run_to, walk, wired

from loopscope import Debugger
from loopscope.runtime.instruments.hints import hint_for

THREAD = {"configurable": {"thread_id": "t"}}


class Loose(TypedDict, total=False):
    value: Any
    scratch: Annotated[Any, UntrackedValue]
    seen: str


class Opaque:
    pass


def test_the_graphs_own_serializer_is_not_used():
    saver = InMemorySaver(serde=JsonPlusSerializer(pickle_fallback=True))
    graph = wired("START>a", Loose, a=lambda state: {"value": Opaque()}).compile(saver)
    assert isinstance(graph.invoke({"value": 0}, THREAD)["value"], Opaque)
    with Debugger(graph) as d:
        d.start({"value": 0})
        assert "not msgpack serializable" in str(d.run().error)


def test_a_transcript_channel_fails_with_a_hint():
    class Chat(TypedDict):
        messages: Annotated[list, TranscriptChannel]

    graph = wired("START>a", Chat, a=lambda _: {"messages": [("ai", "hello")]}).compile(InMemorySaver())
    assert len(graph.invoke({"messages": ["hi"]}, THREAD)["messages"]) == 2
    with Debugger(graph) as d:
        assert "Use add_messages" in hint_for(d.start({"messages": ["hi"]}).error, None)


def test_a_connection_that_is_bound_to_the_importing_thread_fails():
    with closing(sqlite3.connect(":memory:")) as connection:
        graph = wired("START>a", a=lambda state: {"value": connection.execute("SELECT 1").fetchone()[0]})
        assert graph.compile().invoke({"value": 0})["value"] == 1
        with Debugger(graph.compile()) as d:
            d.start({"value": 0})
            error = d.run().error
    assert isinstance(error, sqlite3.ProgrammingError)
    assert "check_same_thread=False" in hint_for(error, None)


def test_time_paused_in_a_subgraph_counts_against_the_enclosing_timeout():
    child = wired("START>x>y", Inner, is_async=True).compile()
    graph = wired("START>sub", sub=(child, {"timeout": 1})).compile()
    assert asyncio.run(graph.ainvoke({"value": 1}))["value"] == 1
    with Debugger(graph) as d:
        d.start({"value": 1})
        assert d.step_into().path == ("sub",)
        time.sleep(1.5)
        assert isinstance(d.run().error, NodeTimeoutError)
        assert d.run().reason == "finished"


def test_a_subgraph_without_checkpoints_is_stepped_over():
    with Debugger(nested(checkpointer=False)) as d:
        d.start({"value": 1})
        stops = walk(d.step_into)
        assert ({stop.path for stop in stops}, stops[-1].values["value"]) == ({()}, 2)


def test_a_graph_with_its_own_thread_is_stepped_over_and_writes_to_its_own_checkpointer():
    child = wired("START>x>y", Inner).compile(InMemorySaver())
    graph = wired("START>a", a=lambda state: {"log": child.invoke({"value": 1}, THREAD)["inner"]}).compile()
    with Debugger(graph) as d:
        d.start({"value": 1})
        assert [stop.path for stop in walk(d.step_into)] == [()]
    assert child.get_state(THREAD).values["inner"] == ["x", "y"]


def passing(key):
    return wired(
        "START>a>b", Loose, a=lambda _: {key: (1, 2)}, b=lambda s: {"seen": repr(s.get(key))}
    ).compile()


@pytest.mark.parametrize(("key", "after_a_fork"), [("value", "[1, 2]"), ("scratch", "(1, 2)")])
def test_a_fork_turns_a_stored_tuple_into_a_list_and_keeps_an_untracked_one(key, after_a_fork):
    with Debugger(passing(key)) as d:
        d.start({"seen": ""})
        middle = d.step()
        assert d.run().values["seen"] == "(1, 2)"
        d.goto(middle.checkpoint_id)
        assert d.run().values["seen"] == after_a_fork


def test_an_untracked_value_is_not_stored_with_the_run(tmp_path):
    with Debugger(passing("scratch"), tmp_path / "runs.sqlite") as d:
        d.start({"seen": ""})
        thread_id = d.step().thread_id
    with Debugger(passing("scratch"), tmp_path / "runs.sqlite") as d:
        d.open(thread_id)
        assert d.run().values["seen"] == "None"


def test_resuming_inside_a_subgraph_runs_the_enclosing_node_up_to_the_call_again():
    effects = []
    child = wired("START>x>y", Inner, effects).compile()

    def outer(state):
        effects.append("outer")
        return {"value": child.invoke({"value": 1})["value"]}

    with Debugger(wired("START>outer", Log, outer=outer).compile()) as d:
        d.start({"value": 0})
        run_to(d, "y")
        d.edit_state({"value": 5})
        assert (d.run().values["value"], effects) == (5, ["outer", "x", "outer", "y"])


def test_a_store_is_not_rewound():
    def count(state, runtime):
        runtime.store.put(("visits",), str(visits := len(runtime.store.search(("visits",)))), {})
        return {"value": visits}

    with Debugger(wired("START>a", a=count).compile(store=InMemoryStore())) as d:
        start = d.start({"log": []})
        assert d.run().values["value"] == 0
        d.goto(start.checkpoint_id)
        assert d.run().values["value"] == 1


def test_a_subgraph_that_remembers_is_not_rewound_by_a_turn_from_an_older_step():
    with Debugger(nested(checkpointer=True)) as d:
        d.start({"value": 1})
        first = d.run()
        d.send({"value": 1})
        d.run()
        d.goto(first.checkpoint_id)
        d.send({"value": 1})
        assert run_to(d, "y").values["inner"] == ["x", "x", "x"]
