"""Pause, Cancel, errors and Retry."""

import asyncio
import signal
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from langgraph.channels import UntrackedValue
from support.fake_model import FakeModel, ask
from support.small_graphs import PATIENCE, Log, agent, chain, nested, run_to, texts, walk, wired
from support.stored import has_stored_writes

from loopscope import Debugger
from loopscope.debugger.commands import Advance, Begin, Cancel, Reload, StreamTokens
from loopscope.debugger.events import StepSettled
from loopscope.debugger.run import Page, Run
from loopscope.drivers.in_process import use_graph
from loopscope.history.status import status_of
from loopscope.model.events import Token
from loopscope.stores.locations import open_database
from loopscope.stores.own.runs import RunInfo

sync_and_async = pytest.mark.parametrize("is_async", [False, True], ids=["sync", "async"])


class Slow:
    """A node that waits until the test lets it go."""

    def __init__(self):
        self.entered, self.go, self.finished = threading.Event(), threading.Event(), 0

    def sync(self, state):
        self.entered.set()
        assert self.go.wait(PATIENCE)
        self.finished += 1
        return {"value": 7}

    async def later(self, state):
        self.entered.set()
        while not self.go.is_set():
            await asyncio.sleep(0.005)
        return self.sync(state)


def fails_once(effects, is_async=False, first=lambda: None):
    def node(state):
        first()
        effects.append("flaky")
        if effects.count("flaky") == 1:
            raise ValueError("first try")
        return {"value": 7}

    async def async_node(state):
        await asyncio.sleep(0.05)  # an async failure cancels the siblings that are still running
        return await asyncio.to_thread(node, state)

    return async_node if is_async else node


def new_run(graph, watcher=None):
    return Run(use_graph(graph), open_database(None), RunInfo("thread", "name"), (), watcher)


@pytest.fixture
def background():
    with ThreadPoolExecutor(10) as pool:
        yield pool.submit


@sync_and_async
def test_pause_stops_continue_at_the_next_step(background, is_async):
    slow = Slow()
    with Debugger(wired("START>a>slow>c>d", slow=slow.later if is_async else slow.sync).compile()) as d:
        d.start({"log": []})
        running = background(d.run)
        assert slow.entered.wait(PATIENCE)
        d.pause()
        slow.go.set()
        assert running.result(PATIENCE).next == ("c",)
        assert d.run().reason == "finished"


@pytest.mark.parametrize("inside", [False, True], ids=["root", "subgraph"])
def test_cancel_stops_an_async_node_at_once_and_the_step_can_be_run_again(background, inside):
    slow, effects = Slow(), []
    graph = (
        nested(effects, y=slow.later)
        if inside
        else wired("START>a>y>b", Log, effects, y=slow.later).compile()
    )
    with Debugger(graph) as d:
        d.start({"value": 1})
        running = background(d.run)
        assert slow.entered.wait(PATIENCE)
        d.cancel()
        stop = running.result(PATIENCE)
        assert (stop.reason, stop.values["log"], stop.error, slow.finished) == ("cancelled", ["a"], None, 0)
        assert d.open(stop.thread_id).reason == "step"
        slow.go.set()
        assert d.run().values == {"log": ["a", "b"], "value": 7}
        assert len(effects) == len(set(effects))


def test_cancel_lets_a_sync_node_finish_and_does_not_run_it_twice(background):
    slow, effects = Slow(), []
    with Debugger(wired("START>slow>b", Log, effects, slow=slow.sync).compile()) as d:
        d.start({"log": []})
        running = background(d.run)
        assert slow.entered.wait(PATIENCE)
        d.cancel()
        slow.go.set()
        assert (running.result(PATIENCE).reason, effects) == ("cancelled", [])
        assert (d.run().values, slow.finished) == ({"log": ["b"], "value": 7}, 1)


@sync_and_async
def test_cancel_while_paused_loses_nothing(is_async):
    effects = []
    with Debugger(nested(effects, is_async)) as d:
        d.start({"value": 1})
        run_to(d, "y")
        d.cancel()
        assert (d.run().values["value"], effects) == (2, ["a", "x", "b"])


@sync_and_async
@pytest.mark.parametrize("remembers", [None, True])
def test_a_node_that_catches_every_exception_does_not_store_the_debuggers_own(is_async, remembers):
    child = wired("START>x>y", is_async=is_async).compile(checkpointer=remembers)

    def careful(state):
        try:
            return child.invoke(state)
        except Exception:
            return {"log": ["fallback"]}

    async def careful_later(state):
        try:
            return await child.ainvoke(state)
        except Exception:
            return {"log": ["fallback"]}

    with Debugger(wired("START>a>b", a=careful_later if is_async else careful).compile()) as d:
        d.start({"log": []})
        run_to(d, "y")
        d.edit_state({"log": ["edited"]})
        assert d.run().values == {"log": ["edited", "y", "b"]}


def test_cancel_stops_a_sync_model_between_two_tokens():
    tokens = []

    class Endless(FakeModel):
        def _stream(self, *arguments, **options):
            for chunk in super()._stream(*arguments, **options):
                tokens.append(chunk.text)
                run.do(Cancel())
                yield chunk

    run = new_run(agent("v2", Endless(respond=lambda messages: "Hello")))
    run.do(StreamTokens(True))
    run.do(Begin(ask()))
    assert (run.do(Advance("continue")).reason, tokens, run.state.running) == ("cancelled", ["H"], ())
    run.do(StreamTokens(False))
    assert texts(run.do(Advance("continue")))[1:] == ["Hello"]


def test_ten_steps_at_once_are_ten_steps(background):
    with Debugger(wired("START>a>a").compile()) as d:
        d.start({"log": []})
        steps = [background(d.step) for _ in range(10)]
        assert sorted(step.result(PATIENCE).step for step in steps) == list(range(1, 11))


@sync_and_async
def test_ten_debuggers_on_one_database_stay_independent(background, db, is_async):
    graph = nested(None, is_async)

    def drive(value):
        with Debugger(graph, db) as d:
            d.start({"value": value})
            return len(stops := walk(d.step_into)), stops[-1].values["value"]

    runs = [background(drive, value) for value in range(10)]
    assert [run.result(PATIENCE) for run in runs] == [(6, value * 2) for value in range(10)]


def test_tokens_are_sent_before_their_step_and_the_reply_is_the_same():
    events = []
    run = new_run(agent("v2", FakeModel(respond=lambda messages: "Hello")), Page(events.append))
    run.do(StreamTokens(True))
    run.do(Begin(ask()))
    events.clear()
    assert texts(run.do(Advance("continue")))[-1] == "Hello"
    settled = next(at for at, event in enumerate(events) if isinstance(event, StepSettled))
    assert "".join(event.text for event in events[:settled] if isinstance(event, Token)) == "Hello"


@sync_and_async
def test_retry_does_not_rerun_finished_siblings(is_async, db):
    effects = []

    def wait_for_the_sibling():  # LangGraph can lose the result of one that ends just after a failure
        while not has_stored_writes(db, "a"):
            time.sleep(0.01)

    flaky = fails_once(effects, is_async, wait_for_the_sibling)
    with Debugger(wired("START>a START>flaky a+flaky>c", Log, effects, flaky=flaky).compile(), db) as d:
        d.start({"log": []})
        stop = d.run()
        assert (stop.reason, repr(stop.error)) == ("error", "ValueError('first try')")
        assert str(d.open(stop.thread_id).error) == "ValueError: first try"
        assert d.step().next == ("c",)
        assert d.goto(stop.checkpoint_id).reason == "step"
    assert sorted(effects) == ["a", "flaky", "flaky"]


@sync_and_async
def test_retry_goes_on_inside_the_subgraph_that_failed(is_async):
    effects = []
    with Debugger(nested(effects, is_async, y=fails_once(effects, is_async))) as d:
        d.start({"value": 1})
        assert d.run().reason == "error"
        assert (d.run().values["value"], effects) == (7, ["a", "x", "flaky", "flaky", "b"])


def test_retry_runs_a_router_that_failed():
    flaky = fails_once([])
    with Debugger(wired("START>a b").add_conditional_edges("a", lambda s: flaky(s) and "b").compile()) as d:
        d.start({"log": []})
        assert d.run().reason == "error"
        assert d.run().values == {"log": ["a", "b"]}


def test_retry_keeps_untracked_values():
    state = type(Log)("State", (Log,), {"__annotations__": {"scratch": UntrackedValue}}, total=False)
    flaky = fails_once([])
    nodes = {"a": lambda s: {"scratch": 5}, "b": lambda s: flaky(s) and {"value": s["scratch"]}}
    with Debugger(wired("START>a>b", state, **nodes).compile()) as d:
        d.start({"log": []})
        assert d.run().reason == "error"
        assert d.run().values["value"] == 5


def test_a_failure_that_repeats_is_reported_each_time():
    with Debugger(chain()) as d:
        d.start({"log": []}, {"recursion_limit": 2})
        assert [type(d.run().error).__name__ for _ in range(2)] == ["GraphRecursionError"] * 2


def test_a_failure_names_its_node_and_the_users_frames():
    run = new_run(wired("START>a>flaky", flaky=fails_once([])).compile())
    run.do(Begin({"log": []}))
    run.do(Advance("continue"))
    failure = status_of(run.history, run.here).failure
    assert (failure.kind, failure.nodes) == ("ValueError", ["flaky"])
    assert [frame["code"] for frame in failure.frames if frame["user"]] == ['raise ValueError("first try")']


@sync_and_async
@pytest.mark.parametrize("inside", [False, True], ids=["root", "subgraph"])
def test_sys_exit_in_a_node_is_an_error_stop(is_async, inside):
    async def exits(state):
        sys.exit(3)

    node = exits if is_async else lambda state: sys.exit(3)
    with Debugger(nested(y=node) if inside else wired("START>y", y=node).compile()) as d:
        d.start({"value": 1})
        assert isinstance(d.run().error, SystemExit)
    with Debugger(chain(None, is_async)) as d:
        d.start({"log": []})
        assert d.run().reason == "finished"


@sync_and_async
def test_state_that_cannot_be_stored_is_an_error_with_a_hint(is_async):
    run = new_run(wired("START>a>b>c", Log, None, is_async, b=lambda state: {"value": object()}).compile())
    run.do(Begin({"log": []}))
    stop = run.do(Advance("continue"))
    assert (type(stop.error), stop.next) == (TypeError, ("b",))
    assert "UntrackedValue" in status_of(run.history, run.here).failure.hint


def test_a_nodes_own_os_error_is_not_blamed_on_the_database():
    with Debugger(wired("START>a", a=lambda state: open("/no/such/file")).compile()) as d:  # noqa: PTH123
        d.start({"log": []})
        assert isinstance(d.run().error, FileNotFoundError)


def test_new_code_goes_on_from_the_same_step_unless_the_pending_node_is_gone():
    run = new_run(chain())
    run.do(Begin({"log": []}))
    run.do(Advance("step"))
    run.do(Reload(lambda: use_graph(wired("START>a>c").compile())))
    with pytest.raises(ValueError, match="waiting to run b, which no longer exists"):
        run.do(Advance("step"))
    run.do(Reload(lambda: use_graph(wired("START>a>b", b=lambda state: {"log": ["new b"]}).compile())))
    assert run.do(Advance("continue")).values == {"log": ["a", "new b"]}


class Unspeakable(Exception):
    def __str__(self):
        raise RuntimeError("no str")

    def __repr__(self):
        raise RuntimeError("no repr")


@sync_and_async
@pytest.mark.parametrize("raised_by", ["node", "subgraph", "model", "cause"])
def test_an_exception_that_cannot_be_printed_is_an_error_stop(is_async, raised_by, tmp_path):
    def fail(_):
        if raised_by == "cause":
            raise ValueError("outer") from Unspeakable()
        raise Unspeakable

    nodes = {"subgraph": nested(y=fail), "model": lambda state: FakeModel(respond=fail).invoke("hi")}
    graph = wired("START>a>b", Log, None, is_async, b=nodes.get(raised_by, fail)).compile()
    with Debugger(graph, tmp_path / "runs.sqlite") as d:
        d.start({"value": 1})
        stop = d.run()
        assert isinstance(stop.error.__cause__ or stop.error, Unspeakable)
        assert "str() of this Unspeakable raised RuntimeError" in str(d.open(stop.thread_id).error)


def test_ctrl_c_is_heard_even_if_it_does_not_end_the_wait():
    heard, ended = threading.Event(), []

    def stuck(state):
        signal.pthread_kill(threading.get_ident(), signal.SIGINT)  # on this thread, so it wakes no other
        ended.append(heard.wait(PATIENCE))

    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    with Debugger(wired("START>stuck", stuck=stuck).compile()) as debugger:
        debugger.start({"log": []})
        with pytest.raises(KeyboardInterrupt):
            debugger.step()
        signal.signal(signal.SIGINT, before)
        assert ended == []
        heard.set()
