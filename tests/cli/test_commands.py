import json
import os
import socket
import subprocess
import sys

import pytest
from langgraph.graph import START, MessagesState, StateGraph
from support import foreign
from support.running import cli, counter_source, write_files

import loopscope
from loopscope.files.paths import EXAMPLES


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return write_files(tmp_path, {"design.json": "{}", "counting.py": counter_source()})


def example(name, *words):
    return cli("run", f"{EXAMPLES}:{name}", "--input", f"@{EXAMPLES}/inputs/{name}.json", "--json", *words)


def lines(result):
    return [json.loads(line) for line in result.out.splitlines()]


def test_run_prints_each_step_of_a_design():
    result = cli("run", "design.json")
    assert result.status == 0
    assert "step 2  tools, tools" in result.out
    assert "tool   42" in result.out


def test_run_json_ends_with_the_reason_values_and_findings():
    *steps, last = lines(cli("run", "design.json", "--input", "What is 2 x 5?", "--json"))
    assert [step["ran"] for step in steps] == [[], ["agent"], ["tools"], ["agent"]]
    assert (last["reason"], last["findings"]) == ("finished", [])
    assert [(m["type"], m["content"]) for m in last["values"]["messages"]][2] == ("tool", "10")


def test_a_graphs_own_prints_stay_out_of_the_json(folder):
    write_files(folder, {"noisy.py": "print('loading')\n" + counter_source("(print('working') or 1)")})
    result = cli("run", "noisy.py:graph", "--input", '{"n": 1}', "--json")
    assert lines(result)[-1]["values"] == {"n": 2}
    assert result.err.split() == ["loading", "working"]


@pytest.mark.matrix
@pytest.mark.parametrize(
    ("name", "status", "codes"),
    [
        ("research", 0, []),
        ("delegation", 0, []),
        ("refund", 3, []),
        ("essay", 3, []),
        ("fault_handoff", 0, ["unanswered_tool_call"]),
        ("fault_trimming", 0, ["orphan_tool_result"] * 2),
        ("fault_routing", 1, ["undeclared_edge", "goto_and_edge", "conflicting_writes"]),
        ("fault_resume", 3, []),
        ("fault_state", 0, ["changed_in_place", "dropped_key", "repeated_by_reducer", "unknown_node"]),
        ("fault_join", 0, ["unreachable_node", "join_never_fired"]),
    ],
)
def test_each_example_ends_as_it_should(name, status, codes):
    result = example(name)
    assert (result.status, [one["code"] for one in lines(result)[-1]["findings"]]) == (status, codes)


def test_answers_and_context_reach_the_graph():
    assert lines(example("refund", "--answer", "no"))[-1]["values"]["outcome"] == "declined"
    assert lines(example("refund", "--context", '{"automatic_up_to": 500}'))[-1]["reason"] == "finished"


def test_the_middlewares_review_takes_a_short_answer(folder):
    design = {"engine": "create_agent", "scenario": "approval", "post_model_hook": "approval"}
    write_files(folder, {"design.json": json.dumps(design)})
    assert "Drafted" in cli("run", "design.json", "--answer", "approve", "--answer", "approve").out
    assert "Answer approve, reject" in cli("run", "design.json", "--answer", "sure").err


def test_max_steps_stops_early(folder):
    write_files(folder, {"design.json": '{"scenario": "endless"}'})
    result = cli("run", "design.json", "--max-steps", 5, "--json")
    assert (result.status, lines(result)[-2]["step"], lines(result)[-1]["reason"]) == (3, 5, "step_cap")


def test_a_failure_shows_the_users_line(folder):
    write_files(folder, {"failing.py": counter_source("1 / 0")})
    result = cli("run", "failing.py:graph", "--input", '{"n": 1}')
    assert result.status == 1
    assert "failing.py, line 8, in add" in result.out
    assert "ZeroDivisionError" in result.out


def test_a_run_without_its_required_context_says_so(folder):
    source = """
        from dataclasses import dataclass
        from langgraph.graph import START, MessagesState, StateGraph

        @dataclass
        class Context:
            user: str

        graph = StateGraph(MessagesState, Context).add_node("idle", lambda state: {}).add_edge(START, "idle")
    """
    write_files(folder, {"personal.py": source})
    result = cli("run", "personal.py:graph", "--input", "hi")
    assert result.status == 0
    assert "context needs user. Pass --context" in result.err
    assert cli("run", "personal.py:graph", "--input", "hi", "--context", '{"user": "u"}').err == ""


def test_inspect_prints_the_error_that_another_program_stored(folder, db):
    write_files(folder, {"failing.py": counter_source("1 / 0")})
    with pytest.raises(ZeroDivisionError):
        foreign.record(db, loopscope.load("failing.py:graph"), {"n": 1})
    assert "\n  ZeroDivisionError(" in cli("inspect", db, "--thread", "t").out


def test_inspect_keeps_the_findings_that_only_the_graph_could_tell(db):
    mistyping = StateGraph(MessagesState).add_node("work", lambda state: {"mesages": []})
    with loopscope.Debugger(mistyping.add_edge(START, "work").compile(), db) as debugger:
        debugger.start({"messages": []})
        debugger.run()
    ending = json.loads(cli("inspect", str(db), "--thread", "last", "--json").out.splitlines()[-1])
    assert [finding["code"] for finding in ending["findings"]] == ["dropped_key"]


def test_inspect_lists_threads_and_prints_one_with_its_findings(db):
    thread = lines(example("fault_trimming", "--db", db))[-1]["thread_id"]
    assert [one["thread_id"] for one in lines(cli("inspect", db, "--json"))] == [thread]
    printed = cli("inspect", db, "--thread", thread)
    assert "step 2  tools, tools" in printed.out
    assert "orphan_tool_result" in printed.out
    assert cli("inspect", db, "--thread", "other").status == 2


@pytest.mark.parametrize(
    ("ending", "mark"),
    [
        ("svg", b"<svg"),
        ("png", b"PNG"),
        ("pdf", b"%PDF"),
        ("dot", b"digraph"),
        ("mmd", b"flowchart"),
        ("txt", b"| agent |"),
        ("py", b"graph = "),
    ],
)
def test_export_writes_each_format(folder, ending, mark):
    assert cli("export", "design.json", "-o", f"out/graph.{ending}").status == 0
    assert mark in (folder / "out" / f"graph.{ending}").read_bytes()


def test_export_can_mark_a_runs_path(folder):
    cli("export", "design.json", "-o", "path.svg", "--input", "What is 2 x 5?")
    assert "×2" in (folder / "path.svg").read_text(encoding="utf-8")


def test_check_prints_each_code_with_its_call_id(folder):
    write_files(
        folder,
        {
            "bad.json": '[{"role": "tool", "tool_call_id": "c7", "content": ""}]',
            "ok.json": '[["user", "hi"]]',
        },
    )
    bad = cli("check", "bad.json")
    assert (bad.status, cli("check", "ok.json").status) == (1, 0)
    assert "orphan_tool_result" in bad.out
    assert "c7" in bad.out


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        (["run", "nothing.py:graph"], "no file nothing.py"),
        (["run", "counting.py:graph"], "needs an input"),
        (["run", "design.json", "--input", "@missing.txt"], "Cannot read missing.txt"),
        (["run", "design.json", "--config", '{"limit": 3}'], "no key 'limit'"),
        (["run", "design.json", "--db", "design.json"], "Choose a SQLite file"),
        (["run", "design.json", "--config", '{"tags": 5}'], "must be a list"),
        (["check", "~nobody-at-all/history.json"], "Cannot read"),
        (["export", "design.json", "-o", "graph.gif"], "Cannot tell a format"),
        (["export", "counting.py:graph", "-o", "agent.py"], "Only a design"),
        (["inspect", "missing.sqlite"], "no database file"),
        (["check", "counting.py"], "not valid JSON"),
        (["nothing.py:graph"], "no file nothing.py"),
    ],
)
def test_bad_usage_exits_2_with_the_cause(words, expected):
    result = cli(*words)
    assert (result.status, result.out) == (2, "")
    assert expected in result.err


def test_a_port_in_use_names_the_flag():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        result = cli("--port", taken.getsockname()[1], "--no-browser")
    assert result.status == 2
    assert "Choose another with --port" in result.err


@pytest.mark.slow
def test_a_variable_that_the_locale_cannot_hold_is_named_without_its_value(folder):
    write_files(folder, {".env": "GREETING=héllo\n"})
    ascii_only = {**os.environ, "LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    command = [sys.executable, "-m", "loopscope", "run", "counting.py:graph", "--input", '{"n": 1}']
    refused = subprocess.run(command, env=ascii_only, capture_output=True, text=True, check=False)
    assert refused.returncode == 2
    assert "GREETING" in refused.stderr
    assert "llo" not in refused.stderr
    assert subprocess.run(command, env={**ascii_only, "PYTHONUTF8": "1"}, check=False).returncode == 0
