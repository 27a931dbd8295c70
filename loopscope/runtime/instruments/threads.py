"""Follows a task's work onto other threads, and gives each piece of it a lane."""

import itertools
import sys
import threading
from collections.abc import Callable, Sized
from concurrent.futures import ThreadPoolExecutor
from contextvars import Context
from functools import cache, partial, wraps
from typing import Any

from langchain_core.runnables import config as runnable_config
from langchain_core.tracers import context as tracer_context

from loopscope.compat.patches import ability, method_of
from loopscope.runtime.event_loop import ThreadPerCall
from loopscope.runtime.imports import after_import
from loopscope.runtime.instruments.scopes import Scope, current_scope, run_in
from loopscope.runtime.outside.callers import (
    Origin,
    Role,
    is_a_call_of_the_users,
    is_langgraphs_own,
    origin_of,
    role_of,
)

on_a_stray_call: list[Callable[[], object]] = []  # each hears of a model or tool that is called in no scope


class _CurrentRecorder:
    """LangChain asks this for a handler as anything begins."""

    def get(self) -> Any:
        if scope := current_scope():
            return scope.recorder.for_calls_alone
        if on_a_stray_call and is_a_call_of_the_users(sys._getframe(1)):
            for hear in list(on_a_stray_call):
                hear()
        return None


@cache
def follow_work(recorder_class: Any) -> None:
    """From now on, a call is heard of even if it has callbacks of its own, or is made on another thread."""
    with ability("A model or tool that is given callbacks of its own is not recorded."):
        tracer_context.register_configure_hook(_CurrentRecorder(), False, recorder_class)  # type: ignore[arg-type]
    with ability("A model or tool that is called on another thread may not be recorded."):
        # This one runs work in a copy of the context, so the lane goes inside.
        copying: Any = runnable_config.ContextThreadPoolExecutor
        plain: Any = ThreadPoolExecutor
        own: Any = ThreadPerCall
        submits = [
            _with_lanes(method_of(kind, "submit"), copying, kind is copying) for kind in (copying, plain, own)
        ]
        copying.map = _mapping_in_lanes(method_of(copying, "map"))
        copying.submit, plain.submit, own.submit = submits
        threading.Thread.start = _starting_in_a_lane(threading.Thread.start)  # type: ignore[method-assign]
        after_import("multiprocessing.pool", lambda module: _follow_the_older_pool(module.ThreadPool))


def _lane(scope: Scope) -> str:
    return f"#{next(scope.lanes)}"


def _mapping_in_lanes(map_: Any) -> Any:
    @wraps(map_)
    def map_in_lanes(self: Any, /, *given: Any, **named: Any) -> Any:
        has_several = len(given) > 1 and isinstance(given[1], Sized) and len(given[1]) > 1
        if not (has_several and (scope := current_scope())):
            return map_(self, *given, **named)
        work, *lists = given
        lanes = [_lane(scope) for _ in range(len(lists[0]))]
        return map_(self, partial(run_in, scope), lanes, itertools.repeat(work), *lists, **named)

    return map_in_lanes


def _with_lanes(submit: Any, copying: type, copies_the_context: bool) -> Any:
    @wraps(submit)
    def submit_in_a_lane(self: Any, /, *given: Any, **named: Any) -> Any:
        is_its_turn = given and isinstance(self, copying) is copies_the_context
        if not (is_its_turn and _runs_work_as_it_is(type(self)) and (scope := current_scope())):
            return submit(self, *given, **named)
        caller, (work, *arguments) = sys._getframe(1), given
        if is_langgraphs_own(caller):  # how often it does so depends on how the graph is called
            return submit(self, *given, **named)
        # A served model does none of the real one's work, so that must not use up a lane.
        enter = partial(run_in, scope, None if origin_of(caller) is Origin.ASIDE else _lane(scope))
        # As to_thread has it.
        if type(work) is partial and type(getattr(work.func, "__self__", None)) is Context:
            return submit(self, partial(work.func, enter, *work.args, **work.keywords), *arguments, **named)
        return submit(self, enter, *given, **named)

    return submit_in_a_lane


def _runs_work_as_it_is(pool: type) -> bool:
    """From Python 3.14 a pool may hand its work on, as InterpreterPoolExecutor does. No scope can follow."""
    before_the_base = pool.__mro__[: pool.__mro__.index(ThreadPoolExecutor)]
    return not any("prepare_context" in vars(kind) for kind in before_the_base)


def _starting_in_a_lane(start: Any) -> Any:
    @wraps(start)
    def start_in_a_lane(thread: Any) -> None:
        """One that a library starts is likely to serve others too."""
        if (scope := current_scope()) and role_of(sys._getframe(1)) is Role.USER and not thread.ident:
            lane, run = _lane(scope), thread.run

            def run_in_a_lane() -> None:
                del thread.run
                run_in(scope, lane, run)

            thread.run = run_in_a_lane
        start(thread)

    return start_in_a_lane


def _follow_the_older_pool(pool: Any) -> None:
    def applying(method: Any) -> Any:
        @wraps(method)
        def apply(self: Any, func: Any, *more: Any, **named: Any) -> Any:
            scope = current_scope()
            return method(self, partial(run_in, scope, _lane(scope), func) if scope else func, *more, **named)

        return apply

    def mapping(method: Any) -> Any:
        @wraps(method)
        def map_(self: Any, func: Any, iterable: Any, *more: Any, **named: Any) -> Any:
            if (scope := current_scope()) is None:
                return method(self, func, iterable, *more, **named)
            lane, is_starred = _lane(scope), method.__name__.startswith("star")

            def work(*given: Any) -> Any:
                number, item = given if is_starred else given[0]
                return run_in(scope, f"{lane}.{number}", func, *(item if is_starred else [item]))

            return method(self, work, enumerate(iterable), *more, **named)

        return map_

    pool.apply_async = applying(pool.apply_async)  # which `apply` calls
    for name in ("map", "map_async", "starmap", "starmap_async", "imap", "imap_unordered"):
        setattr(pool, name, mapping(getattr(pool, name)))
