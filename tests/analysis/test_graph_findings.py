"""Findings about a graph's routes and state: each kind is named, and what only looks like it is not."""

import linecache
import operator
import os
import sys
from typing import Annotated, TypedDict

import pytest
from langchain_core.messages import ToolMessage
from langchain_core.tools import InjectedToolCallId
from langgraph.func import entrypoint
from langgraph.graph import END, MessagesState
from langgraph.prebuilt import ToolNode
from langgraph.types import Command, Send, interrupt
from support import graph_faults as graphs
from support.foreign import read, record
from support.graph_faults import MISTAKES, SOUND, Shop, input_for, line, mistaken, shopping
from support.programs import ROOT, recorded, stored_runs
from support.runtimes import WORKERS
from support.small_graphs import wired

from loopscope import Debugger, Finding
from loopscope.analysis.checks.mutation import keys_changed_in_place
from loopscope.analysis.finding import faults_among, finding_data
from loopscope.analysis.findings import Findings
from loopscope.diagram.trail import observed_in
from loopscope.sources.origin import origin_of


def found(graph, input=None, config=None, db=None):
    with Debugger(graph, db) as d:
        d.start(shopping() if input is None else input, config)
        d.run()
        return d.findings()


def assert_named(findings, mistake, path=()):
    findings = [one for one in findings if one.code not in ("undeclared_edge", "goto_and_edge")]
    assert [(one.code, one.level, one.node, one.path) for one in findings] == [
        (mistake.code, mistake.level, mistake.node, path)
    ]
    assert mistake.words in findings[0].message


@pytest.mark.parametrize("name", MISTAKES)
def test_a_mistake_is_named_and_so_it_is_in_an_async_subgraph(name):
    mistake = MISTAKES[name]
    builder = mistake.build()
    assert_named(found(builder.compile(), input_for(builder)), mistake)
    assert_named(found(graphs.inside(builder), {"total": 0}), mistake, ("outer",))


@pytest.mark.parametrize("name", SOUND)
def test_what_only_looks_like_a_mistake_has_no_finding(name, tmp_path):
    assert found(SOUND[name]().compile()) == []
    record(db := str(tmp_path / "theirs.sqlite"), SOUND[name]().compile(), shopping(), durability="sync")
    history = read(db)
    assert Findings(history).at(history.head()) == []


@pytest.mark.parametrize("runtime", WORKERS)
def test_mistakes_are_named_in_a_worker(debug):
    names = [
        "goto",
        "send",
        "key",
        "router leaks",
        "node loses",
        "reducer",
        "subgraph",
        "deferred join",
        "object",
    ]
    for name in names:
        with debug(mistaken, name) as d:
            d.start(shopping())
            d.run()
            assert_named(d.findings(), MISTAKES[name])


@pytest.mark.parametrize("name", [name for name, one in MISTAKES.items() if one.stored])
def test_a_mistake_is_named_in_another_programs_database(name, db):
    record(db, mistaken(name), shopping())
    history = read(db)
    assert_named(Findings(history).at(history.head()), MISTAKES[name])


@pytest.mark.slow
def test_mistakes_are_named_in_an_attached_program(tmp_path):
    db, env = (
        tmp_path / "runs.sqlite",
        {**os.environ, "PYTHONPATH": os.pathsep.join([str(ROOT / "tests"), str(ROOT)])},
    )
    assert recorded(db, sys.executable, "-m", "support.graph_faults", env=env, cwd=tmp_path).returncode == 0
    findings = {}
    for run, history in stored_runs(db):
        history.use_shape(shape := origin_of(run).shape)
        findings[shape.name] = Findings(history).at(history.head())
    for name in [name for name, one in MISTAKES.items() if one.attached or name == "object"]:
        assert_named(findings.pop(name), MISTAKES[name])
    assert findings == {f"sound {name}": [] for name in SOUND}


def test_a_leak_is_read_from_another_programs_sqlite_file(tmp_path):
    record(db := str(tmp_path / "theirs.sqlite"), mistaken("router leaks"), shopping(), durability="sync")
    history = read(db)
    (finding,) = Findings(history).at(history.head())
    assert (finding.step, finding.message[:40]) == (2, "work or a router changed 'cart' in place")


def test_a_leak_is_named_in_either_database(db):
    (finding,) = found(mistaken("router leaks"), db=db)
    assert finding.message.startswith(
        "The router appends_and_routes of work changed 'cart' in place, at cart['items']"
    )
    assert "No node wrote that change, yet later nodes see it" in finding.message


@pytest.mark.parametrize(
    ("name", "code"),
    [("node leaks", '["items"].append'), ("reducer", "left.extend"), ("node loses", '["total"] = 9')],
)
def test_a_finding_has_the_line_that_is_to_blame(name, code):
    (finding,) = found(mistaken(name))
    assert (finding.step, finding.file) == (2, "tests/support/graph_faults.py")
    assert code in linecache.getline(graphs.__file__, finding.line)


def test_a_change_inside_a_validated_state_leaks():
    builder = line(graphs.sets_a_nested_field, state=graphs.Basket)
    (finding,) = found(builder.compile(), {"line": graphs.Line()})
    assert "at line.count. No node wrote" in finding.message


def test_a_subgraphs_leak_is_blamed_on_its_own_node_alone():
    child = wired("START>inner", graphs.Shop, inner=graphs.appends).compile()
    graph = line(lambda state: child.invoke({"cart": state["cart"]}) and None).compile()
    assert [(one.path, one.node) for one in found(graph)] == [(("work",), "inner")]


def test_the_state_credits_a_change_to_whoever_made_it():
    with Debugger(mistaken("router leaks")) as d:
        d.start(shopping())
        d.run()
        history = d._run.history
        credits = [keys_changed_in_place(history, step) for step in history.order]
    assert credits == [{}, {}, {}, {"cart": "the router appends_and_routes of work"}, {}]


@pytest.mark.parametrize("name", ["goto", "send", "send beside another"])
def test_what_is_no_node_is_not_drawn_and_is_not_next(name):
    with Debugger(mistaken(name)) as d:
        d.start(shopping())
        stop = d.run()
        assert (stop.reason, stop.next) == ("finished", ())
        assert d.open(stop.thread_id).reason == "finished"
        drawn = {node for edge in observed_in(d._run.history)[""] for node in edge}
    assert "lsat" not in drawn
    assert ("last" in drawn) == (name == "send beside another")


def test_a_goto_to_the_enclosing_graph_is_told_how_to_leave():
    child = wired("START>inner", graphs.Private, inner=lambda _: Command(goto="last")).compile()
    (finding,) = found(line(child).compile())
    assert (finding.code, finding.path) == ("unknown_node", ("work",))
    assert "graph=Command.PARENT" in finding.fix


def test_messages_that_a_subgraph_converts_are_still_handed_back():
    class Plain(TypedDict):
        messages: Annotated[list, operator.add]

    graph = line(graphs.subgraph(MessagesState, messages=[graphs.AIMessage("Yes.")]), state=Plain).compile()
    (finding,) = found(graph, {"messages": [{"role": "user", "content": "Hi"}]})
    assert (finding.code, finding.level, finding.node) == ("repeated_by_reducer", "fault", "work")


def test_a_list_that_comes_back_in_a_database_is_a_fault_once_it_cannot_be_chance(tmp_path):
    graph = wired("START>a>b", Shop, a=lambda state: {**state}, b=lambda state: {**state}).compile()
    record(db := str(tmp_path / "theirs.sqlite"), graph, {"log": ["x", "y"]})
    history = read(db)
    assert [(one.code, one.level, one.node) for one in Findings(history).at(history.head())] == [
        ("repeated_by_reducer", "note", "a"),
        ("repeated_by_reducer", "fault", "b"),
    ]


def test_a_key_of_the_input_is_a_fault_only_if_it_looks_mistyped():
    findings = found(line(graphs.quiet).compile(), {"totl": 1, "trace_id": "x"})
    assert [(one.code, one.level) for one in findings] == [("dropped_key", "fault"), ("dropped_key", "note")]


def test_an_entrypoint_has_no_keys_to_drop():
    @entrypoint()
    def essay(given):
        return given["topic"]

    assert found(essay, {"topic": "tea"}) == []


def test_a_mistake_in_a_loop_is_reported_once():
    node, router = (
        (lambda s: {"total": s["total"] + 1, "totl": 0}),
        (lambda s: "work" if s["total"] < 5 else END),
    )
    assert [(one.code, one.step) for one in found(graphs.looping(node, router).compile())] == [
        ("dropped_key", 1)
    ]


@pytest.mark.parametrize(
    ("node", "expected"),
    [
        (lambda state: {"total": state["total"] + 1}, []),
        (lambda state: {"log": ["again"]}, ["fault"]),
        (graphs.quiet, ["fault"]),
    ],
)
def test_a_higher_limit_is_advised_only_for_a_loop_that_gets_somewhere(node, expected):
    findings = found(graphs.looping(node, lambda _: "work").compile(), config={"recursion_limit": 8})
    assert [one.level for one in findings if one.code == "cycle_without_progress"] == expected
    (limit,) = [one for one in findings if one.code == "out_of_steps"]
    assert ("Raise recursion_limit" in limit.fix) == (not expected)


@pytest.mark.parametrize("update", [dict, lambda: {"messages": [graphs.AIMessage("Still waiting.")]}])
def test_a_loop_that_waits_for_something_outside_is_only_a_note(update):
    choices = iter(["work"] * 4 + [END])
    findings = found(graphs.looping(lambda _: update(), lambda _: next(choices)).compile())
    assert [(one.code, one.level) for one in findings] == [("cycle_without_progress", "note")]


def test_a_command_from_a_tool_or_a_subgraph_has_its_own_line():
    def hand_over(tool_call_id: Annotated[str, InjectedToolCallId]):
        """Hands over."""
        update = {"messages": [ToolMessage("Done", tool_call_id=tool_call_id)], "totl": 1}
        return Command(goto="lsat", update=update)

    def leave(state):
        return Command(goto="lsat", graph=Command.PARENT, update={"totl": 1})

    reply = graphs.AIMessage("", tool_calls=[{"name": "hand_over", "args": {}, "id": "c"}])
    child = wired("START>inner", Shop, inner=leave).compile()
    for node, messages in [(ToolNode([hand_over]), [reply]), (child, [])]:
        findings = found(wired("START>work", Shop, work=node).compile(), {"messages": messages})
        lines = {one.code: linecache.getline(__file__, one.line) for one in findings}
        assert 'goto="lsat"' in lines["unknown_node"]
        assert '"totl"' in lines["dropped_key"]


def test_a_loop_of_questions_is_no_cycle():
    node = lambda _: {"messages": [graphs.AIMessage("More?")], "total": interrupt("?")}  # noqa: E731
    with Debugger(graphs.looping(node, lambda _: "work").compile()) as d:
        d.start(shopping())
        for _ in range(5):
            d.run()
            d.answer(1)
        assert d.findings() == []


def test_sends_that_count_down_are_no_cycle():
    node = lambda left: Command(goto=Send("work", {"n": left["n"] - 1})) if left["n"] else None  # noqa: E731
    builder = wired("START>first", Shop, first=lambda _: Command(goto=Send("work", {"n": 6})), work=node)
    assert {one.code for one in found(builder.compile())} == {"undeclared_edge"}


def test_a_note_breaks_only_when_its_code_is_named():
    for code, reason in [(None, "finished"), ("ran_twice", "breakpoint")]:
        with Debugger(wired("START>a>work START>b>c>work>z", Shop).compile()) as d:
            d.start(shopping())
            d.break_on_finding(code)
            assert d.run().reason == reason
            assert d.findings()
            assert faults_among(d.findings()) == []


def test_a_node_that_nothing_leads_to_is_known_before_any_node_runs():
    with Debugger(mistaken("no way in")) as d:
        d.start(shopping())
        assert [(one.code, one.node, one.step) for one in d.findings()] == [("unreachable_node", "work", 0)]


def test_a_finding_that_is_made_by_hand_has_its_kinds_fix_and_level():
    data = finding_data(Finding("undeclared_edge", "text", 1, "node"))
    assert (data["level"], data["file"]) == ("note", None)
    assert data["fix"].startswith("Give the router a path map")
