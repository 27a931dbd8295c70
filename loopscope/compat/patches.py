"""Patches what is private in a library, or gives up the one ability that needs it.

This is imported before the rest of the runtime, so it imports none of LangGraph.
"""

import ctypes
import gc
import inspect
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import wraps
from typing import Any

from loopscope.compat.versions import NEWEST_LANGGRAPH
from loopscope.model.errors import summary_of

# What a renamed or reshaped private name raises.
SIGNS_OF_A_CHANGE = (AttributeError, ImportError, KeyError, TypeError)
listeners: list[Callable[[str], None]] = []  # are told of each ability that is off. Without any, stderr is


@contextmanager
def ability(what_is_off: str) -> Iterator[None]:
    """If the patches in it cannot be made, that is said, and the program goes on."""
    try:
        yield
    except Exception as error:
        text = f"{what_is_off} {cause_of(error)}"
        for tell in listeners or [lambda text: print(f"loopscope: {text}", file=sys.stderr)]:
            tell(text)


def cause_of(error: Exception) -> str:
    cause = f"{summary_of(error).rstrip('.')}."
    if not isinstance(error, SIGNS_OF_A_CHANGE):
        return cause
    return (
        f"{cause} This LangGraph or LangChain is newer than the releases that Loopscope was tested on "
        f"(LangGraph up to {NEWEST_LANGGRAPH}), or has been changed. Upgrade Loopscope."
    )


def method_of(owner: type, name: str, *, is_async: bool = False) -> Any:
    """It must be an ordinary method, and of the kind that its replacement is."""
    method = inspect.getattr_static(owner, name, None)
    if not inspect.isfunction(method) or inspect.iscoroutinefunction(method) != is_async:
        raise AttributeError(f"{owner.__name__} has no {'async ' * is_async}method {name}")
    return method


def after_each_call(owner: type, name: str, then: Callable[[Any], None]) -> None:
    """`then` is given the object whose method has returned. It must not raise."""
    method = method_of(owner, name)

    @wraps(method)
    def followed(self: Any, /, *given: Any, **named: Any) -> Any:
        result = method(self, *given, **named)
        then(self)
        return result

    setattr(owner, name, followed)


def set_on_builtin_type(kind: type, name: str, value: Any) -> None:
    """A class that is written in C takes no attributes. Its own dict does, once its caches are told."""
    gc.get_referents(kind.__dict__)[0][name] = value
    ctypes.pythonapi.PyType_Modified(ctypes.py_object(kind))
