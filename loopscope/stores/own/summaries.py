"""The summary row of each run, which is all that a list of runs reads."""

import json
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from loopscope.model.spans import Status
from loopscope.model.summary import EVERY_RUN, RunFilter, RunOutcome, RunSummary
from loopscope.stores.database import Database, Row
from loopscope.stores.own.parts import storable

_COLUMNS = "number, thread_id, name, status, checkpoints, created, active, size, owner, outcome"
_PAGE = 200
_MORE_THAN_ANY = 1e18
STOPPED_DURING_IT = "Loopscope was stopped while this ran, so its last steps may be missing."


def save_status(database: Database, thread_id: str, status: Status, owner: str = "") -> None:
    """`owner` names a lock. Once nobody holds that, a run that says "running" was cut off."""
    sql = "UPDATE loopscope_summaries SET status = ?, owner = ? WHERE thread_id = ?"
    database.write(sql, [status, owner, thread_id])


def save_outcome(
    database: Database, thread_id: str, status: Status, checkpoints: int, outcome: RunOutcome
) -> None:
    program_id = outcome.program_thread_id and storable(outcome.program_thread_id)
    # What a list is filtered or sorted by has a column too.
    columns = {
        "status": status,
        "checkpoints": checkpoints,
        "faulty": int(bool(outcome.faulty)),
        "program_thread_id": program_id,
        "graph": storable(outcome.graph),
        "tokens": outcome.total_tokens,
        "cost": outcome.cost,
        "seconds": outcome.seconds,
        "outcome": json.dumps(vars(outcome)),
    }
    changes = ", ".join(f"{name} = ?" for name in columns)
    sql = f"UPDATE loopscope_summaries SET {changes} WHERE thread_id = ?"
    database.write(sql, [*columns.values(), thread_id])


def save_last_active(database: Database, thread_id: str, time: float) -> None:
    database.write("UPDATE loopscope_summaries SET active = ? WHERE thread_id = ?", [time, thread_id])


def stored_status(database: Database, thread_id: str) -> Status | None:
    """As its last owner left it."""
    rows = database.query("SELECT status FROM loopscope_summaries WHERE thread_id = ?", [thread_id])
    return rows[0][0] if rows else None


def own_ids(database: Database) -> set[str]:
    return {id for (id,) in database.query("SELECT thread_id FROM loopscope_summaries")}


def graphs_of_runs(database: Database, where: str) -> list[str]:
    sql = f"SELECT DISTINCT graph FROM loopscope_summaries WHERE ({where}) AND graph != ''"
    return [graph for (graph,) in database.query(sql)]


def count_runs(database: Database, where: str, wanted: RunFilter) -> int:
    """Its search is not looked at."""
    condition, given = _condition(database, wanted)
    sql = f"SELECT COUNT(*) FROM loopscope_summaries WHERE ({where}) AND {condition}"
    return int(database.query(sql, given)[0][0])


def summaries(
    database: Database, where: str, *given: Any, wanted: RunFilter = EVERY_RUN, skip: int = 0
) -> Iterator[tuple[int, RunSummary]]:
    """Each with its run's number. They are read a page at a time. The search is not looked at."""
    condition, more = _condition(database, wanted)
    way, beyond, unknown = ("ASC", ">", _MORE_THAN_ANY) if wanted.ascending else ("DESC", "<", -1)
    key = "active" if wanted.order == "active" else f"COALESCE({wanted.order}, {unknown})"
    after: list[Any] = []
    while True:
        later = f" AND ({key}, number) {beyond} (?, ?)" * bool(after)
        rows = database.query(
            f"SELECT {_COLUMNS}, {key} FROM loopscope_summaries WHERE ({where}) AND {condition}{later}"
            f" ORDER BY {key} {way}, number {way} LIMIT {_PAGE} OFFSET ?",
            [*given, *more, *after, 0 if after else skip],
        )
        yield from ((row[0], _summary(database, row[:-1])) for row in rows)
        if len(rows) < _PAGE:
            return
        after = [rows[-1][-1], rows[-1][0]]


def _condition(database: Database, wanted: RunFilter) -> tuple[str, list[Any]]:
    """With its parameters. A row that says "running" was cut off if its owner has died."""
    if not wanted.looks_at_outcomes:
        return "1 = 1", []
    owners = database.query("SELECT DISTINCT owner FROM loopscope_summaries WHERE status = 'running'")
    dead = [owner for (owner,) in owners if not database.is_locked(owner)]
    is_orphaned = f"(status = 'running' AND owner IN ({','.join('?' * len(dead)) or 'NULL'}))"
    conditions, given = [], list[Any]()
    if wanted.faulty:
        conditions.append(f"(faulty = 1 OR {is_orphaned})")
        given += dead
    if wanted.status:
        conditions.append(f"CASE WHEN {is_orphaned} THEN 'cut_off' ELSE status END = ?")
        given += [*dead, wanted.status]
    if wanted.graph:
        conditions.append("graph = ?")
        given.append(storable(wanted.graph))
    return " AND ".join(conditions), given


def _summary(database: Database, row: Row) -> RunSummary:
    _, thread_id, name, status, checkpoints, created, active, size, owner, stored = row
    outcome = RunOutcome(**{"faulty": False, "first_input": name, **json.loads(stored)})
    # Its owner may have ended the turn and let go just now.
    if status == "running" and not database.is_locked(owner):
        status = stored_status(database, thread_id)
        if status == "running":
            status, outcome = "cut_off", _cut_off(outcome)
    return RunSummary(thread_id, name, status, checkpoints, created, active, size, outcome)


def _cut_off(outcome: RunOutcome) -> RunOutcome:
    failed, why = sorted({*outcome.failed_turns, outcome.turns or 1}), STOPPED_DURING_IT
    return replace(outcome, faulty=True, failed_turns=failed, failure=why, was_cut_off=True, incomplete=why)
