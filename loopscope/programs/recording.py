"""Stores one call of a program's graph in a run, as the call's messages arrive."""

from dataclasses import replace
from typing import Any

from loopscope.debugger.events import Announcer
from loopscope.debugger.goals import Goal
from loopscope.debugger.live_stream import LiveStream
from loopscope.debugger.machine import Machine
from loopscope.debugger.pilot import Pilot, StreamListener
from loopscope.debugger.timing import Timings
from loopscope.drivers.attached import AttachedDriver
from loopscope.history.thread import History
from loopscope.records.attaching import CheckpointLoaded, Hold
from loopscope.records.steps import Step
from loopscope.records.storage import PutCheckpoint, PutWrites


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

    def take(self, message: Any) -> None:
        """Raises if it could not be stored."""
        match message:
            case CheckpointLoaded(checkpoint, writes):
                if checkpoint.id not in self._history:
                    for request in (self._joined_on(checkpoint), *writes):
                        self.take(request)
            case PutCheckpoint(parent=parent):
                self._listener.serve(
                    replace(message, parent=replace(parent, thread_id=self._history.thread_id))
                )
            case PutWrites(address=address):
                self._listener.serve(
                    replace(message, address=replace(address, thread_id=self._history.thread_id))
                )
            case _:
                self._listener.hear(message)
        if error := self.pilot.stream.own_error:
            raise error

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
