"""Edits: each is applied in full on a new branch, or refused."""

import pytest
from langchain_core.messages import AIMessage
from support import effect_graphs
from support import fork_graphs as graphs
from support.fake_model import ask
from support.parity_cases import CASES, graph_of
from support.small_graphs import ENGINES, agent, chain, delegating, nested, run_to, texts, walk

from loopscope import Debugger, LoopscopeError
from loopscope.debugger.commands import Preview
from loopscope.model.edits import SetValues

engines = pytest.mark.parametrize("engine", ENGINES)


def last(stop):
    return stop.values["messages"][-1]


@pytest.mark.parametrize("is_async", [False, True])
def test_an_edit_replaces_past_the_reducer_and_runs_nothing(is_async, db, debug, notes):
    effects = notes()
    with debug(chain, effects, is_async, db=db) as d:
        d.start({"log": []})
        d.step()
        stop = d.edit_state({"log": ["new"], "value": 3})
        assert (stop.next, stop.values, effects.read()) == (("b",), {"log": ["new"], "value": 3}, ["a"])
        assert d.run().values == {"log": ["new", "b", "c"], "value": 3}


def test_the_old_branch_stays_whole(db, debug):
    with debug(agent, db=db) as d:
        old = [d.start(ask()), *walk(d.step)]
        before = [(stop.next, texts(stop)) for stop in old]
        for stop in old:
            d.edit_message(d.goto(stop.checkpoint_id).values["messages"][0].id, "Changed")
            assert texts(d.run())[0] == "Changed"
        d.open(old[0].thread_id)
        assert [(s.next, texts(s)) for s in (d.goto(stop.checkpoint_id) for stop in old)] == before


@engines
def test_edited_arguments_reach_the_tool(engine, debug):
    with debug(graphs.two_calls, engine, "done") as d:
        d.start(ask())
        reply = last(d.step())
        first, second = (call["id"] for call in reply.tool_calls)
        d.edit_message(reply.id, tool_args={second: {"a": 2, "b": 3}})
        d.edit_message(reply.id, tool_args={first: {"a": 1, "b": 5}})
        assert texts(d.step())[2:] == ["5", "6"]


@engines
def test_an_edited_result_reaches_the_model(engine, debug):
    with debug(graphs.two_calls, engine, "It is {}") as d:
        d.start(ask())
        d.step()
        stop = d.edit_message(last(d.step()).id, "43")
        assert len(stop.next) == 1
        assert texts(d.run())[2:] == ["42", "43", "It is 43"]


@engines
def test_replacing_a_reply_routes_again(engine, debug):
    with debug(agent, engine) as d:
        d.start(ask())
        question, reply = d.step().values["messages"]
        stop = d.edit_state({"messages": [question, {"role": "assistant", "content": "No idea"}]})
        assert (stop.reason, type(last(stop))) == ("finished", AIMessage)
        assert d.edit_state({"messages": [question, reply]}).next == ("tools",)
        assert texts(d.run())[-1] == "It is 42"


@engines
def test_a_message_can_be_deleted(engine, debug):
    with debug(agent, engine) as d:
        stop = d.start({"messages": [("user", "keep"), ("user", "drop")]})
        assert texts(d.delete_message(last(stop).id)) == ["keep"]
        assert texts(d.run()) == ["keep", "", "42", "It is 42"]


def test_an_edit_reaches_the_copy_that_a_pre_model_hook_made(debug):
    with debug(graphs.copying_hook) as d:
        d.start(ask("old"))
        d.edit_message(last(d.step()).id, "new")
        assert texts(d.run()) == ["new", "Heard new"]


def test_a_goto_route_survives_an_edit(debug):
    with debug(graphs.goto_and_send) as d:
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
def test_an_edit_of_another_key_keeps_every_route(name, debug):
    case = CASES[name]([])
    with debug(graph_of, name, []) as d:
        stops = [d.start(case.input), *walk(d.step)]
        for stop in stops:
            d.goto(stop.checkpoint_id)
            assert d.edit_state({"value": stop.values["value"]}).next == stop.next
            assert d.run().values == stops[-1].values


def test_routers_of_parallel_tasks_each_see_their_own_writes_again(debug):
    with debug(graphs.parallel_routers) as d:
        d.start({"value": 0})
        assert d.step().next == ("even", "odd")
        assert d.edit_state({"value": 1}).next == ()
        assert d.edit_state({"value": 0}).next == ("even", "odd")
        assert d.edit_state({"log": ["1"]}).next == ("odd",)
        assert d.edit_state({"value": 0}).next == ("odd",)


def test_a_router_gets_the_context_during_an_edit(debug):
    with debug(graphs.routed_by_context) as d:
        d.start({"value": 1}, context={"most": 5})
        assert (d.step().next, d.edit_state({"value": 6}).next) == (("c",), ("b",))


def test_unusual_channels_survive_a_fork_and_can_be_edited(debug):
    case = CASES["unusual_channels"]([])
    with debug(graph_of, "unusual_channels", []) as d:
        start, second = d.start(case.input), d.step()
        d.run()
        d.goto(start.checkpoint_id)
        d.edit_state({"deltas": ["new"]})
        end = d.run().values
        assert (end["deltas"], end["scratch"], end["seen"][0][1]) == (["new", "d", "d", "d"], 3, "only")
        d.goto(second.checkpoint_id)
        assert d.edit_state({"scratch": 10}).values["scratch"] == 10
        assert d.run().values["scratch"] == 12


def test_a_run_limit_of_middleware_still_counts_after_a_fork(debug):
    with debug(graphs.limited_calls) as d:
        *stops, end = [d.start(ask()), *walk(d.step)]
        for stop in stops:
            d.edit_message(d.goto(stop.checkpoint_id).values["messages"][0].id, texts(end)[0])
            assert texts(d.run()) == texts(end)


def test_json_becomes_the_declared_type_and_an_empty_reducer_takes_a_value(debug):
    with debug(graphs.typed) as d:
        d.start({"point": graphs.Point(x=1)})
        assert d.edit_state({"point": {"x": 2}, "best": 1}).values["best"] == 1
        assert d.run().values["best"] == 2


def test_messages_kept_as_dicts_are_edited_by_position_and_stay_dicts(debug):
    with debug(graphs.typed) as d:
        d.start(ask("old"))
        assert d.edit_message(0, "new").values["messages"] == [{"role": "user", "content": "new"}]


@pytest.mark.parametrize("is_async", [False, True])
def test_an_edit_inside_a_paused_subgraph_is_used(is_async, debug, notes):
    effects = notes()
    with debug(graphs.twice_nested, effects, is_async) as d:
        d.start({"value": 1})
        run_to(d, "y")
        stop = d.edit_state({"value": 10})
        assert (stop.path, stop.next) == (("top", "sub"), ("y",))
        stop = d.step()
        assert (stop.path, stop.values["value"]) == (("top", "sub"), 20)
        assert (d.run().values["value"], effects.read()) == (20, ["a", "x", "b"])


@pytest.mark.parametrize("remembers", [None, True])
def test_an_edit_of_what_a_subgraph_is_about_to_return_is_used(remembers, debug):
    with debug(nested, checkpointer=remembers) as d:
        d.start({"value": 1})
        run_to(d, "y")
        assert (d.step().path, d.edit_state({"value": 7}).path) == (("sub",), ("sub",))
        assert d.run().values["value"] == 7


@engines
@pytest.mark.parametrize("questions", [("one",), ("one", "two")])
def test_an_edit_inside_an_agent_in_a_tool_is_used(engine, questions, debug):
    with debug(delegating, engine, questions) as d:
        d.start(ask())
        d.step(), d.step_into()
        reply = last(d.step())
        d.edit_message(reply.id, tool_args={reply.tool_calls[0]["id"]: {"a": 2, "b": 3}})
        assert sorted(texts(d.run())[2:-1]) == [*["It is 42"] * (len(questions) - 1), "It is 6"]


def test_an_edit_in_a_subgraph_that_has_returned_is_made_once_it_has_run_again(debug):
    with debug(nested) as d:
        d.start({"value": 1})
        inside = run_to(d, "y")
        d.run()
        d.goto(inside.checkpoint_id)
        edited = d.edit_state({"value": 10})
        assert (edited.path, edited.next, edited.values) == (("sub",), ("y",), {"value": 10, "inner": ["x"]})
        assert d.run().values["value"] == 20


def test_each_of_two_calls_of_a_subgraph_can_be_edited_once_the_second_has_begun(debug):
    with debug(graph_of, "subgraph_called_twice", []) as d:
        d.start({"log": []})
        first = run_to(d, "c")
        run_to(d, "a")
        d.goto(first.checkpoint_id)
        d.edit_state({"log": ["first"]})
        second = run_to(d, "a")
        assert second.values["log"] == ["first", "c"]
        d.goto(second.checkpoint_id)
        d.edit_state({"log": ["used"]})
        assert d.run().values["log"] == ["used", "a", "b", "c"]


@pytest.mark.parametrize("remembers", [None, pytest.param(True, id="rewinding")])
def test_an_edit_before_a_half_run_subgraph_restarts_it_with_the_new_input(remembers, debug):
    with debug(nested, checkpointer=remembers) as d:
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
    ],
)
def test_an_invalid_edit_is_refused_and_leaves_no_branch(edit, complaint, debug):
    with debug(agent) as d:
        d.start(ask())
        with pytest.raises(LoopscopeError, match=complaint):
            edit(d, last(d.step()))
        end = d.run()
        assert (end.step, texts(end)[-1]) == (3, "It is 42")


def test_a_value_of_the_wrong_type_is_refused(debug):
    with debug(chain) as d:
        d.start({"log": []})
        with pytest.raises(LoopscopeError, match="value does not fit"):
            d.edit_state({"value": "many"})


def test_a_live_object_in_an_edit_is_refused():
    with Debugger(agent()) as d:
        d.start(ask())
        with pytest.raises(LoopscopeError, match="cannot be stored"):
            d.edit_message(last(d.step()).id, tool_args={"multiply-1-0": {"a": d}})


def test_a_release_that_cannot_rewind_a_subgraph_is_warned_of(debug, runtime):
    with debug(nested, checkpointer=True) as d:
        d.start({"value": 1})
        before = d.step()
        run_to(d, "y")
        warnings = d._run.do(Preview(SetValues({"value": 10}), before.checkpoint_id)).warnings
    assert any("does not rewind" in one for one in warnings) == (runtime in ("oldest", "1.0"))


@pytest.mark.parametrize("edit", [None, {"pair": [3, 4]}, {"deltas": ["d"]}])
def test_the_branches_of_a_key_that_is_stored_as_deltas_stay_apart(debug, db, edit):
    with debug(graph_of, "unusual_channels", [], db=db) as d:
        d.start({})
        old = walk(d.step)
        d.goto(old[0].checkpoint_id)
        if edit:
            d.edit_state(edit)
        new = walk(d.step)
        lengths = [len(d.goto(stop.checkpoint_id).values["deltas"]) for stop in (*old[:2], *new)]
    assert lengths == [1, 2, 2, 3]


def test_a_rerun_is_a_branch_of_its_own_and_the_first_keeps_its_writes(debug, notes):
    with debug(graphs.counting_calls, notes()) as d:
        start, first = d.start({"log": []}), d.run()
        d.goto(start.checkpoint_id)
        second = d.run()
        history = d._run.history
        assert (first.values, second.values, first.step) == (
            {"value": 1, "log": []},
            {"value": 2, "log": []},
            second.step,
        )
        assert [step.source for step in history.followers(history.step(start.checkpoint_id))] == [
            "loop",
            "fork",
        ]


@pytest.mark.parametrize("node", ["p", "q"])
@pytest.mark.parametrize("number", [1, 2])
def test_a_returned_subgraph_is_edited_although_a_compiled_breakpoint_ends_the_stream_on_the_way(
    tmp_path, node, number
):
    with Debugger(effect_graphs.compiled_stops()) as d:
        d.start({"notes": str(tmp_path / "notes")})
        while d.run().reason != "finished":
            pass
        d.goto(next(one.id for one in d._run.history.order if (one.path, one.number) == ((node,), number)))
        edited = d.edit_state({"said": {"edited": []}})
        assert (edited.path, edited.next) == ((node,), ("y" if number == 1 else "z",))
        while (stop := d.run()).reason != "finished":
            pass
        replaced = {f"{node}/{name}" for name in "xyz"[:number]}
        inside = {f"{graph}/{name}" for graph in "pq" for name in "xyz"}
        assert set(stop.values["said"]) == {"edited", "a", "b", *(inside - replaced)}
