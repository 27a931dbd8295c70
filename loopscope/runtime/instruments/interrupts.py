"""Notes each call of `interrupt()` that a task makes, and what comes of it."""

import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from itertools import takewhile
from types import FrameType
from typing import Any, NamedTuple

from langgraph.errors import GraphInterrupt

from loopscope.compat.interrupts import hear_interrupts
from loopscope.files.sources import is_library_file, short_path
from loopscope.model.interrupts import InterruptCall, Outcome
from loopscope.model.namespaces import Namespace
from loopscope.runtime.instruments.descriptions import describe_variables
from loopscope.runtime.instruments.messages import copied
from loopscope.runtime.instruments.scopes import Scope, current_scope

_LONGEST_QUESTION = 500
_is_served = ContextVar("loopscope_served_interrupts", default=False)


class _Heard(NamedTuple):
    """A call as it is made. Whatever takes time is left until its task has ended."""

    frame: FrameType
    question: Any
    namespace: str
    number: int
    answers: list[Any]
    tool: tuple[str | None, str | None]
    callers: list[tuple[str, int]]
    is_served: bool


def listen() -> None:
    hear_interrupts(_note)


@contextmanager
def served() -> Iterator[None]:
    """The calls that are made meanwhile say nothing about the user's code."""
    before = _is_served.set(True)
    try:
        yield
    finally:
        _is_served.reset(before)


def _note(frame: FrameType, question: Any, namespace: str, number: int, answers: list[Any]) -> None:
    if (inner := current_scope()) is None:
        return
    scopes = [scope for scope in inner.chain() if scope.task == inner.task]
    tool = next((scope.tool for scope in scopes if scope.tool), (None, None))
    within = takewhile(_is_inside_the_task, traceback.walk_stack(frame.f_back))
    callers = [(outer.f_code.co_filename, line) for outer, line in within]
    kept = copied(question) if type(question) in (dict, list) else question  # the node may go on to change it
    heard = _Heard(frame, kept, namespace, number, answers, tool, callers, _is_served.get())
    scopes[-1].interrupts.append(heard)


def _is_inside_the_task(place: tuple[FrameType, int]) -> bool:
    return not place[0].f_globals.get("__name__", "").startswith("langgraph.pregel")


def interrupts_of(task: Scope, error: BaseException | None) -> list[dict[str, Any]]:
    """Once the task has ended, with the exception that ended it."""
    noted, task.interrupts = task.interrupts, []
    return [vars(_described(heard, error)) for heard in noted]


def _described(heard: _Heard, error: BaseException | None) -> InterruptCall:
    own = ((short_path(file), line) for file, line in heard.callers if not is_library_file(file))
    file, line = next(own, (None, None))  # a middleware of a library's has no line of the user's
    text = describe_variables({"": heard.question})[""][:_LONGEST_QUESTION]
    task = Namespace(heard.namespace).task_id
    return InterruptCall(heard.number, text, _outcome(heard, error), *heard.tool, file, line, task)


def _outcome(heard: _Heard, error: BaseException | None) -> Outcome:
    if heard.is_served:
        return "served"
    if heard.number < len(heard.answers):
        return "answered"
    raised = (
        cause
        for cause in _causes(error)
        if isinstance(cause, GraphInterrupt)
        and any(frame is heard.frame for frame, _ in traceback.walk_tb(cause.__traceback__))
    )
    own = next(raised, None)
    if isinstance(error, GraphInterrupt):
        return "asked" if own is error else "lost"
    return "caught" if error is None or own else "lost"


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    seen = set()
    while error is not None and id(error) not in seen:
        seen.add(id(error))
        yield error
        error = error.__cause__ or error.__context__
