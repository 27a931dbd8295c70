"""A run whose stream Loopscope holds, as the Debugger, the command line and the page have it."""

import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from typing import Any, assert_never

from loopscope.analysis.findings import Findings
from loopscope.debugger import commands
from loopscope.debugger.breakpoints import Breakpoint, Breakpoints
from loopscope.debugger.commands import Plan, RunCommand
from loopscope.debugger.drive import Drive
from loopscope.debugger.events import Event, RunState
from loopscope.debugger.lock import RunLock, closing_later
from loopscope.debugger.machine import Halt
from loopscope.debugger.moves import Moves
from loopscope.debugger.owner import Owner
from loopscope.debugger.position import STALE
from loopscope.debugger.repeats import tool_warnings
from loopscope.debugger.stop import AT_A_DIFFERENCE, Stop
from loopscope.debugger.ways import has_begun, resume_warnings, way_on
from loopscope.drivers.driver import Driver, LoadedGraph
from loopscope.history.history import History
from loopscope.history.status import position_of
from loopscope.model.errors import LoopscopeError, StorageError
from loopscope.model.journal import BranchName
from loopscope.model.spans import Status, ToolSpan
from loopscope.model.steps import Step
from loopscope.stores.database import Database
from loopscope.stores.own.runs import (
    RunInfo,
    WaitingInput,
    find_run,
    has_steps,
    save_breakpoints,
    stored_breakpoints,
)

_BUSY = "The run is already going. Wait for it, or pause it."
# A Ctrl-C that comes just as a wait begins does not end it, and is raised only when the thread next wakes.
_SIGNAL_SECONDS = 0.25


@dataclass(frozen=True)
class Page:
    """A page that shows a run. A run that has one stores its breakpoints, for the next page."""

    hear: Callable[[Event], None]
    before_retry: Callable[[], LoadedGraph | None] = lambda: None  # may give new code to retry with
    revive: Callable[[], LoadedGraph | None] = lambda: None  # loads the graph again, in a new worker
    needs_reviving: Callable[[], bool] = lambda: False  # though its worker lives. May raise, to ask first


class Run(Owner):
    """It also owns the run's lock, and its stream."""

    def __init__(
        self,
        graph: LoadedGraph,
        database: Database,
        info: RunInfo,
        breakpoints: Iterable[Breakpoint] = (),
        page: Page | None = None,
    ) -> None:
        history = History(database, info.thread_id, graph)
        super().__init__(history, Findings(history), info, Breakpoints(breakpoints))
        self.breakpoints.adopt(graph.shape)
        self._page = page
        self._listeners += [page.hear] if page else []
        self._drive = Drive(
            graph, history, info, self._machine, self.inbox, self._announcer, self._ended_by_itself
        )
        self._moves = Moves(history, self._machine, self._drive, self._position)
        self._lock = RunLock(database, info.thread_id, self.inbox)
        self._busy = self._loading = False
        self.state = self._state()
        self._emit(self.state)

    # From any thread

    @property
    def driver(self) -> Driver:
        return self._drive.graph.driver

    def clock_reading(self) -> float:
        return self._drive.timings.clock.at(time.time())

    @property
    def here(self) -> Step:
        return self.history.step(self.state.stop.checkpoint_id or "")

    def do(self, command: RunCommand) -> Any:
        try:
            result = self.send(command)
            while not result.done():
                with suppress(TimeoutError):
                    result.exception(_SIGNAL_SECONDS)
            return result.result()
        except KeyboardInterrupt:  # the caller has stopped waiting, so nothing more may run
            self.send(commands.Pause())
            raise

    def open(self) -> Stop:
        """Load a stored run, at its head."""
        self.do(commands.Refresh())
        stop: Stop = self.do(commands.Goto(self.history.head().id))
        return stop

    def release(self) -> None:
        """Give up the run's threads, lock and connection. A later command takes them again.

        A sync node cannot be stopped, and will still write. If one is running, this returns at once, and the
        rest happens when the node ends.
        """
        runs_on = self.do(commands.Cancel())
        released = self.send(commands.Release())
        if runs_on:
            closing_later(self.history.database, self.history.thread_id, released)
        else:
            released.result()

    # On its own thread

    def _execute(self, command: RunCommand, meant_for: int | None) -> Any:
        match command:
            case commands.Control() | commands.Refresh():
                return super()._execute(command, meant_for)
            case commands.Goto(at):
                return self._moves.goto(at)
            case commands.Preview():
                self._revive()
                return self._moves.preview(command)
            case commands.Pause():
                return self._drive.pause() if self._busy else None
            case commands.Cancel():
                return self._cancel()
            case commands.SetBreakpoint():
                return self._set_breakpoint(command)
            case commands.NameBranch(at, name):
                return self._name_branch(self.history.step(at), name)
            case commands.Serve(server):
                self._drive.close()
                self._drive.server = server
                return None
            case commands.StreamTokens(on):
                self._drive.stream_tokens = on
                return None
            case commands.Release():
                return self._release()
        with self._commanding(), self._driving(meant_for, revive=not isinstance(command, commands.Reload)):
            match command:
                case commands.Begin():
                    return self._arrive_in_sight(self._moves.begin(command, self._once_saved))
                case commands.Advance(verb):
                    return self._position.arrive(self._moves.advance(verb))
                case commands.Retry():
                    return self._moves.retry(command, self._reload_for_retry)
                case commands.Rerun(at):
                    return self._moves.rerun(self._position.step(at))
                case commands.Answer():
                    ending = self._moves.answer(command)
                    return ending if isinstance(ending, Plan) else self._arrive_in_sight(ending)
                case commands.Fork():
                    stop = self._moves.fork(command)
                    return self._arrive_in_sight(stop) if self._page else stop
                case commands.UseReply():
                    return self._moves.use_reply(command)
                case commands.Reload(load, revise):
                    self._use(load)
                    self._position.forget_last_attempt()
                    return self._moves.revise(revise) if revise else None
                case _:
                    assert_never(command)

    def publish(self) -> None:
        if self._page or not self._busy:  # any other caller looks only once its command has ended
            super().publish()

    def _has_a_stream(self) -> bool:
        return self._drive.pilot is not None

    def _state(self) -> RunState:
        drive, pilot, machine = self._drive, self._drive.pilot, self._machine
        started, working = pilot.stream.running() if pilot and self._page else ([], [])
        if self._lock.waiting_for:
            waiting_for = self._lock.waiting_for
        elif self._loading:
            waiting_for = "the code to load"
        elif drive.closing and working:
            waiting_for = "the running nodes to end, so that they need not run again"
        elif machine.awaits_a_subgraph:
            waiting_for = "this subgraph to start again. If one that is paused holds a lock, choose Pause"
        else:
            waiting_for = "the last step to be stored" if pilot and pilot.unsettled else ""
        return RunState(
            drive.info,
            self._position.stop,
            tuple(self.breakpoints),
            self._position.revision,
            self._busy,
            drive.cancelling and pilot is not None,
            (*machine.held.values(), *(guard.halt.step for guard in machine.guards)),
            tuple(started if self._busy else working),
            waiting_for,
        )

    # Moving

    def _control(self, command: commands.Control, meant_for: int | None) -> Stop | Plan:
        if self._busy:
            moved = self._decide(command, _BUSY)
            assert isinstance(moved, Halt)
            return self._moves.stop_at(moved)
        with self._commanding():
            self._catch_up()
            is_stale = meant_for not in (None, self._position.revision)
            waiting = self._drive.info.waiting
            if waiting and waiting.after == command.at and command.verb != "out":
                return self._begin_waiting(waiting, command, meant_for)
            decision = self._decide(command, STALE if is_stale else "")
            if isinstance(decision, Halt):
                return self._moves.stop_at(decision)
            with self._driving(self._position.revision):
                if decision.resume and not command.confirmed and (plan := self._repeats(decision.step)):
                    return plan
                return self._position.arrive(self._moves.go(decision))

    def _begin_waiting(self, waiting: WaitingInput, command: commands.Control, meant_for: int | None) -> Stop:
        """Step ends before the first node, where any other run begins. Continue goes on from there."""
        if command.refusal:
            raise LoopscopeError(command.refusal)
        with self._driving(self._position.revision if meant_for is None else meant_for):
            stop = self._arrive_in_sight(self._moves.begin_waiting(waiting))
            if command.verb == "continue" and stop.reason == "step" and not self._drive.pausing:
                return self._position.arrive(self._moves.advance("continue"))
            return stop

    def _repeats(self, step: Step) -> Plan | None:
        """What a new stream would run a second time, unless the dialog of an edit has just said so."""
        history, warnings = self.history, []
        if self._lock.was_cut_off and self._page:
            nodes = ", ".join(dict.fromkeys(history.next(step))) or "A node"
            warnings.append(
                f"Loopscope was stopped during this step. {nodes} may have begun, and will run again."
            )
        if step.source != "update" or has_begun(history, step):
            warnings += resume_warnings(history, step)
        if step.source != "update" or has_begun(history, step) or history.journal.of(step.id, ToolSpan):
            way = way_on(history, step)
            warnings += tool_warnings(history, way, served=self._drive.repetition_for(way, step))
        return Plan(history.next(step), tuple(warnings)) if warnings else None

    def _use(self, load: Callable[[], LoadedGraph | None]) -> None:
        pilot = self._drive.pilot
        if pilot and pilot.stream.running()[1]:  # what they put in the store must reach the next worker
            self._drive.close()
        self._loading = True
        try:
            self.publish()
            graph = load()
        finally:
            self._loading = False
        if graph:
            self._drive.close()
            self._drive.use(graph)
            self.breakpoints.adopt(graph.shape)

    def _reload_for_retry(self) -> None:
        if self._page:
            self._use(self._page.before_retry)

    def _revive(self) -> None:
        """A worker that has ended is replaced once the run needs one again."""
        drive, page = self._drive, self._page
        if page and drive.pilot is None:
            is_live = drive.server is None
            if not drive.graph.driver.is_alive or (is_live and page.needs_reviving()):
                self._use(page.revive)

    def _name_branch(self, first: Step, name: str) -> None:
        self._take_lock(follow=True)  # only its holder may add to the journal
        self.history.journal.add(BranchName(first.id, name))
        self.history.journal.flush()
        self._announcer.changed(first)

    def _holds(self, step: Step, condition: str) -> bool:
        self._revive()
        return super()._holds(step, condition)

    def _cancel(self) -> bool:
        """Whether a sync node goes on running, because it cannot be stopped."""
        pilot = self._drive.pilot
        working = bool(pilot and pilot.stream.running()[1])
        if self._busy or working:
            self._drive.cancel()
        # A node that was just let go may be running before its start is heard of.
        return (working or (self._busy and pilot is not None)) and not self._drive.graph.shape.is_async

    # Breakpoints

    def _arrive_in_sight(self, stop: Stop) -> Stop:
        """Continue passes a breakpoint at the step that is shown, so the page must show that it is there.

        A program is told only of one on a tool, which its own answer may have just given to a call.
        """
        wanted = self._page or any(point.kind == "tool" for point in self.breakpoints)
        pauses = wanted and stop.checkpoint_id and stop.reason == "step" and not stop.note
        hit = self._facts.breakpoint_at(self._position.step(stop.checkpoint_id)) if pauses else None
        if hit and (self._page or hit.point.kind == "tool"):
            stop = replace(stop, reason="breakpoint", note=hit.note, _hit=hit)
        return self._position.arrive(stop)

    def _set_breakpoint(self, command: commands.SetBreakpoint) -> None:
        if self._page:  # the process that drives the run is the one that must know of it
            self._take_lock(follow=True)
        before = self.breakpoints.to_data()
        (self.breakpoints.remove if command.remove else self.breakpoints.set)(command.point)
        try:
            if self._position.stop.checkpoint_id or self._drive.info.waiting:
                self._store_breakpoints()
        except LoopscopeError:
            self.breakpoints.restore(before)
            raise

    def _once_saved(self) -> None:
        self._lock.mark_running()
        self._store_breakpoints()

    def _store_breakpoints(self) -> None:
        if self._page:
            save_breakpoints(self.history.database, self.history.thread_id, self.breakpoints.to_data())

    # Sharing the run with other processes

    @contextmanager
    def _commanding(self) -> Iterator[None]:
        """While this lasts, Pause and Cancel apply to the command, and other controls only move."""
        drive = self._drive
        self._busy, drive.cancelling = True, False
        try:
            # It was cancelled during a pause, or its worker has ended.
            if drive.pilot and (drive.pilot.stream.closed or not drive.graph.driver.is_alive):
                drive.close()
            yield
        finally:
            self._busy = drive.pausing = drive.cancelling = False

    @contextmanager
    def _driving(self, meant_for: int | None, *, revive: bool = True) -> Iterator[None]:
        """While this lasts, the run may be changed."""
        clock, database = self._drive.timings.clock, self.history.database
        with database.explaining():
            self._take_lock(follow=meant_for is not None)
            if meant_for not in (None, self._position.revision):
                raise LoopscopeError(STALE)
            if revive:
                self._revive()
            self._lock.before_running(self.publish)
            before = self._position.stop
            clock.start()
            try:
                yield
            finally:
                clock.halt()
                self._position.revision += 1
                self._lock.was_cut_off &= self._position.stop is before
                # Findings take a look at every step. A page has had that, and any other caller may never.
                self._keep_summary(with_findings=bool(self._page) or self._drive.pilot is None)

    def _ended_by_itself(self, stop: Stop) -> None:
        self._position.moved_by_itself(stop)
        self._keep_summary()

    def _keep_summary(self, *, with_findings: bool = True) -> None:
        pilot = self._drive.pilot
        status: Status | None = None
        stop = self._position.stop
        if self._lock.was_cut_off or (stop.reason == "cancelled" and stop.note != AT_A_DIFFERENCE):
            status = "cut_off"
        elif pilot and pilot.stream.running()[1]:  # beside a subgraph that is paused
            status = "running"
        with suppress(StorageError):  # a run that stays marked as running only makes the next owner ask
            self._summary.save(self._drive.info, status, with_findings=with_findings)

    def _take_lock(self, *, follow: bool) -> None:
        history = self.history
        if self._lock.is_held:
            return
        self._lock.take()
        try:
            if self._position.stop.checkpoint_id and not has_steps(history.database, history.thread_id):
                raise LoopscopeError("This run was deleted from the database. Start a new one.")
            self._read_stored(follow=follow)
            self._drive.timings.clock.set(history.journal.elapsed())
            self._drive.timings.end_turn("cut_off" if self._lock.was_cut_off else "waiting")  # after a kill
            if self._lock.was_cut_off:  # with the lock taken, it would look as if it ran
                history.journal.flush()
                self._keep_summary()
        except LoopscopeError:
            self._lock.release()
            raise

    def _catch_up(self) -> Stop:
        if not self._lock.is_held:
            self._read_stored(follow=True)
        return self._position.stop

    def _read_stored(self, *, follow: bool) -> None:
        history = self.history
        if self._page and (stored := stored_breakpoints(history.database, history.thread_id)) is not None:
            self.breakpoints.restore(stored)
            self.breakpoints.adopt(self._drive.graph.shape)
        if self._announcer.refresh():
            self._position.revision += 1
            self._position.unseen = not follow
            if self._drive.info.waiting and (run := find_run(history.database, history.thread_id)):
                self._drive.info = replace(self._drive.info, waiting=run.waiting)  # it may have been taken
            if follow:
                stop = self._stops.stored(position_of(history))
                (self._arrive_in_sight if self._page else self._position.arrive)(stop)

    def _release(self) -> None:
        self._lock.was_cut_off |= self._drive.cancelling
        had_a_stream = self._drive.pilot is not None
        with self._commanding():
            self._drive.close()
        if had_a_stream:
            self._keep_summary()
        self._lock.release()
        if not self.history.database.shared:
            self.history.database.release()
