"""The list of the user's own runs."""

import json
import time
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from loopscope.privacy.policy import hide
from loopscope.records.errors import LoopscopeError
from loopscope.stores.database import Database
from loopscope.stores.schema import RUN_TABLES, UNDERWAY_TABLE, is_ours
from loopscope.values.exact import Writer, is_data, read
from loopscope.values.settings import stored_settings

_UNSTEPPED_SECONDS = 24 * 3600
_COLUMNS = "thread_id, name, created, stepped, body"


@dataclass(frozen=True)
class WaitingInput:
    """An input that the graph has not been given yet, because taking it would run the user's code."""

    input: Any
    after: str | None  # the last step of the turn before. None for a run's first input


@dataclass(frozen=True)
class RunInfo:
    thread_id: str
    name: str
    created: float = field(default_factory=time.time)
    stepped: bool = False
    origin: dict[str, Any] = field(default_factory=dict)  # {"design": ...} or {"target": ...}
    config: dict[str, Any] = field(default_factory=dict)
    context: Any = None
    withheld: tuple[str, ...] = ()  # config and context keys not stored: secrets and live objects
    unbuilt: tuple[str, ...] = ()  # classes in them that were not found, so that their objects are plain data
    waiting: WaitingInput | None = None

    @property
    def losses(self) -> str:
        """How the stored config and context differ from those that the run had."""
        said = [f"Not stored with this run: {', '.join(self.withheld)}."] * bool(self.withheld)
        said += [f"{name} could not be rebuilt, and came back as plain data." for name in self.unbuilt]
        return " ".join(said)


def save_run(database: Database, run: RunInfo) -> None:
    """Store a new run. Of one that is stored already, the name, time and mark of stepping stay."""
    kept, withheld = stored_settings(run.config, run.context)
    body = {"origin": run.origin, **kept, "withheld": list(dict.fromkeys([*run.withheld, *withheld]))}
    if run.waiting and is_data(run.waiting.input):  # any other would come back as its description
        body["waiting"] = {"input": Writer().write(run.waiting.input), "after": run.waiting.after}
    sql = (
        f"INSERT INTO loopscope_runs ({_COLUMNS}) VALUES (?, ?, ?, ?, ?)"
        " ON CONFLICT (thread_id) DO UPDATE SET body = excluded.body"
    )
    database.write([(sql, [run.thread_id, _text(run.name), run.created, int(run.stepped), json.dumps(body)])])


def _text(name: str) -> str:
    """A name is made from the user's input, and the drivers refuse NUL and half a surrogate pair."""
    return hide(name).replace("\0", "").encode(errors="replace").decode()


def mark_stepped(database: Database, thread_id: str) -> None:
    database.write([("UPDATE loopscope_runs SET stepped = 1 WHERE thread_id = ?", [thread_id])])


def save_breakpoints(database: Database, thread_id: str, points: list[dict[str, Any]]) -> None:
    sql = (
        "INSERT INTO loopscope_breakpoints VALUES (?, ?)"
        " ON CONFLICT (thread_id) DO UPDATE SET body = excluded.body"
    )
    database.write([(sql, [thread_id, json.dumps(points)])])


def stored_breakpoints(database: Database, thread_id: str) -> list[dict[str, Any]] | None:
    rows = database.query("SELECT body FROM loopscope_breakpoints WHERE thread_id = ?", [thread_id])
    return json.loads(rows[0][0]) if rows else None


def graphs_with_breakpoints(database: Database, prefix: str) -> dict[str, list[dict[str, Any]]]:
    """A program's breakpoints are kept under the prefix and a graph's key, in place of a thread id."""
    sql = "SELECT thread_id, body FROM loopscope_breakpoints WHERE SUBSTR(thread_id, 1, ?) = ?"
    return {
        name[len(prefix) :]: json.loads(body) for name, body in database.query(sql, [len(prefix), prefix])
    }


def mark_underway(database: Database, thread_id: str, underway: bool) -> None:
    """Set while nodes may be running. A run that still has the mark when it is next driven was cut off."""
    marking = f"INSERT INTO {UNDERWAY_TABLE} VALUES (?) ON CONFLICT DO NOTHING"
    database.write(
        [(marking if underway else f"DELETE FROM {UNDERWAY_TABLE} WHERE thread_id = ?", [thread_id])]
    )


def is_underway(database: Database, thread_id: str) -> bool:
    return bool(database.query(f"SELECT 1 FROM {UNDERWAY_TABLE} WHERE thread_id = ?", [thread_id]))


def rename_run(database: Database, thread_id: str, name: str) -> None:
    if not name.strip():
        raise LoopscopeError("A run's name cannot be empty. Type a name.")
    database.write(
        [("UPDATE loopscope_runs SET name = ? WHERE thread_id = ?", [_text(name.strip()), thread_id])]
    )


def has_thread(database: Database, thread_id: str) -> bool:
    return bool(database.query("SELECT 1 FROM checkpoints WHERE thread_id = ? LIMIT 1", [thread_id]))


def find_run(database: Database, thread_id: str) -> RunInfo | None:
    if database.read_only and not is_ours(database):
        return None
    rows = database.query(f"SELECT {_COLUMNS} FROM loopscope_runs WHERE thread_id = ?", [thread_id])
    return _run(*rows[0]) if rows else None


def list_runs(database: Database, limit: int, offset: int = 0) -> list[RunInfo]:
    """Newest first, without the runs that were never stepped."""
    sql = f"SELECT {_COLUMNS} FROM loopscope_runs WHERE stepped = 1 ORDER BY created DESC LIMIT ? OFFSET ?"
    return [_run(*row) for row in database.query(sql, [limit, offset])]


def _run(thread_id: str, name: str, created: float, stepped: int, body: str) -> RunInfo:
    data = json.loads(body)
    config, context = (read(data[part], with_classes=True) for part in ("config", "context"))
    settings = data["origin"], config, context, tuple(data["withheld"])
    kept = data.get("waiting")
    waiting = WaitingInput(read(kept["input"], with_classes=True), kept["after"]) if kept else None
    return RunInfo(thread_id, name, created, bool(stepped), *settings, waiting=waiting)


def run_size(database: Database, thread_id: str) -> int:
    """Bytes of checkpoints, writes and records."""
    columns = [*database.sized_columns, *((table, "body") for table in RUN_TABLES)]
    sums = [
        f"(SELECT COALESCE(SUM(LENGTH({column})), 0) FROM {table} WHERE thread_id = ?)"
        for table, column in columns
    ]
    return int(database.query("SELECT " + " + ".join(sums), [thread_id] * len(sums))[0][0])


def delete_run(database: Database, thread_id: str) -> None:
    unlock = database.try_lock(thread_id)
    if unlock is None:
        raise LoopscopeError("This run is being driven elsewhere. Close it there, then delete it.")
    try:
        tables = [*(table for table, _ in database.sized_columns), *RUN_TABLES, UNDERWAY_TABLE]
        database.write([(f"DELETE FROM {table} WHERE thread_id = ?", [thread_id]) for table in tables])
    finally:
        unlock()


def discard_if_unstepped(database: Database, thread_id: str) -> None:
    """By what is stored: another process may have stepped it."""
    with suppress(LoopscopeError):
        if (run := find_run(database, thread_id)) and not run.stepped:
            delete_run(database, thread_id)


def sweep_unstepped(database: Database) -> None:
    """Remove the never-stepped runs that a stopped server left behind."""
    sql = "SELECT thread_id FROM loopscope_runs WHERE stepped = 0 AND created < ?"
    for (thread_id,) in database.query(sql, [time.time() - _UNSTEPPED_SECONDS]):
        with suppress(LoopscopeError):
            delete_run(database, thread_id)
