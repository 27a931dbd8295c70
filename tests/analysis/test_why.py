"""Why each node was scheduled, and why a run stopped."""

import pytest
from langchain.agents.middleware import after_agent, after_model, before_model
from langgraph.graph import END
from langgraph.types import Command
from support.fake_model import LOOKUP, SIX_SEVENS, ask, lookup, multiply, scripted
from support.foreign import read, record
from support.loaded import shape_of
from support.parity_cases import CASES
from support.small_graphs import ENGINES, agent, chain, nested, wired

from loopscope.analysis.why import reasons
from loopscope.debugger.commands import Advance, Begin, Fork, Goto
from loopscope.debugger.run import Run
from loopscope.drivers.in_process import use_graph
from loopscope.model.edits import SetValues
from loopscope.stores.locations import open_database
from loopscope.stores.own.runs import RunInfo


def finished(graph, input=None):
    run = Run(use_graph(graph), open_database(None), RunInfo("t", "name"))
    run.do(Begin(input or {"log": [], "value": 1}))
    assert run.do(Advance("continue")).reason == "finished"
    return run


def explained(history, step=None):
    """For each step after the input: (node, kind, text) of each reason."""
    steps = history.branch(step or history.head())[1:]
    return [[(r.node, r.kind, r.text) for r in reasons(history, step)] for step in steps]


def why(graph, input=None):
    return explained(finished(graph, input).history)


def test_fixed_edges_and_the_end():
    assert why(wired("START>a>b").compile()) == [
        [("a", "edge", "fixed edge from the start")],
        [("b", "edge", "fixed edge from a")],
        [(END, "end", "b leads to no other node")],
    ]


def test_the_input():
    history = finished(chain()).history
    assert [reason.kind for reason in reasons(history, history.order[0])] == ["input"]


def pick(state):
    return "left" if state["value"] else "stop"


@pytest.mark.parametrize(("value", "node", "choice"), [(1, "b", "left"), (0, END, "stop")])
def test_a_router_is_named_with_its_choice_and_source(value, node, choice):
    graph = wired("START>a b").add_conditional_edges("a", pick, {"left": "b", "stop": END}).compile()
    history = finished(graph, {"value": value}).history
    (reason,) = reasons(history, history.order[2])
    assert (reason.node, reason.kind, reason.text) == (
        node,
        "router",
        f"the router pick of a chose {choice!r}",
    )
    assert (reason.source.file.endswith("test_why.py"), reason.source.text[:8]) == (True, "def pick")


def test_a_lambda_router_of_an_async_graph_has_its_choice():
    async def wait(state):
        return {}

    builder = wired("START>a b").add_node(wait).add_edge("b", "wait")
    graph = builder.add_conditional_edges("a", lambda state: "on", {"on": "b", "off": END}).compile()
    [(node, kind, text)] = why(graph)[1]
    assert (node, kind, text.endswith("chose 'on'")) == ("b", "router", True)


def test_two_routers_of_one_node_are_told_apart():
    builder = wired("START>a b c").add_conditional_edges("a", pick, {"left": "b", "stop": "c"})
    builder.add_conditional_edges("a", lambda state: "c")
    first, second = why(builder.compile())[1]
    assert (first[2], second[0], "pick" in second[2]) == ("the router pick of a chose 'left'", "c", False)


def test_sends_are_counted():
    ((node, kind, text),) = why(CASES["send_fan_out"]([]).graph)[1]
    assert (node, kind, text.endswith("one Send for each of 12 tasks")) == ("work", "send", True)


def test_a_goto_and_an_edge_each_get_their_reason():
    assert why(wired("START>a>b c", a=lambda state: Command(goto="c")).compile())[1] == [
        ("b", "edge", "fixed edge from a"),
        ("c", "goto", "a returned Command(goto='c')"),
    ]


def test_a_goto_from_inside_a_subgraph():
    assert why(CASES["goto_parent"]([]).graph)[1] == [("c", "goto", "sub returned Command(goto='c')")]


def test_a_join_names_the_source_that_completed_it():
    assert why(CASES["uneven_join"]([]).graph)[-2] == [
        ("e", "join", "join: c was the last of its sources to finish")
    ]


def test_a_join_of_sources_that_finish_together_names_them_all():
    ((_, kind, text),) = why(wired("START>a START>b a+b>c").compile())[1]
    assert (kind, text) == ("join", "join: a and b were the last of its sources to finish")


def test_a_join_that_never_fills_is_why_the_run_stopped():
    ((node, _, text),) = why(wired("START>a a+b>c").compile())[-1]
    assert (node, text) == (END, "no node is left to run; c still waits for the rest of its join")


def test_a_deferred_node_names_the_step_that_scheduled_it():
    ((node, _, text),) = why(wired("START>a>b>c a>z", z=(None, {"defer": True})).compile())[-2]
    assert (node, text) == ("z", "deferred: a scheduled it at step 1, and all else has finished")


def test_an_error_handlers_route_is_its_own():
    ((node, kind, text),) = why(CASES["error_handler"]([]).graph)[1]
    assert (node, kind, "error_handler" in text) == ("b", "goto", True)


def test_steps_inside_a_subgraph_are_explained_by_its_own_edges():
    history = finished(nested()).history
    inside = [step for step in history.order if step.path][-1]
    assert [step[0][2] for step in explained(history, inside)][:2] == [
        "fixed edge from the start",
        "fixed edge from x",
    ]


def test_an_edit_is_named_and_a_rerun_keeps_the_first_reason():
    run = finished(chain())
    before_b = run.history.order[2]
    run.do(Fork(SetValues({"value": 2}), before_b.id))
    assert [(reason.node, reason.kind) for reason in reasons(run.history, run.here)] == [("b", "edit")]
    run.do(Goto(before_b.id))
    run.do(Advance("step"))
    assert reasons(run.history, run.history.parent(run.here)) == reasons(run.history, before_b)


@pytest.mark.parametrize("engine", ENGINES)
def test_an_agent_loop_gets_concrete_reasons(engine):
    steps = why(agent(engine, scripted([SIX_SEVENS, SIX_SEVENS], "done")), ask())
    assert [len(step) for step in steps] == [1, 1, 1, 1]
    assert steps[1][0][2].startswith("2 tool calls in the last message")
    assert steps[3] == [(END, "router", "the last message has no tool calls")]


@pytest.mark.parametrize(
    ("engine", "text"),
    [
        ("v1", "lookup is return_direct"),
        ("v2", "lookup is return_direct"),
        ("create_agent", "not every tool called is return_direct"),
    ],
)
def test_a_batch_with_one_direct_tool(engine, text):
    steps = why(agent(engine, scripted([SIX_SEVENS, LOOKUP], "done"), [multiply, lookup]), ask())
    assert text in [reason[2] for reason in steps[2]]


def test_without_the_graph_nothing_is_guessed(tmp_path):
    record(path := str(tmp_path / "theirs.sqlite"), agent(), ask())
    steps = explained(read(path))
    assert [step[0][:2] for step in steps] == [
        ("agent", "unknown"),
        ("tools", "send"),
        ("agent", "unknown"),
        (END, "unknown"),
    ]


@pytest.mark.parametrize(
    ("jump", "expected"),
    [
        (None, ("model", "guard.before_model did not set jump_to, so the run goes its usual way")),
        ("end", (END, "guard.before_model set jump_to to 'end'")),
    ],
)
def test_a_middlewares_router_gives_its_own_reason(jump, expected):
    @before_model(can_jump_to=["end"])
    def guard(state, runtime):
        return {"jump_to": jump} if state["messages"][-1].type == "tool" else None

    steps = why(agent("create_agent", middleware=[guard]), ask())
    assert [(node, text) for node, _, text in steps[4]] == [expected]


def test_the_loops_router_after_a_middleware_gives_the_jump_or_else_its_own_reason():
    @after_model(can_jump_to=["end"])
    def guard(state, runtime):
        return {"jump_to": "end"} if state["messages"][0].text == "Stop" else None

    graph = agent("create_agent", middleware=[guard])
    assert why(graph, ask("Stop"))[2] == [(END, "router", "guard.after_model set jump_to to 'end'")]
    assert why(graph, ask())[2][0][2].startswith("1 tool call in the last message")


def idle(hook, name, **options):
    return hook(name=name, **options)(lambda state, runtime: None)


@pytest.mark.matrix
@pytest.mark.parametrize("options", [{}, {"can_jump_to": ["end"]}])
@pytest.mark.parametrize(
    ("replies", "tools", "text"),
    [
        ([[SIX_SEVENS], "done"], [multiply], "the last message has no tool calls"),
        ([[LOOKUP]], [lookup], "lookup is return_direct"),
        (["done"], [], "the last message has no tool calls, and the agent has no tools"),
    ],
)
def test_middleware_that_changed_nothing_is_never_why_a_run_stopped(replies, tools, text, options):
    hooks = [idle(after_model, "a", **options), *(idle(after_agent, name, **options) for name in "bc")]
    ((node, _, said),) = why(agent("create_agent", scripted(*replies), tools, middleware=hooks), ask())[-1]
    assert (node, said) == (END, text)


def test_a_jump_is_still_why_a_run_stopped_after_other_middleware_has_run():
    guard = before_model(name="guard", can_jump_to=["end"])(lambda state, runtime: {"jump_to": "end"})
    steps = why(agent("create_agent", middleware=[guard, idle(after_agent, "log")]), ask())
    assert steps[-1] == [(END, "router", "guard.before_model set jump_to to 'end'")]


def test_without_the_graph_middleware_is_not_why_a_run_stopped(tmp_path):
    graph = agent("create_agent", middleware=[idle(after_agent, "log")])
    record(path := str(tmp_path / "theirs.sqlite"), graph, ask())
    assert explained(read(path))[-1] == [
        (END, "unknown", "only middleware ran after model, and the last message has no tool calls")
    ]


def test_a_decorated_hook_is_shown_with_the_users_own_code():
    @before_model
    def guard(state, runtime):
        return None

    shape = shape_of(agent("create_agent", middleware=[guard]))
    assert "def guard(state, runtime):" in shape.parts["guard.before_model"].source.text
