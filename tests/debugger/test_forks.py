"""Edits: each is applied in full on a new branch, or refused."""

import operator
from dataclasses import dataclass
from typing import Annotated, TypedDict

import pytest
from langchain.agents.middleware import ModelCallLimitMiddleware
from langchain_core.messages import AIMessage
from langgraph.graph import END, START
from langgraph.runtime import Runtime
from langgraph.types import Command, Send
from pydantic import BaseModel
from support.fake_model import SIX_SEVENS, ask, scripted
from support.parity_cases import CASES
from support.small_graphs import ENGINES, Log, agent, chain, delegating, nested, run_to, texts, walk, wired

from loopscope import Debugger, LoopscopeError

engines = pytest.mark.parametrize("engine", ENGINES)


def last(stop):
    return stop.values["messages"][-1]


@pytest.mark.parametrize("is_async", [False, True])
def test_an_edit_replaces_past_the_reducer_and_runs_nothing(is_async, db):
    effects = []
    with Debugger(chain(effects, is_async), db) as d:
        d.start({"log": []})
        d.step()
        stop = d.edit_state({"log": ["new"], "value": 3})
        assert (stop.next, stop.values, effects) == (("b",), {"log": ["new"], "value": 3}, ["a"])
        assert d.run().values == {"log": ["new", "b", "c"], "value": 3}


def test_the_old_branch_stays_whole(db):
    with Debugger(agent(), db) as d:
        old = [d.start(ask()), *walk(d.step)]
        before = [(stop.next, texts(stop)) for stop in old]
        for stop in old:
            d.edit_message(d.goto(stop.checkpoint_id).values["messages"][0].id, "Changed")
            assert texts(d.run())[0] == "Changed"
        d.open(old[0].thread_id)
        assert [(s.next, texts(s)) for s in (d.goto(stop.checkpoint_id) for stop in old)] == before


@engines
def test_edited_arguments_reach_the_tool(engine):
    with Debugger(agent(engine, scripted([SIX_SEVENS, SIX_SEVENS], "done"))) as d:
        d.start(ask())
        reply = last(d.step())
        first, second = (call["id"] for call in reply.tool_calls)
        d.edit_message(reply.id, tool_args={second: {"a": 2, "b": 3}})
        d.edit_message(reply.id, tool_args={first: {"a": 1, "b": 5}})
        assert texts(d.step())[2:] == ["5", "6"]


@engines
def test_an_edited_result_reaches_the_model(engine):
    with Debugger(agent(engine, scripted([SIX_SEVENS, SIX_SEVENS], "It is {}"))) as d:
        d.start(ask())
        d.step()
        stop = d.edit_message(last(d.step()).id, "43")
        assert len(stop.next) == 1
        assert texts(d.run())[2:] == ["42", "43", "It is 43"]


@engines
def test_replacing_a_reply_routes_again(engine):
    with Debugger(agent(engine)) as d:
        d.start(ask())
        question, reply = d.step().values["messages"]
        stop = d.edit_state({"messages": [question, {"role": "assistant", "content": "No idea"}]})
        assert (stop.reason, type(last(stop))) == ("finished", AIMessage)
        assert d.edit_state({"messages": [question, reply]}).next == ("tools",)
        assert texts(d.run())[-1] == "It is 42"


@engines
def test_a_message_can_be_deleted(engine):
    with Debugger(agent(engine)) as d:
        stop = d.start({"messages": [("user", "keep"), ("user", "drop")]})
        assert texts(d.delete_message(last(stop).id)) == ["keep"]
        assert texts(d.run()) == ["keep", "", "42", "It is 42"]


def test_an_edit_reaches_the_copy_that_a_pre_model_hook_made():
    hook = lambda state: {"llm_input_messages": state["messages"]}  # noqa: E731
    with Debugger(agent("v2", scripted("Heard {}"), pre_model_hook=hook)) as d:
        d.start(ask("old"))
        d.edit_message(last(d.step()).id, "new")
        assert texts(d.run()) == ["new", "Heard new"]


def test_a_goto_route_survives_an_edit():
    jump = Command(goto=["c", Send("d", {"log": []})], update={"log": ["a"]})
    with Debugger(wired("START>a b c d", a=lambda state: jump).compile()) as d:
        d.start({"log": []})
        before = d.step()
        d.edit_state({"value": 1})
        assert d.edit_state({"value": 2}).next == before.next == ("d", "c")
        assert sorted(d.run().values["log"]) == ["a", "c", "d"]


@pytest.mark.parametrize(
    "name",
    [
        *("send_fan_out", "send_fan_out_async", "uneven_join", "deferred", "goto_parent", "subgraph"),
        *("parallel_subgraphs", "error_handler", "async_router"),
    ],
)
def test_an_edit_of_another_key_keeps_every_route(name):
    case = CASES[name]([])
    with Debugger(case.graph) as d:
        stops = [d.start(case.input), *walk(d.step)]
        for stop in stops:
            d.goto(stop.checkpoint_id)
            assert d.edit_state({"value": stop.values["value"]}).next == stop.next
            assert d.run().values == stops[-1].values


def test_routers_of_parallel_tasks_each_see_their_own_writes_again():
    builder = wired("even odd", work=lambda number: {"log": [str(number)]})
    builder.add_conditional_edges(START, lambda state: [Send("work", 1), Send("work", 2)])
    builder.add_conditional_edges(
        "work", lambda state: END if state["value"] else "odd" if state["log"][-1] == "1" else "even"
    )
    with Debugger(builder.compile()) as d:
        d.start({"value": 0})
        assert d.step().next == ("even", "odd")
        assert d.edit_state({"value": 1}).next == ()
        assert d.edit_state({"value": 0}).next == ("even", "odd")
        assert d.edit_state({"log": ["1"]}).next == ("odd",)
        assert d.edit_state({"value": 0}).next == ("odd",)


def test_a_router_gets_the_context_during_an_edit():
    @dataclass
    class Limits:
        most: int

    def route(state, runtime: Runtime[Limits]):
        return "b" if state["value"] > runtime.context.most else "c"

    builder = wired("START>a b c").add_conditional_edges("a", route)
    builder.context_schema = Limits
    with Debugger(builder.compile()) as d:
        d.start({"value": 1}, context={"most": 5})
        assert (d.step().next, d.edit_state({"value": 6}).next) == (("c",), ("b",))


def test_unusual_channels_survive_a_fork_and_can_be_edited():
    case = CASES["unusual_channels"]([])
    with Debugger(case.graph) as d:
        start, second = d.start(case.input), d.step()
        d.run()
        d.goto(start.checkpoint_id)
        d.edit_state({"deltas": ["new"]})
        end = d.run().values
        assert (end["deltas"], end["scratch"], end["seen"][0][1]) == (["new", "d", "d", "d"], 3, "only")
        d.goto(second.checkpoint_id)
        assert d.edit_state({"scratch": 10}).values["scratch"] == 10
        assert d.run().values["scratch"] == 12


def test_a_run_limit_still_counts_after_a_fork():
    graph = agent("create_agent", scripted([SIX_SEVENS]), middleware=[ModelCallLimitMiddleware(run_limit=2)])
    with Debugger(graph) as d:
        *stops, end = [d.start(ask()), *walk(d.step)]
        for stop in stops:
            d.edit_message(d.goto(stop.checkpoint_id).values["messages"][0].id, texts(end)[0])
            assert texts(d.run()) == texts(end)


class Point(BaseModel):
    x: int


class Typed(TypedDict, total=False):
    point: Point
    best: Annotated[int | None, lambda old, new: max(old, new)]
    messages: Annotated[list, operator.add]


def test_json_becomes_the_declared_type_and_an_empty_reducer_takes_a_value():
    with Debugger(wired("START>a", Typed, a=lambda state: {"best": state["point"].x}).compile()) as d:
        d.start({"point": Point(x=1)})
        assert d.edit_state({"point": {"x": 2}, "best": 1}).values["best"] == 1
        assert d.run().values["best"] == 2


def test_messages_kept_as_dicts_are_edited_by_position_and_stay_dicts():
    with Debugger(wired("START>a", Typed, a=lambda state: None).compile()) as d:
        d.start(ask("old"))
        assert d.edit_message(0, "new").values["messages"] == [{"role": "user", "content": "new"}]


@pytest.mark.parametrize("is_async", [False, True])
def test_an_edit_inside_a_paused_subgraph_is_used(is_async):
    effects = []
    with Debugger(wired("START>top", top=nested(effects, is_async)).compile()) as d:
        d.start({"value": 1})
        run_to(d, "y")
        stop = d.edit_state({"value": 10})
        assert (stop.path, stop.next) == (("top", "sub"), ("y",))
        stop = d.step()
        assert (stop.path, stop.values["value"]) == (("top", "sub"), 20)
        assert (d.run().values["value"], effects) == (20, ["a", "x", "b"])


@pytest.mark.parametrize("remembers", [None, True])
def test_an_edit_of_what_a_subgraph_is_about_to_return_is_used(remembers):
    with Debugger(nested(checkpointer=remembers)) as d:
        d.start({"value": 1})
        run_to(d, "y")
        assert (d.step().path, d.edit_state({"value": 7}).path) == (("sub",), ("sub",))
        assert d.run().values["value"] == 7


@engines
@pytest.mark.parametrize("questions", [("one",), ("one", "two")])
def test_an_edit_inside_an_agent_in_a_tool_is_used(engine, questions):
    with Debugger(delegating(engine, questions)) as d:
        d.start(ask())
        d.step(), d.step_into()
        reply = last(d.step())
        d.edit_message(reply.id, tool_args={reply.tool_calls[0]["id"]: {"a": 2, "b": 3}})
        assert sorted(texts(d.run())[2:-1]) == [*["It is 42"] * (len(questions) - 1), "It is 6"]


def test_an_edit_in_a_subgraph_that_has_returned_is_refused():
    with Debugger(nested()) as d:
        d.start({"value": 1})
        inside = run_to(d, "y")
        d.run()
        d.goto(inside.checkpoint_id)
        with pytest.raises(LoopscopeError, match="restart the whole subgraph in sub"):
            d.edit_state({"value": 10})


def test_an_edit_in_the_first_of_two_calls_is_refused_once_the_second_has_begun():
    with Debugger(CASES["subgraph_called_twice"]([]).graph) as d:
        d.start({"log": []})
        first = run_to(d, "c")
        second = run_to(d, "a")
        d.goto(first.checkpoint_id)
        with pytest.raises(LoopscopeError, match="restart the whole subgraph in twice"):
            d.edit_state({"log": ["dropped"]})
        d.goto(second.checkpoint_id)
        d.edit_state({"log": ["used"]})
        assert d.run().values["log"] == ["used", "a", "b", "c"]


@pytest.mark.parametrize("remembers", [None, True])
def test_an_edit_before_a_half_run_subgraph_restarts_it_with_the_new_input(remembers):
    with Debugger(nested(checkpointer=remembers)) as d:
        d.start({"value": 1})
        before = d.step()
        run_to(d, "y")
        d.goto(before.checkpoint_id)
        d.edit_state({"value": 10})
        assert run_to(d, "y").values == {"value": 10, "inner": ["x"]}
        assert d.run().values["value"] == 20


@pytest.mark.parametrize(
    ("edit", "complaint"),
    [
        (lambda d, reply: d.edit_state({"nope": 1}), "not a key of this state"),
        (lambda d, reply: d.edit_state({"remaining_steps": 1}), "computed by LangGraph"),
        (lambda d, reply: d.edit_state({}), "changes nothing"),
        (lambda d, reply: d.edit_state([1]), "object"),
        (lambda d, reply: d.edit_state({"messages": "hi"}), "list of messages"),
        (lambda d, reply: d.edit_state({"messages": []}), "cannot route"),
        (lambda d, reply: d.edit_message("nope", "x"), "no message 'nope'"),
        (lambda d, reply: d.edit_message(reply.id), "changes nothing"),
        (lambda d, reply: d.edit_message(reply.id, 5), "must be text"),
        (lambda d, reply: d.edit_message(reply.id, tool_args={"nope": {}}), "no tool call 'nope'"),
        (lambda d, reply: d.edit_message(reply.id, tool_args={"multiply-1-0": [1]}), "must be an object"),
        (lambda d, reply: d.edit_message(reply.id, tool_args={"multiply-1-0": {"a": d}}), "cannot be stored"),
    ],
)
def test_an_invalid_edit_is_refused_and_leaves_no_branch(edit, complaint):
    with Debugger(agent()) as d:
        d.start(ask())
        with pytest.raises(LoopscopeError, match=complaint):
            edit(d, last(d.step()))
        end = d.run()
        assert (end.step, texts(end)[-1]) == (3, "It is 42")


def test_a_value_of_the_wrong_type_is_refused():
    with Debugger(wired("START>a", Log).compile()) as d:
        d.start({"log": []})
        with pytest.raises(LoopscopeError, match="value does not fit"):
            d.edit_state({"value": "many"})
