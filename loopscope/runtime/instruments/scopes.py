"""Where in a run some code is running: in which task, which tool, and which lane of parallel work.

A call's **place** lists these, outermost first: `research[2]` for the third task that was sent or called,
`search(id)` for a tool, and `#1` for the second lane. It is the same each time that a graph runs, so it tells
apart equal requests that are made at once.
"""

import asyncio
import itertools
import threading
from collections.abc import Callable, Iterator
from contextvars import Context, ContextVar
from typing import Any

from loopscope.runtime.outside.notebook import Notebook

_current: ContextVar["Scope | None"] = ContextVar("loopscope_scope", default=None)


class Scope:
    """Holds one part of a place. It becomes the current scope as it is made."""

    def __init__(self, outer: "Scope | None", label: str | None, recorder: Any, task: str, node: str) -> None:
        """One without a label is the inside of a call that is served as a whole, such as a retriever's."""
        self.outer = outer = outer if outer and outer.recorder is recorder else None
        self.place: list[str] = [*(outer.place if outer else ()), *([] if label is None else [label])]
        self.recorder: Any = recorder
        self.task = task  # the namespace of the innermost task
        self.node = node
        self.span: int = outer.span if outer else 0  # of the innermost task or call
        self.notebook: Notebook | None = outer.notebook if outer else None  # of that task, as is the next
        self.task_depth: int = outer.task_depth if outer else 0  # how long its place is
        self.is_in_a_call: bool = label is None or bool(outer and outer.is_in_a_call)
        self.subject: object = None  # of a scope without a label: the store or the like that was called
        self.ended = self.ran_a_graph = False
        self.cancelled_on: int | None = None  # of a task that was cancelled: the thread of its event loop
        self.online = 0  # in a served stream: how many real calls are being made here
        self.tool: tuple[str, str | None] | None = None  # of a tool's scope: its name and its call's id
        self.run_id: Any = None  # of a tool's scope too, as is the next
        self.effects: list[Any] = []
        self.interrupts: list[Any] = []  # of a task's scope: see `instruments.interrupts`
        self.lanes = itertools.count()
        self.coroutine = _running_coroutine()
        self._at_the_end: list[Callable[[], object]] = []
        _current.set(self)

    def enter(self, label: str | None) -> "Scope":
        return Scope(self, label, self.recorder, self.task, self.node)

    def begin_a_task(self, notebook: Notebook) -> None:
        self.notebook, self.task_depth, self.is_in_a_call = notebook, len(self.place), False

    def end(self) -> None:
        while self._at_the_end:
            self._at_the_end.pop()()  # the newest first, so that a task sends its notebook last
        self.ended = True

    def when_ended(self, then: Callable[[], object]) -> None:
        """Once the innermost tool or task has."""
        (self.innermost_tool() or list(self.within_its_task())[-1])._at_the_end.append(then)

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

    def within_its_task(self) -> Iterator["Scope"]:
        return itertools.takewhile(lambda scope: scope.notebook is self.notebook, self.chain())

    def note_unrecorded(self, what: str) -> None:
        """Something that a replay cannot serve, although it serves this tool."""
        if self.notebook and self.tool and self.outer:
            self.notebook.note_unrecorded(f"{what} of {self.tool[0]}", self.outer.innermost_tool())

    def innermost_tool(self) -> "Scope | None":
        return next((scope for scope in self.within_its_task() if scope.tool), None)


def scope_in(context: Context) -> Scope | None:
    """For another thread than the one that runs in that context."""
    scope = context.get(_current)
    return next((one for one in scope.chain() if not one.ended), None) if scope else None


def current_scope() -> Scope | None:
    """Work may begin in its caller's context and end in a copy of it, so the variable cannot be reset.

    Cancelling a task does not stop a thread that works for it, and what that thread does is still the task's.
    """
    found = scope = _current.get()
    while scope:
        if scope.cancelled_on and scope.cancelled_on != threading.get_ident():
            break
        found, scope = scope.outer if scope.ended else found, scope.outer
    return found


def scope_in_its_lane() -> Scope | None:
    """Coroutines that are gathered start in order, so each is given the next lane when it is first seen."""
    scope = current_scope()
    is_new = scope and _running_coroutine() not in (scope.coroutine, None)
    return scope.enter(f"#{next(scope.lanes)}") if scope and is_new else scope


def _running_coroutine() -> int | None:
    return id(asyncio.current_task()) if asyncio._get_running_loop() else None


def run_in(scope: Scope, label: str | None, work: Callable[..., Any], /, *given: Any, **named: Any) -> Any:
    """On a thread that may go on to work for others."""
    before = _current.set(None)
    scope.enter(label)
    try:
        return work(*given, **named)
    finally:
        _current.reset(before)


def note_a_graph_here() -> None:
    """One that is resumed at its end runs no task, and still was run by each tool around it."""
    if scope := current_scope():
        scope.note_a_graph()
