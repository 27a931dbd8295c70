"""What every source must do. Each is given the same runs: a sub-agent's, a failure, and a question."""

import sqlite3
from contextlib import closing, contextmanager, suppress
from pathlib import Path

import pytest
from langgraph.types import interrupt
from support.fake_model import ask
from support.foreign import record
from support.running import cli
from support.small_graphs import delegating, wired

from loopscope import Debugger, LoopscopeError
from loopscope.history.status import status_of
from loopscope.model.summary import RunFilter
from loopscope.privacy.policy import Hider
from loopscope.queries.run_list import failing_span, page_of
from loopscope.queries.runs import runs_at
from loopscope.queries.span import span_detail
from loopscope.queries.step import StepView
from loopscope.queries.tree import rows_of
from loopscope.recordings.source import RecordingSource
from loopscope.sources.own_runs import open_runs


def fails(state):
    raise ValueError("boom")


RUNS = {
    "finished": lambda: (delegating(), ask("Six sevens?")),
    "parallel": lambda: (delegating(questions=("one", "two")), ask()),
    "failed": lambda: (wired("START>a>b", b=fails).compile(), {"log": []}),
    "asking": lambda: (wired("START>a>b", b=lambda state: interrupt("Sure?")).compile(), {"log": []}),
}

SERVER = pytest.param("server", marks=pytest.mark.slow)  # its graphs have the same names
WITHOUT_CALLS = ("checkpoints", "server")


@pytest.fixture(params=["own", "checkpoints", "recording", "kept recording", SERVER])
def kind(request):
    return request.param


@pytest.fixture
def opened(kind, db, tmp_path, request):
    @contextmanager
    def open_(name):
        (graph, given), location, file = RUNS[name](), db, tmp_path / "run.json"
        if kind == "server":
            (server := request.getfixturevalue("agent_server")).thread(name, given)
            location = server.url
        elif kind == "checkpoints":
            with suppress(ValueError):
                record(db, graph, given, thread_id="the-run")
        else:
            with Debugger(graph, db) as debugger:
                debugger.start(given, {"configurable": {"thread_id": "the-run"}})
                debugger.run()
        if "recording" in kind:
            assert cli("record", "last", "--db", db, "-o", file).status == 0
            location = str(file) if kind == "recording" else db
        if kind == "kept recording":
            cli("delete", "last", "--db", db)
            RecordingSource.of_text(database := open_runs(db), file.read_text("utf-8"), file).keep()
            database.release()
        with runs_at(location) as runs:
            yield runs

    return open_


def test_a_run_is_listed_and_found_by_each_of_its_names(opened, kind):
    with opened("finished") as runs:
        [run] = runs.listed()
        assert (run.status, run.outcome.first_input) == ("ok", "Six sevens?")
        assert (run.outcome.turns, runs.find("last").summary.outcome.turns) == (
            None if kind == "server" else 1,
            1,
        )
        assert (run.outcome.answer, run.outcome.tokens) == ("Expert: It is 42", None)
        assert {runs.find(name).id for name in ("last", run.thread_id, run.thread_id[:5])} == {run.thread_id}
        assert [len(list(runs.listed(text))) for text in (run.thread_id[2:6].upper(), "no such text")] == [
            1,
            0,
        ]
        assert list(runs.listed(faulty=True)) == list(runs.listed(skip=1)) == list(runs.listed(limit=0)) == []
        with pytest.raises(LoopscopeError, match="has no thread or run 'other'"):
            runs.find("other")


def test_its_row_in_the_list_has_what_the_source_knows_and_obeys_each_filter(opened, kind):
    with opened("finished") as runs:
        [source], [row] = runs.sources, page_of({"here": runs}, RunFilter()).rows
        assert (row.input, row.answer, row.failure) == ("Six sevens?", "Expert: It is 42", None)
        assert (row.tokens, row.seconds is None) == (None, kind != "own")
        graphs = {*source.graphs()} & {row.graph} if kind == "server" else source.graphs()  # it has many
        assert list(graphs) == [row.graph] * (kind != "checkpoints")
        for wanted, count in (
            (RunFilter(status="ok", graph=row.graph, order="cost", ascending=True), 1),
            (RunFilter(status="error"), 0),
            (RunFilter(graph="another"), 0),
        ):
            assert len(list(source.runs(wanted))) == count
            assert source.count(wanted) in (None, count)


def test_a_failed_turn_leads_to_the_span_that_raised(opened, kind):
    with opened("failed") as runs:
        found, [row] = runs.find("last"), page_of({"here": runs}, RunFilter()).rows
        tree = found.source.call_tree(found.id)
        title = "Its last turn failed" if kind == "server" else "Turn 1 failed"
        assert (row.failure.title, "boom" in row.failure.detail) == (title, True)
        assert tree.spans[failing_span(tree)].name == "b"


def test_its_steps_are_those_that_langgraph_took(opened):
    with opened("finished") as runs:
        history = runs.history("last")
        views = [StepView(history, step) for step in history.order if history.is_shown(step)]
        assert [view.ran for view in views if not view.step.namespace] == [
            ("__start__",),
            ("agent",),
            ("tools",),
            ("agent",),
        ]
        inner = [[one.text for one in view.added] for view in views if view.step.path == ("tools",)]
        assert inner == [["one"], [""], ["42"], ["It is 42"]]


def test_its_tree_has_parents_first_and_invents_no_call_and_no_time(opened, kind):
    with opened("finished") as runs:
        found = runs.find("last")
        rows = rows_of(found.source.call_tree(found.id))
        ids = [row.span.id for row in rows]
        assert all(row.span.parent in ids[:position] for position, row in enumerate(rows) if position)
        nodes = [row for row in rows if row.span.kind == "node"]
        assert [row.span.name for row in nodes] == ["agent", "tools", "agent", "tools", "agent", "agent"]
        assert ({row.status for row in rows}, [row.span.kind for row in rows].count("graph")) == ({"ok"}, 1)
        assert sum(row.span.kind == "model" for row in rows) == (0 if kind in WITHOUT_CALLS else 4)
        assert {row.seconds is None for row in nodes} == {kind != "own"}
        assert rows[0].cost is None
        assert all(span_detail(found, str(id), Hider()).input is not None for id in ids)


def test_calls_that_ran_side_by_side_are_each_under_their_own_task(opened, kind):
    with opened("parallel") as runs:
        found = runs.find("last")
        spans = found.source.call_tree(found.id).spans
        hosts = [spans[span.parent] for span in spans.values() if span.kind == "graph"]
        assert [host.name for host in hosts] == ["tools" if kind in WITHOUT_CALLS else "consult"] * 2
        assert hosts[0] is not hosts[1]


@pytest.mark.parametrize(
    ("name", "status", "reason"), [("failed", "error", "error"), ("asking", "waiting", "interrupt")]
)
def test_a_run_that_did_not_finish_says_how(opened, name, status, reason):
    with opened(name) as runs:
        found, history = runs.find("last"), runs.history("last")
        rows = rows_of(found.source.call_tree(found.id))
        assert [(row.span.kind, row.status) for row in rows] == [
            ("turn", status),
            ("node", "ok"),
            ("node", status),
        ]
        assert (found.summary.status, status_of(history, history.head()).reason) == (status, reason)
        assert (
            len(list(runs.listed(faulty=True)))
            == (name == "failed")
            == ("boom" in (rows[-1].span.error or ""))
        )


def test_reading_a_database_in_wal_mode_leaves_no_file_beside_it(tmp_path):
    record(db := str(tmp_path / "theirs.sqlite"), delegating(), ask())
    with closing(sqlite3.connect(db)) as connection:
        assert connection.execute("PRAGMA journal_mode").fetchone() == ("wal",)
    for words in (("inspect", db), ("inspect", db, "--thread", "t"), ("show", "t", "--db", db)):
        assert cli(*words).status == 0
    assert cli("delete", "t", "--db", db).status == 2
    assert list(tmp_path.iterdir()) == [Path(db)]
