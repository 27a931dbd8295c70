"""A program's run as the page holds it."""

from concurrent.futures import Future
from dataclasses import replace
from functools import partial
from typing import Any

from loopscope.debugger.breakpoints import Breakpoint
from loopscope.drivers.attached import NEVER_CHANGED
from loopscope.model.errors import LoopscopeError
from loopscope.programs.guards import check_can_hold
from loopscope.programs.program import Program
from loopscope.programs.run import AttachedRun
from loopscope.sessions.protocol import RunsIn, State
from loopscope.sessions.results import settled
from loopscope.sessions.session import Preferences, Session
from loopscope.sessions.states import live_state
from loopscope.targets.loader import Loader


class AttachedSession(Session):
    """It has no target, so it can change nothing. Without a program, it can hold nothing either."""

    why_unchangeable = NEVER_CHANGED

    def __init__(self, run: AttachedRun, program: Program | None, loader: Loader) -> None:
        super().__init__(run.history.database, loader, run.state.info, None, Preferences(), run)
        self.attached = run
        self.program = program

    @property
    def is_moving(self) -> bool:
        return self.attached.state.busy

    @property
    def why_unfinished(self) -> str:
        state = self.attached.state
        return "" if state.busy or state.held else self.attached.origin.unfinished

    @property
    def breakpoints(self) -> tuple[Breakpoint, ...]:
        return self.attached.held_by.own()

    def set_breakpoint(self, point: Breakpoint, *, remove: bool) -> Future[Any]:
        if not remove:
            check_can_hold(point, self.shape)
        return settled(partial(self._live.set_breakpoint, self.attached.origin.key, point, remove=remove))

    def detach(self) -> Future[Any]:
        return settled(self._live.detach)

    @property
    def _live(self) -> Program:
        if self.program is None:
            raise LoopscopeError("No program is attached. Start it with loopscope exec -- COMMAND.")
        return self.program

    def source_folders(self) -> list[str]:
        return [self.attached.origin.folder]

    def close(self, *, keep: bool = False) -> None:
        """The program's call goes on, or stays paused."""
        self.attached.stop_listening(self._hear)

    def state(self) -> State:
        run, origin = self._news.state, self.attached.origin
        assert run
        is_over = not (run.busy or run.held)
        return replace(
            live_state(replace(run, breakpoints=self.breakpoints), self._news.tokens),
            attached=origin.label or "a graph",
            other_run=self._other_run() if is_over else None,
            holds=self.program is not None,
            clock=self.clock(),
            runs_in=RunsIn("your program", origin.python, origin.langgraph, False, False),
            notice=origin.unfinished if is_over else "",
        )

    def _other_run(self) -> tuple[str, str] | None:
        """This one has ended, so the page must not look as if all were well."""
        rows = self.program.catalog.listed() if self.program else []
        if not rows or rows[0].thread_id == self.info.thread_id:
            return None
        first = rows[0]
        if first.status == "paused":
            return first.thread_id, f"Another run is {first.detail}, and your program waits for it."
        if first.status == "faulty":
            return first.thread_id, f"The newest run is faulty: {first.detail}."
        return None
