"""Builds the Stop for a step that is held, stored, or the last of a stream."""

from dataclasses import replace
from typing import Any

from langgraph.checkpoint.base import BaseCheckpointSaver

from loopscope.debugger.failures import StoredError, describe, forget_failed_attempts
from loopscope.debugger.machine import Halt
from loopscope.debugger.pilot import Pilot
from loopscope.debugger.stop import Stop, StopReason
from loopscope.history.status import status_of
from loopscope.history.thread import History
from loopscope.records.errors import StorageError
from loopscope.records.steps import Step


class StopBuilder:
    def __init__(self, history: History, saver: BaseCheckpointSaver) -> None:
        self._history = history
        self._saver = saver
        # By checkpoint. Kept in memory only: a graph marks values as untracked so that they are not stored.
        self.untracked: dict[str, dict[str, Any]] = {}

    def held(self, halt: Halt, next: tuple[str, ...]) -> Stop:
        return self._stop(halt.step, halt.reason, next, note=halt.note, _hit=halt.hit)

    def recorded(self, halt: Halt) -> Stop:
        """Where a control has moved to, without a stream."""
        stop = replace(self.stored(halt.step), note=halt.note, _hit=halt.hit)
        is_a_pause = halt.reason in ("breakpoint", "step_cap", "cancelled")
        return replace(stop, reason=halt.reason) if is_a_pause else stop

    def stored(self, step: Step) -> Stop:
        status = status_of(self._history, step)
        failure = status.failure
        error = StoredError(failure.summary) if failure else None
        # A subgraph that has finished is only a pause in the run around it.
        reason = "step" if status.reason == "finished" and step.namespace else status.reason
        return self._stop(step, reason, self._history.next(step), interrupts=status.interrupts, error=error)

    def unread(self, step: Step, error: Exception, next: tuple[str, ...] = ()) -> Stop:
        """A stop that is made without asking the database, which has failed."""
        return self._stop(step, "error", next, error=error)

    def ended(self, pilot: Pilot, root: Step) -> Stop:
        """Store how a stream ended, and say so."""
        history, stream, error = self._history, pilot.stream, pilot.stream.error
        if explained := self.storage_error(pilot):
            return self.unread(root, explained, pilot.next_at(root))
        pilot.flush_records()
        if error and not stream.failed:
            forget_failed_attempts(history, root)
            return replace(self.stored(root), reason="cancelled")
        if error:
            history.journal.add(describe(error, history, root))
            history.journal.flush()
            return replace(self.stored(root), reason="error", error=error)
        stop = self.stored(root)
        if stop.reason == "finished":
            # Nothing runs after this, so the live values are safe, and keep what a checkpoint loses.
            return replace(stop, _load=lambda: stream.values)
        return stop

    def storage_error(self, pilot: Pilot) -> StorageError | None:
        """The stream's error, if it came from Loopscope's database and not from one that a node uses."""
        error = pilot.stream.error
        if error is None or isinstance(error, StorageError):
            return error
        ours = error is pilot.stream.save_error or not pilot.latest
        return self._history.database.explain(error) if ours else None

    def _stop(self, step: Step, reason: StopReason, next: tuple[str, ...], **details: Any) -> Stop:
        thread_id = self._history.thread_id
        return Stop(
            reason,
            thread_id,
            step.id,
            step.number,
            next,
            step.path,
            _load=lambda: self.values(step),
            **details,
        )

    def values(self, step: Step) -> Any:
        with self._history.database.explaining():
            values = {**self._history.load(step, self._saver).values, **self.untracked.get(step.id, {})}
        wiring = self._history.wiring_of(step)
        single = wiring.graph.stream_channels_asis if wiring else None
        # A graph whose state is one value, or an @entrypoint, has no keys around it.
        return values.get(single) if isinstance(single, str) else values
