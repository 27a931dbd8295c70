"""One run of one graph. The Debugger, the command line and the page all drive this."""

import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import replace
from typing import Any, cast

from langchain_core.runnables import RunnableConfig
from langchain_core.runnables.config import merge_configs
from langgraph.constants import START
from langgraph.types import Command as Resume

from loopscope.debugger.breakpoints import Breakpoints
from loopscope.debugger.failures import forget_failed_attempts
from loopscope.debugger.forks import Fork, ForkPlanner
from loopscope.debugger.prepare import Allowance, out_of_steps, runnable_copy, untracked_values
from loopscope.debugger.recorder import Clock, Recorder
from loopscope.debugger.resuming import (
    answers_by_id,
    can_edit,
    carried_over,
    check_pending_nodes,
    is_open,
    resume_address,
)
from loopscope.debugger.stepping import Command, Goal
from loopscope.debugger.stop import Stop
from loopscope.debugger.stops import StopReader
from loopscope.debugger.stream import Boundary, HeldStream
from loopscope.errors import LoopscopeError, StorageError
from loopscope.findings.run import Findings
from loopscope.history.budget import recursion_limit, steps_left
from loopscope.history.database import Database
from loopscope.history.runs import RunInfo, mark_stepped, save_run
from loopscope.history.saver import address
from loopscope.history.steps import Snapshot, Step
from loopscope.history.thread import History
from loopscope.internals import allow_state_types
from loopscope.structure.wiring import Wiring

_UNWIND_SECONDS = 2.0
_OVERTAKEN = "LangGraph cancelled the paused subgraph: a node beside it failed, or its time ran out."


class Run:
    def __init__(self, wiring: Wiring, database: Database, info: RunInfo, breakpoints: Breakpoints) -> None:
        self.wiring = wiring
        self.info = info
        self.breakpoints = breakpoints
        self.stream_tokens = False
        self.history = History(database, info.thread_id, wiring)
        self.findings = Findings(self.history)
        self.clock = Clock()
        self.recorder = Recorder(self.history.journal, self.clock)
        self.stop = Stop("step", info.thread_id)
        self._saver = database.saver()
        allow_state_types(self._saver, wiring.graph)
        self._stops = StopReader(self.history, self._saver)
        self._stream: HeldStream | None = None
        self._goal = Goal()
        self._commands = threading.RLock()
        self._unlock: Callable[[], None] | None = None
        breakpoints.adopt(wiring)

    @property
    def here(self) -> Step:
        if self.stop.checkpoint_id is None:
            raise LoopscopeError(
                "The run has not started, because its input was refused. Start it with another."
            )
        return self.history.step(self.stop.checkpoint_id)

    @property
    def limit(self) -> int:
        return recursion_limit(self.info.config, self.wiring.graph)

    def paused_steps(self) -> list[Step]:
        """Every place where the run is being held: several, if parallel subgraphs are paused."""
        stream = self._stream
        return [boundary.step for boundary in stream.parked()] if stream and not stream.ended else []

    # Commands

    def begin(self, input: Any) -> Stop:
        """Start the run, or a further turn of it, and pause before the first node."""
        with self._driving():
            self._close_stream()
            start = self.history.root_of(self.here) if self.stop.checkpoint_id else None
            save_run(self.history.database, self.info)
            if start:  # runs that were never stepped are swept away, and this one has a past
                self._mark_stepped()
            branching = start is not None and start != self.history.head()
            self._goal = Goal(passing=())
            self._open(input, address(self.info.thread_id, "", start.id if start and branching else None))
            return self._wait(None)

    def open(self) -> Stop:
        """Load a stored run, at its head."""
        self.history.refresh()
        return self.goto(self.history.head().id)

    def goto(self, checkpoint_id: str) -> Stop:
        with self._commands:
            if checkpoint_id != self.stop.checkpoint_id:
                self.stop = self._stops.stored(self.history.step(checkpoint_id))
            return self.stop

    def advance(self, command: Command) -> Stop:
        with self._driving():
            here = self.here
            waiting = self.stop.reason == "interrupt" and self.history.root_of(here) == self.history.head()
            if self.stop.reason == "finished" or (waiting and not self.history.outcome(here)):
                return self.stop
            self._goal = Goal.of(command, here)
            if not (self._stream and self._stream.stands_at(here)):
                self._resume(here)
                return self._wait(here)
            overtaken = here.id in self._stream.overtaken
            self._mark_stepped()
            self._goal.release(self._stream, here)
            if self._wait(here).reason != "error" and overtaken:
                self.stop = replace(self.stop, note=self.stop.note or _OVERTAKEN)
            return self.stop

    def answer(self, value: Any) -> Stop:
        with self._driving():
            asked = self.stop.interrupts
            answers = answers_by_id(asked, value)
            if self.stop.reason != "interrupt" or self.history.root_of(self.here) != self.history.head():
                # Resuming an answered checkpoint would reuse the old answer, so the question is asked afresh.
                root = self.history.root_of(self.here)
                self._goal = Goal()
                self._resume(root, afresh=True)
                again = self._wait(root)
                carried = carried_over(answers, asked, again.interrupts)
                if again.reason != "interrupt" or carried is None:
                    note = "The node did not ask the same questions again, so your answer was not used."
                    self.stop = replace(again, note=note)
                    return self.stop
                answers = carried
            self._close_stream()
            self._goal = Goal()
            self._open(Resume(resume=answers), address(self.info.thread_id))
            return self._wait(self.history.root_of(self.here))

    def plan_fork(self, step: Step, edit: Callable[[Snapshot, Wiring], Mapping[str, Any]]) -> Fork:
        """Work out an edit without storing or running anything."""
        wiring, state = can_edit(self.history, step), self.history.load(step, self._saver)
        left = steps_left(self.history, step, self.limit)
        untracked = self._stops.untracked.get(step.id, {})
        planner = ForkPlanner(
            self.history, self._saver, step, state, self._config(), self.info.context, left, untracked
        )
        return planner.plan(wiring, edit(state, wiring))

    def fork(self, step: Step, edit: Callable[[Snapshot, Wiring], Mapping[str, Any]]) -> Stop:
        with self._driving():
            fork = self.plan_fork(step, edit)  # first, so that a refused edit leaves the held stream alone
            known = len(self.history.order)
            self._close_stream()
            if len(self.history.order) != known:  # a sibling went on meanwhile; a fork must be the newest
                fork = self.plan_fork(step, edit)
            self._mark_stepped()
            self._saver.listener = None
            new = fork.commit()
            edited = untracked_values(can_edit(self.history, step).graph, fork.values)
            self._stops.untracked[new.id] = {**self._stops.untracked.get(step.id, {}), **edited}
            return self.goto(new.id)

    def reload(self, wiring: Wiring) -> None:
        """Go on with new code for the same run."""
        with self._commands:
            self._close_stream()
            self.wiring = wiring
            self.history.use(wiring)
            allow_state_types(self._saver, wiring.graph)
            self.breakpoints.adopt(wiring)

    # These three may be called from any thread, while a command is running.

    def pause(self) -> None:
        self._goal.pause()

    def cancel(self) -> None:
        if stream := self._stream:
            stream.abandon()

    def release(self) -> None:
        """Give up the run's thread, lock and connection. A later command takes them again."""
        if stream := self._stream:
            stream.abandon()
            with stream.changed:
                if not stream.changed.wait_for(lambda: stream.ended, _UNWIND_SECONDS):
                    # A sync node is still running, and will still write: keep the lock until it is done.
                    threading.Thread(
                        target=self._release_when_idle, name="loopscope-release", daemon=True
                    ).start()
                    return
        self._release_when_idle()

    def _release_when_idle(self) -> None:
        with self._commands:
            stream = self._stream
            with suppress(StorageError):
                self._close_stream()
            if stream and stream.failed:  # it holds nothing now, and the next command reports it
                self._stream = stream
            if self._unlock:
                self._unlock()
                self._unlock = None
            if not self.history.database.shared:
                self.history.database.release()

    # The stream

    @contextmanager
    def _driving(self) -> Iterator[None]:
        with self._commands, self.history.database.explaining():
            if self._unlock is None:
                self._unlock = self.history.database.try_lock(self.info.thread_id)
                if self._unlock is None:
                    raise LoopscopeError(
                        "Another Loopscope is driving this run. Close it there, then try again."
                    )
                self.history.refresh()
                self.clock.banked = self.history.journal.elapsed()
            # Trouble found only after a node has run would make it run twice.
            self.history.database.check_writable()
            self.clock.start()
            try:
                yield
            finally:
                self.clock.halt()

    def _config(self) -> RunnableConfig:
        return cast(RunnableConfig, self.info.config)

    def _mark_stepped(self) -> None:
        if not self.info.stepped:
            mark_stepped(self.history.database, self.info.thread_id)
            self.info = replace(self.info, stepped=True)

    def _resume(self, here: Step, *, afresh: bool = False) -> None:
        self._close_stream()
        check_pending_nodes(self.history, here)
        self._mark_stepped()
        root = self.history.root_of(here)
        if here.namespace:
            try:
                if here != self.history.head(here.namespace):  # LangGraph resumes a subgraph at its newest
                    self._saver.listener = None
                    self.plan_fork(here, lambda *_: {}).commit()
            except LoopscopeError:
                afresh = True
            owner = self.history.owner(here)
            if owner and not is_open(self.history, here):
                # Its task has finished. What is left of that step can go on, unless that is past too.
                self._goal.focus = owner.namespace
                afresh |= owner != self.history.head(owner.namespace) or not is_open(self.history, owner)
        config = resume_address(self.history, root, afresh=afresh)
        if "checkpoint_id" in config["configurable"] and here.namespace:
            self._goal = Goal(min(self._goal.depth, len(here.enclosing)))  # the subgraph starts over
        elif "checkpoint_id" not in config["configurable"]:
            forget_failed_attempts(self.history, root)
        allowance = Allowance(steps_left(self.history, root, self.limit))
        self._open(None, config, allowance, self._stops.untracked.get(root.id))

    def _open(
        self, payload: Any, place: RunnableConfig, allowance: Allowance | None = None, untracked: Any = None
    ) -> None:
        first = True

        def judge(boundary: Boundary) -> None:
            nonlocal first
            step, resumed = boundary.step, boundary.resumed or (first and payload is None)
            first = False
            if not step.namespace:
                if values := untracked_values(self.wiring.graph, boundary.values):
                    self._stops.untracked[step.id] = values
                if allowance and allowance.at(step.number + 1) < 0:
                    raise out_of_steps(self.limit)
            if boundary.next != (START,) and not (resumed and step.namespace in self._goal.passing):
                self._goal.judge(boundary)
                if (
                    boundary.reason != "step"
                    and not resumed
                    and (note := self._breakpoint_at(step, boundary.next))
                ):
                    boundary.reason, boundary.note = "breakpoint", note

        self._stream = self._saver.listener = HeldStream(self.history, self.recorder, judge)
        self._stream.open(
            runnable_copy(self.wiring.graph, self._saver, allowance, untracked),
            payload,
            merge_configs(self._config(), place),
            self.info.context,
            is_async=self.wiring.is_async,
            tokens=self.stream_tokens,
        )

    def _breakpoint_at(self, step: Step, next: tuple[str, ...]) -> str | None:
        return self.breakpoints.hit(self.history, self.findings, step, next, lambda: self._stops.values(step))

    def _close_stream(self) -> None:
        stream, self._stream = self._stream, None
        if stream:
            stream.abandon()
            with stream.changed:
                stream.changed.wait_for(lambda: stream.ended)
            stream.flush_records()

    def _wait(self, origin: Step | None) -> Stop:
        while stream := self._stream:
            if boundary := self._goal.wait(stream):
                boundary.reported = True
                self.stop = self._stops.held(boundary)
                break
            self._stream = None
            root = origin = stream.last_root or (origin and self.history.root_of(origin))
            if root is None:
                error = self._stops.storage_error(stream) or stream.error
                self.stop = replace(self.stop, reason="error", error=error)
                break
            self.stop = self._stops.unread(root)  # stands if the database fails from here on
            self.stop = self._stops.ended(stream, root)
            if self.stop.reason == "step":
                self._at_compiled_breakpoint(stream)
        return self.stop

    def _at_compiled_breakpoint(self, stream: HeldStream) -> None:
        """A subgraph's own compiled breakpoint has ended the stream. Stop there, or go on if it is off."""
        inner = max(
            stream.boundaries.values(), key=lambda b: (len(b.step.enclosing) * bool(b.next), b.step.id)
        )
        note = self._breakpoint_at(inner.step, inner.next)
        # At the root it was no breakpoint: a node gave up without a question, and would do so for ever.
        if note or inner.reason or len(inner.step.enclosing) <= max(self._goal.depth, 0):
            reason = "breakpoint" if note else inner.reason or "step"
            self.stop = replace(self._stops.stored(inner.step), reason=reason, note=note or inner.note)
        else:
            self._goal.passing = (*inner.step.enclosing, inner.step.namespace)
            self._resume(inner.step)
