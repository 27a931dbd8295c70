"""The rows of one thread.

`get_state_history` deserialises every checkpoint before it yields one, so steps are listed by SQL.
"""

import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from loopscope.records.channels import ERROR, INTERRUPT, RESUME, SENDS
from loopscope.records.steps import Step
from loopscope.stores.database import Database
from loopscope.stores.schema import is_ours

_AT_A_STEP = "WHERE thread_id = ? AND checkpoint_ns = ? AND checkpoint_id = ?"
_SAMPLED_WRITES = 20_000
_FROM_A_NUMBER = "WHERE thread_id = ? AND number >= ? ORDER BY number"


class WriteRow(NamedTuple):
    task_id: str
    task_path: str
    channel: str
    kind: str
    data: bytes | None  # only of Sends, errors, questions and answers


class JournalRows(NamedTuple):
    records: list[tuple[Any, ...]]  # number, kind and body
    items: list[tuple[Any, ...]]  # number and body


@dataclass(frozen=True)
class StoredThread:
    """Owns the SQL that reads and writes one thread's steps, writes and journal."""

    database: Database
    id: str

    def steps(self, known: Iterable[str] = ()) -> list[Step]:
        """Oldest first, without those whose ids are known."""
        rows = self.database.query(
            "SELECT checkpoint_id, checkpoint_ns, parent_checkpoint_id, metadata FROM checkpoints"
            " WHERE thread_id = ?",
            [self.id],
        )
        skipped = set(known)
        return [
            Step.from_metadata(id, namespace, parent, _metadata(metadata))
            for id, namespace, parent, metadata in sorted(rows, key=lambda row: row[0])
            if id not in skipped
        ]

    def task_paths(self) -> list[tuple[Any, ...]]:
        """(checkpoint id, task id, path) for each task that has written."""
        database = self.database
        columns = f"checkpoint_id, task_id, {database.path_column}"
        return database.query(
            f"SELECT DISTINCT {columns} FROM {database.writes_table} WHERE thread_id = ?", [self.id]
        )

    def metadata(self, step: Step) -> dict[str, Any]:
        rows = self.database.query(f"SELECT metadata FROM checkpoints {_AT_A_STEP}", self._place(step))
        return _metadata(rows[0][0]) if rows else {}

    def writes(self, step: Step) -> list[WriteRow]:
        """By task, each task's in the order that it made them."""
        database = self.database
        with database.limited_to(step.id):
            rows = database.query(
                f"SELECT task_id, {database.path_column}, channel, type,"
                f" CASE WHEN channel IN (?, ?, ?, ?) THEN {database.value_column} END"
                f" FROM {database.writes_table} {_AT_A_STEP} ORDER BY task_id, idx",
                [SENDS, ERROR, INTERRUPT, RESUME, *self._place(step)],
            )
        # LangGraph.js stores text in SQLite.
        found = (WriteRow(*row) for row in rows)
        return [row._replace(data=row.data.encode()) if isinstance(row.data, str) else row for row in found]

    def channels_as_written(self, step: Step, task_id: str) -> list[str]:
        """Of all a task's attempts, oldest first. Empty if the order is not kept, as in a copied thread."""
        database = self.database
        if database.order_column is None or is_ours(database):
            return []
        rows = database.query(
            f"SELECT channel FROM {database.writes_table} {_AT_A_STEP} AND task_id = ?"
            f" ORDER BY {database.order_column}",
            [*self._place(step), task_id],
        )
        return [channel for (channel,) in rows]

    def steps_that_wrote(self, namespace: str, channel: str) -> list[str]:
        """The checkpoints from which a task wrote to a channel, newest first."""
        rows = self.database.query(
            f"SELECT DISTINCT checkpoint_id FROM {self.database.writes_table}"
            " WHERE thread_id = ? AND checkpoint_ns = ? AND channel = ?",
            [self.id, namespace, channel],
        )
        return sorted((id for (id,) in rows), reverse=True)

    def channels_of_other_threads(self) -> list[str]:
        """From a sample of the database's writes, so that a large one answers quickly."""
        sample = f"SELECT channel FROM {self.database.writes_table} LIMIT {_SAMPLED_WRITES}"
        return [name for (name,) in self.database.query(f"SELECT DISTINCT channel FROM ({sample}) AS sample")]

    def forget_results(self, step: Step, task_ids: Sequence[str]) -> None:
        """Remove what these tasks wrote, except questions and their answers."""
        sql = (
            f"DELETE FROM {self.database.writes_table} {_AT_A_STEP} AND task_id = ? AND channel NOT IN (?, ?)"
        )
        self.database.write([(sql, [*self._place(step), id, RESUME, INTERRUPT]) for id in task_ids])

    def journal(self, first_record: int, first_item: int) -> JournalRows:
        database = self.database
        if database.read_only and not is_ours(database):
            return JournalRows([], [])
        # Records first: the items that they refer to were stored no later.
        records = database.query(
            f"SELECT number, kind, body FROM loopscope_records {_FROM_A_NUMBER}", [self.id, first_record]
        )
        items = database.query(
            f"SELECT number, body FROM loopscope_items {_FROM_A_NUMBER}", [self.id, first_item]
        )
        return JournalRows(records, items)

    def add_to_journal(self, rows: JournalRows) -> None:
        item = "INSERT INTO loopscope_items VALUES (?, ?, ?) ON CONFLICT DO NOTHING"
        record = "INSERT INTO loopscope_records VALUES (?, ?, ?, ?) ON CONFLICT DO NOTHING"
        self.database.write(
            [
                *((item, [self.id, *row]) for row in rows.items),
                *((record, [self.id, *row]) for row in rows.records),
            ]
        )

    def _place(self, step: Step) -> list[str]:
        return [self.id, step.namespace, step.id]


def _metadata(stored: Any) -> dict[str, Any]:
    try:
        metadata = stored if isinstance(stored, dict) else json.loads(stored)
    except (ValueError, TypeError):
        return {}
    return metadata if isinstance(metadata, dict) else {}
