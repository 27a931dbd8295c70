"""Where in a run some code is running: in which task, which tool, and which lane of parallel work.

A call's **place** lists these, outermost first: `research[2]` for the third task that was sent or called,
`search(id)` for a tool, and `#1` for the second lane. It is the same each time that a graph runs, so it tells
apart equal requests that are made at once.
"""

import asyncio
import itertools
from collections.abc import Callable, Iterator, Sized
from concurrent.futures import ThreadPoolExecutor
from contextvars import ContextVar
from functools import cache, partial, wraps
from typing import Any

from langchain_core.runnables import config as runnable_config
from langchain_core.tracers import context as tracer_context

from loopscope.compat.patches import ability, method_of

_current: ContextVar["Scope | None"] = ContextVar("loopscope_scope", default=None)


class Scope:
    """Holds one part of a place. It becomes the current scope as it is made."""

    def __init__(self, outer: "Scope | None", label: str, recorder: Any, task: str, node: str) -> None:
        self.outer = outer if outer and outer.recorder is recorder else None
        self.place: list[str] = [*self.outer.place, label] if self.outer else [label]
        self.recorder: Any = recorder
        self.task = task  # the namespace of the innermost task
        self.node = node
        self.span: int = self.outer.span if self.outer else 0  # of the innermost task or tool
        self.ended = self.ran_a_graph = False
        self.tool: tuple[str, str | None] | None = None  # of a tool's scope: its name and its call's id
        self.run_id: Any = None  # of a tool's scope too
        self.interrupts: list[Any] = []  # of a task's scope: see `recording.interrupts`
        self.lanes = itertools.count()
        self.coroutine = _running_coroutine()
        _current.set(self)

    def enter(self, label: str) -> "Scope":
        return Scope(self, label, self.recorder, self.task, self.node)

    def note_a_graph(self) -> None:
        """A task has begun here, so each tool around it runs a graph."""
        for scope in self.chain():
            scope.ran_a_graph = True

    def chain(self) -> Iterator["Scope"]:
        """Itself, then each scope around it."""
        scope: Scope | None = self
        while scope:
            yield scope
            scope = scope.outer


def current_scope() -> Scope | None:
    """Work may begin in its caller's context and end in a copy of it, so the variable cannot be reset."""
    found = scope = _current.get()
    while scope:
        found, scope = scope.outer if scope.ended else found, scope.outer
    return found


def scope_in_its_lane() -> Scope | None:
    """Coroutines that are gathered start in order, so each is given the next lane when it is first seen."""
    scope = current_scope()
    is_new = scope and _running_coroutine() not in (scope.coroutine, None)
    return scope.enter(f"#{next(scope.lanes)}") if scope and is_new else scope


def _running_coroutine() -> int | None:
    return id(asyncio.current_task()) if asyncio._get_running_loop() else None


class _CurrentRecorder:
    def get(self) -> Any:
        scope = current_scope()
        return scope and scope.recorder.for_calls_alone


@cache
def follow_work(recorder_class: Any) -> None:
    """From now on, a call is heard of even if it has callbacks of its own, or is made in a thread pool."""
    with ability("A model or tool that is given callbacks of its own is not recorded."):
        tracer_context.register_configure_hook(_CurrentRecorder(), False, recorder_class)  # type: ignore[arg-type]
    with ability("A model or tool that is called in a thread pool may not be recorded."):
        # This one runs work in a copy of the context, so the lane goes inside.
        copying: Any = runnable_config.ContextThreadPoolExecutor
        plain: Any = ThreadPoolExecutor
        submits = [
            _with_lanes(method_of(kind, "submit"), copying, kind is copying) for kind in (copying, plain)
        ]
        copying.map = _mapping_in_lanes(method_of(copying, "map"))
        copying.submit, plain.submit = submits


def _mapping_in_lanes(map_: Any) -> Any:
    @wraps(map_)
    def map_in_lanes(self: Any, /, *given: Any, **named: Any) -> Any:
        has_several = len(given) > 1 and isinstance(given[1], Sized) and len(given[1]) > 1
        if not (has_several and (scope := current_scope())):
            return map_(self, *given, **named)
        work, *lists = given
        lanes = [next(scope.lanes) for _ in range(len(lists[0]))]
        return map_(self, partial(_in_lane, scope), lanes, itertools.repeat(work), *lists, **named)

    return map_in_lanes


def _with_lanes(submit: Any, copying: type, copies_the_context: bool) -> Any:
    @wraps(submit)
    def submit_in_a_lane(self: Any, /, *given: Any, **named: Any) -> Any:
        is_its_turn = given and isinstance(self, copying) is copies_the_context
        if is_its_turn and _runs_work_as_it_is(type(self)) and (scope := current_scope()):
            return submit(self, _in_lane, scope, next(scope.lanes), *given, **named)
        return submit(self, *given, **named)

    return submit_in_a_lane


def _runs_work_as_it_is(pool: type) -> bool:
    """From Python 3.14 a pool may hand its work on, as InterpreterPoolExecutor does. No scope can follow."""
    before_the_base = pool.__mro__[: pool.__mro__.index(ThreadPoolExecutor)]
    return not any("prepare_context" in vars(kind) for kind in before_the_base)


def _in_lane(scope: Scope, lane: int, work: Callable[..., Any], /, *given: Any, **named: Any) -> Any:
    before = _current.set(None)
    scope.enter(f"#{lane}")
    try:
        return work(*given, **named)
    finally:
        _current.reset(before)
