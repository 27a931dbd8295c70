"""Stores one call of a program's graph in a run, as the call's messages arrive."""

from dataclasses import replace
from typing import Any

from loopscope.debugger.events import Announcer
from loopscope.debugger.goals import Goal
from loopscope.debugger.live_stream import LiveStream
from loopscope.debugger.machine import Machine
from loopscope.debugger.pilot import Pilot, Saved, StreamListener, Written
from loopscope.debugger.timing import Timings
from loopscope.drivers.attached import AttachedDriver
from loopscope.history.thread import History
from loopscope.records.attaching import CheckpointLoaded, Hold
from loopscope.records.events import TaskEnded, Timed
from loopscope.records.journal import TaskRecord
from loopscope.records.steps import Step
from loopscope.records.storage import Address, PutCheckpoint, PutWrites


class Recording:
    """Owns the pilot of one call, and the clock that leaves its pauses out."""

    def __init__(
        self, history: History, machine: Machine, announcer: Announcer, process: AttachedDriver, number: int
    ) -> None:
        self._history = history
        self._machine = machine
        self._process = process
        self._timings = Timings(history.journal, stores_at_once=False)
        self.clock = self._timings.clock
        self.pilot = Pilot(history, machine, self._timings, announcer, LiveStream(process, number), None)
        self._listener = StreamListener(history, self._timings, self.pilot.handle, [])

    def store(self, messages: list[Any]) -> list[Any]:
        """Store the checkpoints and writes among these, in one commit. What it gives is to be taken."""
        with self._history.database.in_one_commit():
            return [news for message in messages for news in self._stored(message)]

    def _stored(self, message: Any) -> list[Any]:
        match message:
            case CheckpointLoaded(loaded, pending):
                is_new = loaded.id not in self._history
                return self.store([self._joined_on(loaded), *pending]) if is_new else []
            case PutCheckpoint(parent, id, checkpoint, metadata, versions):
                self._history.store.serve(
                    PutCheckpoint(self._ours(parent), id, checkpoint, metadata, versions)
                )
                return [Saved(Step.from_metadata(id, parent.namespace, parent.checkpoint_id, metadata))]
            case PutWrites(address, task_id, task_path, writes):
                self._history.store.serve(PutWrites(self._ours(address), task_id, task_path, writes))
                return [Written(task_id)]
        return [message]

    def take(self, message: Any) -> None:
        """Raises if it could not be stored."""
        match message:
            case Timed(namespace, TaskRecord()):
                self._listener.hear(message)
                self._listener.hear(TaskEnded(namespace))
            case _:
                self._listener.hear(message)
        if error := self.pilot.stream.own_error:
            raise error

    def _ours(self, address: Address) -> Address:
        return Address(self._history.thread_id, address.namespace, address.checkpoint_id)

    def _joined_on(self, loaded: PutCheckpoint) -> PutCheckpoint:
        """What came before it may be unknown. The state was then changed out of sight, as by an edit."""
        place = loaded.parent
        if place.checkpoint_id in self._history:
            return loaded
        known = (step.id for step in reversed(self._history.order) if step.namespace == place.namespace)
        last = next(known, None)
        metadata = {**loaded.metadata, "source": "update"} if last else loaded.metadata
        return replace(loaded, parent=replace(place, checkpoint_id=last), metadata=metadata)

    def go(self, goal: Goal, start: Step | None) -> None:
        released = self._machine.go(goal, start)
        self.clock.start()
        self.hold(on=goal.depth >= 0 or self._machine.halt is not None)
        self.pilot.release(released)

    def hold(self, *, on: bool) -> None:
        """Whether the call waits at each step even if its graph has no breakpoint."""
        self._process.tell(Hold(self.pilot.stream.number, on))
