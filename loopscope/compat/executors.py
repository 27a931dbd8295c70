"""Keeps a paused graph from using up the threads of an event loop's default executor."""

import asyncio
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

_lock = threading.Lock()


def executor_finder() -> Callable[[], Any]:
    """Called where a graph is invoked. It gives the executor later, since a loop makes its own on demand."""
    if loop := asyncio._get_running_loop():
        return lambda: getattr(loop, "_default_executor", None)
    thread: Any = threading.current_thread()
    is_under_to_thread = thread.name.startswith("asyncio_") and getattr(thread, "_args", None)
    return thread._args[0] if is_under_to_thread else lambda: None  # a weak reference to its executor


def lend_a_thread(executor: Any) -> Callable[[], None]:
    """Let it have one more, until the function that this gives is called."""
    if not isinstance(executor, ThreadPoolExecutor):
        return lambda: None
    with _lock, executor._shutdown_lock:
        executor._max_workers += 1
        if not (executor._shutdown or executor._work_queue.empty()):
            for _ in range(executor._max_workers):  # it counts threads as idle that have since found work
                executor._adjust_thread_count()

    def take_back() -> None:
        with _lock:
            executor._max_workers -= 1

    return take_back
