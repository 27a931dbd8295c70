"""The owner's side of one stream: settles its steps, and opens the boundaries that the machine releases.

A step is settled once its checkpoint, the writes that made it and their records are all stored. Only then
is it shown or judged, so whatever the user has seen survives a crash.
"""

import threading
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from loopscope.debugger.breakpoints import Breakpoint
from loopscope.debugger.events import Announcer
from loopscope.debugger.failures import cause_of
from loopscope.debugger.live_stream import Boundary, LiveStream
from loopscope.debugger.machine import Guard, Machine, Released
from loopscope.debugger.server import Server
from loopscope.debugger.stop import AT_A_DIFFERENCE, Stop
from loopscope.debugger.timings import Timings, checkpoint_of
from loopscope.debugger.ways import has_begun
from loopscope.history.history import History
from loopscope.model import events
from loopscope.model.channels import START
from loopscope.model.journal import Asked, Output, WholeValues
from loopscope.model.namespaces import Namespace
from loopscope.model.outcomes import Serving
from loopscope.model.readings import Readings, Surroundings
from loopscope.model.spans import NodeSpan, Span, Status, ToolSpan, was_stopped
from loopscope.model.steps import Step
from loopscope.model.storage import PutCheckpoint, PutWrites, StoreRequest
from loopscope.privacy.policy import hide


@dataclass(frozen=True)
class Saved:
    step: Step


@dataclass(frozen=True)
class Written:
    """A task's writes are stored."""

    task_id: str


@dataclass(frozen=True)
class SpansWait:
    """They should not wait for their step, which may hang, or be kept from ever ending by a kill."""


News = events.StreamEvent | Saved | Written | SpansWait
_SPANS_WAIT_SECONDS = 0.05  # most have ended by then, and are stored only once


@dataclass
class StreamListener:
    """Takes a stream's events and store requests on any thread, and posts the news to the owner."""

    history: History
    timings: Timings
    post: Callable[[News], None]
    server: Server | None = None

    def __post_init__(self) -> None:
        self._ids_before = self.timings.ids_so_far()
        self._timer: threading.Timer | None = None
        self._has_ended = False

    def hear(self, event: events.StreamEvent) -> None:
        if isinstance(event, events.NewValues):
            self.history.own.take_parts(event.parts)
        elif isinstance(event, WholeValues):
            self.history.own.add(event)
        elif isinstance(event, Readings | Surroundings):
            self.timings.add_readings(event)
        elif not isinstance(event, Span):
            self._has_ended |= isinstance(event, events.StreamEnded)
            self.post(event)
        # A sync node may outlive its async stream, and the next stream has the ids of its new spans.
        elif not self._has_ended or event.id + self._ids_before in self.history.journal.spans:
            self.timings.add(event, self._ids_before)
            self._spans_wait(event)

    def _spans_wait(self, span: Span) -> None:
        if isinstance(span, ToolSpan) and span.status != "running":  # its effects must not be forgotten
            self.post(SpansWait())
        elif self._timer is None:
            self._timer = threading.Timer(_SPANS_WAIT_SECONDS, self._time_is_up)
            self._timer.daemon = True
            self._timer.start()

    def _time_is_up(self) -> None:
        self._timer = None
        if not self._has_ended:
            self.post(SpansWait())

    def serve(self, request: StoreRequest | Serving) -> Any:
        if isinstance(request, Serving):
            assert self.server
            return self.server.answer(request)
        result = self.history.store.serve(request)
        if isinstance(request, PutWrites):
            self.post(Written(request.task_id))
        elif isinstance(request, PutCheckpoint) and request.parent.thread_id == self.history.thread_id:
            place = request.parent
            self.post(
                Saved(Step.from_metadata(request.id, place.namespace, place.checkpoint_id, request.metadata))
            )
        return result


class Pilot:
    """Owns the boundaries of one stream, from when they are announced until the machine lets them go."""

    def __init__(
        self,
        history: History,
        machine: Machine,
        timings: Timings,
        announcer: Announcer,
        stream: LiveStream,
        resumed: Step | None,
        *,
        commits: bool = True,
    ) -> None:
        """`resumed` is the root step that the stream goes on from, unless it is given a new input.

        Without `commits`, its owner does that, once for many steps.
        """
        self._commits = commits
        self.stream = stream
        self.last_root = resumed
        self.latest: dict[str, Boundary] = {}  # the newest that each graph has announced
        self.unsettled: list[Boundary] = []
        self._history = history
        self._machine = machine
        self._timings = timings
        self._announcer = announcer
        self._resuming = resumed is not None
        self._saved: set[str] = set()  # by this stream, and not yet settled
        self._written: set[str] = set()
        self._resumed: set[Boundary] = set()
        self._held: dict[str, Boundary] = {}
        self._guarded: dict[Guard, int] = {}  # the latch of each
        self._skipped: dict[Boundary, list[Step]] = {}
        self._task_checkpoints: dict[str, str] = {}
        self._begun: set[str] = set()  # the ids of tasks that have had an attempt, on any stream

    @property
    def ended(self) -> bool:
        return self.stream.ending is not None

    def handle(self, news: News) -> None:
        if not isinstance(news, Saved | Written | SpansWait):
            self.stream.take(news)
        try:
            self._take(news)
            if self.unsettled and not self.stream.closed:
                self._settle()
        except Exception as error:  # mostly the database's: the run must end, not wait for ever
            self.stream.fail(error)

    def release(self, released: Released) -> None:
        for one in released:
            latch = self._guarded.pop(one) if isinstance(one, Guard) else self._held.pop(one.id).latch
            self.stream.decide(latch, opened=True)

    def wind_down(self) -> None:
        self.stream.wind_down()
        for latch in self._guarded.values():
            self.stream.decide(latch, opened=False)

    def flush_records(self) -> None:
        self._timings.file(self._task_checkpoints, self.last_root.id if self.last_root else "")
        if self._commits:
            self._history.journal.flush()

    def end_turn(self, stop: Stop, *, was_moving: bool) -> None:
        """A stream that is closed during a pause has cut nothing off."""
        endings: dict[str, Status] = {"finished": "ok", "error": "error"}
        why = hide(cause_of(stop.error)) if stop.error else ""
        is_cut_off = (stop.reason == "cancelled" and was_moving) or was_stopped(why)
        if stop.note == AT_A_DIFFERENCE:
            is_cut_off, why = False, stop.note
        self._timings.file(self._task_checkpoints, self.last_root.id if self.last_root else "")
        self._timings.end_turn("cut_off" if is_cut_off else endings.get(stop.reason, "waiting"), why)
        self._history.journal.flush()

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
        steps = []
        for step in filter(lambda step: step.owner, self.last_steps()):
            # Older releases end at an interrupt_after before they announce the checkpoint.
            unannounced = [later for later in self._history.followers(step) if later.id in self._saved]
            steps += unannounced or [step] * (not self.latest[step.namespace].reached)
        return list(filter(self._is_unfinished, steps))

    def _is_unfinished(self, step: Step) -> bool:
        owner = self._history.enclosing(step)[1]
        return not any(task.finished and task.hosts(step) for task in self._history.tasks(owner))

    def _take(self, news: News) -> None:
        boundaries = self.stream.boundaries
        match news:
            case events.Announced(latch):
                boundary = self.latest[boundaries[latch].namespace] = boundaries[latch]
                self.unsettled.append(boundary)
                self._task_checkpoints.update(dict.fromkeys(boundary.task_ids, boundary.checkpoint_id))
                if not self.last_root and boundary.checkpoint_id in self._history:
                    self.last_root = self._history.step(boundary.checkpoint_id)
                self._recall_attempts(boundary)
            case events.TaskStarted(namespace, node):
                self._note_attempt(namespace, node)
            case events.Reached(latch) if boundaries[latch] not in self.unsettled:
                self._arrive(boundaries[latch])
            case events.ReachedInside(latch, _, checkpoint_id, spot):
                place = Breakpoint(spot.kind, spot.target, spot.path)
                self._arrive_inside(latch, self._history.step(checkpoint_id), place)
            case Saved(step):
                self._saved.add(step.id)
                self._history.add(step)
                self.last_root = self.last_root if step.namespace else step
            case Written(task_id):
                self._written.add(task_id)
                self.stream.unstored.pop(task_id, None)
                if self._machine.held:  # beside a paused subgraph, its step will not be followed for a while
                    self._changed(self._task_checkpoints.get(task_id, ""))
            case SpansWait():
                self.flush_records()
            case events.QuestionAsked(checkpoint_id, task_id, position, value, schema):
                journal = self._history.journal
                items = journal.store(value), None if schema is None else journal.store(schema)
                journal.add(Asked(checkpoint_id, task_id, position, *items))
            case events.Printed(namespace, node, kind, text) if self.last_root or node == START:
                # The start's router may print before the first checkpoint is stored.
                newest = self.last_root.id if self.last_root else ""
                checkpoint_id = checkpoint_of(namespace, self._task_checkpoints, newest)
                self._history.journal.add(
                    Output(checkpoint_id, Namespace(namespace).task_id, node, kind, text)
                )
                self._changed(checkpoint_id)
            case events.HasKeys(names):
                newest = max((step.id for step in self._history.order), default="")
                self._history.journal.note_key_names(names, newest)
            case events.TaskEnded(namespace):
                self.release(self._machine.task_ended(namespace))
            case events.SubgraphEnded(latch):
                self.release(
                    self._machine.leave(boundaries[latch].namespace, boundaries[latch].checkpoint_id)
                )
            case events.Token() | events.CallEnded() | events.StreamEnded() | events.WorkerEnded():
                self._announcer.streaming(news)

    def _recall_attempts(self, boundary: Boundary) -> None:
        journal, checkpoint_id = self._history.journal, boundary.checkpoint_id
        self._begun.update(one.task_id for one in journal.of(checkpoint_id, NodeSpan))
        self._begun.update(one.task_id for one in journal.of(checkpoint_id, Output))
        if boundary.next == (START,):  # no event tells of its start
            for task_id in boundary.task_ids:
                self._note_attempt(Namespace(boundary.namespace).task(START, task_id), START)

    def _note_attempt(self, namespace: str, node: str) -> None:
        """A task keeps its id when it runs again, so its output would otherwise read as one attempt's."""
        task_id = Namespace(namespace).task_id
        if task_id in self._begun and (checkpoint_id := checkpoint_of(namespace, self._task_checkpoints, "")):
            self._history.journal.add(Output(checkpoint_id, task_id, node, "attempt", ""))
            self._changed(checkpoint_id)
        self._begun.add(task_id)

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
            if boundary.reached:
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
        writers = (
            set()
            if before is None
            else before.started | (set() if before in self._resumed else before.writers)
        )
        return boundary.checkpoint_id in self._history and self._written.issuperset(writers)

    def _arrive(self, boundary: Boundary) -> None:
        if boundary.left or self.stream.closed:
            return
        step = self._history.step(boundary.checkpoint_id)
        if step.namespace:
            begun = boundary in self._resumed and has_begun(self._history, step)
        else:  # on a resume, the first to arrive is the step that is being gone on from, or its fork
            begun, self._resuming = self._resuming, False
        self._held[step.id] = boundary
        skipped = self._skipped.pop(boundary, [])
        self.release(self._machine.arrive(step, begun=begun, workers=boundary.workers, skipped=skipped))

    def _arrive_inside(self, latch: int, step: Step, place: Breakpoint) -> None:
        guard = self._machine.arrive_inside(step, place)
        if guard is None:
            self.stream.decide(latch, opened=True)
        elif self.stream.closed:
            self.stream.decide(latch, opened=False)
        else:
            self._guarded[guard] = latch
