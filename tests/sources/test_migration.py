"""Runs that earlier releases stored."""

import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from datetime import date
from pathlib import Path

import pytest
from langgraph.types import interrupt
from support.foreign import execute, read, record, their_saver
from support.running import cli
from support.small_graphs import chain, delegating, texts, wired
from support.spans import Shown, listed
from support.stored import list_runs

from loopscope import Debugger
from loopscope.analysis.findings import Findings
from loopscope.analysis.why import reasons
from loopscope.debugger.breakpoints import Breakpoint, Breakpoints
from loopscope.history.branches import branches, tried_on
from loopscope.history.questions import questions_at
from loopscope.history.status import status_of
from loopscope.model.errors import StorageError
from loopscope.model.journal import Output
from loopscope.model.spans import InPlace, ModelSpan, NodeSpan, ToolSpan
from loopscope.model.storage import PutCheckpoint
from loopscope.sources.copies import stored_requests
from loopscope.sources.migration import migrate
from loopscope.sources.origin import origin_of
from loopscope.sources.own_runs import open_runs
from loopscope.stores.decoders import OpaqueDecoder
from loopscope.stores.locations import open_database
from loopscope.stores.own import runs
from loopscope.stores.own.schema import FORMAT_VERSION

TESTS = Path(__file__).parents[1]


def stored_in_format(version, folder):
    path = str(folder / "runs.sqlite")
    with closing(sqlite3.connect(path)) as connection:
        connection.executescript((TESTS / "fixtures" / f"runs-v{version}.sql").read_text())
    return path


def test_runs_stored_in_format_1_open_whole_and_go_on(tmp_path):
    path = stored_in_format(1, tmp_path)
    failed, forked = list_runs(open_runs(path))
    assert execute(path, "SELECT MAX(version) FROM loopscope_format") == [(FORMAT_VERSION,)]
    assert (forked.name, forked.context, forked.withheld) == ("What is 6 x 7?", {"user": "ada"}, ("api_key",))

    history = read(path, forked.thread_id)
    assert [history.snapshot(step).problem for step in history.order] == [None] * len(history.order)
    assert [history.snapshot(tip).messages[-1].text for tip in history.tips()] == [
        "Expert: It is 42",
        "It is 43",
    ]
    calls = [entry for entry in history.journal.records if isinstance(entry, ModelSpan)]
    assert [len(history.journal.input_of(call)) for call in calls] == [1, 1, 3, 3]
    assert sum(isinstance(entry, NodeSpan) for entry in history.journal.records) == 6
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
    (stored := Breakpoints()).restore(runs.stored_breakpoints(open_runs(path), "answered"))
    assert list(stored) == [Breakpoint("before", "b", when="len(log) > 1")]
    graph = wired("START>form>b", form=lambda state: {"log": [interrupt("Name?"), interrupt("Age?")]})
    with Debugger(graph.compile(), path) as d:
        assert d.open("answered").values == {"log": ["Ann", 30]}
        d.goto(asked.id)
        assert d.answer(31).values == {"log": ["Ann", 31]}


def test_runs_stored_in_format_3_keep_their_types_and_answer_schemas(tmp_path):
    path = stored_in_format(3, tmp_path)
    run = runs.find_run(open_runs(path), "typed")
    assert run.context == {"rates": {1: 30}, "since": date(2026, 1, 2), "pair": (1, 2)}
    history = read(path, "typed")
    first, second = questions_at(history, history.head())
    assert (first.value, first.schema, first.answer) == ({"order": 10**18 + 1}, {"type": "integer"}, 3)
    assert second.waiting


def test_runs_stored_in_format_4_keep_a_programs_graph_output_and_locals(tmp_path):
    path = stored_in_format(4, tmp_path)
    [run] = list_runs(open_runs(path))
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
    order, tried = (read(path, run.thread_id) for run in list_runs(open_runs(path)))
    assert not any(history.snapshot(step).problem for history in (order, tried) for step in history.order)

    journal, head = tried.journal, tried.head()
    assert (journal.key_names(), journal.has_all_calls_from(tried.order[0].id)) == (["SHOP_API_KEY"], True)
    assert [branch.name for branch in branches(tried)] == ["original", "with a hint"]
    [reply] = tried_on(tried, head)
    assert journal.item(reply.request)["changes"][0]["tried"] == "Use the tool."
    refused, *_ = (one for one in journal.records if type(one) is ModelSpan)
    assert journal.item(refused.raised)["status"] == 429
    assert (journal.item(refused.request)["settings"]["temperature"], refused.place) == (0, ["model"])
    [tool] = (one for one in journal.records if type(one) is ToolSpan)
    assert (journal.item(tool.input), journal.message(tool.output).text) == ({"a": 6, "b": 7}, "42")
    assert tried.snapshot(head).messages[-1].text == "It is 42."

    add, asked, answered, _ = (one for one in order.journal.records if type(one) is NodeSpan)
    assert (add.new_keys, asked.status, answered.handed_back) == (["ok"], "waiting", ["items"])
    assert [one["outcome"] for one in asked.interrupts + answered.interrupts] == ["asked", "answered"]
    assert status_of(order, order.head()).failure.unsaved["channel"] == "handle"
    assert [InPlace(**one) for one in add.changes] == [InPlace("items", "items", "", True, False)]
    assert [one.code for one in Findings(order).at(order.head())] == ["not_serialisable"]


def whole(path):
    """All that the commands say of each run."""
    said = {}
    for row in listed(path):
        shown = Shown(path, row["thread_id"])
        steps = cli("inspect", path, "--thread", row["thread_id"], "--json").out
        said[row["thread_id"]] = {**shown.summary, "updated": None}, shown.spans, steps
    return said


@pytest.mark.parametrize("version", range(1, FORMAT_VERSION))
def test_an_older_format_is_read_as_it_is_and_says_the_same_once_it_has_moved(tmp_path, version, capsys):
    path = stored_in_format(version, tmp_path)
    unchanged, before = Path(path).read_bytes(), whole(path)
    assert before and Path(path).read_bytes() == unchanged
    open_runs(path).release()
    assert "Moving your runs to a new format [####################] 100%" in capsys.readouterr().err
    assert whole(path) == before
    assert execute(path, "SELECT COUNT(*) FROM checkpoints") == [(0,)]


KILLED = """
import os, sys
from loopscope.sources.own_runs import open_runs
open_runs(sys.argv[1], lambda share: share > 0.7 and os._exit(9))
"""


def test_a_kill_in_the_middle_of_the_move_loses_nothing(tmp_path):
    before = whole(path := stored_in_format(5, tmp_path))
    assert subprocess.run([sys.executable, "-c", KILLED, path]).returncode == 9
    assert execute(path, "SELECT COUNT(*) FROM loopscope_runs") == [(1,)]
    assert whole(path) == before
    open_runs(path).release()
    assert whole(path) == before


def test_a_full_disk_in_the_middle_of_the_move_loses_nothing(tmp_path):
    before = whole(path := stored_in_format(5, tmp_path))
    database = open_database(path)
    database.query("PRAGMA max_page_count = 1")
    with pytest.raises(StorageError, match=r"None is lost.*Free some disk space"):
        migrate(database, lambda share: None)
    database.release()
    assert whole(path) == before
    open_runs(path).release()
    assert whole(path) == before


@pytest.mark.parametrize(
    "damage",
    [
        "DELETE FROM loopscope_items WHERE rowid = (SELECT MAX(rowid) FROM loopscope_items)",
        "UPDATE checkpoints SET metadata = SUBSTR(metadata, 1, 10) WHERE rowid = 2",
    ],
)
def test_a_damaged_run_is_named_and_kept_and_holds_up_no_other(tmp_path, damage, caplog):
    execute(path := stored_in_format(5, tmp_path), damage)
    assert len(listed(path)) == 2
    [moved] = list_runs(open_runs(path))
    [(kept,)] = execute(path, "SELECT thread_id FROM loopscope_runs")
    assert f"loopscope delete {kept}" in caplog.text
    assert cli("delete", kept, "--db", path).status == 0
    assert [run.thread_id for run in list_runs(open_runs(path))] == [moved.thread_id]
    assert execute(path, "SELECT 1 FROM sqlite_master WHERE name = 'loopscope_runs'") == []


def test_a_programs_threads_in_the_same_database_stay_where_they_are(tmp_path):
    record(path := stored_in_format(5, tmp_path), chain(), {"log": []})
    open_runs(path).release()
    assert execute(path, "SELECT DISTINCT thread_id FROM checkpoints") == [("t",)]
    assert len(listed(path)) == 3


def test_runs_move_on_postgres_too(tmp_path, postgres_url):
    before, old = whole(path := stored_in_format(5, tmp_path)), open_database(path, read_only=True)
    with their_saver(postgres_url) as saver:
        for id in before:
            history, decoder = read(path, id), OpaqueDecoder()
            for one in stored_requests(history, decoder, lambda share: None):
                if isinstance(one, PutCheckpoint):
                    checkpoint = decoder.loads_typed((one.checkpoint.kind, one.checkpoint.data))
                    saver.put(one.parent.config, checkpoint, one.metadata, checkpoint["channel_versions"])
                else:
                    writes = [
                        (w.channel, decoder.loads_typed((w.value.kind, w.value.data))) for w in one.writes
                    ]
                    saver.put_writes(one.address.config, writes, one.task_id, one.task_path)
    for table, sql in old.query(
        "SELECT name, sql FROM sqlite_master WHERE type = 'table' AND name LIKE 'loop%'"
    ):
        execute(postgres_url, sql)
        for row in old.query(f"SELECT * FROM {table}"):
            execute(postgres_url, f"INSERT INTO {table} VALUES ({', '.join('?' * len(row))})", row)
    unmoved = whole(postgres_url)
    open_runs(postgres_url).release()
    assert whole(postgres_url) == unmoved
    assert [one[:2] for one in unmoved.values()] == [one[:2] for one in before.values()]


def test_runs_stored_in_format_6_keep_their_spans_their_index_and_their_state(tmp_path):
    shutil.copy(TESTS / "fixtures" / f"runs-v{FORMAT_VERSION}.sqlite", path := tmp_path / "runs.sqlite")
    assert {row["first_input"] for row in listed(path)} == {
        "with_middleware",
        "retrieving",
        "priced",
        "delegating",
    }
    [row] = listed(path, "--search", "hello you")
    assert Shown(path, row["thread_id"]).detail("middleware", "polite")["output"]["changed"] == [
        "system_prompt"
    ]
    with Debugger(delegating(questions=("one", "two")), path) as d:
        assert d.open("paused").next == ("tools", "tools")
        assert texts(d.run())[-1] == "Expert: It is 42"
    assert cli("delete", "--older-than", "0", "--db", path).status == 0
    assert execute(str(path), "SELECT COUNT(*) FROM loopscope_search('\"hel\"')") == [(0,)]
