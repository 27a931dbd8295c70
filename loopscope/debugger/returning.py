"""Gets back to a step inside a subgraph that has returned, so that it can be edited.

LangGraph would drop an edit there. So the step of the root graph starts over with every call served, until
the subgraph stands at a twin of the step: one with the same state. The edits that led to the step are made
again on the way.
"""

from dataclasses import replace
from typing import Any

from loopscope.debugger.drive import Drive
from loopscope.debugger.goals import ANY_STEP
from loopscope.debugger.position import Position
from loopscope.debugger.repetition import SERVED, repetition_for
from loopscope.debugger.ways import Way, edits_up_to, restart_warnings
from loopscope.history.history import History
from loopscope.model.edits import ChangeMessage, DropMessage, Edit
from loopscope.model.errors import LoopscopeError
from loopscope.model.steps import Step

PASSES_BREAKPOINTS = "On the way back to this step, plain nodes run again, and no breakpoint stops them."


def return_warnings(history: History, step: Step) -> list[str]:
    restarts = restart_warnings(history, history.root_of(step), kept=_edits_before(history, step))
    return [*restarts, PASSES_BREAKPOINTS, SERVED]


def return_to(history: History, drive: Drive, position: Position, step: Step) -> Step:
    """Gives the twin, at which the run is then held. No model and no tool is called on the way."""
    root = history.root_of(step)
    served = repetition_for(history, way := Way(root, afresh=True), step)
    assert served
    served.is_strict = True

    def reach(old: Step, way: Way) -> Step:
        if (way.step.path, way.step.number) == (old.path, old.number):  # the edit that was just made again
            return way.step
        wanted = served.state_to_return_to(old)
        stop = drive.resume(way, ANY_STEP, way.step, repetition=served)
        while stop.path and stop.reason in ("step", "breakpoint") and not (drive.pausing or drive.cancelling):
            here = history.step(stop.checkpoint_id or "")
            if (here.path, here.number) == (old.path, old.number) and served.is_at(wanted, here):
                return here
            stop = drive.go_on(ANY_STEP, here)
        position.arrive(stop)
        raise LoopscopeError(
            f"Nothing was edited. The subgraph in {step.path[0]} had returned, and when it was run again it "
            "did not come back to this step without a new call or an answer. Step into it, and edit while it "
            "is paused."
        )

    drive.close()
    try:
        for edit in _edits_before(history, step):
            before = history.step(edit.parent or "")
            twin = reach(before, way)
            drive.close()
            way = Way(drive.commit(drive.plan(twin, *served.edit_again(edit, before, twin))))
        return reach(step, way)
    finally:
        served.is_strict = False


def _edits_before(history: History, step: Step) -> list[Step]:
    """Those that led to it within its step of the root graph, in order."""
    return [one for outer in history.enclosing(step)[-2::-1] for one in edits_up_to(history, outer)]


def edit_for(history: History, edit: Edit, step: Step, twin: Step) -> Edit:
    """The twin's messages may have other ids."""
    if not isinstance(edit, ChangeMessage | DropMessage):
        return edit
    old, new = ([message.id for message in history.snapshot(one).messages] for one in (step, twin))
    ids: dict[Any, Any] = dict(zip(old, new))
    return replace(edit, message=ids.get(edit.message, edit.message))
