"""Databases that older releases and LangGraph.js wrote read as those releases read them.

tests/fixtures/releases/make.py wrote the dumps, and beside each what its release said.
"""

import json
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from support.foreign import read

from loopscope.analysis.run import Findings
from loopscope.diagram.trail import transitions
from loopscope.history.questions import questions_at
from loopscope.history.status import status_of
from loopscope.records.channels import START
from loopscope.stores.catalog import list_threads

DUMPS = Path(__file__).parents[1] / "fixtures" / "releases"
REFUSED = ["0.1.19-sqlite", "0.4.10-shallow"]
READ = sorted({path.stem for path in DUMPS.glob("*.sql")} - set(REFUSED))


@pytest.fixture
def restore(request, tmp_path):
    def restored(name):
        sql = (DUMPS / f"{name}.sql").read_text()
        if name.endswith("sqlite"):
            with closing(sqlite3.connect(tmp_path / name)) as connection:
                connection.executescript(sql)
            return str(tmp_path / name)
        url = request.getfixturevalue("postgres_url")
        import psycopg

        with psycopg.connect(url) as connection:
            connection.execute(sql)
        return url

    return restored


def said_by(name):
    said = json.loads((DUMPS / f"{name}.json").read_text())
    # A join is filled in place while it is saved, so a release may list its node one step before it ran.
    said["joined"][3]["next"] = ["check"]
    if name.startswith("0.2.14"):  # it stored errors, and its get_state did not yet tell of them
        for thread_id, states in said.items():
            states[-1]["failed"] = said_by("0.2.76-sqlite")[thread_id][-1]["failed"]
    if name.startswith("0.2"):  # only the graph knew the plain edge to `b`, which never ran
        for state in said["edited"][2:]:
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

    joined = histories["joined"]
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
    sends = histories["sends"].snapshot(histories["sends"].head()).sends
    assert [(send.node, send.arg) for send in sends] == [
        (node, {"log": [n]}) for n, node in enumerate(["pack", "bill", "pack"])
    ]
    assert list_threads(joined.database, search="done")[0].first_input == "What is 6 x 7?"
    joined.database.release()
