"""The owner's side of one stream: settles its steps, and opens the boundaries that the machine releases.

A step is settled once its checkpoint, the writes that made it and their records are all stored. Only then
is it shown or judged, so whatever the user has seen survives a crash.
"""

import copy
from collections.abc import Callable
from typing import Any

from loopscope.debugger import signals
from loopscope.debugger.breakpoints import Breakpoint
from loopscope.debugger.events import Announcer
from loopscope.debugger.machine import Guard, Machine, Released
from loopscope.debugger.prepare import Launch, runnable_copy
from loopscope.debugger.recorder import Recorder
from loopscope.debugger.resuming import has_begun
from loopscope.debugger.signals import Boundary, Latch, Signal
from loopscope.debugger.stream import HeldStream
from loopscope.history.thread import History
from loopscope.records.channels import START
from loopscope.records.journal import Asked
from loopscope.records.steps import Step
from loopscope.stores.saver import RunSaver


class Pilot:
    def __init__(
        self,
        history: History,
        machine: Machine,
        recorder: Recorder,
        announcer: Announcer,
        untracked: dict[str, dict[str, Any]],
        launch: Launch,
        send: Callable[[Signal], None],
    ) -> None:
        self.stream = HeldStream(launch, recorder, send)
        self.ended = False
        self.last_root = launch.resumed
        self.latest: dict[str, Boundary] = {}  # the newest that each graph has announced
        self.unsettled: list[Boundary] = []
        self._history = history
        self._machine = machine
        self._recorder = recorder
        self._announcer = announcer
        self._untracked = untracked
        self._launch = launch
        self._resuming = launch.resumed is not None
        self._saved: set[str] = set()  # by this stream, and not yet settled
        self._written: set[str] = set()
        self._resumed: set[Boundary] = set()
        self._reached: set[Boundary] = set()  # and not yet settled
        self._held: dict[str, Boundary] = {}
        self._guarded: dict[Guard, Latch] = {}
        self._skipped: dict[Boundary, list[Step]] = {}
        self._task_checkpoints: dict[str, str] = {}

    def open(self, saver: RunSaver) -> None:
        launch, saver = self._launch, copy.copy(saver)
        saver.listener = self.stream
        self.stream.open(runnable_copy(launch.graph, saver, launch.allowance, launch.untracked))

    def handle(self, signal: Signal) -> None:
        try:
            self._take(signal)
            if not self.stream.closed:
                self._settle()
        except Exception as error:  # mostly the database's: the run must end, not wait for ever
            self.stream.save_failed(error)

    def release(self, released: Released) -> None:
        for one in released:
            (self._guarded.pop(one) if isinstance(one, Guard) else self._held.pop(one.id)).open()

    def wind_down(self) -> None:
        self.stream.wind_down()
        for latch in self._guarded.values():
            latch.deny()

    def flush_records(self) -> None:
        if self.last_root:
            self._recorder.flush(self._task_checkpoints, self.last_root.id)

    def next_at(self, step: Step) -> tuple[str, ...]:
        """As LangGraph announced it, which needs no database."""
        boundary = self._held.get(step.id) or self.latest.get(step.namespace)
        return boundary.next if boundary and boundary.checkpoint_id == step.id else ()

    def last_steps(self) -> list[Step]:
        """Where each graph of the last root step got to."""
        history = self._history
        steps = [
            history.step(one.checkpoint_id) for one in self.latest.values() if one.checkpoint_id in history
        ]
        return [step for step in steps if history.root_of(step) == self.last_root]

    def unreached(self) -> list[Step]:
        """The steps at which subgraphs ended without coming to wait, as a compiled breakpoint makes them."""
        steps = [step for step in self.last_steps() if step.owner and not self.latest[step.namespace].reached]
        return list(filter(self._is_unfinished, steps))

    def _is_unfinished(self, step: Step) -> bool:
        owner = self._history.enclosing(step)[1]
        return not any(task.finished and task.hosts(step) for task in self._history.tasks(owner))

    def _take(self, signal: Signal) -> None:
        match signal:
            case signals.Announced(boundary):
                self.latest[boundary.namespace] = boundary
                self.unsettled.append(boundary)
                self._task_checkpoints.update(dict.fromkeys(boundary.task_ids, boundary.checkpoint_id))
                if not self.last_root and boundary.checkpoint_id in self._history:
                    self.last_root = self._history.step(boundary.checkpoint_id)
                if boundary.untracked:
                    self._untracked[boundary.checkpoint_id] = boundary.untracked
            case signals.Reached(boundary) if boundary in self.unsettled:
                self._reached.add(boundary)
            case signals.Reached(boundary):
                self._arrive(boundary)
            case signals.ReachedInside(latch, checkpoint_id, place):
                self._arrive_inside(latch, self._history.step(checkpoint_id), place)
            case signals.Saved(step):
                self._saved.add(step.id)
                self._history.add(step)
                self.last_root = self.last_root if step.namespace else step
            case signals.Written(task_id):
                self._written.add(task_id)
                if self._machine.held:  # beside a paused subgraph, its step will not be followed for a while
                    self._changed(self._task_checkpoints.get(task_id, ""))
            case signals.QuestionAsked(checkpoint_id, task_id, position, value, schema):
                journal = self._history.journal
                items = journal.store(value), None if schema is None else journal.store(schema)
                journal.add(Asked(checkpoint_id, task_id, position, *items))
            case signals.TaskEnded(namespace):
                self.release(self._machine.task_ended(namespace))
            case signals.SubgraphEnded(namespace, checkpoint_id):
                self.release(self._machine.leave(namespace, checkpoint_id))
            case signals.StreamEnded():
                self.ended = True

    def _changed(self, checkpoint_id: str) -> None:
        if checkpoint_id in self._history:
            self._announcer.changed(self._history.step(checkpoint_id))

    def _settle(self) -> None:
        behind: set[str] = set()
        for boundary in list(self.unsettled):
            if boundary.namespace in behind or not self._is_stored(boundary):
                behind.add(boundary.namespace)
                continue
            step = self._history.step(boundary.checkpoint_id)
            if step.id not in self._saved:
                self._resumed.add(boundary)
            self._saved.discard(step.id)
            self.flush_records()
            self.unsettled.remove(boundary)
            self._note_skipped(boundary)
            if boundary.next != (START,):
                self._announcer.settled(step)
            if boundary in self._reached:
                self._reached.remove(boundary)
                self._arrive(boundary)

    def _note_skipped(self, boundary: Boundary) -> None:
        """A graph waits only where a task starts, and a task whose result is cached does not."""
        before = boundary.before
        if before and not (before.reached or before.next == (START,) or before in self._resumed):
            self._skipped[boundary] = [
                *self._skipped.pop(before, ()),
                self._history.step(before.checkpoint_id),
            ]

    def _is_stored(self, boundary: Boundary) -> bool:
        before = boundary.before
        # A resumed step keeps the writes of its finished tasks, and runs only the others.
        writers = set() if before is None else before.started if before in self._resumed else before.task_ids
        return boundary.checkpoint_id in self._history and self._written.issuperset(writers)

    def _arrive(self, boundary: Boundary) -> None:
        if boundary.denied:
            return
        step = self._history.step(boundary.checkpoint_id)
        if step.namespace:
            begun = boundary in self._resumed and has_begun(self._history, step)
        else:  # on a resume, the first to arrive is the step that is being gone on from, or its fork
            begun, self._resuming = self._resuming, False
        self._held[step.id] = boundary
        skipped = self._skipped.pop(boundary, [])
        self.release(self._machine.arrive(step, begun=begun, workers=boundary.workers, skipped=skipped))

    def _arrive_inside(self, latch: Latch, step: Step, place: Breakpoint) -> None:
        guard = self._machine.arrive_inside(step, place)
        if guard is None:
            latch.open()
        elif self.stream.closed:
            latch.deny()
        else:
            self._guarded[guard] = latch
