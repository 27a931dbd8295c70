"""Notes each call of `interrupt()` that a task makes, and what comes of it."""

import traceback
from collections.abc import Iterator
from dataclasses import replace
from types import FrameType
from typing import Any

from langgraph.errors import GraphInterrupt

from loopscope.compat.interrupts import hear_interrupts
from loopscope.files.sources import is_library_file, short_path
from loopscope.records.interrupts import InterruptCall
from loopscope.runtime.recording.describing import describe_variables
from loopscope.runtime.recording.scopes import Scope, current_scope

_LONGEST_QUESTION = 500


def listen() -> None:
    hear_interrupts(_note)


def _note(frame: FrameType, question: Any, number: int, is_answered: bool) -> None:
    if (inner := current_scope()) is None:
        return
    scopes = [scope for scope in inner.chain() if scope.task == inner.task]
    tool, call_id = next((scope.tool for scope in scopes if scope.tool), (None, None))
    file, line = _caller(frame)
    text = describe_variables({"": question})[""][:_LONGEST_QUESTION]
    call = InterruptCall(number, text, "answered" if is_answered else "lost", tool, call_id, file, line)
    scopes[-1].interrupts.append((frame, call))


def _caller(frame: FrameType) -> tuple[str | None, int | None]:
    """The user's own line. A middleware of a library's has none, and the search ends with the task."""
    for outer, line in traceback.walk_stack(frame.f_back):
        if not is_library_file(outer.f_code.co_filename):
            return short_path(outer.f_code.co_filename), line
        if outer.f_globals.get("__name__", "").startswith("langgraph.pregel"):
            break
    return None, None


def interrupts_of(task: Scope, error: BaseException | None) -> list[dict[str, Any]]:
    """Once the task has ended, with the exception that ended it."""
    noted, task.interrupts = task.interrupts, []
    if not noted:
        return []
    raised = {frame: cause for cause in _causes(error) for frame, _ in traceback.walk_tb(cause.__traceback__)}
    calls = []
    for frame, call in noted:
        if call.outcome == "answered":
            calls.append(call)
        elif isinstance(error, GraphInterrupt):
            calls.append(replace(call, outcome="asked") if raised.get(frame) is error else call)
        else:
            calls.append(replace(call, outcome="caught") if error is None or frame in raised else call)
    return [vars(call) for call in calls]


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    seen = set()
    while error is not None and id(error) not in seen:
        seen.add(id(error))
        yield error
        error = error.__cause__ or error.__context__
