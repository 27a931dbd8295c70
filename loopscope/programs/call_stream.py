"""Stores one call of a program's graph in a run, as the call's messages arrive."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from loopscope.debugger.events import Announcer
from loopscope.debugger.goals import Goal
from loopscope.debugger.live_stream import LiveStream
from loopscope.debugger.machine import Machine
from loopscope.debugger.pilot import Pilot, Saved, Written
from loopscope.debugger.timings import Timings
from loopscope.drivers.attached import AttachedDriver
from loopscope.history.history import History
from loopscope.model.events import NewValues, TaskEnded
from loopscope.model.program_messages import CheckpointLoaded, Hold
from loopscope.model.readings import Readings, Surroundings
from loopscope.model.spans import NodeSpan, Span
from loopscope.model.steps import Step
from loopscope.model.storage import PutCheckpoint, PutWrites


class CallStream:
    """Owns the pilot of one call, and the clock that leaves its pauses out."""

    def __init__(
        self, history: History, machine: Machine, announcer: Announcer, process: AttachedDriver, number: int
    ) -> None:
        self._history = history
        self._machine = machine
        self.process = process
        self._timings = Timings(history.journal)
        self._ids_before = self._timings.ids_so_far()
        self.clock = self._timings.clock
        stream = LiveStream(process, number)
        self.pilot = Pilot(history, machine, self._timings, announcer, stream, None, commits=False)

    def store(self, messages: list[Any]) -> list[Any]:
        """Store the checkpoints and writes among these, in one commit. What it gives is to be taken."""
        requests: list[PutCheckpoint | PutWrites] = []
        news = [one for message in messages for one in self._news_of(message, requests)]
        self._history.own.put(requests)
        return news

    def _news_of(self, message: Any, requests: list[PutCheckpoint | PutWrites]) -> Iterator[Any]:
        match message:
            case NewValues(parts):
                self._history.own.take_parts(parts)
            case CheckpointLoaded(loaded, pending):
                for one in () if loaded.id in self._history else (self._joined_on(loaded), *pending):
                    yield from self._news_of(one, requests)
            case PutCheckpoint(parent, id, _, metadata):
                requests.append(message)
                yield Saved(Step.from_metadata(id, parent.namespace, parent.checkpoint_id, metadata))
            case PutWrites():
                requests.append(message)
                yield Written(message.task_id)
            case _:
                yield message

    def take(self, message: Any) -> None:
        """Raises if it could not be stored."""
        if isinstance(message, Readings | Surroundings):
            self._timings.add_readings(message)
        elif not isinstance(message, Span):
            self.pilot.handle(message)
        else:
            self._timings.add(message, self._ids_before)
            if isinstance(message, NodeSpan) and message.status != "running":
                self.pilot.handle(TaskEnded(message.task))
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
        self.process.tell(Hold(self.pilot.stream.number, on))
