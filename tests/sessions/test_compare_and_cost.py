import csv
import io
from concurrent.futures import ThreadPoolExecutor
from unittest import mock

from langgraph.graph import START, MessagesState, StateGraph
from support.running import write_files
from support.small_graphs import PATIENCE
from support.tab import Tab

import loopscope
from loopscope.analysis.compare import Side, compare
from loopscope.analysis.cost import by_node, cost_table, to_csv
from loopscope.debugger import timing
from loopscope.debugger.breakpoints import Breakpoint
from loopscope.debugger.commands import Advance, Fork, SetBreakpoint
from loopscope.records.edits import ChangeMessage
from loopscope.runtime.recording import recorder
from loopscope.sessions.comparing import history_of, run_both, variants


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
    assert against(registry, begin(), "v1").parting.what == "one runs 2 and the other 1 tasks"


def test_branches_part_at_the_edit_and_each_has_its_own_cost(begin):
    session = begin(scenario="one_call")
    run = session.run
    asked = run.do(Advance("step"))
    first = run.history.step(run.do(Advance("continue")).checkpoint_id)
    call = asked.values["messages"][1].tool_calls[0]["id"]
    run.do(Fork(ChangeMessage(1, None, {call: {"a": 1, "b": 2}}), asked.checkpoint_id))
    run.do(Advance("step"))
    parting = compare(Side(run.history, first), Side(run.history, run.here)).parting
    assert (parting.position, parting.what) == (1, "the messages differ")
    tasks = [list(by_node(cost_table(run.history, tip))["tasks"]) for tip in (first, run.here)]
    assert tasks == [[2, 1], [1, 1]]


def test_time_spent_paused_is_not_counted(begin):
    now = [1000.0]

    def work(state):
        now[0] += 2

    graph = StateGraph(MessagesState).add_sequence([("a", work), ("b", work)]).add_edge(START, "a").compile()
    clock = mock.Mock(time=lambda: now[0])
    with mock.patch.object(recorder, "time", clock), mock.patch.object(timing, "time", clock):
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
