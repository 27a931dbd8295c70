"""The user's own runs: the list, copies of other programs' threads, and sharing a database."""

import os
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import pytest
from langgraph.types import interrupt
from support.fake_model import ask
from support.foreign import execute, read, record
from support.loaded import copy_into
from support.parity_cases import CASES
from support.small_graphs import PATIENCE, Log, agent, chain, nested, texts, wired
from support.stored import list_runs, list_threads

from loopscope import Debugger, LoopscopeError
from loopscope.model.errors import StorageError
from loopscope.stores.locations import open_database
from loopscope.stores.own import runs
from loopscope.stores.own.deletion import delete_run, sweep_unstepped
from loopscope.stores.own.runs import RunInfo

TESTS = Path(__file__).parents[1]


def test_runs_are_listed_once_stepped_and_can_be_renamed_and_deleted(db):
    database = open_database(db)
    with Debugger(agent(), db) as d:
        idle = d.start(ask("never stepped")).thread_id
        kept = d.start(ask("kept")).thread_id
        d.step()
        gone = d.start(ask("gone")).thread_id
        d.run()
        assert [run.name for run in list_runs(database)] == ["gone", "kept"]
        with pytest.raises(LoopscopeError, match="being driven elsewhere"):
            delete_run(database, gone)
    sizes = {run.thread_id: run.size for run in list_threads(database)}
    assert sizes[gone] > sizes[idle] > 0
    runs.rename_run(database, kept, " renamed ")
    delete_run(database, gone)
    assert [run.name for run in list_runs(database)] == ["renamed"]


def test_only_old_runs_that_were_never_stepped_are_swept(db):
    database = open_database(db)
    for run in (RunInfo("old", "", 0), RunInfo("stepped", "", 0, True), RunInfo("new", "")):
        runs.save_run(database, run)
    sweep_unstepped(database)
    assert [id for id in ("old", "stepped", "new") if runs.find_run(database, id)] == ["stepped", "new"]


def test_a_thread_that_gets_a_further_turn_is_not_swept(db):
    record(db, chain(), {"log": []})
    with Debugger(chain(), db) as d:
        d.start({"log": []}, {"configurable": {"thread_id": "t"}})
    assert [run.thread_id for run in list_runs(open_database(db))] == ["t"]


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
    assert execute(db, "SELECT COUNT(*) FROM loopscope_parts") == [(0,)]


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
    assert race("from loopscope.stores.locations import open_database", work, str(tmp_path)) == [0, 0]


def test_several_processes_can_create_and_share_one_database(db):
    imports = "from loopscope import Debugger; from support.small_graphs import chain, walk"
    work = "with Debugger(chain(), sys.argv[1]) as d: d.start({'log': []}); walk(d.step)"
    assert race(imports, work, db) == [0, 0]
    histories = [read(db, run.thread_id) for run in list_runs(open_database(db))]
    assert [history.snapshot(history.head()).values["log"] for history in histories] == [["a", "b", "c"]] * 2
