"""The saver of a held stream. It chooses where the stream begins, and what of an unwound run is stored."""

import asyncio
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any, Protocol

from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, SystemMessage, ToolMessage
from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.base import CheckpointTuple
from langgraph.pregel import Pregel

from loopscope.compat.releases import response_schema
from loopscope.model.channels import ERROR, INTERRUPT, PULL_PATH, RESUME
from loopscope.model.commands import Start, StepRef
from loopscope.model.events import QuestionAsked
from loopscope.model.listener import Listener
from loopscope.model.spans import Ref
from loopscope.model.storage import Address, Blob
from loopscope.runtime.forks.deltas import keys_to_snapshot, with_snapshots
from loopscope.runtime.instruments.messages import MessageCache
from loopscope.runtime.saver import HostSaver, Writes
from loopscope.runtime.state import StateReader, blob_of_any
from loopscope.runtime.stream.unsaved import unsaved_among
from loopscope.values.exact import to_text
from loopscope.values.tree import Splitter, ref_of

_STANDARD_MESSAGES = {
    AIMessage,
    HumanMessage,
    SystemMessage,
    ToolMessage,
}  # a subclass may serialise otherwise


class SavedStream(Protocol):
    cut_short: set[str]  # ids of the tasks that were unwound from within

    def graph_entered(self, config: RunnableConfig) -> None: ...
    def save_failed(self, error: Exception, unsaved: dict[str, str] | None) -> None: ...


class StreamSaver(HostSaver):
    """Makes LangGraph begin at the chosen steps, by choosing what it loads.

    Given a checkpoint id, LangGraph forks and runs every task again. Without one it keeps finished tasks,
    but only goes on from the newest checkpoint. So the step to go on from is handed to it as the newest.
    """

    def __init__(
        self, host: Listener, graph: Pregel, stream: SavedStream, start: Start, splitter: Splitter
    ) -> None:
        super().__init__(host, graph)
        self._splitter = splitter
        self._messages = MessageCache(splitter, self._standard_message)
        self._graph = graph
        self._stream = stream
        # Each is used once. They are containers because LangGraph may copy a saver.
        self._as_newest = dict(start.as_newest)
        self._forking = (
            {} if start.forked_number is None else {start.address.checkpoint_id: start.forked_number}
        )

    def _standard_message(self, message: BaseMessage) -> Blob | None:
        return self.blob(message) if type(message) in _STANDARD_MESSAGES else None

    def checkpoint_blob(self, checkpoint: Any) -> Blob:
        return self._splitter.checkpoint(self.blob(self._messages.shortened_checkpoint(checkpoint)))

    def write_blob(self, value: Any) -> Blob:
        return self._splitter.value(self.blob(self._messages.shortened(value)))

    def whole_value(self, value: Any) -> Ref:
        return ref_of(self._splitter.of_blob(blob_of_any(self.write_blob, value)))

    # Each graph and subgraph of a stream begins with one of these two reads.

    def get_tuple(self, config: RunnableConfig) -> CheckpointTuple | None:
        self._stream.graph_entered(config)
        wanted = Address.of(config)
        if not wanted.checkpoint_id and wanted.namespace in self._as_newest:
            return self.read(
                Address(wanted.thread_id, wanted.namespace, self._as_newest.pop(wanted.namespace))
            )
        saved = self.read(wanted)
        if saved and wanted.checkpoint_id in self._forking:
            # The fork is a copy of the step, but would count as one more, and shift every later number.
            metadata: Any = {**saved.metadata, "step": self._forking.pop(wanted.checkpoint_id) - 1}
            return saved._replace(metadata=metadata)
        return saved

    def list(self, config: RunnableConfig | None, **options: Any) -> Iterator[CheckpointTuple]:
        if config:
            self._stream.graph_entered(config)
        return super().list(config, **options)

    def put(
        self, config: RunnableConfig, checkpoint: Any, metadata: Any, new_versions: Any
    ) -> RunnableConfig:
        if self._stream.cut_short:
            parent = Address.of(config)
            return Address(parent.thread_id, parent.namespace, checkpoint["id"]).config
        with self._reporting_failure(checkpoint["channel_values"].items()):
            if metadata["source"] == "fork" and (deltas := self._deltas_at(Address.of(config))):
                checkpoint = with_snapshots(self, checkpoint, deltas)
            return super().put(config, checkpoint, metadata, new_versions)

    def _deltas_at(self, address: Address) -> dict[str, Any]:
        """What a rerun's first checkpoint must hold. Only the root graph is rerun in this way."""
        keys = [] if address.namespace else keys_to_snapshot(self._graph)
        values = StateReader(self, self._graph, None).state(StepRef(0, 0, address, ())).values if keys else {}
        return {key: values[key] for key in keys}

    def put_writes(self, config: RunnableConfig, writes: Writes, task_id: str, task_path: str = "") -> None:
        # Closing a paused async run cancels its tasks, and reopening it must not show that as a failure.
        cancelled = any(name == ERROR and isinstance(value, asyncio.CancelledError) for name, value in writes)
        # A node's `except Exception` catches the unwinding too, and what it then returns is not its result.
        if cancelled or not self._stream.cut_short.isdisjoint((task_id, task_path.removeprefix(PULL_PATH))):
            writes = [(name, value) for name, value in writes if name == RESUME]
        with self._reporting_failure([write for write in writes if write[0] != ERROR], task_id):
            if question := question_in(config["configurable"]["checkpoint_id"], task_id, writes):
                self._host.hear(question)
            super().put_writes(config, writes, task_id, task_path)

    @contextmanager
    def _reporting_failure(self, values: Iterable[tuple[str, Any]], task_id: str = "") -> Iterator[None]:
        try:
            yield
        except Exception as error:
            self._stream.save_failed(error, unsaved_among(values, task_id, self.blob))
            raise


def question_in(checkpoint_id: str, task_id: str, writes: Writes) -> QuestionAsked | None:
    last = dict(writes)
    if not (asked := last.get(INTERRUPT)):
        return None
    place, schema = (checkpoint_id, task_id, len(last.get(RESUME, ()))), response_schema(asked[0])
    return QuestionAsked(*place, to_text(asked[0].value), None if schema is None else to_text(schema))
