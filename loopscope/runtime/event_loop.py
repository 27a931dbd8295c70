"""The one event loop on which async graphs and factories run.

Async clients stay bound to the loop that first used them, and a project's clients outlive a run, so
every run shares this loop.
"""

import asyncio
import contextlib
import threading
from collections.abc import Callable, Coroutine
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cache
from typing import Any, TypeVar

T = TypeVar("T")
_starting = threading.Lock()


class ThreadPerCall(ThreadPoolExecutor):
    """Paused subgraphs each block a thread: a bounded pool would fill up, and would keep idle threads."""

    def submit(self, fn: Callable[..., T], /, *args: Any, **kwargs: Any) -> Future[T]:
        future: Future[T] = Future()

        def call() -> None:
            if future.set_running_or_notify_cancel():
                try:
                    future.set_result(fn(*args, **kwargs))
                except BaseException as error:
                    future.set_exception(error)

        threading.Thread(target=call, name="loopscope-call", daemon=True).start()
        return future


@cache
def _start() -> asyncio.AbstractEventLoop:
    loop = asyncio.new_event_loop()
    loop.set_default_executor(ThreadPerCall())

    def serve() -> None:
        while True:
            # asyncio hands sys.exit() to the awaiting task and also lets it out of the loop.
            with contextlib.suppress(SystemExit, KeyboardInterrupt):
                loop.run_forever()

    threading.Thread(target=serve, name="loopscope-loop", daemon=True).start()
    return loop


def shared_loop() -> asyncio.AbstractEventLoop:
    with _starting:
        return _start()


def submit(coroutine: Coroutine[Any, Any, T]) -> Future[T]:
    return asyncio.run_coroutine_threadsafe(coroutine, shared_loop())
