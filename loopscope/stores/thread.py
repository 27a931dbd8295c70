"""What a history reads its steps from: our own tables, or LangGraph's."""

from collections.abc import Container, Iterable
from typing import Any, NamedTuple

from langgraph.checkpoint.base import BaseCheckpointSaver

from loopscope.model.channels import CONTROL, HANDLED_ERROR, SENDS
from loopscope.model.steps import Step
from loopscope.stores.database import Database
from loopscope.stores.decoders import Decoder
from loopscope.stores.own.parts import Parts
from loopscope.values.tree import Splitter

READ_WITH_A_ROW = (SENDS, *(channel for channel in CONTROL if channel != HANDLED_ERROR))


class WriteRow(NamedTuple):
    task_id: str
    task_path: str
    channel: str
    kind: str
    data: bytes | None  # only of Sends, errors, questions and answers. The `serde` of a saver reads it


class StoredThread:
    """By itself it has nothing but the values that it is given, in memory."""

    def __init__(self, database: Database, thread_id: str) -> None:
        self.database = database
        self.id = thread_id
        self.parts = Parts(database)  # of the values that its journal refers to
        self.splitter = Splitter(self.take_parts)

    def take_parts(self, parts: Iterable[bytes]) -> None:
        self.parts.take(parts)

    def new_steps(self, known: Container[str]) -> list[Step]:
        """Look for what has been stored since. Gives the steps whose ids are not known, oldest first."""
        return []

    def saver(self, decoder: Decoder) -> BaseCheckpointSaver[str]:
        """For reading checkpoints."""
        return BaseCheckpointSaver(serde=decoder)

    def task_paths(self, checkpoint_id: str) -> set[str]:
        """Of the tasks that have written from a step that has led somewhere."""
        return set()

    def metadata(self, step: Step) -> dict[str, Any]:
        return {}

    def writes(self, step: Step) -> list[WriteRow]:
        """By task, each task's in the order that it made them."""
        return []

    def steps_that_wrote(self, namespace: str, channel: str) -> list[str]:
        """The checkpoints from which a task wrote to a channel, newest first."""
        return []

    def channels_as_written(self, step: Step, task_id: str) -> list[str]:
        """Of all a task's attempts, oldest first. Empty if the order is not kept."""
        return []

    def channels_of_other_threads(self) -> list[str]:
        return []

    def whole_values(self, step: Step, saver: BaseCheckpointSaver[str]) -> dict[str, Any]:
        """Of the keys that the checkpoint does not hold as they are, where they were recorded."""
        return {}

    def new_records(self) -> list[Any]:
        """The journal's records that `new_steps` has found since this was last asked."""
        return []

    def whole_journal(self) -> tuple[list[Any], list[bytes]]:
        """For a copy: all records, and the parts that they refer to."""
        return [], []
