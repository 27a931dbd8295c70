"""A run's log: all that is known of it, in the order in which it became known. Entries are only added."""

import dataclasses
import json
import time
import zlib
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from loopscope.model import journal, readings, spans
from loopscope.model.errors import StorageError
from loopscope.model.spans import Ref
from loopscope.privacy.keys import KEYS
from loopscope.stores.database import Database
from loopscope.stores.own.parts import store_parts
from loopscope.stores.own.summaries import stored_status
from loopscope.values.tree import LONGEST_SEARCH


@dataclass
class CheckpointEntry:
    id: str
    namespace: str
    parent: str | None
    metadata: dict[str, Any]
    packed: str  # its msgpack as Latin-1, with a link in place of each channel's value


@dataclass
class WritesEntry:
    checkpoint_id: str
    task_id: str
    path: str
    writes: Sequence[tuple[str, Ref]]  # channels and values


@dataclass
class ResultsForgotten:
    """These tasks are to run again. Their questions and answers stay."""

    checkpoint_id: str
    task_ids: Sequence[str]


@dataclass
class HeldKeys:
    """Keys that the run's values hold as they are. A later process must know them, to hide them."""

    keys: Sequence[str]


_KINDS: dict[str, Any] = {
    "checkpoint": CheckpointEntry,
    "writes": WritesEntry,
    "forgotten": ResultsForgotten,
    "held keys": HeldKeys,
    "whole": journal.WholeValues,
    "span": spans.Span,
    "node": spans.NodeSpan,
    "model": spans.ModelSpan,
    "tool": spans.ToolSpan,
    "outside": spans.OutsideSpan,
    "readings": readings.Readings,
    "surroundings": readings.Surroundings,
    "ended": journal.Ended,
    "asked": journal.Asked,
    "output": journal.Output,
    "failure": journal.Failure,
    "keys": journal.KeyNames,
    "branch": journal.BranchName,
    "tried": journal.Tried,
    "recording": journal.RecordingText,
}
_NAMES = {kind: name for name, kind in _KINDS.items()}
_REQUIRED = object()
_DELETED = "This run was deleted from the database. Start a new one."


def _default_of(field: dataclasses.Field[Any]) -> Any:
    if field.default_factory is not dataclasses.MISSING:
        return field.default_factory()
    return _REQUIRED if field.default is dataclasses.MISSING else field.default


# A field that has its default is left out, so a default can change only with a new format.
_DEFAULTS = {kind: {one.name: _default_of(one) for one in dataclasses.fields(kind)} for kind in _NAMES}


def _written(entry: Any) -> list[Any]:
    defaults = _DEFAULTS[type(entry)]
    return [_NAMES[type(entry)], {name: one for name, one in vars(entry).items() if one != defaults[name]}]


class RunLog:
    """Owns how much of one run's log has been read. Only the holder of the run's lock adds to it."""

    def __init__(self, database: Database, thread_id: str) -> None:
        self.bytes_added = 0
        self._database = database
        self._thread_id = thread_id
        self._rows = 0
        self._number: int | None = None  # of the run that it adds to. No later run gets the same

    def was_deleted(self) -> bool:
        return self._rows > 0 and stored_status(self._database, self._thread_id) is None

    def new_entries(self) -> Iterator[Any]:
        """With nothing new, this is one look at an index."""
        rows = self._database.query(
            "SELECT body FROM loopscope_log WHERE run = (SELECT number FROM loopscope_summaries"
            " WHERE thread_id = ?) AND number >= ? ORDER BY number",
            [self._thread_id, self._rows],
        )
        for (body,) in rows:
            try:
                entries = [_KINDS[kind](**fields) for kind, fields in json.loads(zlib.decompress(body))]
            except (zlib.error, ValueError, TypeError, KeyError):
                raise StorageError(
                    f"The run {self._thread_id} is damaged in {self._database.label}. "
                    "Restore the database from a backup, or delete the run."
                ) from None
            self._rows += 1
            for entry in entries:
                if type(entry) is HeldKeys:
                    KEYS.add_given(entry.keys)
                else:
                    yield entry

    def add(self, entries: Sequence[Any], parts: dict[bytes, bytes]) -> None:
        """In one commit, with the parts that they refer to."""
        if keys := _keys_in(parts.values()):
            entries = [HeldKeys(keys), *entries]
        database, text = self._database, json.dumps(list(map(_written, entries)), **_COMPACT)
        body = zlib.compress(text.encode(errors="surrogatepass"), 3)
        steps = sum(type(entry) is CheckpointEntry for entry in entries)
        with database.transaction():
            run = number_of(database, self._thread_id)
            if self._rows and self._number not in (None, run):  # it lacks what was stored before
                raise StorageError(_DELETED)
            self._number = run
            size = len(body) + (store_parts(database, run, parts) if parts else 0)
            database.query("INSERT INTO loopscope_log VALUES (?, ?, ?)", [run, self._rows, body])
            database.query(
                "UPDATE loopscope_summaries SET active = ?, size = size + ?, checkpoints = checkpoints + ?"
                " WHERE number = ?",
                [time.time(), size, steps, run],
            )
        self._rows += 1
        self.bytes_added += size


_COMPACT: dict[str, Any] = {"ensure_ascii": False, "separators": (",", ":"), "default": str}


def _keys_in(parts: Collection[bytes]) -> list[str]:
    """A long text is stored in pieces, and only so much of a key is sure to be in one."""
    ends = {key: key[-LONGEST_SEARCH:].encode(errors="replace") for key in KEYS.spellings()}
    return [key for key, end in ends.items() if any(end in part for part in parts)]


def number_of(database: Database, thread_id: str) -> int:
    rows = database.query("SELECT number FROM loopscope_summaries WHERE thread_id = ?", [thread_id])
    if not rows:
        raise StorageError(_DELETED)
    return int(rows[0][0])
