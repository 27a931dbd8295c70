"""Finds where the code of a task is at this moment. Nothing is kept for this while a graph runs."""

import asyncio
import gc
import sys
import threading
import traceback
from collections.abc import Iterator
from contextvars import Context
from functools import partial
from types import BuiltinMethodType, FrameType
from typing import Any

from loopscope.files.sources import is_library_file
from loopscope.model.commands import Stack
from loopscope.runtime.instruments.failures import frames_of_running_code
from loopscope.runtime.instruments.scopes import Scope, scope_in

_Places = list[tuple[FrameType, int]]  # outermost first
_MOST_STACKS = 20


def stacks_of(task: str, tool: tuple[str, str | None] | None) -> list[Stack]:
    """Those with the user's own code come first."""

    def is_wanted(scope: Scope | None, places: _Places) -> bool:
        if not task:
            return any(frame.f_globals.get("__name__", "").startswith("langgraph.") for frame, _ in places)
        in_a_tool = scope and scope.innermost_tool()
        is_its_tool = tool is None or bool(in_a_tool and in_a_tool.tool == tuple(tool))
        return scope is not None and scope.task == task and is_its_tool

    found = [
        Stack(name, frames_of_running_code(places))
        for name, scope, places in (*_threads(), *_coroutines())
        if is_wanted(scope, places)
    ]
    found.sort(key=lambda stack: not any(frame["user"] for frame in stack.frames))
    return found[:_MOST_STACKS]


def _threads() -> Iterator[tuple[str, Scope | None, _Places]]:
    names = {thread.ident: thread.name for thread in threading.enumerate()}
    for ident, innermost in sys._current_frames().items():
        if ident != threading.get_ident():
            places = list(traceback.walk_stack(innermost))
            scopes = (scope for frame, _ in places for scope in _scopes_held_by(frame))
            yield f"thread {names.get(ident, ident)}", next(scopes, None), places[::-1]


def _scopes_held_by(frame: FrameType) -> Iterator[Scope]:
    """Python does not say which context another thread is in, but the frame that entered it holds it."""
    if not is_library_file(frame.f_code.co_filename):
        return
    for value in map(_context_of, list(frame.f_locals.values())):
        if scope := scope_in(value) if type(value) is Context else value if type(value) is Scope else None:
            yield scope


def _context_of(value: Any) -> Any:
    """That in which a thread pool or an event loop runs a piece of work. Any other value is given back."""
    if type(value).__name__ == "_WorkItem":
        value = getattr(value, "fn", None) or value.task[0]  # the second from Python 3.14
    if type(value) is asyncio.Handle:
        return getattr(value, "_context", None)
    if type(value) is partial:
        value = value.func
    return value.__self__ if type(value) is BuiltinMethodType else value


def _coroutines() -> Iterator[tuple[str, Scope | None, _Places]]:
    """asyncio lists the tasks of one loop, and gives a task's context only from Python 3.12."""
    for one in gc.get_objects():
        if issubclass(type(one), asyncio.Task) and not one.done():
            scopes = (scope_in(held) for held in gc.get_referents(one) if type(held) is Context)
            yield f"coroutine {one.get_name()}", next(scopes, None), list(_awaited(one.get_coro()))


def _awaited(coroutine: Any) -> Iterator[tuple[FrameType, int]]:
    while frame := getattr(coroutine, "cr_frame", None) or getattr(coroutine, "gi_frame", None):
        yield frame, frame.f_lineno
        coroutine = getattr(coroutine, "cr_await", None) or getattr(coroutine, "gi_yieldfrom", None)
