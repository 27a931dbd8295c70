"""Hears of each call of `interrupt()`, under whatever name the caller has imported it.

Neither a callback nor a checkpoint tells of one whose exception is caught, nor of which one takes an answer.
"""

import sys
from collections.abc import Callable
from contextlib import suppress
from functools import cache, wraps
from types import FrameType
from typing import Any

from langgraph.pregel._algo import LazyAtomicCounter
from langgraph.types import interrupt


@cache
def hear_interrupts(hear: Callable[[FrameType, Any, int, bool], None]) -> None:
    """`hear` is given the call's frame, its question, its number in its task, and whether it has an answer.

    The first thing that `interrupt()` does is to take that number from a counter.
    """
    count, code = LazyAtomicCounter.__call__, interrupt.__code__

    @wraps(count)
    def counting(counter: Any) -> int:
        number, frame = count(counter), sys._getframe(1)
        if frame.f_code is code:
            with suppress(Exception):  # the user's question is asked, whatever becomes of the note
                notes = frame.f_locals["scratchpad"]
                is_next = number == len(notes.resume) and notes.get_null_resume(False) is not None
                hear(frame, frame.f_locals["value"], number, is_next or number < len(notes.resume))
        return number

    LazyAtomicCounter.__call__ = counting  # type: ignore[method-assign, assignment]
