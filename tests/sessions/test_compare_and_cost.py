import csv
import io
import uuid
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime
from unittest import mock

import pytest
from langchain.agents import create_agent
from langchain_core.messages import AIMessage
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.graph import START, MessagesState, StateGraph
from support.fake_model import ask, scripted
from support.running import write_files
from support.small_graphs import PATIENCE
from support.tab import Tab

import loopscope
from loopscope import Debugger
from loopscope.analysis.compare import Side, compare
from loopscope.analysis.cost import NODE, cost_table, to_csv
from loopscope.analysis.traces.excerpts import sides
from loopscope.debugger import timings
from loopscope.debugger.breakpoints import Breakpoint
from loopscope.debugger.commands import Advance, Fork, SetBreakpoint
from loopscope.model.edits import ChangeMessage
from loopscope.runtime.instruments import recorder, spans
from loopscope.sessions import second_run
from loopscope.sessions.second_run import history_of, run_both, variants


def against(registry, session, variant):
    other = history_of(registry, run_both(registry, session, variants(session.design)[variant]).thread_id)
    return compare(Side(session.history, session.here), Side(other, other.head()))


def test_a_mixed_batch_stops_prebuilt_and_not_create_agent(registry, begin):
    found = against(
        registry,
        begin(scenario="mixed_batch", return_direct=["lookup"], pre_model_hook="trim"),
        "create_agent",
    )
    assert (found.parting.position, found.parting.left, found.parting.right) == (
        3,
        "stops",
        "goes on to PreModelHook.before_model",
    )
    assert [equal for _, _, equal in found.messages] == [True] * 4 + [False]


def test_engines_that_behave_alike_do_not_part(registry, begin):
    found = against(registry, begin(interrupt_before=["tools"]), "explicit")
    assert (found.parting, found.only_left, found.only_right) == (None, [], [])


def test_v1_and_v2_part_at_the_number_of_tasks(registry, begin):
    found = against(registry, begin(), "v1").parting.difference
    assert (found.kind, found.expected, found.got) == ("route", ["tools", "tools"], ["tools"])


def test_branches_part_at_the_edit_and_each_has_its_own_cost(begin):
    session = begin(scenario="one_call")
    run = session.run
    asked = run.do(Advance("step"))
    first = run.history.step(run.do(Advance("continue")).checkpoint_id)
    call = asked.values["messages"][1].tool_calls[0]["id"]
    run.do(Fork(ChangeMessage(1, None, {call: {"a": 1, "b": 2}}), asked.checkpoint_id))
    run.do(Advance("step"))
    parting = compare(Side(run.history, first), Side(run.history, run.here)).parting
    assert (parting.position, parting.difference.what) == (1, "messages[1].tool_calls[0].args.a in the state")
    tables = [cost_table(run.history, tip) for tip in (first, run.here)]
    tasks = [list(table[table["kind"] == NODE]["node"]) for table in tables]
    assert tasks == [["agent", "tools", "agent"], ["agent", "tools"]]


def test_time_spent_paused_is_not_counted(begin):
    now = [1000.0]

    def work(state):
        now[0] += 2

    graph = StateGraph(MessagesState).add_sequence([("a", work), ("b", work)]).add_edge(START, "a").compile()
    clock = mock.Mock(time=lambda: now[0])
    with (
        mock.patch.object(recorder, "time", clock),
        mock.patch.object(spans, "time", clock),
        mock.patch.object(timings, "time", clock),
    ):
        session = begin(graph, {"messages": []})
        for _ in range(2):
            now[0] += 500
            session.run.do(Advance("step"))
    table = cost_table(session.history, session.here)
    assert (list(table["start_ms"]), list(table["ms"])) == ([0, 2000], [2000, 2000])


def test_csv_keeps_cells_as_text_and_unknown_tokens_unknown(begin):
    name = '=HYPERLINK("x"), y'
    inner = loopscope.build(loopscope.LoopSpec())
    graph = StateGraph(MessagesState).add_node(name, inner).add_edge(START, name).compile()
    session = begin(graph, {"messages": ["What is 2 x 2?"]})
    session.run.do(Advance("continue"))
    rows = list(
        csv.DictReader(io.StringIO(to_csv(cost_table(session.history, session.here)).decode("utf-8-sig")))
    )
    assert rows[0]["node"] == f"'{name}"
    assert [row["input_tokens"] for row in rows if row["kind"] == "model call"] == ["unknown"] * 2
    tools = [(row["tool"], row["input_tokens"]) for row in rows if row["kind"] == "tool call"]
    assert tools == [("multiply", "")]
    found = Side(session.history, session.here).totals()
    assert [found[name] for name in ("model calls", "tool calls", "input tokens")] == ["2", "1", "unknown"]


def test_breakpoints_hold_in_both_runs_of_a_comparison(registry, begin):
    session = begin(scenario="one_call")
    session.run.do(SetBreakpoint(Breakpoint("after", "agent")))
    second = run_both(registry, session, variants(session.design)["explicit"])
    assert second.held_at == [
        "A stopped early. Breakpoint after agent.",
        "B stopped early. Breakpoint after model.",
    ]
    assert (session.here.number, history_of(registry, second.thread_id).head().number) == (1, 1)


def test_a_breakpoint_that_is_set_while_compare_runs_holds(registry, begin, tmp_path, monkeypatch):
    hook = "import os, time\ndef wait(state):\n    while not os.path.exists('go'): time.sleep(0.01)\n"
    monkeypatch.chdir(write_files(tmp_path, {"waiting.py": hook}))
    tab = Tab(registry, session := begin(scenario="one_call", post_model_hook="waiting.py:wait"))
    with ThreadPoolExecutor() as pool:
        comparing = pool.submit(run_both, registry, session, variants(session.design)["explicit"])
        tab.until(lambda: tab.state["running"])
        tab.break_at("tool_error", "")
        tab.break_at("before", "tools")
        (tmp_path / "go").touch()
        assert len(comparing.result(PATIENCE).held_at) == 2
    tab.settle()
    assert (tab.step["next"], len(tab.state["breakpoints"])) == (["tools"], 2)


def test_compare_does_not_pass_a_breakpoint_on_the_first_node(registry, begin):
    session = begin()
    session.run.do(SetBreakpoint(Breakpoint("before", "agent")))
    assert run_both(registry, session, variants(session.design)["explicit"]).held_at == [
        "A stopped early. Breakpoint before agent.",
        "B stopped early. Breakpoint before model.",
    ]
    assert session.here.number == 0


class Claim(MessagesState):
    payout: int
    rejected_reason: str
    notes: list


def deciding(decide):
    return StateGraph(Claim).add_node("decide", decide).add_edge(START, "decide").compile()


def side_of(begin, graph, input=None):
    session = begin(graph, input or {"messages": ["Hi"]})
    session.run.do(Advance("continue"))
    return Side(session.history, session.here)


def raising(error):
    def decide(state):
        raise error

    return decide


LONG = "The same words. " * 100


@pytest.mark.parametrize(
    ("ours", "theirs", "kind", "shown"),
    [
        (
            {"payout": 9},
            {"rejected_reason": "late"},
            "state",
            ('{"payout": 9}', '{"rejected_reason": "late"}'),
        ),
        ({"notes": [AIMessage("yes")]}, {"notes": [AIMessage("no")]}, "state", ('"yes"', '"no"')),
        ({"messages": [LONG + "Pay."]}, {"messages": [LONG + "Refuse."]}, "state", ('Pay."', 'Refuse."')),
        (ValueError("a"), ValueError("b"), "error", ('"ValueError: a"', '"ValueError: b"')),
        (KeyError("a"), {"payout": 1}, "error", ("KeyError: 'a'\"", "(nothing)")),
    ],
)
def test_both_sides_of_a_difference_are_shown(begin, ours, theirs, kind, shown):
    nodes = [
        raising(one) if isinstance(one, Exception) else lambda state, one=one: one for one in (ours, theirs)
    ]
    found = compare(*(side_of(begin, deciding(node)) for node in nodes)).parting.difference
    assert (found.kind, found.node) == (kind, "decide")
    assert [text[-len(end) :] for text, end in zip(sides(found), shown)] == list(shown)


def test_runs_that_differ_only_in_their_system_prompt_part_at_the_request(begin):
    a, b = (
        side_of(begin, create_agent(scripted("Hello"), system_prompt=one))
        for one in ("Be brief.", "Be kind.")
    )
    found = compare(a, b).parting.difference
    assert (found.kind, found.node, sides(found)) == ("model_input", "model", ('"Be brief."', '"Be kind."'))
    assert (a.system_prompt(), b.system_prompt()) == ("Be brief.", "Be kind.")


def test_an_id_that_was_typed_counts_and_one_that_was_generated_does_not(begin):
    graph = deciding(lambda state: {"rejected_reason": f"See {uuid.uuid4()} at {datetime.now()}"})
    assert compare(side_of(begin, graph), side_of(begin, graph)).parting is None
    typed = (side_of(begin, graph, {"messages": [f"Order {uuid.uuid4()}"]}) for _ in range(2))
    assert compare(*typed).parting.position == 0


def test_the_calls_of_another_programs_steps_are_unknown_and_not_zero(tmp_path):
    graph, config = create_agent(scripted("Hello")), {"configurable": {"thread_id": "theirs"}}
    with SqliteSaver.from_conn_string(str(tmp_path / "runs.sqlite")) as saver:
        graph.copy({"checkpointer": saver}).invoke(ask(), config)
    with loopscope.Debugger(graph, tmp_path / "runs.sqlite") as debugger:
        debugger.open("theirs")
        history = debugger._run.history
        before = Side(history, history.head())
        assert (before.totals()["model calls"], before.system_prompt()) == ("unknown", "unknown")
        debugger.send(ask())
        debugger.run()
        after = Side(history, history.head())
        assert (after.totals()["model calls"], after.totals()["tool calls"]) == ("1 + unknown", "unknown")
        assert compare(before, after).unknown == ["calls"]


def test_the_calls_of_a_failed_turn_count_after_the_thread_has_gone_on():
    usage = {"input_tokens": 1000, "output_tokens": 100, "total_tokens": 1100}
    model = scripted(AIMessage("Hi", usage_metadata=usage, response_metadata={"model_name": "gpt-4o"}))

    def talk(state):
        reply = model.invoke(state["messages"])
        assert state["messages"][-1].text != "fail"
        return {"messages": reply}

    with Debugger(StateGraph(MessagesState).add_node(talk).add_edge(START, "talk").compile()) as debugger:
        debugger.start(ask("fail"))
        assert debugger.run().reason == "error"
        debugger.send(ask("again"))
        debugger.run()
        found = Side(debugger._run.history, debugger._run.here).totals()
    assert (found["model calls"], found["input tokens"], found["cost"]) == ("2", "2,000", "0.0070 USD")


def compared(tmp_path, work, *contexts):
    graph = StateGraph(MessagesState).add_node("work", work).add_edge(START, "work").compile()
    both = []
    for number, context in enumerate(contexts):
        with Debugger(graph, tmp_path / f"{number}.sqlite") as debugger:
            debugger.start(ask(), context=context)
            debugger.run()
            both.append(second_run.side_of(debugger._run.history, debugger._run.here))
    return compare(*both)


def test_only_ids_that_a_run_generated_may_differ(tmp_path):
    def work(state, runtime):
        return {"messages": [f"{runtime.context['account']} {uuid.uuid4()} {datetime.now().isoformat()}"]}

    ann, bob = ({"account": str(uuid.uuid4())} for _ in range(2))
    same, other = compared(tmp_path, work, ann, ann), compared(tmp_path, work, ann, bob)
    assert (same.parting, [(one.what, differs) for one, differs in same.settings]) == (
        None,
        [("context", False)],
    )
    assert other.parting.difference.what == "messages[1].content in the state"
    assert [(one.expected, one.got, differs) for one, differs in other.settings] == [(ann, bob, True)]
