import pytest
from langchain_core.messages import ToolMessage
from support.fake_model import LOOKUP, SIX_SEVENS, ask, lookup, multiply, scripted
from support.small_graphs import ENGINES, agent, chain, delegating, nested, texts, walk, wired

from loopscope import Debugger, LoopscopeError


def continued(d):
    """Where Continue stops, all the way to the end."""
    *stops, end = walk(d.run)
    assert end.reason == "finished"
    assert {stop.reason for stop in stops} <= {"breakpoint"}
    return ["/".join((*stop.path, *stop.next)) for stop in stops]


def test_continue_stops_before_and_after_a_node():
    with Debugger(chain()) as d:
        d.break_after("a")
        d.break_before("c")
        d.start({"log": []})
        assert continued(d) == ["b", "c"]


def test_a_breakpoint_after_the_last_node_does_not_hide_the_end():
    with Debugger(chain()) as d:
        d.break_after("c")
        d.start({"log": []})
        assert d.run().reason == "finished"


def test_a_condition_is_evaluated_over_the_state():
    with Debugger(agent("v2", scripted(*[[SIX_SEVENS]] * 5, "done"))) as d:
        d.break_before("tools", when="len(messages) > 6 and messages[-1].tool_calls[0]['args']['a'] == 6")
        d.start(ask())
        assert [len(texts(stop)) for stop in walk(d.run)] == [8, 10, 12]


@pytest.mark.parametrize("condition", ["missing > 1", "log[9]", "log.__class__", "open('x')", "9 ** 9 ** 9"])
def test_a_failing_condition_is_reported_and_the_run_goes_on(condition):
    with Debugger(chain()) as d:
        d.break_before("b", when=condition)
        d.start({"log": []})
        stop = d.run()
        assert (stop.reason, stop.next) == ("breakpoint", ("b",))
        assert f"{condition} of the breakpoint before b failed" in stop.note
        assert d.run().values == {"log": ["a", "b", "c"]}


def test_a_condition_cannot_change_the_run():
    with Debugger(chain()) as d:
        d.break_before("b", when="log.append('sly')")
        d.start({"log": []})
        assert d.run().values == {"log": ["a", "b", "c"]}


@pytest.mark.parametrize("condition", ["len(log >", "x = 1", "", "1" * 2000])
def test_a_condition_that_is_no_expression_is_refused(condition):
    with Debugger(chain()) as d, pytest.raises(LoopscopeError, match="condition"):
        d.break_before("b", when=condition)


def test_an_unknown_node_is_refused_with_the_known_ones():
    with Debugger(nested()) as d, pytest.raises(LoopscopeError, match="a, sub, b, sub/x, sub/y"):
        d.break_before("nope")


@pytest.mark.parametrize("is_async", [False, True])
@pytest.mark.parametrize("command", ["run", "step"])
def test_a_breakpoint_in_a_subgraph_stops_there(command, is_async):
    with Debugger(nested(None, is_async)) as d:
        d.break_before("sub/y", when="inner == ['x']")
        d.start({"value": 1})
        d.step()
        stop = getattr(d, command)()
        assert (stop.reason, stop.path, stop.next) == ("breakpoint", ("sub",), ("y",))
        assert d.run().values["value"] == 2


@pytest.mark.parametrize("is_async", [False, True])
def test_each_parallel_agent_reports_its_own_breakpoint(is_async):
    with Debugger(delegating("v2", ("one", "two", "three"), is_async)) as d:
        d.break_before("tools/tools")
        d.start(ask())
        assert sorted(texts(stop)[0] for stop in walk(d.run)[:-1]) == ["one", "three", "two"]


@pytest.mark.parametrize("engine", ENGINES)
def test_a_tool_breakpoint_stops_before_that_tool_only(engine):
    with Debugger(agent(engine, scripted([SIX_SEVENS], [LOOKUP]), [multiply, lookup])) as d:
        d.break_on_tool("lookup")
        d.start(ask())
        stop, end = walk(d.run)
        assert (stop.next, len(texts(stop)), end.reason) == (("tools",), 4, "finished")


def test_a_tool_breakpoint_reaches_into_an_agent_inside_a_tool():
    with Debugger(delegating()) as d:
        d.break_on_tool("multiply")
        d.start(ask())
        assert continued(d) == ["tools/tools"]


@pytest.mark.parametrize("engine", ENGINES)
def test_an_error_result_stops_once(engine):
    with Debugger(agent(engine, scripted([SIX_SEVENS], [("multiply", {"a": "x"})], [SIX_SEVENS], "ok"))) as d:
        d.break_on_tool_error()
        d.start(ask())
        stop, _ = walk(d.run)
        assert (len(texts(stop)), stop.values["messages"][-1].status) == (5, "error")


@pytest.mark.parametrize(("code", "stops"), [(None, 1), ("orphan_tool_result", 1), ("out_of_steps", 0)])
def test_a_finding_can_be_a_breakpoint(code, stops):
    stray = {"messages": [ToolMessage("stray", tool_call_id="nobody")]}
    with Debugger(agent(pre_model_hook=lambda state: stray)) as d:
        d.break_on_finding(code)
        d.start(ask())
        assert continued(d)[:1] == ["agent"] * stops


@pytest.mark.parametrize("option", [{"interrupt_before": ["c"]}, {"interrupt_after": ["b"]}])
def test_compiled_breakpoints_stop_and_can_be_switched_off(option):
    with Debugger(chain(**option)) as d:
        d.start({"log": []})
        assert continued(d) == ["c"]
        d.clear_breakpoints()
        d.start({"log": []})
        assert continued(d) == []


@pytest.mark.parametrize("is_async", [False, True])
@pytest.mark.parametrize("option", [{"interrupt_before": ["y"]}, {"interrupt_after": ["x"]}])
def test_breakpoints_compiled_into_a_subgraph_stop_and_can_be_switched_off(option, is_async, debug, notes):
    with debug(nested, effects := notes(), is_async, **option) as d:
        d.start({"value": 1})
        assert continued(d) == ["sub/y"]
        d.clear_breakpoints()
        d.start({"value": 1})
        assert continued(d) == []
        d.start({"value": 1})
        assert [stop.next for stop in walk(d.step_into)] == [("sub",), ("x",), ("y",), (), ("b",), ()]
    assert effects.read() == ["a", "x", "b"] * 3


def test_a_switched_off_breakpoint_in_an_endless_subgraph_still_meets_the_step_cap(monkeypatch):
    monkeypatch.setattr("loopscope.debugger.machine.STEP_CAP", 10)
    with Debugger(wired("START>sub", sub=wired("START>a>a").compile(interrupt_before=["a"])).compile()) as d:
        d.clear_breakpoints()
        d.start({"log": []})
        assert d.run().reason == "step_cap"


def test_parallel_subgraphs_each_stop_at_their_compiled_breakpoint():
    effects = []
    graph = wired("START>p START>q", **{name: chain(effects, interrupt_before=["b"]) for name in "pq"})
    with Debugger(graph.compile()) as d:
        d.start({"log": []})
        assert sorted(continued(d)) == ["p/b", "q/b"]
    assert sorted(effects) == ["a", "a", "b", "b", "c", "c"]


@pytest.mark.parametrize(
    ("setting", "complaint"),
    [
        (lambda d: d.break_on_tool(" "), "needs the name of a tool"),
        (lambda d: d.break_on_tool("mutliply"), "Did you mean multiply"),
        (lambda d: d.break_on_finding("orphan"), "The codes are: .*orphan_tool_result"),
    ],
)
def test_a_breakpoint_that_could_never_be_hit_is_refused(setting, complaint):
    with Debugger(delegating()) as d, pytest.raises(LoopscopeError, match=complaint):
        setting(d)


def test_a_breakpoint_can_be_on_a_tool_that_the_graph_does_not_list():
    with Debugger(agent("v2", scripted([("made_up", {})], "done"))) as d:
        d.break_on_tool("made_up")
        d.start(ask())
        assert continued(d) == ["tools"]


def test_going_on_from_an_old_breakpoint_does_not_stop_at_it_again():
    with Debugger(wired("START>a>b>c").compile()) as d:
        d.break_before("b")
        d.start({"log": []})
        stop = d.run()
        d.run()
        d.goto(stop.checkpoint_id)
        assert continued(d) == []
