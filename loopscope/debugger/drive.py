"""Opens, waits on and closes a run's streams, one at a time. It runs on the owner's thread."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any, cast

from langchain_core.runnables import RunnableConfig
from langgraph.types import Command as Resume

from loopscope.compat.internals import allow_state_types
from loopscope.debugger.commands import Edit
from loopscope.debugger.events import Announcer, Event
from loopscope.debugger.failures import forget_failed_attempts
from loopscope.debugger.forks import ForkPlanner, PlannedFork
from loopscope.debugger.goals import Goal
from loopscope.debugger.inbox import Inbox
from loopscope.debugger.machine import Halt, Machine
from loopscope.debugger.pilot import Pilot
from loopscope.debugger.prepare import Allowance, Launch, untracked_values
from loopscope.debugger.recorder import Clock, Recorder
from loopscope.debugger.reporting import StopBuilder
from loopscope.debugger.resuming import StartingPoint, Way, can_edit, check_pending_nodes, way_on
from loopscope.debugger.signals import Signal
from loopscope.debugger.stop import Stop
from loopscope.history.budget import recursion_limit, steps_left
from loopscope.history.thread import History
from loopscope.records.errors import LoopscopeError
from loopscope.records.steps import Step
from loopscope.stores.runs import RunInfo, mark_stepped
from loopscope.stores.saver import address
from loopscope.structure.wiring import Wiring


class Drive:
    def __init__(
        self,
        wiring: Wiring,
        history: History,
        info: RunInfo,
        machine: Machine,
        inbox: Inbox,
        emit: Callable[[Event], None],
        ended_by_itself: Callable[[Stop], None],
    ) -> None:
        """`ended_by_itself` is told when a stream ends while no command waits on it."""
        self.info = info
        self.stream_tokens = False
        self.pilot: Pilot | None = None
        self.pausing = self.cancelling = self.closing = False
        self.clock = Clock()
        self.announcer = Announcer(history, emit)
        self.saver = history.database.saver()
        self.stops = StopBuilder(history, self.saver)
        self._history = history
        self._machine = machine
        self._inbox = inbox
        self._ended_by_itself = ended_by_itself
        self._recorder = Recorder(
            history.journal, self.clock, lambda e: inbox.post(partial(emit, e), urgent=True)
        )
        self._endings: list[tuple[Pilot, Stop]] | None = None  # a list while a command waits on the stream
        self.use(wiring)

    def use(self, wiring: Wiring) -> None:
        self.wiring = wiring
        self._history.use(wiring)
        allow_state_types(self.saver, wiring.graph)

    @property
    def limit(self) -> int:
        return recursion_limit(self.info.config, self.wiring.graph)

    def mark_stepped(self) -> None:
        if not self.info.stepped:
            mark_stepped(self._history.database, self.info.thread_id)
            self.info = replace(self.info, stepped=True)

    # Moving. Each of these returns once the machine halts or the stream ends.

    def begin(self, input: Any, after: Step | None) -> Stop:
        branching = after is not None and after != self._history.head()
        start = StartingPoint(address(self.info.thread_id, "", after.id if after and branching else None))
        self._aim(Goal(), None)
        self._open(self._launch(input, start))
        return self._wait()

    def go_on(self, goal: Goal, step: Step) -> Stop:
        """From where the live stream is held."""
        self.mark_stepped()
        self._aim(goal, step)
        return self._wait()

    def resume(self, way: Way, goal: Goal, seen: Step, answers: Mapping[str, Any] | None = None) -> Stop:
        """On a new stream. `seen` is the step at which the user gave the command."""
        check_pending_nodes(self._history, way.step)
        self.mark_stepped()
        if way.afresh and way.step.namespace:  # LangGraph would fork a subgraph only by starting it over
            seen = self.commit(self.plan(way.step, lambda *_: {}), way.step)
            way = Way(seen)
        if way.afresh:
            self._aim(Goal(depth=min(goal.depth, seen.depth)) if seen.owner else goal, None)
        else:
            self._aim(goal, seen)
        self._reopen(way, answers)
        return self._wait()

    def pause(self) -> None:
        self.pausing = True
        self._machine.pause()

    def cancel(self) -> None:
        self.cancelling = True
        if self.pilot:
            self.pilot.stream.abandon()

    def close(self) -> None:
        """End the live stream. Nodes that are running end first."""
        if pilot := self.pilot:
            self.closing = True
            pilot.wind_down()
            self._inbox.wait_until(lambda: pilot.ended)
            self.closing = False

    # Forks

    def plan(self, step: Step, edit: Edit) -> PlannedFork:
        """Work out an edit without storing or running anything."""
        history, config = self._history, cast(RunnableConfig, self.info.config)
        wiring, state = can_edit(history, step), history.load(step, self.saver)
        left, untracked = steps_left(history, step, self.limit), self.stops.untracked.get(step.id, {})
        planner = ForkPlanner(history, self.saver, step, state, config, self.info.context, left, untracked)
        return planner.plan(wiring, edit(state, wiring))

    def commit(self, fork: PlannedFork, step: Step) -> Step:
        self.mark_stepped()
        edited = untracked_values(can_edit(self._history, step).graph, fork.values)
        new = fork.commit()
        self.stops.untracked[new.id] = {**self.stops.untracked.get(step.id, {}), **edited}
        self.announcer.settled(new)
        return new

    # The stream

    def _aim(self, goal: Goal, start: Step | None) -> None:
        if self.cancelling:
            raise LoopscopeError("Cancelled before anything more was run.")
        try:
            released = self._machine.go(goal, start)
        except BaseException:  # the database's, while a breakpoint was tried
            self._machine.stop_at(None)
            raise
        if self.pilot:
            self.pilot.release(released)
        if self.pausing:
            self._machine.pause()

    def _launch(self, input: Any, start: StartingPoint, **details: Any) -> Launch:
        info, wiring = self.info, self.wiring
        config = cast(RunnableConfig, info.config)
        settings = (config, info.context, self.limit, wiring.is_async, self.stream_tokens)
        return Launch(wiring.graph, input, start, *settings, **details)

    def _reopen(self, way: Way, answers: Mapping[str, Any] | None = None) -> None:
        history = self._history
        start, root = StartingPoint.of(history, way), history.root_of(way.step)
        if not way.afresh:
            for step in forget_failed_attempts(history, root, history.enclosing(way.step)):
                self.announcer.changed(step)
        details = {"resumed": root, "first": (*way.step.enclosing, way.step.namespace)}
        if answers:  # as in LangGraph, an answer starts a new budget
            self._open(self._launch(Resume(resume=dict(answers)), start, **details))
        else:
            allowance = Allowance(steps_left(history, root, self.limit))
            untracked = self.stops.untracked.get(root.id)
            self._open(self._launch(None, start, allowance=allowance, untracked=untracked, **details))

    def _open(self, launch: Launch) -> None:
        def send(signal: Signal) -> None:
            self._inbox.post(partial(self._hear, pilot, signal), urgent=True)

        parts = (self._machine, self._recorder, self.announcer, self.stops.untracked)
        pilot = Pilot(self._history, *parts, launch, send)
        pilot.open(self.saver)
        self.pilot = pilot

    def _hear(self, pilot: Pilot, signal: Signal) -> None:
        if pilot is not self.pilot:  # from a sync node that has outlived its async stream
            return
        pilot.handle(signal)
        if not pilot.ended:
            return
        self.pilot = None
        self._machine.stream_ended()
        stop = self._ending(pilot)
        if self._endings is not None:
            self._endings.append((pilot, stop))
        elif stop.reason != "cancelled":
            self._ended_by_itself(stop)

    def _ending(self, pilot: Pilot) -> Stop:
        root = pilot.last_root
        if root is None:
            return Stop(
                "error", self.info.thread_id, error=self.stops.storage_error(pilot) or pilot.stream.error
            )
        try:
            return self.stops.ended(pilot, root)
        except Exception as error:  # mostly the database's
            return self.stops.unread(root, self._history.database.explain(error) or error)
        finally:
            self.announcer.everything()
            for step in pilot.last_steps():
                self.announcer.changed(step)

    def _wait(self) -> Stop:
        machine = self._machine
        endings = self._endings = []
        try:
            while True:
                self._inbox.wait_until(lambda: endings or machine.halt)
                if self.pilot and machine.halt:
                    return self.stops.held(machine.halt, self.pilot.next_at(machine.halt.step))
                if stop := self._after_stream(*endings.pop()):
                    return stop
        finally:
            self._endings = None

    def _after_stream(self, pilot: Pilot, stop: Stop) -> Stop | None:
        """None if it was ended by a subgraph's compiled breakpoints that are off, and has been resumed."""
        machine, root = self._machine, pilot.last_root
        unreached = pilot.unreached() if stop.reason == "step" else []
        if root is None or not unreached:
            machine.stop_at(Halt(root, stop.reason) if root else None)
            return stop
        for step in unreached:
            machine.ended_at(step)
        machine.stream_ended()
        if machine.halt:
            return self.stops.recorded(machine.halt)
        self._reopen(way_on(self._history, root))
        return None
