"""Databases that older releases and LangGraph.js wrote read as those releases read them.

tests/fixtures/releases/make.py wrote the dumps, and beside each what its release said.
"""

import json

import pytest
from langgraph.types import interrupt
from support.foreign import DUMPS, execute, read, restore_dump
from support.loaded import target_of
from support.small_graphs import wired
from support.stored import list_threads
from support.tab import Tab

from loopscope import Debugger, LoopscopeError
from loopscope.analysis.findings import Findings
from loopscope.analysis.why import reasons
from loopscope.cli.arguments import main
from loopscope.debugger.commands import Advance
from loopscope.diagram.trail import transitions
from loopscope.history.questions import questions_at
from loopscope.history.status import status_of
from loopscope.model.channels import START, UNKNOWN_NODE
from loopscope.model.errors import StorageError
from loopscope.sessions.registry import Registry
from loopscope.sessions.session import Preferences
from loopscope.sources.own_runs import OwnRuns
from loopscope.stores.locations import open_database

REFUSED = {
    "0.1.19-sqlite": r"LangGraph 0\.1 or earlier \(mid-2024\)",
    "0.4.10-shallow": "ShallowPostgresSaver",
}
READ = sorted({path.stem for path in DUMPS.glob("*.sql")} - set(REFUSED))


@pytest.fixture
def restore(request, tmp_path):
    def restored(name):
        is_a_file = name.endswith("sqlite")
        return restore_dump(
            name, str(tmp_path / name) if is_a_file else request.getfixturevalue("postgres_url")
        )

    return restored


def said_by(name):
    said = json.loads((DUMPS / f"{name}.json").read_text())
    # A join is filled in place while it is saved, so a release may list its node one step before it ran.
    said["joined"][3]["next"] = ["check"]
    if name.startswith("0.2.14"):  # it stored errors, and its get_state did not yet tell of them
        for thread_id, states in said.items():
            states[-1]["failed"] = said_by("0.2.76-sqlite")[thread_id][-1]["failed"]
    if name.startswith("0.2"):  # only the graph knew the plain edge to a node that never ran
        for state in said["edited"][2:] + said.get("unrouted", [])[2:]:
            state["next"] = []
    return said


def as_we_read(history):
    states = []
    for step in history.branch(history.head()):
        state = history.snapshot(step)
        assert state.problem is None
        values = {
            key: [getattr(item, "content", item) for item in items]
            for key, items in state.values.items()
            if items and key != START
        }
        states.append({"next": sorted(state.next), "values": values})
    head = history.head()
    failure = status_of(history, head).failure
    asking = [[task.node, one.value] for task in history.tasks(head) for one in task.interrupts]
    states[-1] |= {"failed": failure.nodes if failure else [], "asking": asking}
    return states


@pytest.mark.parametrize("name", READ)
def test_threads_read_as_their_own_release_reads_them(restore, name):
    db, said = restore(name), said_by(name)
    histories = {thread_id: read(db, thread_id) for thread_id in said}
    assert {thread_id: as_we_read(history) for thread_id, history in histories.items()} == said

    for thread_id, history in histories.items():
        head, last = history.head(), said[thread_id][-1]
        status = status_of(history, head)
        if last["failed"]:
            assert status.reason == "error" and "no stock" in status.failure.summary
        elif last["asking"]:
            assert (status.reason, [one.value for one in status.interrupts]) == ("interrupt", ["Ship it?"])
            assert [one.value for one in questions_at(history, head) if one.waiting] == ["Ship it?"]
        else:
            assert status.reason == ("step" if last["next"] or status.unknown else "finished")
        if not last["failed"]:
            assert Findings(history).at(head) == []
        history.database.release()

    sends = histories["sends"].snapshot(histories["sends"].head()).sends
    assert [(send.node, send.arg) for send in sends] == [
        (node, {"log": [n]}) for n, node in enumerate(["pack", "bill", "pack"])
    ]
    joined = histories["joined"]
    if name.startswith(
        "0.2.20"
    ):  # it stores no writes for the task that ends a step, so its edges are unknown
        return
    assert {edge for step in joined.order for edge in transitions(joined, step)} - {("merge", "__end__")} == {
        (START, "plan"),
        ("plan", "left"),
        ("plan", "right"),
        ("right", "check"),
        ("left", "merge"),
        ("check", "merge"),
    }
    assert [(task.node, task.keys) for task in joined.tasks(joined.order[2])] == [
        ("left", ("log",)),
        ("right", ("log",)),
    ]
    assert list_threads(joined.database, search="done")[0].outcome.first_input == "What is 6 x 7?"
    joined.database.release()


@pytest.mark.parametrize("read_only", [True, False])
@pytest.mark.parametrize("name", REFUSED)
def test_tables_that_would_be_misread_are_named_and_left_as_they_are(restore, name, read_only):
    db = restore(name)
    in_sqlite, in_postgres = "sqlite_master", "information_schema.columns WHERE table_schema = 'public'"
    size = f"SELECT COUNT(*) FROM {in_sqlite if name.endswith('sqlite') else in_postgres}"
    before = execute(db, size)
    with pytest.raises(StorageError, match=REFUSED[name]):
        open_database(db, read_only=read_only)
    assert execute(db, size) == before


def test_an_end_that_only_the_graph_knew_is_unknown(restore, capsys):
    db = restore("0.2.76-sqlite")
    done, unrouted = read(db, "done"), read(db, "unrouted")
    assert status_of(done, done.head()).reason == "finished"  # `model` went on once, and by no plain edge
    assert "never went on from model" in status_of(unrouted, unrouted.head()).unknown
    assert transitions(unrouted, unrouted.head()) == reasons(unrouted, unrouted.head()) == []
    assert main(["inspect", db, "--thread", "unrouted"]) == 0
    assert "It is unknown whether the thread finished here" in capsys.readouterr().out


def test_an_unknown_end_is_corrected_when_the_followed_thread_goes_on(restore, tmp_path):
    db = restore("0.2.76-sqlite")
    planned = read(db, "joined").order[2]
    for table, is_later in (("checkpoints", ">"), ("writes", ">=")):
        later = f"thread_id = 'joined' AND checkpoint_id {is_later} ?"
        execute(db, f"UPDATE {table} SET thread_id = 'to come' WHERE {later}", [planned.id])
    registry = Registry(OwnRuns(tmp_path / "runs.sqlite"))
    try:
        tab = Tab(registry, registry.inspect(open_database(db, read_only=True), "joined", Preferences()))
        shown = tab.steps[planned.id]
        assert (shown["next"], bool(shown["unknown_next"])) == ([], True)
        for table in ("writes", "checkpoints"):
            execute(db, f"UPDATE {table} SET thread_id = 'joined' WHERE thread_id = 'to come'")
        tab.until(lambda: not shown["unknown_next"])
        assert (shown["next"], shown["edges"]) == (["left", "right"], [["plan", "left"], ["plan", "right"]])
    finally:
        registry.close_all()


def test_an_error_whose_node_cannot_be_proved_still_shows(restore):
    db = restore("1.0.10-sqlite")
    execute(db, "UPDATE writes SET task_id = 'other-' || rowid WHERE thread_id = 'send_error'")
    history = read(db, "send_error")
    assert status_of(history, history.head()).failure.nodes == [UNKNOWN_NODE]


def fan(effects):
    ask = lambda state: {"log": [interrupt("Ship it?")]}  # noqa: E731
    return wired("START>plan>left plan>right>check left+check>merge", effects=effects, left=ask).compile()


@pytest.mark.parametrize("name", ["0.3.34-sqlite", "0.4.10-sqlite", "1.0.10-sqlite"])
def test_an_older_question_is_answered_without_repeating_the_task_beside_it(restore, name):
    with Debugger(fan(effects := []), restore(name)) as d:
        assert d.open("parallel_question").reason == "interrupt"
        d.answer("yes")
        assert d.run().values == {"log": ["plan", "yes", "right", "check", "merge"]}
    assert effects == ["check", "merge"]


def test_a_copy_of_an_old_thread_goes_on_by_the_graphs_edges(restore, tmp_path):
    source, target = read(restore("0.2.76-sqlite"), "edited"), target_of(wired("START>a>b").compile())
    registry = Registry(OwnRuns(tmp_path / "runs.sqlite"))
    try:
        copy = registry.adopt(source, target, Preferences(), {}, None)
        assert copy.run.do(Advance("continue")).values == {"log": ["a", "edit", "b"]}
    finally:
        registry.close_all()


@pytest.mark.parametrize(
    ("name", "thread_id", "cause"),
    [
        ("0.2.14-sqlite", "sends", "Sends in a form that later ones drop"),
        ("0.2.76-sqlite", "parallel_error", "in the middle of a step"),
        ("0.2.76-sqlite", "parallel_question", "in the middle of a step"),
        ("0.2.76-sqlite", "nested", "in the middle of a step"),
        ("js-1.7.5-sqlite", "edited", r"LangGraph\.js wrote this thread"),
    ],
)
def test_a_thread_that_would_go_on_wrongly_is_not_stepped(restore, tmp_path, name, thread_id, cause):
    db, graph = restore(name), fan([])
    with pytest.raises(LoopscopeError, match=cause):
        Registry(OwnRuns(tmp_path / "runs")).adopt(
            read(db, thread_id), target_of(graph), Preferences(), {}, None
        )
    with pytest.raises(LoopscopeError, match=cause), Debugger(graph, db) as d:
        d.open(thread_id)
