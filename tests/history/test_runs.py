"""The user's own runs: the list, copies of other programs' threads, and sharing a database."""

import os
import sqlite3
import subprocess
import sys
from contextlib import closing
from dataclasses import dataclass
from datetime import date
from pathlib import Path

import pytest
from langgraph.types import interrupt
from support.fake_model import ask
from support.foreign import execute, read, record
from support.loaded import copy_into
from support.parity_cases import CASES
from support.small_graphs import PATIENCE, Log, agent, chain, delegating, nested, texts, wired

from loopscope import Debugger, LoopscopeError
from loopscope.analysis.run import Findings
from loopscope.analysis.why import reasons
from loopscope.debugger.breakpoints import Breakpoint, Breakpoints
from loopscope.history.branches import branches, tried_on
from loopscope.history.questions import questions_at
from loopscope.history.status import status_of
from loopscope.programs.origin import origin_of
from loopscope.records.errors import StorageError
from loopscope.records.journal import InPlace, ModelCall, Output, TaskRecord, ToolCall
from loopscope.stores import runs
from loopscope.stores.opening import open_database
from loopscope.stores.runs import RunInfo
from loopscope.stores.schema import FORMAT_VERSION

TESTS = Path(__file__).parents[1]


def test_runs_are_listed_once_stepped_and_can_be_renamed_and_deleted(db):
    database = open_database(db)
    with Debugger(agent(), db) as d:
        idle = d.start(ask("never stepped")).thread_id
        kept = d.start(ask("kept")).thread_id
        d.step()
        gone = d.start(ask("gone")).thread_id
        d.run()
        assert [run.name for run in runs.list_runs(database, 10)] == ["gone", "kept"]
        with pytest.raises(LoopscopeError, match="being driven elsewhere"):
            runs.delete_run(database, gone)
    assert runs.run_size(database, gone) > runs.run_size(database, kept) > runs.run_size(database, idle) > 0
    runs.rename_run(database, kept, " renamed ")
    runs.delete_run(database, gone)
    assert ([run.name for run in runs.list_runs(database, 10)], runs.run_size(database, gone)) == (
        ["renamed"],
        0,
    )


def test_only_old_runs_that_were_never_stepped_are_swept(db):
    database = open_database(db)
    for run in (RunInfo("old", "", 0), RunInfo("stepped", "", 0, True), RunInfo("new", "")):
        runs.save_run(database, run)
    runs.sweep_unstepped(database)
    assert [id for id in ("old", "stepped", "new") if runs.find_run(database, id)] == ["stepped", "new"]


def test_a_thread_that_gets_a_further_turn_is_not_swept(db):
    record(db, chain(), {"log": []})
    with Debugger(chain(), db) as d:
        d.start({"log": []}, {"configurable": {"thread_id": "t"}})
    assert [run.thread_id for run in runs.list_runs(open_database(db), 10)] == ["t"]


def test_text_with_a_nul_in_it_can_be_run(db):
    with Debugger(agent(), db) as d:
        d.start(ask("a\0b"))
        assert texts(d.run())[0] == "a\0b"


@pytest.fixture(params=["sqlite", "postgres"])
def production(request, tmp_path):
    if request.param == "postgres":
        return request.getfixturevalue("postgres_server").new_database()
    return str(tmp_path / "production.sqlite")


def copied(production, db):
    copy_into(open_database(db), read(production))
    return read(db, "copy")


@pytest.mark.parametrize("name", ["v2_two_calls", "uneven_join", "deferred", "goto_with_sends"])
def test_a_copied_thread_goes_on_from_any_checkpoint(production, db, name):
    case = CASES[name]([])
    states = record(production, case.graph, case.input, durability="sync")
    end = {key: len(value) for key, value in states[-1].values.items() if isinstance(value, list)}
    history = copied(production, db)
    with Debugger(case.graph, db) as d:
        assert d.open("copy").values == states[-1].values
        for step in history.order:
            d.goto(step.id)
            if "value" in case.input:
                d.edit_state({"value": 1})
            assert {key: len(d.run().values[key]) for key in end} == end
    assert len(read(production).order) == len(states)


@dataclass
class Order:
    item: str


def test_a_copy_keeps_the_users_types_and_a_question_inside_a_subgraph(production, db):
    effects = []
    graph = nested(effects, y=lambda state: {"value": Order(state["value"].item + interrupt("size?"))})
    record(production, graph, {"value": Order("tea")})
    copied(production, db)
    with Debugger(graph, db) as d:
        assert d.open("copy").reason == "interrupt"
        assert (d.answer(", large").values["value"], effects) == (Order("tea, large"), ["a", "x"])


def test_a_copy_keeps_a_key_that_is_stored_as_deltas(production, db):
    case = CASES["unusual_channels"]([])
    record(production, case.graph, case.input)
    history = copied(production, db)
    with Debugger(case.graph, db) as d:
        d.open("copy")
        assert d.goto(history.order[3].id).values["deltas"] == ["d", "d"]
        assert d.run().values["deltas"] == ["d", "d", "d"]


def test_a_copy_that_would_import_unknown_code_is_refused_and_leaves_nothing(production, db):
    @dataclass
    class Unknown:
        item: str

    record(
        production, wired("START>a>b", Log, b=lambda state: {"value": Unknown("x")}).compile(), {"log": []}
    )
    with pytest.raises(StorageError, match="Unknown, which is not a data type of the loaded graph"):
        copied(production, db)
    assert execute(db, "SELECT COUNT(*) FROM checkpoints") == [(0,)]


def race(imports, work, argument):
    """The exit codes of two processes that begin the work together."""
    program = f"import sys, time; {imports}\nprint(flush=True); input()\n{work}"
    options = {
        "stdin": subprocess.PIPE,
        "stdout": subprocess.PIPE,
        "env": {**os.environ, "PYTHONPATH": str(TESTS)},
    }
    processes = [subprocess.Popen([sys.executable, "-c", program, argument], **options) for _ in range(2)]
    for process in processes:
        process.stdout.readline()
    for process in processes:
        process.stdin.write(b"\n")
        process.stdin.close()
    return [process.wait(PATIENCE) for process in processes]


def test_two_processes_can_switch_a_new_sqlite_file_to_wal_at_once(tmp_path):
    work = (
        "for _ in range(25):\n"
        "    tick = time.time() // 0.02\n"
        "    while time.time() // 0.02 == tick: pass\n"
        "    open_database(f'{sys.argv[1]}/{tick}.sqlite').release()"
    )
    assert race("from loopscope.stores.opening import open_database", work, str(tmp_path)) == [0, 0]


def test_several_processes_can_create_and_share_one_database(db):
    imports = "from loopscope import Debugger; from support.small_graphs import chain, walk"
    work = "with Debugger(chain(), sys.argv[1]) as d: d.start({'log': []}); walk(d.step)"
    assert race(imports, work, db) == [0, 0]
    histories = [read(db, run.thread_id) for run in runs.list_runs(open_database(db), 10)]
    assert [history.snapshot(history.head()).values["log"] for history in histories] == [["a", "b", "c"]] * 2


def stored_in_format(version, folder):
    path = str(folder / "runs.sqlite")
    with closing(sqlite3.connect(path)) as connection:
        connection.executescript((TESTS / "fixtures" / f"runs-v{version}.sql").read_text())
    return path


def test_runs_stored_in_format_1_open_whole_and_go_on(tmp_path):
    path = stored_in_format(1, tmp_path)
    failed, forked = runs.list_runs(open_database(path), 10)
    assert execute(path, "SELECT MAX(version) FROM loopscope_format") == [(FORMAT_VERSION,)]
    assert (forked.name, forked.context, forked.withheld) == ("What is 6 x 7?", {"user": "ada"}, ("api_key",))

    history = read(path, forked.thread_id)
    assert [history.snapshot(step).problem for step in history.order] == [None] * len(history.order)
    assert [history.snapshot(tip).messages[-1].text for tip in history.tips()] == [
        "Expert: It is 42",
        "It is 43",
    ]
    calls = [entry for entry in history.journal.records if isinstance(entry, ModelCall)]
    assert [len(history.journal.input_of(call)) for call in calls] == [1, 1, 3, 3]
    assert sum(isinstance(entry, TaskRecord) for entry in history.journal.records) == 6
    assert [reason.kind for reason in reasons(history, history.head())] == ["edit"]
    with Debugger(delegating(), path) as d:
        assert d.open(forked.thread_id).next == ("agent",)
        assert (texts(d.run())[-1], d.findings()) == ("Expert: It is 43", [])

    history = read(path, failed.thread_id)
    assert status_of(history, history.head()).failure.nodes == ["b"]
    with Debugger(chain(), path) as d:
        assert str(d.open(failed.thread_id).error) == "ValueError: boom"
        assert d.run().values == {"log": ["a", "b", "c"]}


def test_runs_stored_in_format_2_keep_their_questions_and_breakpoints(tmp_path):
    path = stored_in_format(2, tmp_path)
    history = read(path, "answered")
    asked = history.order[1]
    assert [(one.value, one.answer) for one in questions_at(history, asked)] == [
        ("Name?", "Ann"),
        ("Age?", 30),
    ]
    (stored := Breakpoints()).restore(runs.stored_breakpoints(open_database(path), "answered"))
    assert list(stored) == [Breakpoint("before", "b", when="len(log) > 1")]
    graph = wired("START>form>b", form=lambda state: {"log": [interrupt("Name?"), interrupt("Age?")]})
    with Debugger(graph.compile(), path) as d:
        assert d.open("answered").values == {"log": ["Ann", 30]}
        d.goto(asked.id)
        assert d.answer(31).values == {"log": ["Ann", 31]}


def test_runs_stored_in_format_3_keep_their_types_and_answer_schemas(tmp_path):
    path = stored_in_format(3, tmp_path)
    run = runs.find_run(open_database(path), "typed")
    assert run.context == {"rates": {1: 30}, "since": date(2026, 1, 2), "pair": (1, 2)}
    history = read(path, "typed")
    first, second = questions_at(history, history.head())
    assert (first.value, first.schema, first.answer) == ({"order": 10**18 + 1}, {"type": "integer"}, 3)
    assert second.waiting


def test_runs_stored_in_format_4_keep_a_programs_graph_output_and_locals(tmp_path):
    path = stored_in_format(4, tmp_path)
    [run] = runs.list_runs(open_database(path), 5)
    origin, history = origin_of(run), read(path, run.thread_id)
    assert (origin.label, origin.shape.nodes) == ("shop", ("greet", "total"))
    assert origin.shape.parts["greet"].source.text.startswith("def greet(state):")
    *_, failure = history.journal.records
    assert [(one.node, one.text) for one in history.journal.records if type(one) is Output] == [
        ("greet", "hello")
    ]
    assert failure.frames[-1]["locals"] == {"state": "{'n': 0}"}


def test_runs_stored_in_format_5_keep_their_calls_branches_and_what_tasks_did(tmp_path):
    path = stored_in_format(5, tmp_path)
    assert execute(path, "SELECT version FROM loopscope_format") == [(FORMAT_VERSION,)], "add a fixture"
    order, tried = (read(path, run.thread_id) for run in runs.list_runs(open_database(path), 5))
    assert not any(history.snapshot(step).problem for history in (order, tried) for step in history.order)

    journal, head = tried.journal, tried.head()
    assert (journal.key_names(), journal.has_all_calls_from(tried.order[0].id)) == (["SHOP_API_KEY"], True)
    assert [branch.name for branch in branches(tried)] == ["original", "with a hint"]
    [reply] = tried_on(tried, head)
    assert journal.item(reply.request)["changes"][0]["tried"] == "Use the tool."
    refused, *_ = (one for one in journal.records if type(one) is ModelCall)
    assert journal.item(refused.raised)["status"] == 429
    assert (journal.item(refused.request)["settings"]["temperature"], refused.place) == (0, ["model"])
    [tool] = (one for one in journal.records if type(one) is ToolCall)
    assert (journal.item(tool.input), journal.message(tool.result).text) == ({"a": 6, "b": 7}, "42")
    assert tried.snapshot(head).messages[-1].text == "It is 42."

    add, asked, answered, _ = (one for one in order.journal.records if type(one) is TaskRecord)
    assert (add.new_keys, asked.ended, answered.handed_back) == (["ok"], "asked", ["items"])
    assert [one["outcome"] for one in asked.interrupts + answered.interrupts] == ["asked", "answered"]
    assert status_of(order, order.head()).failure.unsaved["channel"] == "handle"
    assert [InPlace(**one) for one in add.changes] == [InPlace("items", "items", "", True, False)]
    assert [one.code for one in Findings(order).at(order.head())] == ["not_serialisable"]
