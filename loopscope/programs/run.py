"""A run that a program makes. It is stored as it goes, and can be held and stepped, but never changed."""

import time
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import groupby
from typing import Any, Protocol

from loopscope.analysis.findings import Findings
from loopscope.debugger import commands
from loopscope.debugger.events import RunState
from loopscope.debugger.failures import StoredError
from loopscope.debugger.goals import ANY_STEP, Goal
from loopscope.debugger.machine import Halt
from loopscope.debugger.owner import Owner
from loopscope.debugger.pilot import Pilot, Saved
from loopscope.debugger.position import STALE
from loopscope.debugger.stop import Stop
from loopscope.drivers.attached import NEVER_CHANGED, AttachedDriver
from loopscope.history.history import History
from loopscope.model.channels import START
from loopscope.model.errors import StorageError, summary_of
from loopscope.model.events import StreamEnded
from loopscope.model.namespaces import Namespace
from loopscope.model.program_messages import BlocksALoop, CallBegan, CheckpointLoaded, GaveUp, SubgraphBegan
from loopscope.model.spans import Span, Status
from loopscope.model.steps import Step
from loopscope.model.summary import RunOutcome
from loopscope.privacy.policy import LOG, hide
from loopscope.programs.call_stream import CallStream
from loopscope.programs.guards import Guards, RunBreakpoints
from loopscope.sources.origin import FAILED_AT_ONCE, GIVEN_UP, Origin
from loopscope.stores.database import Database
from loopscope.stores.own.runs import RunInfo, rename_run, save_run
from loopscope.stores.own.summaries import save_last_active, save_status
from loopscope.values.exact import read
from loopscope.values.messages import describe_input
from loopscope.values.shown import shown_values

_BUSY = "Your program is running this. Choose Pause to hold it at its next step."
_NOT_HERE = "Your program is no longer at this step. Copy the run to go on from here."
_UNDER_WAY = "This call's end is not stored. It is still running, or Loopscope was stopped during it."
_BLOCKS_A_LOOP = (
    "Your program made a sync call on its event loop, so the loop waits too. With ainvoke it would not."
)


class Keeper(Protocol):
    """The program, as its runs know it."""

    def note(self, run: "AttachedRun") -> None:
        """The run has begun, paused, gone on or ended."""

    def stored(self, size: int) -> None:
        """So many bytes were added to the database."""

    def lock_in(self, database: Database) -> str:
        """The name of a lock that it holds there for as long as it lives."""

    def cannot_store(self, error: StorageError) -> None: ...


class AttachedRun(Owner):
    """It also owns the call that is under way."""

    is_capped = False

    def __init__(
        self,
        database: Database,
        info: RunInfo,
        origin: Origin,
        guards: Guards | None,
        keeper: Keeper | None,
    ) -> None:
        """Without guards and a keeper, the program has ended or belongs to another Loopscope."""
        history = History(database, info.thread_id)
        history.use_shape(origin.shape)
        self.held_by = RunBreakpoints(origin.key, guards)
        super().__init__(history, Findings(history), info, self.held_by, NEVER_CHANGED)
        self.origin = origin
        self.outcome = RunOutcome()
        self.has_a_known_thread = False  # an earlier call of its graph had the thread id of its latest
        self._keeper = keeper
        self._bytes_told = 0
        self._call: CallStream | None = None
        self._halt: Halt | None = None  # at which the call is held
        self._blocks_a_loop = False
        self._ended: float | None = None  # when its last call did, by the program's word
        self._moving: Future[Stop] | None = None  # of the control that the call is carrying out
        self.state = self._state()

    @property
    def is_open(self) -> bool:
        return self._call is not None

    @property
    def active(self) -> float:
        return self._ended or time.time()

    # From any thread

    @property
    def driver(self) -> AttachedDriver | None:
        return call.process if (call := self._call) else None

    def clock_reading(self) -> float | None:
        return call.clock.at(time.time()) if (call := self._call) else None

    def begin(self, process: AttachedDriver, number: int, began: CallBegan, origin: Origin) -> None:
        self._store(partial(self._begin, process, number, began, origin))

    def take(self, messages: list[Any]) -> None:
        self._store(partial(self._take_all, messages))

    def cut_off(self, why: str) -> None:
        """The call's end will not be heard of. If its process lives, it goes on."""
        self._store(partial(self._cut_off, why))

    def give_way(self) -> None:
        """Another run takes the call over, so its process must go on reporting it."""
        self._store(partial(self._end, "It has loaded its thread."))

    def _store(self, work: Callable[[], None]) -> None:
        self.inbox.post(partial(self._storing, work), urgent=True)

    # Commands, which are posted

    def _execute(self, command: commands.RunCommand, meant_for: int | None) -> Any:
        return self._pause() if isinstance(command, commands.Pause) else super()._execute(command, meant_for)

    def _has_a_stream(self) -> bool:
        return self.is_open

    def _control(self, command: commands.Control, meant_for: int | None) -> Stop | Future[Stop]:
        decision = self._decide(command, self._why_not_go_on(meant_for))
        if isinstance(decision, Halt):
            return self._stops.recorded(decision)
        if decision.resume:
            return self._stops.recorded(Halt(decision.step, note=_NOT_HERE))
        self._moving = control = Future[Stop]()
        self._go(decision.goal, decision.step)
        return control

    def _why_not_go_on(self, meant_for: int | None) -> str:
        if not self._call:
            return _NOT_HERE
        if not self._halt:
            return _BUSY
        return STALE if meant_for != self._position.revision else ""

    def rename(self, name: str) -> None:
        self._info = replace(self._info, name=name)

    def _pause(self) -> None:
        if self._call and not self._halt:
            self._call.hold(on=True)
            self._machine.pause()
            self._check_for_a_halt()

    def run_on(self) -> None:
        """As Continue does, from wherever it is."""
        if self._call:
            self._go(Goal(depth=-1), self._halt.step if self._halt else None)

    def _go(self, goal: Goal, start: Step | None) -> None:
        assert self._call
        self._halt = None
        self._position.revision += 1
        self._call.go(goal, start)
        self._report()
        self._check_for_a_halt()

    # The call

    def _storing(self, work: Callable[[], None]) -> None:
        """Whatever goes wrong, the program must not be left waiting."""
        try:
            with self.history.database.explaining():
                work()
        except Exception as error:
            if isinstance(error, StorageError) and self._keeper:
                self._keeper.cannot_store(error)
            else:
                LOG.exception("Loopscope hit a fault of its own.")
            with suppress(Exception):
                self._cut_off(f"Recording stopped here: {hide(summary_of(error))}")

    def _begin(self, process: AttachedDriver, number: int, began: CallBegan, origin: Origin) -> None:
        self._call = call = CallStream(self.history, self._machine, self._announcer, process, number)
        self._halt, self._blocks_a_loop, self._ended = None, False, None
        self._position.revision += 1
        if origin.shapes is not self.origin.shapes:
            self.history.use_shape(origin.shape)
        config, context = (read(began.settings[part], with_classes=True) for part in ("config", "context"))
        created = self._info.created if self._info.stepped else began.time
        settings = {"config": config, "context": context, "withheld": tuple(began.withheld)}
        self._info = replace(self._info, created=created, stepped=True, **settings)
        self._machine.go(Goal() if began.paused else Goal(depth=-1))
        call.clock.run_since(began.time, self.history.journal.elapsed())
        self._save(replace(origin, thread_id=began.thread_id, unfinished=_UNDER_WAY))
        assert self._keeper
        database = self.history.database
        save_status(database, self._info.thread_id, "running", self._keeper.lock_in(database))
        self._report()

    def _take_all(self, messages: list[Any]) -> None:
        # What a loaded checkpoint is joined to depends on all that came before it.
        for _, part in groupby(messages, key=lambda one: type(one) is CheckpointLoaded and id(one)):
            for news in self._call.store(list(part)) if self._call else ():
                self._take(news)
        if self._call:
            self._call.pilot.flush_records()
            self.history.journal.flush()
            self._keep_summary("running")

    def _keep_summary(self, status: Status | None) -> None:
        self.outcome = self._summary.save(self._info, status, with_findings=True) or self.outcome
        told, self._bytes_told = self._bytes_told, self.history.own.log.bytes_added
        if self._keeper:
            self._keeper.stored(self._bytes_told - told)

    def _take(self, message: Any) -> None:
        if (call := self._call) is None:
            return
        match message:
            case GaveUp(why):
                self._cut_off(f"Recording stopped here, and your program went on: {why}")
            case SubgraphBegan(namespace, key):
                self.held_by.inner.add((Namespace(namespace).path, key))
            case BlocksALoop():
                self._blocks_a_loop = True
            case Span(forgets=True) if not self.has_a_known_thread:
                call.take(message.changed(forgets=False))
            case StreamEnded(failure=failure, unwound=unwound, moment=moment):
                call.clock.halt_since(moment)
                self._ended = moment
                call.take(message)
                if failure and call.pilot.last_root is None:
                    self._end(f"{FAILED_AT_ONCE} {failure.summary}", StoredError(failure.summary))
                else:
                    self._end(GIVEN_UP * unwound)
            case _:
                call.take(message)
                if isinstance(message, Saved) and not self._info.name:
                    self._name_after(message.step)
                self._check_for_a_halt()

    def _name_after(self, step: Step) -> None:
        if step.source != "input" or step.namespace:
            return
        values = self.history.snapshot(step).values
        self.name(describe_input(values.get(START, values)).strip() or "(empty input)")

    def _name_after_its_turn(self) -> None:
        """It has ended before its first step."""
        journal = self.history.journal
        if given := journal.turns and journal.spans[journal.turns[0]].input:
            self.name(describe_input(shown_values(self.history.own.parts)(given)["input"]))

    def name(self, name: str) -> None:
        rename_run(self.history.database, self._info.thread_id, name)
        self.rename(name)
        self._report()

    def _check_for_a_halt(self) -> None:
        if self._halt and self._halt.step.id not in self._machine.held:
            # The program has cancelled the paused subgraph. It is held wherever it gets to next.
            self._go(ANY_STEP, self._halt.step)
        halt, call = self._machine.halt, self._call
        if call and halt and not self._halt:
            self._halt = halt
            call.clock.halt()
            call.hold(on=True)  # subgraphs beside it must wait too, whatever becomes of the breakpoint
            stop = self._stops.held(halt, call.pilot.next_at(halt.step))
            notes = filter(None, [stop.note.rstrip("."), _BLOCKS_A_LOOP * self._blocks_a_loop])
            self._arrive(replace(stop, note=". ".join(notes)))

    def _cut_off(self, why: str) -> None:
        if call := self._call:
            call.pilot.stream.abandon()
            call.pilot.handle(StreamEnded(unwound=True))
            self._end(why)

    def _end(self, unfinished: str, error: Exception | None = None) -> None:
        assert self._call
        pilot, self._call, self._halt = self._call.pilot, None, None
        self._machine.stream_ended()
        self._machine.stop_at(None)
        self.origin, stop = replace(self.origin, unfinished=unfinished), self._position.stop
        try:
            self._announcer.everything()
            for step in pilot.last_steps():
                self._announcer.changed(step)
            if pilot.last_root:
                stop = Stop("step", self._info.thread_id, pilot.last_root.id, pilot.last_root.number)
                ended = self._stops.ended(pilot, was_moving=True)
                self._announcer.changed(pilot.last_root)
                stop = stop if ended.reason == "cancelled" else ended
                if unfinished == GIVEN_UP and (asking := self._asking_inside(pilot)):
                    self.origin, stop = replace(self.origin, unfinished=""), asking
            ending = replace(stop, reason="error", error=error) if error else stop
            if self.origin.unfinished and ending.reason != "error":
                ending = replace(stop, reason="cancelled", error=StoredError(self.origin.unfinished))
            pilot.end_turn(ending, was_moving=True)
            if not (self._info.name or self.history.order):
                self._name_after_its_turn()
            self._save(self.origin)
            self._keep_summary(None)
            # Runs are stored side by side, so under load they finish that in any order.
            save_last_active(self.history.database, self._info.thread_id, self.active)
        finally:
            self._arrive(stop)

    def _asking_inside(self, pilot: Pilot) -> Stop | None:
        """A stream may be left on a subgraph's question, before LangGraph has passed that up to the root."""
        stops = (self._stops.stored(step) for step in pilot.last_steps() if step.namespace)
        return next((stop for stop in stops if stop.reason == "interrupt"), None)

    def _arrive(self, stop: Stop) -> None:
        self._position.moved_by_itself(stop)
        self._report()
        control, self._moving = self._moving, None
        if control:
            control.set_result(stop)

    def _save(self, origin: Origin) -> None:
        self.origin, self._info = origin, origin.stored_in(self._info)
        save_run(self.history.database, replace(self._info, name=self._info.name or "(resumed)"))

    # Telling others

    def _report(self) -> None:
        self.publish()
        if self._keeper:
            self._keeper.note(self)

    def _state(self) -> RunState:
        busy = self._call is not None and self._halt is None
        started, working = self._call.pilot.stream.running() if self._call else ([], [])
        return RunState(
            self._info,
            self._position.stop,
            self.held_by.own(),
            self._position.revision,
            busy,
            held=tuple(self._machine.held.values()),
            running=tuple(started if busy else working),
        )
