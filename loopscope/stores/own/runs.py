"""What a run was started with, and its breakpoints."""

import json
import time
import zlib
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from loopscope.model.errors import LoopscopeError
from loopscope.privacy.policy import hide
from loopscope.stores.database import Database, Row
from loopscope.stores.own.log import number_of
from loopscope.stores.own.parts import storable
from loopscope.stores.own.schema import has_older_runs, has_own_runs
from loopscope.values.exact import Writer, is_data, read
from loopscope.values.settings import stored_settings

RECORDED = "recording"  # the key in the origin of a run that was opened from one
_SELECT = (
    "SELECT thread_id, name, created, stepped, body FROM loopscope_summaries"
    " JOIN loopscope_settings ON run = number"
)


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


def save_run(database: Database, run: RunInfo, *, only_if_new: bool = False) -> None:
    """Store a new run. Of one that is stored already, the name, time and mark of stepping stay."""
    kept, withheld = stored_settings(run.config, run.context)
    body = {"origin": run.origin, **kept, "withheld": list(dict.fromkeys([*run.withheld, *withheld]))}
    if run.waiting and is_data(run.waiting.input):  # any other would come back as its description
        body["waiting"] = {"input": Writer().write(run.waiting.input), "after": run.waiting.after}
    with database.transaction():
        database.query(
            "INSERT INTO loopscope_summaries (thread_id, name, created, active, stepped)"
            " VALUES (?, ?, ?, ?, ?) ON CONFLICT DO NOTHING",
            [run.thread_id, storable(hide(run.name)), run.created, run.created, int(run.stepped)],
        )
        database.query(
            "INSERT INTO loopscope_settings VALUES (?, ?) ON CONFLICT (run)"
            f" DO {'NOTHING' if only_if_new else 'UPDATE SET body = excluded.body'}",
            [number_of(database, run.thread_id), zlib.compress(json.dumps(body).encode(), 3)],
        )


def mark_stepped(database: Database, thread_id: str) -> None:
    database.write("UPDATE loopscope_summaries SET stepped = 1 WHERE thread_id = ?", [thread_id])


def save_breakpoints(database: Database, thread_id: str, points: list[dict[str, Any]]) -> None:
    sql = (
        "INSERT INTO loopscope_breakpoints VALUES (?, ?)"
        " ON CONFLICT (thread_id) DO UPDATE SET body = excluded.body"
    )
    database.write(sql, [thread_id, json.dumps(points)])


def stored_breakpoints(database: Database, thread_id: str) -> list[dict[str, Any]] | None:
    rows = database.query("SELECT body FROM loopscope_breakpoints WHERE thread_id = ?", [thread_id])
    return json.loads(rows[0][0]) if rows else None


def graphs_with_breakpoints(database: Database, prefix: str) -> dict[str, list[dict[str, Any]]]:
    """A program's breakpoints are kept under the prefix and a graph's key, in place of a thread id."""
    sql = "SELECT thread_id, body FROM loopscope_breakpoints WHERE SUBSTR(thread_id, 1, ?) = ?"
    return {
        name[len(prefix) :]: json.loads(body) for name, body in database.query(sql, [len(prefix), prefix])
    }


def hide_in_name(database: Database, run: RunInfo, hidden: Callable[[str], str]) -> None:
    """A run is named after its input, before its secrets are known. A name that was typed since stays."""
    name = storable(hide(run.name))
    if (safe := hidden(name)) != name:
        sql = "UPDATE loopscope_summaries SET name = ? WHERE thread_id = ? AND name = ?"
        database.write(sql, [safe, run.thread_id, name])


def rename_run(database: Database, thread_id: str, name: str) -> None:
    if not name.strip():
        raise LoopscopeError("A run's name cannot be empty. Type a name.")
    sql = "UPDATE loopscope_summaries SET name = ? WHERE thread_id = ?"
    database.write(sql, [storable(hide(name.strip())), thread_id])


def has_steps(database: Database, thread_id: str) -> bool:
    sql = "SELECT 1 FROM loopscope_summaries WHERE thread_id = ? AND checkpoints > 0"
    return bool(database.query(sql, [thread_id]))


def find_run(database: Database, thread_id: str) -> RunInfo | None:
    rows = database.query(f"{_SELECT} WHERE thread_id = ?", [thread_id]) if has_own_runs(database) else []
    return _run_info((*rows[0][:-1], zlib.decompress(rows[0][-1]))) if rows else None


def older_run(database: Database, thread_id: str) -> RunInfo | None:
    sql = "SELECT thread_id, name, created, stepped, body FROM loopscope_runs WHERE thread_id = ?"
    rows = database.query(sql, [thread_id]) if has_older_runs(database) else []
    return _run_info(rows[0]) if rows else None


def _run_info(row: Row) -> RunInfo:
    thread_id, name, created, stepped, body = row
    data = json.loads(body)
    config, context = (read(data[part], with_classes=True) for part in ("config", "context"))
    settings = data["origin"], config, context, tuple(data["withheld"])
    kept = data.get("waiting")
    waiting = WaitingInput(read(kept["input"], with_classes=True), kept["after"]) if kept else None
    return RunInfo(thread_id, name, created, bool(stepped), *settings, waiting=waiting)
