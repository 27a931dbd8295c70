"""The second run of a comparison: a stored one, or the same design under another engine or version."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import get_args

from loopscope.analysis.compare import Side, job_of
from loopscope.debugger.breakpoints import Breakpoint
from loopscope.debugger.commands import Control
from loopscope.debugger.run import Run
from loopscope.debugger.stop import Stop
from loopscope.designs.spec import Engine, LoopSpec
from loopscope.designs.support import supported, why_not, without_stops
from loopscope.history.history import History
from loopscope.model.errors import LoopscopeError
from loopscope.model.shape import GraphShape
from loopscope.model.steps import Step
from loopscope.queries.runs import Runs
from loopscope.sessions.registry import Registry
from loopscope.sessions.session import Preferences, Session
from loopscope.stores.database import Database
from loopscope.stores.lookup import run_in
from loopscope.stores.own.runs import RECORDED
from loopscope.targets.loader import Loader
from loopscope.values.settings import stored_settings


@dataclass(frozen=True)
class SecondRun:
    thread_id: str
    held_at: list[str] = field(default_factory=list)  # the breakpoints at which either run stopped
    database: Database | None = None  # another program's, if it is none of the user's own runs


def variants(design: LoopSpec) -> dict[str, LoopSpec]:
    """They may hold options that their engine lacks. Compiled breakpoints go, as node names differ."""
    changes = {engine: {"engine": engine} for engine in get_args(Engine) if engine != design.engine}
    if not why_not(design, "version"):
        other = "v1" if design.version == "v2" else "v2"
        changes[other] = {"version": other}
    return {title: without_stops(design).model_copy(update=change) for title, change in changes.items()}


def run_both(registry: Registry, session: Session, design: LoopSpec) -> SecondRun:
    """Continue the open run, then run the other design on the same input. Breakpoints hold in both."""
    if session.driven.state.busy:
        raise LoopscopeError("The open run is still going. Wait for it, or pause it on the Debug tab.")
    ours, target = _continued(session.driven), registry.loader.design(supported(design))
    points = _same_breakpoints(session.driven.state.breakpoints, target.graph.shape)
    second_run = registry.start(target, Preferences(points), session.first_input(), {}, None)
    try:
        theirs = _continued(second_run.driven)
    finally:
        registry.close(second_run)
    held = [
        f"{side} stopped early. {stop._hit.note}." for side, stop in (("A", ours), ("B", theirs)) if stop._hit
    ]
    return SecondRun(second_run.info.thread_id, held)


def _continued(run: Run) -> Stop:
    state = run.state
    if state.stop.checkpoint_id is None and not state.info.waiting:
        return state.stop
    # Nobody is looking at the step where it stands, so a breakpoint there holds too.
    stop = run.send(Control("continue", state.stop.checkpoint_id, ahead=True), state.revision).result()
    return stop if isinstance(stop, Stop) else state.stop  # what needs consent is for the Debug tab


def _same_breakpoints(points: Iterable[Breakpoint], other: GraphShape) -> tuple[Breakpoint, ...]:
    """Those at nodes move to the nodes that do the same job in the other graph."""
    same = []
    for point in points:
        at_a_node = point.kind in ("before", "after") and not point.path
        nodes = [node for node in other.nodes if job_of(node) == job_of(point.target)]
        same += [
            replace(point, target=one, compiled=False) for one in (nodes if at_a_node else [point.target])
        ]
    return tuple(same)


def history_of(registry: Registry, thread_id: str, database: Database | None = None) -> History:
    """Of one of the user's runs, or of a thread in that database, whose code is not to be imported."""
    if database:
        return Runs.in_database(database).history(thread_id)
    live = registry.showing(thread_id)
    return (
        live.history if live else stored_history(registry.runs.holding(thread_id), thread_id, registry.loader)
    )


def side_of(history: History, tip: Step) -> Side:
    """Any two runs have other thread ids."""
    info = run_in(history.database, history.thread_id)
    if info is None or RECORDED in info.origin:
        return Side(history, tip)
    settings, _ = stored_settings(info.config, info.context)
    config = settings["config"]
    config["configurable"] = {
        name: one for name, one in config.get("configurable", {}).items() if name != "thread_id"
    }
    return Side(history, tip, {name: part for name, part in config.items() if part}, settings["context"])


def stored_history(database: Database, thread_id: str, loader: Loader) -> History:
    """With its graph, if that can be loaded."""
    info, history = run_in(database, thread_id), Runs.in_database(database).history(thread_id)
    if info:
        with suppress(LoopscopeError):
            target = loader.origin_of(info)
            target.close()
            history.use(target.graph)
    history.head()
    return history
