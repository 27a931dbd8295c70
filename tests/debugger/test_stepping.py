"""Step, Into, Out and Continue; going back; further turns."""

import contextlib
import copy
import sqlite3
import threading
import time

import pytest
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.graph import START
from langgraph.types import Send
from support.fake_model import ask
from support.foreign import read
from support.parity_cases import fails
from support.small_graphs import (
    ENGINES,
    PATIENCE,
    Inner,
    Log,
    agent,
    chain,
    delegating,
    nested,
    run_to,
    texts,
    walk,
    wired,
)

from loopscope import Debugger, LoopscopeError

sync_and_async = pytest.mark.parametrize("is_async", [False, True], ids=["sync", "async"])


def places(stops):
    return [("/".join(stop.path), *stop.next) for stop in stops]


@sync_and_async
def test_nothing_runs_until_it_is_stepped(is_async):
    effects = []
    with Debugger(chain(effects, is_async)) as d:
        stop = d.start({"log": []})
        assert (stop.reason, stop.next, stop.step, effects) == ("step", ("a",), 0, [])
        stop = d.step()
        assert (stop.next, stop.values, effects) == (("b",), {"log": ["a"]}, ["a"])
        end = d.run()
        assert (end.reason, end.next) == ("finished", ())
        assert d.step() == end
        assert effects == ["a", "b", "c"]


def test_a_stop_keeps_its_state_when_a_later_node_changes_it_in_place():
    with Debugger(wired("START>a>b>c", b=lambda state: state["log"].append("sly")).compile()) as d:
        d.start({"log": []})
        before = d.step()
        d.run()
        assert before.values == {"log": ["a"]}


@sync_and_async
def test_step_goes_over_a_subgraph(is_async):
    with Debugger(nested(None, is_async)) as d:
        d.start({"value": 1})
        assert places(walk(d.step)) == [("", "sub"), ("", "b"), ("",)]


@sync_and_async
def test_into_visits_each_step_of_a_subgraph_with_its_own_state(is_async):
    effects = []
    with Debugger(nested(effects, is_async)) as d:
        d.start({"value": 1})
        d.step()
        stop = d.step_into()
        assert (stop.path, stop.next, effects) == (("sub",), ("x",), ["a"])
        assert d.step().values == {"inner": ["x"], "value": 1}
        assert places(walk(d.step)) == [("sub",), ("", "b"), ("",)]


@sync_and_async
def test_out_climbs_one_level_at_a_time(is_async):
    with Debugger(wired("START>top>last", top=nested(None, is_async)).compile()) as d:
        d.start({"value": 1})
        assert run_to(d, "x").path == ("top", "sub")
        assert places([d.step_out(), d.step_out()]) == [("top", "b"), ("", "last")]


@sync_and_async
@pytest.mark.parametrize("engine", ENGINES)
def test_into_enters_an_agent_called_inside_a_tool(engine, is_async):
    with Debugger(delegating(engine, is_async=is_async)) as d:
        d.start(ask())
        d.step()
        stop = d.step_into()
        assert (stop.path, texts(stop)) == (("tools",), ["one"])
        assert d.step().next == ("tools",)
        stop = d.step_out()
        assert (stop.path, texts(stop)[-1]) == ((), "It is 42")


@sync_and_async
@pytest.mark.parametrize("engine", ENGINES)
def test_parallel_agents_are_stepped_one_after_the_other(engine, is_async):
    with Debugger(delegating(engine, ("one", "two"), is_async)) as d:
        d.start(ask())
        d.step()
        stops = [d.step_into(), *walk(d.step)]
        inside = [(texts(stop)[0], len(texts(stop))) for stop in stops if stop.path]
        first, second = inside[0][0], inside[-1][0]
        assert {first, second} == {"one", "two"}
        assert inside == [(question, length) for question in (first, second) for length in (1, 2, 3, 4)]
        assert stops[-1].reason == "finished"


@sync_and_async
def test_a_wide_fan_out_of_subgraphs_can_be_entered_and_left(is_async):
    builder = wired("sub>last", sub=chain(None, is_async))
    builder.add_conditional_edges(START, lambda state: [Send("sub", {"log": []})] * 40)
    with Debugger(builder.compile()) as d:
        d.start({"log": []})
        assert d.step_into().path == ("sub",)
        stop = d.step_out()
        assert (stop.next, len(stop.values["log"])) == (("last",), 120)


def test_a_subgraph_that_cannot_get_a_worker_does_not_hang_the_step(tmp_path):
    builder = wired("sub>last", sub=chain())
    builder.add_conditional_edges(START, lambda state: [Send("sub", {"log": [name]}) for name in "pq"])
    with Debugger(builder.compile(), path := str(tmp_path / "runs.sqlite")) as d:
        d.start({"log": []})
        history, second = read(path, d.step_into().thread_id), []
        while not second:
            history.refresh()
            second = [s for s in history.order if s.path and history.snapshot(s).values.get("log") == ["q"]]
        d.open(history.thread_id, {"max_concurrency": 1})
        d.goto(second[0].id)
        assert d.step().values == {"log": ["p"]}
        assert len(d.run().values["log"]) == 9


@sync_and_async
def test_a_failure_in_one_of_two_paused_subgraphs_is_reported(is_async):
    graph = wired(
        "START>p START>q", p=nested(None, is_async, y=fails), q=nested(None, is_async, y=fails)
    ).compile()
    with Debugger(graph) as d:
        d.start({"value": 1})
        assert repr(walk(d.step_into)[-1].error) == "ValueError('boom')"


@sync_and_async
@pytest.mark.parametrize("idle", [False, True], ids=["held", "released"])
def test_a_sibling_that_fails_during_a_pause_is_reported_and_not_run_again(is_async, idle):
    paused, attempts = threading.Event(), []

    def sibling(state):
        attempts.append(paused.wait(PATIENCE))
        if len(attempts) == 1:
            raise ValueError("first try")

    with Debugger(wired("START>p START>q", p=nested(None, is_async), q=sibling).compile()) as d:
        d.start({"value": 1})
        assert d.step_into().path == ("p",)
        paused.set()
        time.sleep(0.5)  # nothing public tells when the failure has reached the stream
        if idle:
            d.close()
        assert (repr(walk(d.step)[-1].error), len(attempts)) == ("ValueError('first try')", 1)
        assert (d.run().values["value"], len(attempts)) == (2, 2)


@pytest.mark.parametrize("wrapped", [False, True], ids=["root", "subgraph"])
def test_a_step_from_a_subgraph_that_was_cancelled_during_a_pause_goes_to_where_the_run_is(wrapped):
    paused, effects = threading.Event(), []

    def sibling(state):
        effects.append("q")
        fails(paused.wait(PATIENCE))

    child = wired("START>p START>q", p=wired("START>x", Inner, effects, True).compile(), q=sibling).compile()

    async def careful(state):
        with contextlib.suppress(ValueError):
            await child.ainvoke(state)

    graph = wired("START>careful>b", Log, effects, careful=careful).compile()
    with Debugger(wired("START>outer", outer=graph).compile() if wrapped else graph) as d:
        d.start({"value": 1})
        run_to(d, "x")
        paused.set()
        time.sleep(0.5)
        stop = d.step()
        assert (stop.next, "cancelled the paused subgraph" in stop.note) == (("b",), True)
        assert (d.run().reason, effects) == ("finished", ["q", "b"])


@sync_and_async
def test_going_back_inside_a_running_subgraph_reruns_from_there(is_async):
    effects = []
    with Debugger(nested(effects, is_async)) as d:
        d.start({"value": 1})
        first = run_to(d, "x")
        d.step()
        d.goto(first.checkpoint_id)
        assert places([d.step()]) == [("sub", "y")]
        assert d.run().values == {"log": ["a", "b"], "value": 2}
        assert effects == ["a", "x", "x", "b"]


def test_going_on_from_a_subgraph_that_has_returned_starts_it_again():
    with Debugger(nested()) as d:
        d.start({"value": 1})
        inside = run_to(d, "y")
        end = d.run()
        assert d.goto(inside.checkpoint_id).values == inside.values
        assert places([d.step()]) == [("sub", "x")]
        assert d.run().values == end.values


def test_looking_back_and_returning_does_not_branch():
    effects = []
    with Debugger(chain(effects)) as d:
        first, second = d.start({"log": []}), d.step()
        assert d.goto(first.checkpoint_id).values == {"log": []}
        d.goto(second.checkpoint_id)
        assert (d.run().step, effects) == (3, ["a", "b", "c"])


def test_continue_pauses_by_itself_after_200_steps():
    with Debugger(wired("START>a>a").compile()) as d:
        d.start({"log": []})
        assert [(stop.reason, stop.step) for stop in (d.run(), d.run())] == [
            ("step_cap", 200),
            ("step_cap", 400),
        ]


def test_the_step_cap_also_holds_inside_a_subgraph():
    with Debugger(wired("START>sub", sub=wired("START>a>a").compile()).compile()) as d:
        d.start({"log": []})
        stop = d.run()
        assert (stop.reason, stop.path) == ("step_cap", ("sub",))


@pytest.mark.parametrize("engine", ENGINES)
def test_a_further_turn_continues_the_conversation(engine):
    with Debugger(agent(engine)) as d:
        first = d.start(ask("first"))
        d.run()
        assert texts(d.send(ask("second")))[-2:] == ["It is 42", "second"]
        d.run()
        third = d.start(ask("third"), {"configurable": {"thread_id": first.thread_id}})
        assert (third.thread_id, len(texts(third)), len(texts(d.run()))) == (first.thread_id, 9, 12)


def test_a_turn_sent_from_an_earlier_step_leaves_out_what_came_after():
    with Debugger(agent()) as d:
        d.start(ask("first"))
        end = d.run()
        d.send(ask("second"))
        d.run()
        d.goto(end.checkpoint_id)
        assert texts(d.send(ask("other"))) == [*texts(end), "other"]


def test_a_subgraph_that_remembers_keeps_its_state_between_turns():
    with Debugger(nested(checkpointer=True)) as d:
        d.start({"value": 1})
        d.run()
        d.send({"value": 1})
        assert run_to(d, "y").values["inner"] == ["x", "x"]
        assert d.run().reason == "finished"


@pytest.mark.parametrize("inside", [False, True], ids=["root", "subgraph"])
def test_the_graph_and_its_own_checkpointer_are_left_alone(inside):
    connection = sqlite3.connect(":memory:", check_same_thread=False)
    saver = SqliteSaver(connection)
    graph = nested(checkpointer=saver) if inside else chain(checkpointer=saver, interrupt_before=["b"])
    before = {
        name: copy.copy(getattr(graph, name)) for name in ("nodes", "channels", "interrupt_before_nodes")
    }
    with Debugger(graph) as d:
        d.start({"value": 1})
        d.step_into(), d.step_into()
        d.edit_state({"value": 2})
        assert walk(d.run)[-1].reason == "finished"
    assert connection.execute("SELECT * FROM sqlite_master").fetchall() == []
    assert {name: getattr(graph, name) for name in before} == before
    assert graph.checkpointer is (None if inside else saver)


def test_misuse_is_refused_with_the_fix():
    with pytest.raises(LoopscopeError, match=r"Call \.compile"):
        Debugger(wired("START>a", Log))
    with Debugger(chain()) as d:
        with pytest.raises(LoopscopeError, match="Call start"):
            d.step()
        with pytest.raises(LoopscopeError, match="has no run 'nope'"):
            d.open("nope")
        d.start({"log": []})
        with pytest.raises(LoopscopeError, match="no checkpoint 'nope'"):
            d.goto("nope")
        with pytest.raises(LoopscopeError, match="Nothing is waiting"):
            d.answer(1)
        assert d.run().reason == "finished"


@pytest.mark.parametrize("input", [None, "text", {"log": 5}])
def test_input_that_the_graph_refuses_is_a_stop(input):
    with Debugger(chain()) as d:
        assert d.start(input).reason == "error"
        assert d.findings() == []
        assert d.start({"log": []}).next == ("a",)
