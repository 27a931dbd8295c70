"""Hears of each call of `interrupt()`, under whatever name the caller has imported it.

Neither a callback nor a checkpoint tells of one whose exception is caught, nor of which one takes an answer.
"""

import sys
from collections.abc import Callable
from contextlib import suppress
from functools import cache, wraps
from types import CodeType, FrameType
from typing import Any

from langgraph._internal._constants import CONFIG_KEY_SCRATCHPAD
from langgraph.config import get_config
from langgraph.types import interrupt

from loopscope.compat.patches import ability, method_of


def answers_given() -> int:
    """How many of its questions the running task has been given answers for, by their ids."""
    return len(get_config()["configurable"][CONFIG_KEY_SCRATCHPAD].resume)


@cache
def hear_interrupts(hear: Callable[[FrameType, Any, str, int, list[Any]], None]) -> None:
    """`hear` is given a call's frame and question, its task's namespace, its number there, and the answers.

    `interrupt()` first takes that number from a counter, and then stores the answers up to its own. A thread
    that is overtaken in between cuts off another's answer, so `hear` must wait for nothing, not even a file.
    The list of answers grows if the call takes one that has no id.
    """
    with ability("Findings about interrupt() are off: its calls cannot be heard of."):
        from langgraph.pregel._algo import LazyAtomicCounter

        counter: Any = LazyAtomicCounter
        counter.__call__ = _hearing(method_of(counter, "__call__"), interrupt.__code__, hear)


def _hearing(count: Any, code: CodeType, hear: Callable[..., None]) -> Any:
    @wraps(count)
    def counting(*given: Any, **named: Any) -> Any:
        number, frame = count(*given, **named), sys._getframe(1)
        if frame.f_code is code:
            with suppress(Exception):  # the user's question is asked, whatever becomes of the note
                known = frame.f_locals
                hear(
                    frame, known["value"], known["conf"]["checkpoint_ns"], number, known["scratchpad"].resume
                )
        return number

    return counting
