"""A breakpoint holds whatever else is slow or wide, and nothing that is running is cut off unasked."""

import asyncio
import sqlite3
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from unittest import mock

import pytest
from langchain_core.tools import tool
from langgraph.cache.memory import InMemoryCache
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START
from langgraph.types import CachePolicy, Send, interrupt
from support.parity_cases import fails
from support.small_graphs import PATIENCE, Inner, Log, chain, nested, run_to, walk, wired

from loopscope import Debugger, LoopscopeError
from loopscope.debugger.breakpoints import Breakpoints
from loopscope.model.errors import StorageError

sync_and_async = pytest.mark.parametrize("is_async", [False, True], ids=["sync", "async"])
LONG = 3.5  # seconds; under SQLite's own wait for a lock


@pytest.mark.slow
def test_a_breakpoint_in_a_subgraph_holds_while_the_database_is_slow(tmp_path):
    effects, path = [], tmp_path / "runs.sqlite"

    def lock(state):
        other = sqlite3.connect(path, check_same_thread=False, timeout=PATIENCE)
        other.execute("BEGIN IMMEDIATE")
        threading.Timer(LONG, other.close).start()

    with Debugger(
        wired("START>sub", sub=wired("START>x>y", Inner, effects, x=lock).compile()).compile(), path
    ) as d:
        d.break_before("sub/y")
        d.start({"value": 1})
        assert (d.run().reason, effects) == ("breakpoint", [])


@pytest.mark.slow
def test_a_breakpoint_in_a_subgraph_holds_while_a_sibling_blocks_the_event_loop():
    effects, reached = [], asyncio.Event()

    async def x(state):
        reached.set()

    async def beside(state):
        await reached.wait()
        for _ in range(15):
            time.sleep(LONG / 10)
            await asyncio.sleep(0)

    child = wired("START>x>y", Inner, effects, True, x=x).compile()
    with Debugger(wired("START>sub START>beside", sub=child, beside=beside).compile()) as d:
        d.break_before("sub/y")
        d.start({"value": 1})
        assert (d.run().reason, effects) == ("breakpoint", [])


@sync_and_async
def test_each_of_fifty_subgraphs_stops_at_its_breakpoint_before_its_node_runs(is_async):
    effects = []
    builder = wired("sub", sub=chain(effects, is_async))
    builder.add_conditional_edges(START, lambda state: [Send("sub", {"log": []})] * 50)
    with Debugger(builder.compile()) as d:
        d.break_before("sub/b")
        d.start({"log": []})
        for passed in range(50):
            assert (d.run().reason, effects.count("b") <= passed) == ("breakpoint", True)
        assert (d.run().reason, effects.count("b")) == ("finished", 50)


def test_a_breakpoint_holds_after_a_sibling_has_failed():
    effects, failed = [], threading.Event()

    def fail(state):
        failed.set()
        raise ValueError("boom")

    child = wired("START>x>y", Inner, effects, x=lambda state: {"value": failed.wait(PATIENCE)}).compile()
    with Debugger(wired("START>p START>q", p=child, q=fail).compile()) as d:
        d.break_before("p/y")
        d.start({"value": 1})
        assert (d.run().reason, effects) == ("breakpoint", [])
        assert repr(d.run().error) == "ValueError('boom')"


@sync_and_async
def test_a_breakpoint_beside_the_shown_one_holds_after_a_resume(is_async):
    effects = []
    with Debugger(
        wired("START>p START>q", **{name: chain(effects, is_async) for name in "pq"}).compile()
    ) as d:
        d.break_before("b")
        d.start({"log": []})
        first = d.run()
        d.close()
        second = d.run()
        assert (second.reason, {first.path, second.path}) == ("breakpoint", {("p",), ("q",)})
        assert effects.count("b") <= 1


STEPLESS = {
    "no checkpointer": ({"checkpointer": False}, {}),
    "durability exit": ({}, {"durability": "exit"}),
    "its own thread": ({"checkpointer": InMemorySaver()}, {"config": {"configurable": {"thread_id": "own"}}}),
}


@sync_and_async
@pytest.mark.parametrize("kind", STEPLESS)
def test_breakpoints_hold_in_a_subgraph_that_stores_no_steps(kind, is_async):
    effects, (compiled, called) = [], STEPLESS[kind]
    mail = tool("mail", description="Mail.")(lambda: effects.append("mail"))
    child = wired("START>x>y", Inner, effects, is_async, y=lambda state: mail.invoke({}) and None)
    child = child.compile(**compiled)

    async def later(state):
        await child.ainvoke({}, **called)

    sub = later if is_async else lambda state: child.invoke({}, **called) and None
    with Debugger(wired("START>sub>b", Log, effects, sub=sub).compile()) as d:
        d.break_before("sub/x"), d.break_after("sub/x"), d.break_on_tool("mail")
        d.start({"log": []})
        for label, ran in [("before sub › x", []), ("after sub › x", ["x"]), ("on a call to mail", ["x"])]:
            stop = d.run()
            assert (stop.reason, stop.next, label in stop.note, effects) == (
                "breakpoint",
                ("sub",),
                True,
                ran,
            )
        assert (d.run().reason, effects) == ("finished", ["x", "mail", "b"])


def test_a_breakpoint_holds_before_an_error_handler():
    effects = []
    graph = wired("START>a", a=(fails, {"error_handler": lambda state: effects.append("handled")})).compile()
    with Debugger(graph) as d:
        d.break_before(graph.node_error_handler_map["a"])
        d.start({"log": []})
        assert (d.run().reason, effects) == ("breakpoint", [])
        assert (d.run().reason, effects) == ("finished", ["handled"])


def test_a_breakpoint_before_a_cached_node_of_a_subgraph_holds_before_the_next_one():
    effects = []
    cached = (lambda state: None, {"cache_policy": CachePolicy(key_func=lambda state: "same")})
    child = wired("START>x>cached>y", Inner, effects, cached=cached).compile(cache=InMemoryCache())
    with Debugger(wired("START>sub", sub=child).compile()) as d:
        d.start({"value": 1})
        d.run()
        d.break_after("sub/x")
        d.start({"value": 1})
        assert (d.run().next, effects) == (("y",), ["x", "y", "x"])


@sync_and_async
def test_an_edit_does_not_wait_for_a_task_that_waits_for_the_paused_one(is_async):
    child, turn = chain(None, is_async), (asyncio if is_async else threading).Semaphore(1)

    def call(state):
        with turn:
            return child.invoke(state)

    async def call_later(state):
        async with turn:
            return await child.ainvoke(state)

    builder = wired("sub", sub=call_later if is_async else call)
    with Debugger(builder.add_conditional_edges(START, lambda state: [Send("sub", {})] * 3).compile()) as d:
        d.start({"log": []})
        d.step_into()
        for node in "abc":  # on each resume, any of the three could take its turn first
            d.edit_state({"log": ["edited"]})
            assert d.step().values["log"] == ["edited", node]
        assert sorted(d.run().values["log"]) == [*"aabbccc", "edited"]


def test_two_calls_of_a_subgraph_that_remembers_each_stop_at_their_breakpoint():
    effects = []
    builder = wired("sub", sub=chain(effects, checkpointer=True))
    with Debugger(builder.add_conditional_edges(START, lambda state: [Send("sub", {})] * 2).compile()) as d:
        d.break_before("sub/c")
        d.start({"log": []})
        assert [stop.reason for stop in walk(d.run)] == ["breakpoint", "breakpoint", "finished"]


@pytest.mark.parametrize("stopping", ["pause", "cancel"])
def test_pause_and_cancel_reach_a_command_that_waits_for_a_cancelled_node(stopping):
    effects, began, go = [], threading.Event(), threading.Event()
    slow = lambda state: began.set() or (go.wait(PATIENCE) and None)  # noqa: E731
    graph = wired("START>p START>slow p+slow>mail", Log, effects, p=nested(), slow=slow).compile()
    with Debugger(graph) as d, ThreadPoolExecutor() as pool:
        d.start({"value": 1})
        d.step_into()
        assert began.wait(PATIENCE)
        d.cancel()
        running = pool.submit(d.run)
        time.sleep(0.3)  # nothing public tells that the command has begun
        getattr(d, stopping)()
        go.set()
        running.exception(PATIENCE)
    assert effects == []


def test_a_database_error_while_breakpoints_are_tried_leaves_the_run_where_it_was(monkeypatch):
    with Debugger(wired("START>p START>q", p=chain(), q=chain()).compile()) as d:
        d.start({"log": []})
        d.step_into()
        time.sleep(0.3)  # for the other subgraph to arrive
        with monkeypatch.context() as patch, pytest.raises(StorageError):
            patch.setattr(Breakpoints, "hit", mock.Mock(side_effect=StorageError("The disk is gone.")))
            d.run()
        assert len(d.run().values["log"]) == 6


def test_a_subgraph_that_stores_only_its_last_step_is_stepped_over():
    child = wired("START>x>y", Inner).compile()
    with Debugger(
        wired("START>a>b", a=lambda state: {"log": child.invoke({}, durability="exit")["inner"]}).compile()
    ) as d:
        d.start({"log": []})
        assert [stop.path for stop in walk(d.step_into)] == [(), ()]


def test_an_edit_waits_for_an_async_node_beside_the_paused_subgraph():
    effects, go = [], threading.Event()

    async def slow(state):
        effects.append("slow")
        await asyncio.to_thread(go.wait, PATIENCE)

    graph = wired("START>p START>slow", p=nested(None, True), slow=slow).compile()
    with Debugger(graph) as d, ThreadPoolExecutor() as pool:
        d.start({"value": 1})
        run_to(d, "y")
        editing = pool.submit(d.edit_state, {"value": 5})
        threading.Timer(0.3, go.set).start()
        editing.result(PATIENCE)
        assert (d.run().values["value"], effects) == (10, ["slow"])


def test_close_does_not_wait_for_a_sync_node_and_the_next_driver_does(tmp_path):
    effects, began, go = [], threading.Event(), threading.Event()

    def slow(state):
        began.set()
        effects.append(go.wait(PATIENCE))

    graph = wired("START>p START>slow", p=nested(), slow=slow).compile()
    with Debugger(graph, tmp_path / "runs.sqlite") as d:
        d.start({"value": 1})
        thread_id = d.step_into().thread_id
        assert began.wait(PATIENCE)
    assert effects == []
    with Debugger(graph, tmp_path / "runs.sqlite") as d:
        d.open(thread_id)
        threading.Timer(0.3, go.set).start()
        assert (d.run().reason, effects) == ("finished", [True])


def test_a_driver_moves_over_what_another_has_run_since(db):
    effects = []
    with Debugger(chain(effects), db) as first, Debugger(chain(effects), db) as second:
        thread_id = first.start({"log": []}).thread_id
        first.close()
        second.open(thread_id)
        second.step(), second.step()
        second.close()
        assert [first.step().step for _ in range(3)] == [1, 2, 3]
    assert effects == ["a", "b", "c"]


def test_a_question_that_another_driver_has_answered_is_not_answered_again(db):
    effects = []
    graph = wired("START>q>b", Log, effects, q=lambda state: effects.append(interrupt("ok?"))).compile()
    with Debugger(graph, db) as first, Debugger(graph, db) as second:
        first.start({"log": []})
        second.open(first.run().thread_id)
        first.answer("yes")
        first.close()
        with pytest.raises(LoopscopeError, match="moved on"):
            second.answer("no")
        assert second.run().reason == "finished"
    assert effects == ["yes", "b"]
