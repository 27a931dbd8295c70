"""One run of one graph, as the Debugger, the command line and the page hold it.

They send it commands from any thread, and read the state and the history that its owner publishes.
"""

import contextvars
from collections.abc import Iterable
from concurrent.futures import Future
from contextlib import suppress
from functools import partial
from typing import Any

from loopscope.analysis.run import Findings
from loopscope.debugger import commands
from loopscope.debugger.breakpoints import Breakpoint
from loopscope.debugger.commands import RunCommand
from loopscope.debugger.events import RunState
from loopscope.debugger.lock import closing_later
from loopscope.debugger.owner import Owner, Page
from loopscope.debugger.stop import Stop
from loopscope.drivers.driver import LoadedGraph
from loopscope.history.thread import History
from loopscope.records.steps import Step
from loopscope.stores.database import Database
from loopscope.stores.own.runs import RunInfo

# A Ctrl-C that comes just as a wait begins does not end it, and is raised only when the thread next wakes.
_SIGNAL_SECONDS = 0.25


class Run:
    """Holds a run's owner, and is the only way to it."""

    def __init__(
        self,
        graph: LoadedGraph,
        database: Database,
        info: RunInfo,
        breakpoints: Iterable[Breakpoint] = (),
        page: Page | None = None,
    ) -> None:
        self.history = History(database, info.thread_id, graph)
        self.findings = Findings(self.history)
        self._owner = Owner(graph, self.history, self.findings, info, breakpoints, page)

    @property
    def state(self) -> RunState:
        return self._owner.state

    @property
    def here(self) -> Step:
        return self.history.step(self.state.stop.checkpoint_id or "")

    def send(self, command: RunCommand, meant_for: int | None = None) -> Future[Any]:
        """Its result comes after the events that it caused. `meant_for` is a revision of the run."""
        result: Future[Any] = Future()
        # Nodes see the context variables of whoever started the stream, as they do under `invoke`.
        work = partial(contextvars.copy_context().run, self._carry_out, command, meant_for, result)
        self._owner.inbox.post(work, urgent=isinstance(command, commands.Urgent))
        return result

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

    def _carry_out(self, command: RunCommand, meant_for: int | None, result: Future[Any]) -> None:
        try:
            try:
                value = self._owner.execute(command, meant_for)
            finally:
                self._owner.publish()
        except BaseException as error:  # a router's sys.exit() in a fork, too
            result.set_exception(error)
        else:
            result.set_result(value)
