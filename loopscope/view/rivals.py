"""The second run of a comparison: a stored one, or the same design under another engine or version."""

from contextlib import suppress
from functools import partial
from typing import get_args

from loopscope.debugger.breakpoints import Breakpoints
from loopscope.debugger.run import Run
from loopscope.errors import LoopscopeError
from loopscope.history.runs import find_run
from loopscope.history.thread import History
from loopscope.loops.spec import Engine, LoopSpec
from loopscope.loops.support import supported, why_not
from loopscope.structure.wiring import Wiring
from loopscope.targets.target import design_target, origin_target
from loopscope.view.session import Preferences, Session
from loopscope.view.sessions import Sessions


def variants(design: LoopSpec) -> dict[str, LoopSpec]:
    """They may hold options that their engine lacks. Compiled breakpoints go, as node names differ."""
    changes = {engine: {"engine": engine} for engine in get_args(Engine) if engine != design.engine}
    if not why_not(design.engine, "version"):
        other = "v1" if design.version == "v2" else "v2"
        changes[other] = {"version": other}
    no_stops: dict[str, list[str]] = {"interrupt_before": [], "interrupt_after": []}
    return {title: design.model_copy(update={**change, **no_stops}) for title, change in changes.items()}


def run_to_end(sessions: Sessions, session: Session, design: LoopSpec) -> str:
    """Continue the open run, and run the other design on the same input. Gives the new run's id."""
    session.queue.submit(partial(_past_breakpoints, session.driven), lambda _: None)
    session.queue.wait()
    rival = sessions.start(design_target(supported(design)), Preferences(), session.first_input(), {}, None)
    try:
        _past_breakpoints(rival.driven)
    finally:
        sessions.close(rival)
    return rival.info.thread_id


def _past_breakpoints(run: Run) -> None:
    kept, run.breakpoints = run.breakpoints, Breakpoints()
    try:
        if run.stop.reason != "error":
            run.advance("continue")
    finally:
        run.breakpoints = kept


def history_of(sessions: Sessions, thread_id: str) -> History:
    if live := sessions.showing(thread_id):
        return live.history
    info, wiring = find_run(sessions.database, thread_id), None
    if info:
        with suppress(LoopscopeError):  # it can be compared without its graph
            target = origin_target(info.origin, info.config, info.context)
            with target.resources:
                wiring = Wiring(target.graph)
    history = History(sessions.database, thread_id, wiring)
    history.refresh()
    history.head()
    return history
