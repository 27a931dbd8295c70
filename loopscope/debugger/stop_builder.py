"""Builds the Stop for a step that is held, stored, or the last of a stream."""

from dataclasses import replace
from typing import Any

from loopscope.debugger.failures import StoredError, error_of, failure_of, forget_failed_attempts, placed
from loopscope.debugger.machine import Halt
from loopscope.debugger.pilot import Pilot
from loopscope.debugger.stop import AT_A_DIFFERENCE, Stop, StopReason
from loopscope.history.history import History
from loopscope.history.status import status_of
from loopscope.model.commands import ReadValues
from loopscope.model.errors import StorageError, WorkerGone
from loopscope.model.events import StreamEnded
from loopscope.model.steps import Step


class StopBuilder:
    """Holds no state of its own. It reads the history, and records how a stream ended."""

    def __init__(self, history: History) -> None:
        self._history = history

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

    def ended(self, pilot: Pilot, *, was_moving: bool) -> Stop:
        """Store how a stream ended, and say so."""
        history, root, ending = self._history, pilot.last_root, pilot.stream.ending
        failure = failure_of(pilot.stream, was_moving=was_moving)
        error = error_of(pilot.stream, failure) if failure else None
        if root is None:
            return Stop("error", history.thread_id, error=error)
        if isinstance(error, StorageError):
            return self.unread(root, error, pilot.next_at(root))
        pilot.flush_records()
        if failure:
            history.journal.add(placed(failure, history, root))
            history.journal.flush()
            return replace(self.stored(root), reason="error", error=error)
        if not isinstance(ending, StreamEnded) or ending.unwound:
            forget_failed_attempts(history, root)
            note = AT_A_DIFFERENCE * pilot.stream.met_a_difference
            return replace(self.stored(root), reason="cancelled", note=note)
        stop = self.stored(root)
        if stop.reason == "finished" and history.graph and not history.graph.driver.is_a_worker:
            # Nothing runs after this, so the live values are safe, and keep what a checkpoint loses.
            return replace(stop, _load=lambda: ending.values)
        return stop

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
        try:
            return self._history.ask(ReadValues(self._history.ref(step)))
        except WorkerGone:
            return self._history.snapshot(step).values
