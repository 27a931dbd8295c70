"""Check against this run: a branch is replayed into a new run of today's code."""

from collections.abc import Callable
from concurrent.futures import Future, wait
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from loopscope.analysis.traces.differences import Difference
from loopscope.analysis.traces.excerpts import headline, sides
from loopscope.analysis.traces.trace import TraceStep
from loopscope.debugger import commands
from loopscope.debugger.breakpoints import Breakpoint
from loopscope.debugger.run import Run
from loopscope.history.history import History
from loopscope.model.errors import LoopscopeError
from loopscope.recordings.player import Player
from loopscope.recordings.recording import Recording
from loopscope.recordings.replay import NO_TARGET, loader_for, other_causes, settings_of
from loopscope.sessions.attached import AttachedSession
from loopscope.sessions.protocol import CheckView, State
from loopscope.sessions.recorded import RecordedSession
from loopscope.sessions.registry import Registry
from loopscope.sessions.results import in_background, result_of
from loopscope.sessions.saved_tests import recording_of
from loopscope.sessions.session import Preferences, Session, run_info_for
from loopscope.stores.own.runs import RunInfo, save_run
from loopscope.targets.loader import Loader
from loopscope.targets.target import Target

_CHECKING = "The check is still going. Wait for it, or stop it."
_LONGEST_SIDE = 1200
_CLOSE_SECONDS = 2.0  # a sync node cannot be stopped, and closing does not wait longer for one


@dataclass(frozen=True)
class Baseline:
    """What a check compares with. It outlives the session that it was taken from."""

    recording: Recording
    thread_id: str
    tip: str
    config: dict[str, Any]
    context: Any
    withheld: tuple[str, ...]  # what those two lack
    load: Callable[[], Target]
    source: History


def check(registry: Registry, session: Session, at: str | None) -> str:
    """Gives the new run's session, once the code is loaded. With no step, the last check is repeated."""
    if at is not None:
        baseline = _baseline(registry.loader, session, at)
    elif not isinstance(session, CheckSession):
        raise LoopscopeError("This run is not a check. Choose Check against this run, under Export.")
    elif session.is_moving:
        raise LoopscopeError("The run is still going. Wait for it, or pause it.")
    else:
        baseline = session.baseline
    points = session.breakpoints if isinstance(session, AttachedSession) else session.preferences.breakpoints
    preferences = replace(session.preferences, breakpoints=points)
    return registry.add(CheckSession(registry, baseline, baseline.load(), preferences)).id


def _baseline(loader: Loader, session: Session, at: str) -> Baseline:
    if session.history.database.read_only:
        raise LoopscopeError("This thread is in another database. Copy it to your runs, and check the copy.")
    recording, info = recording_of(session, at), session.info
    if isinstance(session, RecordedSession):
        config, context = settings_of(recording)
        load = partial(session.load, loader)
        return Baseline(
            recording, info.thread_id, at, config, context, tuple(recording.withheld), load, session.history
        )
    if len(recording.steps) == 1 and not recording.steps[0].error:
        raise LoopscopeError("No node has run on this branch, so there is nothing to check. Step it first.")
    load = partial(_todays_code, loader_for(recording, loader, offline=False), session, info)
    return Baseline(
        recording, info.thread_id, at, info.config, info.context, info.withheld, load, session.history
    )


def _todays_code(loader: Loader, session: Session, info: RunInfo) -> Target:
    """With an empty store, as a replay has on the command line."""
    if not isinstance(session, AttachedSession):
        return loader.origin_of(info, is_new=True)
    origin = session.attached.origin
    if not origin.reference:
        raise LoopscopeError(f"{NO_TARGET} Choose Copy to my runs, name the graph there, and check the copy.")
    place: dict[str, Any] = {"python": origin.interpreter, "folder": Path(origin.folder)}
    return loader.target(origin.reference, info.config, info.context, **place)


class _CountingPlayer(Player):
    same = 0  # steps, so far

    def take(self, expected: TraceStep, before: TraceStep | None) -> Difference | None:
        difference = super().take(expected, before)
        self.same += not (difference or self.is_cancelled)
        return difference


class CheckSession(Session):
    """Owns one replay, which alone may move the run until it has ended. Then it is a run like any other."""

    def __init__(
        self, registry: Registry, baseline: Baseline, target: Target, preferences: Preferences
    ) -> None:
        name = f"Check of {baseline.recording.name.removeprefix('Check of ')}"
        details = {"name": name, "stepped": True, "withheld": baseline.withheld}
        info = run_info_for(target, baseline.config, baseline.context, **details)
        database = registry.database_for(target, baseline.source)
        save_run(database, info)  # now, or it would be named after its input
        unguarded = replace(preferences, breakpoints=())
        super().__init__(database, registry.loader, info, target, unguarded)
        assert self.run
        self.baseline = baseline
        self._player = _CountingPlayer(baseline.recording, self.run)
        self._view = CheckView("running", baseline.thread_id, baseline.tip, 0, len(baseline.recording.steps))
        self._shown = self._view
        self._ended = in_background(partial(self._check, preferences.breakpoints))

    @property
    def is_checking(self) -> bool:
        return self._view.status == "running"

    @property
    def is_moving(self) -> bool:
        return self.is_checking or super().is_moving

    @property
    def driven(self) -> Run:
        if self.is_checking:
            raise LoopscopeError(_CHECKING)
        return super().driven

    def control(self, command: commands.Control, revision: int) -> Future[Any]:
        return super().control(replace(command, refusal=_CHECKING) if self.is_checking else command, revision)

    def pause(self) -> Future[Any]:
        self._player.is_cancelled = True
        return self._player.run.send(commands.Pause())

    def cancel(self) -> Future[Any]:
        self._player.is_cancelled = True
        return self._player.run.send(commands.Cancel())

    def close(self, *, keep: bool = False) -> None:
        close = partial(super().close, keep=keep)
        if self.is_checking:
            self.cancel()
            wait([self._ended], _CLOSE_SECONDS)
        self._ended.add_done_callback(lambda _: close())

    def catch_up(self, wanted: str | None = None, seconds: float = float("inf")) -> None:
        with self.reading:
            self._shown = self._view  # first, so that it names no step that the log lacks
            super().catch_up(wanted, seconds)

    def state(self) -> State:
        state, view = super().state(), replace(self._shown, same=self._player.same)
        return replace(state, check=view, busy=state.busy or view.status == "running")

    # On the check's own thread

    def _check(self, points: tuple[Breakpoint, ...]) -> None:
        result = result_of(partial(self._replay, points))
        self._view = result.get("value") or replace(self._view, status="failed", headline=result["error"])
        self.feed.wake()

    def _replay(self, points: tuple[Breakpoint, ...]) -> CheckView:
        player, target = self._player, self.loaded
        difference = player.first_difference()
        compiled = {point.key for point in player.run.state.breakpoints}
        for point in (one for one in points if not one.compiled or one.key in compiled):
            player.run.do(commands.SetBreakpoint(point))
        view = replace(self._view, end=player.run.state.stop.checkpoint_id, keys=list(target.stand_ins))
        if player.is_cancelled and player.same < view.total:
            return replace(view, status="stopped")
        if difference is None:
            return replace(view, status="same")
        expected, got = sides(difference, _LONGEST_SIDE)
        at, said = difference.checkpoint_id or None, headline(difference)
        view = replace(view, status="differs", at=at, headline=said, expected=expected, got=got)
        return replace(view, notes=self._other_causes())

    def _other_causes(self) -> list[str]:
        said = list(other_causes(self.baseline.recording, self._player.surroundings))
        if withheld := self.baseline.withheld:
            said.append(f"The old run also had {', '.join(withheld)}, which could not be stored.")
        return said
