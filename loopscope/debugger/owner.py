"""The owner of a run: it carries out commands one after another, on one thread, and publishes the state."""

import contextvars
from collections.abc import Callable
from concurrent.futures import Future
from functools import partial
from typing import Any

from loopscope.analysis.findings import Findings
from loopscope.debugger import commands
from loopscope.debugger.breakpoints import Breakpoints
from loopscope.debugger.commands import RunCommand
from loopscope.debugger.events import Announcer, Event, RunState
from loopscope.debugger.expressions import condition_holds
from loopscope.debugger.facts import RecordedFacts
from loopscope.debugger.inbox import Inbox
from loopscope.debugger.machine import Go, Halt, Machine
from loopscope.debugger.position import Position
from loopscope.debugger.stop import Stop
from loopscope.debugger.stop_builder import StopBuilder
from loopscope.drivers.driver import Driver
from loopscope.history.history import History
from loopscope.history.status import position_of
from loopscope.model.errors import LoopscopeError
from loopscope.model.steps import Step
from loopscope.sources.summary import SummaryKeeper
from loopscope.stores.own.runs import RunInfo

Hearer = Callable[[Event], None]


class Owner:
    """Owns one run: its position, its breakpoints and what is said of it. Only its own thread touches them.

    By itself it moves over what is stored, and runs nothing. `Run` adds a stream that Loopscope holds, and
    `AttachedRun` a program's call.
    """

    is_capped = True  # Continue pauses after so many steps in a row

    def __init__(
        self, history: History, findings: Findings, info: RunInfo, breakpoints: Breakpoints, refusal: str = ""
    ) -> None:
        """`refusal` says why it cannot go on."""
        self.history = history
        self.findings = findings
        self.breakpoints = breakpoints
        self.inbox = Inbox(self.publish, self._has_a_stream)
        self._info = info
        self._refusal = refusal
        self._listeners: list[Hearer] = []
        self._announcer = Announcer(history, self._emit)
        self._facts = RecordedFacts(history, findings, breakpoints, self._holds)
        self._machine = Machine(self._facts, capped=self.is_capped)
        self._stops = StopBuilder(history)
        self._position = Position(history)
        self._summary = SummaryKeeper(history, findings)
        self.state = Owner._state(self)

    # From any thread

    @property
    def driver(self) -> Driver | None:
        """The way to the runtime that its code is running in, if any is."""
        return None

    def clock_reading(self) -> float | None:
        """What the run's clock says now, if it is running here."""
        return None

    def send(self, command: RunCommand, meant_for: int | None = None) -> Future[Any]:
        """Its result comes after the events that it caused. `meant_for` is a revision of the run."""
        # Nodes see the context variables of whoever started the stream, as they do under `invoke`.
        work = partial(contextvars.copy_context().run, self._execute, command, meant_for)
        return self.post(work, urgent=isinstance(command, commands.Urgent))

    def post(self, work: Callable[[], Any], *, urgent: bool = True) -> Future[Any]:
        """`work` runs on the run's thread. If it gives a future, that stands for its result."""
        result: Future[Any] = Future()

        def carry_out() -> None:
            try:
                try:
                    value = work()
                finally:
                    self.publish()
            except BaseException as error:  # a router's sys.exit() in a fork, too
                result.set_exception(error)
            else:
                if isinstance(value, Future):
                    value.add_done_callback(lambda done: result.set_result(done.result()))
                else:
                    result.set_result(value)

        self.inbox.post(carry_out, urgent=urgent)
        return result

    def listen(self, hear: Hearer) -> None:
        """It is first told all that has happened."""

        def join() -> None:
            for event in self._announcer.so_far():
                hear(event)
            hear(self.state)
            self._listeners.append(hear)

        self.post(join).result()

    def stop_listening(self, hear: Hearer) -> None:
        self.post(partial(self._listeners.remove, hear))

    # On its own thread

    def publish(self) -> None:
        state = self._state()
        if state != self.state or state.stop is not self.state.stop or state.info is not self.state.info:
            self.state = state
            self._emit(state)

    def _emit(self, event: Event) -> None:
        for hear in self._listeners:
            hear(event)

    def _execute(self, command: RunCommand, meant_for: int | None) -> Any:
        """With a revision in `meant_for`, it runs nothing unless the run is still at that one."""
        match command:
            case commands.Control():
                return self._control(command, meant_for)
            case commands.Refresh():
                return self._catch_up()
        raise LoopscopeError(self._refusal)

    def _control(self, command: commands.Control, meant_for: int | None) -> Any:
        halt = self._decide(command, self._refusal)
        assert isinstance(halt, Halt)
        return self._stops.recorded(halt)

    def _decide(self, command: commands.Control, refusal: str) -> Halt | Go:
        """With a refusal, it only moves over the record."""
        start = self._position.step(command.at)
        toward = self.history.step(command.toward) if command.toward else None
        refusal = command.refusal or refusal
        return self._machine.control(command.verb, start, toward, ahead=command.ahead, refusal=refusal)

    def _catch_up(self) -> Stop:
        """Read what another process has stored."""
        if self._has_a_stream():
            return self._position.stop
        history, has_news = self.history, self._announcer.refresh()
        if history.order and (has_news or self._position.stop.checkpoint_id is None):
            self._position.moved_by_itself(self._stops.stored(position_of(history)))
        elif history.order and not history.journal.turns:  # another program's thread may have failed or asked
            self._announcer.changed(history.head())
        return self._position.stop

    def _has_a_stream(self) -> bool:
        return False

    def _holds(self, step: Step, condition: str) -> bool:
        return condition_holds(self.history, step, condition)

    def _state(self) -> RunState:
        return RunState(self._info, self._position.stop, (), self._position.revision)
