"""Copy to my runs, for a thread of a real `langgraph dev`."""

import datetime
from copy import copy
from decimal import Decimal
from typing import Annotated, TypedDict

import pytest
from langgraph.channels import DeltaChannel
from langgraph.graph import END, START, StateGraph
from support import served_graphs
from support.fake_model import ask, scripted
from support.running import comparable
from support.served_graphs import Count, Customer, Order
from support.small_graphs import texts, wired

from loopscope import Debugger, LoopscopeError
from loopscope.model.commands import CheckClasses
from loopscope.queries.runs import runs_at
from loopscope.sessions.fit import CopyDiffers, settings_of
from loopscope.sessions.registry import Registry
from loopscope.sessions.session import Preferences
from loopscope.sources.agent_server.rebuild import rebuild
from loopscope.sources.copies import copy_thread
from loopscope.sources.own_runs import OwnRuns
from loopscope.stores.own.runs import RunInfo
from loopscope.values.objects import built
from loopscope.values.plain import plain

LOG = {"log": [], "value": 2}


def opened(server, id):
    with runs_at(server.url) as runs:
        return runs.history(id)


def copied(source, debugger):
    """Gives the rebuilt thread, and the stop at which the debugger has opened its copy."""
    graph, run = debugger._graph, RunInfo("copy", "copy", stepped=True)
    rebuilt = rebuild(source, graph, run, lambda _: None)
    copy_thread(rebuilt.history, debugger._database, run, lambda named: graph.driver.ask(CheckClasses(named)))
    return rebuilt, debugger.open("copy")


def steps_of(history):
    shown = (step for step in history.branch(history.head()) if history.is_shown(step))
    return [
        (one.number, history.ran(one), history.next(one), plain(_filled(history.snapshot(one).values)))
        for one in shown
    ]


def _filled(values):
    return {key: value for key, value in values.items() if value != []}


def at_step(rebuilt, number):
    return next(step.id for step in rebuilt.history.order if step.number == number)


def test_each_rebuilt_step_is_the_servers_and_running_on_from_one_ends_as_the_server_did(agent_server, debug):
    for name in ("calculator", "joining", "deferring", "jumping", "fanning", "rewriting"):
        is_a_chat = name in ("calculator", "rewriting")
        source = opened(agent_server, agent_server.thread(name, ask() if is_a_chat else LOG))
        with debug(served_graphs.named, name) as debugger:
            rebuilt, end = copied(source, debugger)
            assert (steps_of(rebuilt.history), rebuilt.differences) == (steps_of(source), []), name
            debugger.goto(at_step(rebuilt, 1))
            again = debugger.run()
            assert again.reason == end.reason == "finished"
            assert comparable(again.values) == comparable(built(end.values))


def test_a_copy_of_turns_an_edit_and_a_rerun_can_be_forked(agent_server):
    client, id = agent_server.client, agent_server.thread("calculator", ask())
    client.threads.update_state(id, {"messages": [{"role": "assistant", "content": "P.S."}]})
    agent_server.run(id, "calculator", ask("Again?"))
    before_tools = client.threads.get_history(id)[2]
    agent_server.run(id, "calculator", checkpoint_id=before_tools["checkpoint"]["checkpoint_id"])
    source = opened(agent_server, id)
    with Debugger(served_graphs.calculator) as debugger:
        rebuilt, _ = copied(source, debugger)
        assert (steps_of(rebuilt.history), rebuilt.differences) == (steps_of(source), [])
        assert "Only the newest branch is copied, and not 1 other." in rebuilt.notes
        call = debugger.goto(at_step(rebuilt, 1)).values["messages"][-1]
        debugger.edit_message(call.id, tool_args={call.tool_calls[0]["id"]: {"a": 2, "b": 5}})
        assert texts(debugger.run())[-1] == "It is 10"


def test_a_thread_that_stored_only_the_end_of_each_run_is_copied_as_those_states(agent_server):
    id = agent_server.thread("asking", LOG, durability="exit")
    with Debugger(served_graphs.asking) as debugger:
        rebuilt, stop = copied(opened(agent_server, id), debugger)
        assert (stop.values, stop.next, rebuilt.differences) == ({"log": ["a"], "value": 2}, ("b",), [])
        assert debugger.step().reason == "interrupt"
        assert debugger.answer("yes").values["log"] == ["a", "told yes"]


def test_declared_types_come_back_and_an_undeclared_one_is_named(agent_server):
    with Debugger(served_graphs.typed) as debugger:
        rebuilt, _ = copied(opened(agent_server, agent_server.thread("typed", {"log": []})), debugger)
        values = debugger.goto(at_step(rebuilt, 1)).values
        assert values["order"] == Order(total=Decimal("12.5"), due=datetime.date(2026, 3, 1))
        assert (values["customers"], values["stock"]) == ([Customer("Ada")], {1: "bolt"})
        [difference] = rebuilt.differences
        assert difference.startswith("The key anything has no declared type, so any object or date in it")
        assert debugger.run().values["log"] == ["2026 Ada bolt"]


def test_an_artifact_is_named_and_a_router_is_given_its_documents(agent_server):
    with Debugger(served_graphs.citing) as debugger:
        rebuilt, _ = copied(opened(agent_server, agent_server.thread("citing", ask())), debugger)
        [difference] = rebuilt.differences
        assert difference.startswith("The key messages[…].artifact has no declared type")
        debugger.goto(at_step(rebuilt, 1))  # before the tool, since no checkpoint keeps an artifact's classes
        assert texts(debugger.run())[-1] == "Bolts"


def test_no_node_is_run_with_an_input_that_the_server_did_not_give(agent_server):
    with Debugger(served_graphs.sending) as debugger:
        rebuilt, _ = copied(opened(agent_server, agent_server.thread("sending", LOG)), debugger)
        assert "does not give what was sent to work" in rebuilt.differences[0]
        with pytest.raises(LoopscopeError, match="The server did not give what was sent to work"):
            debugger.step()
        debugger.goto(at_step(rebuilt, 0))
        debugger.run()
        assert debugger.answer("yes").values["log"] == ["work 7 yes"]


@pytest.mark.parametrize(
    ("name", "said"),
    [
        ("half_failing", "a had finished the next step on the server, and will run again."),
        ("asking_inside", "The subgraph in sub had begun on the server, and will start again"),
        ("remembering", "The subgraph in sub remembers its state between calls"),
    ],
)
def test_work_that_cannot_be_copied_is_named(agent_server, name, said):
    with Debugger(served_graphs.named(name)) as debugger:
        [difference] = copied(opened(agent_server, agent_server.thread(name, LOG)), debugger)[0].differences
    assert difference.startswith(said)


def with_log(annotation, effects):
    state = TypedDict("state", {"log": annotation, "value": int}, total=False)  # noqa: UP013
    return wired("START>a>b", state, effects).compile()


def _extend(log, updates):
    return [*log, *(item for update in updates for item in update)]


@pytest.mark.parametrize(
    ("annotation", "is_the_same"),
    [
        (Annotated[list[str], lambda old, new: new + old], False),
        (Annotated[list[str], lambda old, new: old + new if not old else 1 / 0], False),
        (Annotated[list[str], DeltaChannel(_extend)], True),
    ],
)
def test_a_reducer_that_has_changed_is_named_and_the_state_is_the_servers(
    agent_server, annotation, is_the_same
):
    source, effects = opened(agent_server, agent_server.thread("failed", {"log": ["x"]})), []
    with Debugger(with_log(annotation, effects)) as debugger:
        rebuilt, stop = copied(source, debugger)
    named = "The key log comes out differently here, so it was given the server's value (step 1)."
    assert (stop.values["log"], effects, rebuilt.differences) == (["x", "a"], [], [named] * (not is_the_same))


def test_a_router_that_goes_elsewhere_or_calls_a_model_is_named_and_no_call_is_made(agent_server):
    source, model = (
        opened(agent_server, agent_server.thread("counting", {"n": 0, "until": 3})),
        scripted("add"),
    )
    for router, said in (
        (lambda state: END, "the local graph goes to the end (steps 1, 2)."),
        (lambda state: "add", "the local graph goes to add (step 3)."),
        (lambda state: model.invoke("Next?").text, "a local router calls a model, a tool or a service"),
    ):
        builder = StateGraph(Count).add_node("add", lambda state: {}).add_edge(START, "add")
        with Debugger(builder.add_conditional_edges("add", router).compile()) as debugger:
            rebuilt, _ = copied(source, debugger)
        assert steps_of(rebuilt.history) == steps_of(source)
        assert [said in one for one in rebuilt.differences] == [True]


def test_a_fixed_edge_or_a_join_that_the_local_graph_lacks_is_named(agent_server):
    for name, edge in (("failed", ("a", "b")), ("joining", None)):
        builder = copy(served_graphs.named(name).builder)
        builder.edges, builder.waiting_edges = builder.edges - {edge}, set()
        with Debugger(builder.compile()) as debugger:
            rebuilt, _ = copied(opened(agent_server, agent_server.thread(name, LOG)), debugger)
        assert "the local graph has no fixed edge from " in rebuilt.differences[0], name


def test_a_copy_ends_where_the_local_graph_lacks_the_next_node(agent_server):
    source = opened(agent_server, agent_server.thread("jumping", LOG))
    with Debugger(wired("START>a>c").compile()) as debugger:
        rebuilt, stop = copied(source, debugger)
    assert (stop.values["log"], stop.next) == (["a"], ("c",))
    assert rebuilt.differences == [
        "Step 2 cannot be rebuilt: the local graph goes to the end. So the copy ends at step 1."
    ]


def test_an_entrypoint_is_read_and_not_copied(agent_server):
    source = opened(agent_server, agent_server.thread("functional", {"n": 2}))
    assert source.snapshot(source.head()).values == {"doubled": 4}
    with Debugger(served_graphs.functional) as debugger, pytest.raises(LoopscopeError, match="@entrypoint"):
        copied(source, debugger)


def test_nothing_is_stored_until_the_differences_were_seen_and_they_stay_with_the_copy(
    agent_server, monkeypatch
):
    monkeypatch.setenv("PYTHONPATH", str(served_graphs.__file__).rpartition("/support")[0])
    config = {"configurable": {"user": "ada", "billing_api_key": "k-8f3a9c2e71d04b56"}, "recursion_limit": 40}
    source = opened(agent_server, agent_server.thread("typed", {"log": []}, config=config))
    settings, registry = settings_of(source), Registry(OwnRuns())
    assert (settings.context, settings.withheld) == ({"user": "ada"}, ("billing_api_key",))
    try:
        target = registry.loader.target("support.served_graphs:typed")
        given = source, target, Preferences(), settings.config, settings.context
        with pytest.raises(CopyDiffers, match="The key anything has no declared type") as refused:
            registry.adopt(*given, anyway=True)
        assert list(registry.listed().listed()) == []
        copy = registry.adopt(*given, anyway=True, seen=refused.value.differences)
        registry.close(copy)
        again = registry.open(copy.info.thread_id, Preferences())
        assert (again.notice, again.info.config["recursion_limit"]) == (refused.value.differences[0], 40)
    finally:
        registry.close_all()
