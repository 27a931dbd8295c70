"""The summary row of each run, which is all that a list of runs reads."""

import json
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from loopscope.model.spans import Status
from loopscope.model.summary import RunOutcome, RunSummary
from loopscope.stores.database import Database, Row
from loopscope.stores.own.parts import storable

_SELECT = (
    "SELECT number, thread_id, name, status, checkpoints, created, active, size, owner, outcome"
    " FROM loopscope_summaries"
)
_PAGE = 200
STOPPED_DURING_IT = "Loopscope was stopped while this ran, so its last steps may be missing."


def save_status(database: Database, thread_id: str, status: Status, owner: str = "") -> None:
    """`owner` names a lock. Once nobody holds that, a run that says "running" was cut off."""
    sql = "UPDATE loopscope_summaries SET status = ?, owner = ? WHERE thread_id = ?"
    database.write(sql, [status, owner, thread_id])


def save_outcome(
    database: Database, thread_id: str, status: Status, checkpoints: int, outcome: RunOutcome
) -> None:
    program_id = outcome.program_thread_id and storable(outcome.program_thread_id)
    database.write(
        "UPDATE loopscope_summaries SET status = ?, checkpoints = ?, faulty = ?, program_thread_id = ?,"
        " outcome = ? WHERE thread_id = ?",
        [status, checkpoints, int(bool(outcome.faulty)), program_id, json.dumps(vars(outcome)), thread_id],
    )


def save_last_active(database: Database, thread_id: str, time: float) -> None:
    database.write("UPDATE loopscope_summaries SET active = ? WHERE thread_id = ?", [time, thread_id])


def stored_status(database: Database, thread_id: str) -> Status | None:
    """As its last owner left it."""
    rows = database.query("SELECT status FROM loopscope_summaries WHERE thread_id = ?", [thread_id])
    return rows[0][0] if rows else None


def own_ids(database: Database) -> set[str]:
    return {id for (id,) in database.query("SELECT thread_id FROM loopscope_summaries")}


def summaries(database: Database, where: str, *given: Any) -> Iterator[tuple[int, RunSummary]]:
    """Each with its run's number, last active first. They are read a page at a time."""
    after: list[Any] = []
    while True:
        later = " AND (active, number) < (?, ?)" * bool(after)
        sql = f"{_SELECT} WHERE ({where}){later} ORDER BY active DESC, number DESC LIMIT {_PAGE}"
        rows = database.query(sql, [*given, *after])
        yield from ((row[0], _summary(database, row)) for row in rows)
        if len(rows) < _PAGE:
            return
        after = [rows[-1][6], rows[-1][0]]


def _summary(database: Database, row: Row) -> RunSummary:
    _, thread_id, name, status, checkpoints, created, active, size, owner, stored = row
    outcome = RunOutcome(**{"faulty": False, "first_input": name, **json.loads(stored)})
    # Its owner may have ended the turn and let go just now.
    if status == "running" and not database.is_locked(owner):
        status = stored_status(database, thread_id)
        if status == "running":
            status, outcome = "cut_off", replace(outcome, faulty=True, incomplete=STOPPED_DURING_IT)
    return RunSummary(thread_id, name, status, checkpoints, created, active, size, outcome)
