"""One thread in LangGraph's tables.

`get_state_history` deserialises every checkpoint before it yields one, so steps are listed by SQL.
"""

import json
from collections import defaultdict
from collections.abc import Container
from functools import cached_property
from typing import Any

from langgraph.checkpoint.base import BaseCheckpointSaver

from loopscope.model.steps import Step
from loopscope.stores.database import Database
from loopscope.stores.decoders import Decoder
from loopscope.stores.thread import READ_WITH_A_ROW, StoredThread, WriteRow

_AT_A_STEP = "WHERE thread_id = ? AND checkpoint_ns = ? AND checkpoint_id = ?"
_SAMPLED_WRITES = 20_000


class CheckpointThread(StoredThread):
    def __init__(self, database: Database, thread_id: str) -> None:
        super().__init__(database, thread_id)
        self._paths: dict[str, set[str]] = defaultdict(set)

    @cached_property
    def _path_column(self) -> str:
        return "task_path" if "task_path" in self.database.columns(self.database.writes_table) else "''"

    def saver(self, decoder: Decoder) -> BaseCheckpointSaver[str]:
        return self.database.saver(decoder, has_task_path=self._path_column == "task_path")

    def new_steps(self, known: Container[str]) -> list[Step]:
        """The ids are in an index, so a thread that has not changed costs no look at its blobs."""
        rows = self.database.query("SELECT checkpoint_id FROM checkpoints WHERE thread_id = ?", [self.id])
        if not (new := [id for (id,) in rows if id not in known]):
            return []
        rows = self.database.query(
            "SELECT checkpoint_id, checkpoint_ns, parent_checkpoint_id, metadata FROM checkpoints"
            " WHERE thread_id = ? AND checkpoint_id >= ?",
            [self.id, min(new)],
        )
        steps = [
            Step.from_metadata(id, namespace, parent, _metadata(metadata))
            for id, namespace, parent, metadata in sorted(rows, key=lambda row: row[0])
            if id not in known
        ]
        earliest = min((step.parent or step.id for step in steps), default="")
        for checkpoint_id, _, path in self.paths_by_task(earliest):
            self._paths[checkpoint_id].add(path)
        return steps

    def task_paths(self, checkpoint_id: str) -> set[str]:
        return self._paths.get(checkpoint_id, set())

    def paths_by_task(self, earliest: str = "") -> list[tuple[Any, ...]]:
        """(checkpoint id, task id, path) for each task that has written."""
        return self.database.query(
            f"SELECT DISTINCT checkpoint_id, task_id, {self._path_column} FROM {self.database.writes_table}"
            " WHERE thread_id = ? AND checkpoint_id >= ?",
            [self.id, earliest],
        )

    def metadata(self, step: Step) -> dict[str, Any]:
        rows = self.database.query(f"SELECT metadata FROM checkpoints {_AT_A_STEP}", self._place(step))
        return _metadata(rows[0][0]) if rows else {}

    def writes(self, step: Step) -> list[WriteRow]:
        database = self.database
        rows = database.query(
            f"SELECT task_id, {self._path_column}, channel, type,"
            f" CASE WHEN channel IN (?, ?, ?, ?) THEN {database.value_column} END"
            f" FROM {database.writes_table} {_AT_A_STEP} ORDER BY task_id, idx",
            [*READ_WITH_A_ROW, *self._place(step)],
        )
        # LangGraph.js stores text in SQLite.
        found = (WriteRow(*row) for row in rows)
        return [row._replace(data=row.data.encode()) if isinstance(row.data, str) else row for row in found]

    def channels_as_written(self, step: Step, task_id: str) -> list[str]:
        database = self.database
        if database.order_column is None:
            return []
        rows = database.query(
            f"SELECT channel FROM {database.writes_table} {_AT_A_STEP} AND task_id = ?"
            f" ORDER BY {database.order_column}",
            [*self._place(step), task_id],
        )
        return [channel for (channel,) in rows]

    def steps_that_wrote(self, namespace: str, channel: str) -> list[str]:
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

    def _place(self, step: Step) -> list[str]:
        return [self.id, step.namespace, step.id]


def _metadata(stored: Any) -> dict[str, Any]:
    try:
        metadata = stored if isinstance(stored, dict) else json.loads(stored)
    except (ValueError, TypeError):
        return {}
    return metadata if isinstance(metadata, dict) else {}
