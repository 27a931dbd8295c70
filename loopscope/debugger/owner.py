"""The owner of a run: it carries out commands one after another, on one thread, and publishes the state."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any, assert_never

from loopscope.debugger import commands
from loopscope.debugger.answers import NOT_ASKED_AGAIN, Delivery
from loopscope.debugger.breakpoints import Breakpoint, Breakpoints
from loopscope.debugger.commands import Command, Plan
from loopscope.debugger.drive import Drive
from loopscope.debugger.events import Event, RunState
from loopscope.debugger.facts import RecordedFacts
from loopscope.debugger.goals import Goal, Verb
from loopscope.debugger.inbox import Inbox
from loopscope.debugger.lock import RunLock
from loopscope.debugger.machine import Go, Halt, Machine
from loopscope.debugger.resuming import (
    Way,
    check_pending_nodes,
    has_begun,
    resume_warnings,
    way_again,
    way_on,
)
from loopscope.debugger.stop import Stop
from loopscope.errors import LoopscopeError
from loopscope.findings.run import Findings
from loopscope.history.catalog import describe_input
from loopscope.history.runs import RunInfo, has_thread, save_breakpoints, save_run, stored_breakpoints
from loopscope.history.status import position_of, status_of
from loopscope.history.steps import Step
from loopscope.history.thread import History
from loopscope.redaction import redact
from loopscope.structure.wiring import Wiring

STALE = "The run had moved on, so that ran nothing. Look at where it is now, then try again."
_BUSY = "The run is already going. Wait for it, or pause it."


@dataclass(frozen=True)
class Watcher:
    """A page that shows a run. A run that has one stores its breakpoints, for the next page."""

    hear: Callable[[Event], None]
    before_retry: Callable[[], Wiring | None] = lambda: None  # may give new code to retry with


class Owner:
    def __init__(
        self,
        wiring: Wiring,
        history: History,
        findings: Findings,
        info: RunInfo,
        breakpoints: Iterable[Breakpoint],
        watcher: Watcher | None,
    ) -> None:
        self.inbox = Inbox(self.publish, lambda: self._drive.pilot is not None)
        self._history = history
        self._watcher = watcher
        self._emit = watcher.hear if watcher else lambda event: None
        self._breakpoints = Breakpoints(breakpoints)
        self._breakpoints.adopt(wiring)
        self._facts = RecordedFacts(
            history, findings, self._breakpoints, lambda step: self._drive.stops.values(step)
        )
        self._machine = Machine(self._facts)
        self._drive = Drive(
            wiring, history, info, self._machine, self.inbox, self._emit, self._moved_by_itself
        )
        self._lock = RunLock(history.database, info.thread_id, self.inbox, marks=watcher is not None)
        self._stop = Stop("step", info.thread_id)
        self._revision = 0
        self._busy = False
        self._unseen = False  # the run has changed since its caller last had a stop
        self._rewound = False  # its caller went back to a recorded step, to run it again
        self.state = self._state()
        self._emit(self.state)

    def execute(self, command: Command, meant_for: int | None) -> Any:
        """With a revision in `meant_for`, it runs nothing unless the run is still at that one."""
        match command:
            case commands.Control():
                return self._control(command, meant_for)
            case commands.Refresh():
                return self._catch_up(follow=True)
            case commands.Goto(at):
                return self._goto(at)
            case commands.Preview():
                return self._preview(command)
            case commands.Pause():
                return self._drive.pause() if self._busy else None
            case commands.Cancel():
                return self._cancel()
            case commands.SetBreakpoint():
                return self._set_breakpoint(command)
            case commands.StreamTokens(on):
                self._drive.stream_tokens = on
                return None
            case commands.Release():
                return self._release()
        with self._commanding(), self._driving(meant_for):
            match command:
                case commands.Begin():
                    return self._begin(command)
                case commands.Advance(verb):
                    return self._arrive(self._advance(verb))
                case commands.Retry():
                    return self._retry(command)
                case commands.Rerun(at):
                    return self._rerun(self._step(at))
                case commands.Answer():
                    return self._answer(command)
                case commands.Fork():
                    return self._fork(command)
                case commands.Reload(load):
                    return self._use(load())
                case _:
                    assert_never(command)

    def publish(self) -> None:
        state = self._state()
        if state != self.state or state.stop is not self.state.stop or state.info is not self.state.info:
            self.state = state
            self._emit(state)

    def _state(self) -> RunState:
        drive, pilot, machine = self._drive, self._drive.pilot, self._machine
        started, working = pilot.stream.running() if pilot and self._watcher else ([], [])
        if self._lock.waiting_for:
            waiting_for = self._lock.waiting_for
        elif drive.closing and working:
            waiting_for = "the running nodes to end, so that they need not run again"
        elif machine.awaits_a_subgraph:
            waiting_for = "this subgraph to start again. If one that is paused holds a lock, choose Pause"
        else:
            waiting_for = "the last step to be stored" if pilot and pilot.unsettled else ""
        return RunState(
            drive.info,
            self._stop,
            tuple(self._breakpoints),
            self._revision,
            self._busy,
            drive.cancelling and pilot is not None,
            (*machine.held.values(), *(guard.halt.step for guard in machine.guards)),
            tuple(started if self._busy else working),
            waiting_for,
        )

    # Moving

    def _control(self, command: commands.Control, meant_for: int | None) -> Stop | Plan:
        def decide(refusal: str) -> Halt | Go:
            start, toward = self._step(command.at), self._step(command.toward or command.at)
            return self._machine.control(command.verb, start, toward, ahead=command.ahead, refusal=refusal)

        if self._busy:
            moved = decide(command.refusal or _BUSY)
            assert isinstance(moved, Halt)
            return self._stop_at(moved)
        with self._commanding():
            self._catch_up(follow=True)
            decision = decide(command.refusal or ("" if meant_for in (None, self._revision) else STALE))
            if isinstance(decision, Halt):
                return self._stop_at(decision)
            with self._driving(self._revision):
                if decision.resume and not command.confirmed and (plan := self._repeats(decision.step)):
                    return plan
                return self._arrive(self._go(decision))

    def _repeats(self, step: Step) -> Plan | None:
        """What a new stream would run a second time, unless the dialog of an edit has just said so."""
        history, warnings = self._history, []
        if self._lock.was_cut_off:
            nodes = ", ".join(dict.fromkeys(history.next(step))) or "A node"
            warnings.append(
                f"Loopscope was stopped during this step. {nodes} may have begun, and will run again."
            )
        if step.source != "update" or has_begun(history, step):
            warnings += resume_warnings(history, step)
        return Plan(history.next(step), tuple(warnings)) if warnings else None

    def _advance(self, verb: Verb) -> Stop:
        history, here = self._history, self._step(None)
        root, verb = history.root_of(here), "step" if verb == "out" and not here.owner else verb
        live = self._machine.stands_at(root)
        if self._unseen and not (live or history.followers(root)) and self._status(root) != "step":
            return self._stop_at(Halt(root))
        if not (self._rewound or self._status(here) == "error") and (here.owner or history.followers(here)):
            decision = self._machine.control(verb, here)
            return self._stop_at(decision) if isinstance(decision, Halt) else self._go(decision)
        if self._stop.reason == "finished" or (self._stop.reason == "interrupt" and not self._rewound):
            return self._stop
        return self._go(Go(Goal.of(verb, here), here, resume=self._rewound or not live))

    def _go(self, go: Go) -> Stop:
        if not go.resume:
            return self._drive.go_on(go.goal, go.step)
        self._drive.close()
        return self._drive.resume(way_on(self._history, go.step), go.goal, go.step)

    def _retry(self, command: commands.Retry) -> Stop | Plan:
        history, step = self._history, self._step(command.at)
        if self._status(step) != "error":
            raise LoopscopeError("Nothing has failed at this step, so there is nothing to retry.")
        way = way_on(history, step)
        if (repeats := way.repeats(history)) and not command.confirmed:
            return Plan(history.next(way.step), tuple(repeats))
        self._drive.close()
        self._use(self._watcher.before_retry() if self._watcher else None)
        stop = self._go(Go(Goal.of("step", step), step, resume=True))
        return self._arrive(
            replace(stop, note="It ran again, and failed.") if stop.reason == "error" else stop
        )

    def _rerun(self, step: Step) -> Stop:
        self._drive.close()
        return self._arrive(self._drive.resume(way_again(self._history, step), Goal.of("step", step), step))

    def _begin(self, command: commands.Begin) -> Stop:
        drive, history = self._drive, self._history
        after = history.root_of(self._step(command.at)) if self._stop.checkpoint_id else None
        drive.close()
        if after is None:
            drive.info = replace(drive.info, name=redact(describe_input(command.input)))
        save_run(history.database, drive.info)
        if after:  # runs that were never stepped are swept away, and this one has a past
            drive.mark_stepped()
        self._store_breakpoints()
        return self._arrive(self._with_its_breakpoint(drive.begin(command.input, after)))

    def _answer(self, command: commands.Answer) -> Stop | Plan:
        drive, history, shown = self._drive, self._history, self._step(command.at)
        if command.at is None and self._unseen:
            self._arrive(drive.stops.stored(position_of(history)))
            raise LoopscopeError(STALE)
        delivery = Delivery(history, drive.saver, shown, command.answers, replay=command.replay)
        if (warnings := delivery.warnings()) and not command.confirmed:
            return Plan(history.next(delivery.way.step), tuple(warnings))
        drive.close()
        if delivery.way.afresh:
            origin = delivery.way.step
            self._arrive(drive.resume(delivery.way, Goal.of("step", origin), origin))
        while delivery.undelivered:
            asking, answers = delivery.next_round(history.root_of(self._step(None)))
            if not answers or (delivery.way.afresh and self._stop.reason in ("error", "cancelled")):
                note = ". ".join(filter(None, [self._stop.note.rstrip("."), NOT_ASKED_AGAIN]))
                return self._arrive(replace(self._stop, note=note))
            drive.close()
            # In the end it pauses as Step does from where it was answered. Until then it runs on.
            depth = (delivery.way.step if delivery.undelivered else shown).depth
            level = next(step for step in history.enclosing(asking) if step.depth <= depth)
            self._arrive(drive.resume(Way(asking), Goal.of("step", level), asking, answers))
        return self._stop

    def _fork(self, command: commands.Fork) -> Stop:
        drive, step = self._drive, self._step(command.at)
        fork = drive.plan(step, command.edit)  # first, so that a refused edit leaves the held stream alone
        known = len(self._history.order)
        drive.close()
        if len(self._history.order) != known:  # a sibling went on meanwhile; a fork must be the newest
            fork = drive.plan(step, command.edit)
        return self._arrive(drive.stops.stored(drive.commit(fork, step)))

    def _preview(self, command: commands.Preview) -> Plan:
        history, step = self._history, self._step(command.at)
        if command.edit:
            fork = self._drive.plan(step, command.edit)
            return Plan(fork.next, (*fork.warnings, *resume_warnings(history, step)))
        way = way_again(history, step)
        check_pending_nodes(history, way.step)
        return Plan(history.next(way.step), (*way.repeats(history), *resume_warnings(history, way.step)))

    def _goto(self, checkpoint_id: str) -> Stop:
        history, step = self._history, self._history.step(checkpoint_id)
        stop = self._stop if checkpoint_id == self._stop.checkpoint_id else self._drive.stops.stored(step)
        self._arrive(stop)
        followers = (
            (outer, later) for outer in history.enclosing(step) for later in history.followers(outer)
        )
        self._rewound = any(later.owner == outer.owner for outer, later in followers)
        return stop

    def _use(self, wiring: Wiring | None) -> None:
        if wiring:
            self._drive.close()
            self._drive.use(wiring)
            self._breakpoints.adopt(wiring)

    def _cancel(self) -> bool:
        """Whether a sync node goes on running, because it cannot be stopped."""
        pilot = self._drive.pilot
        working = bool(pilot and pilot.stream.running()[1])
        if self._busy or working:
            self._drive.cancel()
        return working and not self._drive.wiring.is_async

    # Where the run is

    def _step(self, checkpoint_id: str | None) -> Step:
        if (checkpoint_id := checkpoint_id or self._stop.checkpoint_id) is None:
            raise LoopscopeError(
                "The run has not started, because its input was refused. Start it with another."
            )
        return self._history.step(checkpoint_id)

    def _status(self, step: Step) -> str:
        return status_of(self._history, step).reason

    def _stop_at(self, halt: Halt) -> Stop:
        stop = self._drive.stops.recorded(halt)
        same = stop.checkpoint_id == self._stop.checkpoint_id and stop.reason == self._stop.reason
        return replace(self._stop, note=stop.note) if same else stop  # which has the live exception

    def _with_its_breakpoint(self, stop: Stop) -> Stop:
        """Continue passes a breakpoint at the step that is shown, so the page must show that it is there."""
        pauses = self._watcher and stop.checkpoint_id and stop.reason == "step"
        hit = self._facts.breakpoint_at(self._step(stop.checkpoint_id)) if pauses else None
        return replace(stop, reason="breakpoint", note=hit.note, _hit=hit) if hit else stop

    def _arrive(self, stop: Stop) -> Stop:
        if stop.checkpoint_id is None:  # the input was refused, and the run stays where it was
            stop = replace(self._stop, reason="error", error=stop.error)
        self._stop, self._unseen, self._rewound = stop, False, False
        return stop

    def _moved_by_itself(self, stop: Stop) -> None:
        self._stop, self._unseen, self._rewound = stop, True, False
        self._revision += 1

    # Breakpoints

    def _set_breakpoint(self, command: commands.SetBreakpoint) -> None:
        if self._watcher:  # the process that drives the run is the one that must know of it
            self._take_lock(follow=True)
        before = self._breakpoints.to_data()
        (self._breakpoints.remove if command.remove else self._breakpoints.set)(command.point)
        try:
            if self._stop.checkpoint_id:
                self._store_breakpoints()
        except LoopscopeError:
            self._breakpoints.restore(before)
            raise

    def _store_breakpoints(self) -> None:
        if self._watcher:
            save_breakpoints(self._history.database, self._history.thread_id, self._breakpoints.to_data())

    # Sharing the run with other processes

    @contextmanager
    def _commanding(self) -> Iterator[None]:
        """While this lasts, Pause and Cancel apply to the command, and other controls only move."""
        drive = self._drive
        self._busy, drive.cancelling = True, False
        try:
            if drive.pilot and drive.pilot.stream.closed:  # it was cancelled during a pause
                drive.close()
            yield
        finally:
            self._busy = drive.pausing = drive.cancelling = False

    @contextmanager
    def _driving(self, meant_for: int | None) -> Iterator[None]:
        """While this lasts, the run may be changed."""
        clock, database = self._drive.clock, self._history.database
        with database.explaining():
            self._take_lock(follow=meant_for is not None)
            if meant_for not in (None, self._revision):
                raise LoopscopeError(STALE)
            self._lock.before_running(self.publish)
            before = self._stop
            clock.start()
            try:
                yield
            finally:
                clock.halt()
                self._revision += 1
                self._lock.was_cut_off &= self._stop is before
                self._note_if_quiet()

    def _note_if_quiet(self) -> None:
        pilot = self._drive.pilot
        if not (self._stop.reason == "cancelled" or (pilot and pilot.stream.running()[1])):
            self._lock.after_running()

    def _take_lock(self, *, follow: bool) -> None:
        history = self._history
        if self._lock.is_held:
            return
        self._lock.take()
        try:
            if self._stop.checkpoint_id and not has_thread(history.database, history.thread_id):
                raise LoopscopeError("This run was deleted from the database. Start a new one.")
            self._read_stored(follow=follow)
        except LoopscopeError:
            self._lock.release()
            raise
        self._drive.clock.banked = history.journal.elapsed()

    def _catch_up(self, *, follow: bool) -> Stop:
        if not self._lock.is_held:
            self._read_stored(follow=follow)
        return self._stop

    def _read_stored(self, *, follow: bool) -> None:
        history = self._history
        if self._watcher and (stored := stored_breakpoints(history.database, history.thread_id)) is not None:
            self._breakpoints.restore(stored)
            self._breakpoints.adopt(self._drive.wiring)
        if self._drive.announcer.refresh():
            self._revision += 1
            self._unseen = not follow
            if follow:
                self._arrive(self._with_its_breakpoint(self._drive.stops.stored(position_of(history))))

    def _release(self) -> None:
        cancelled = self._drive.cancelling
        with self._commanding():
            self._drive.close()
        if not cancelled:
            self._note_if_quiet()
        self._lock.release()
        if not self._history.database.shared:
            self._history.database.release()
