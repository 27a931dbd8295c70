"""Finds the part of a value that a checkpoint cannot hold."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from langgraph.types import Interrupt, Send

from loopscope.runtime.instruments.mirrors import Field, Path, path_text
from loopscope.values.plain import fields_of

_DEEPEST = 50


def unsaved_among(
    writes: Iterable[tuple[str, Any]], task_id: str, pack: Callable[[Any], object]
) -> dict[str, str] | None:
    """As `Failure.unsaved` has it. None if every value can be packed."""

    def fails(value: Any) -> bool:
        try:
            pack(value)
        except Exception:
            return True
        return False

    for channel, value in writes:
        if fails(value):
            path, kind = _innermost(value, fails, ())
            return {
                "task_id": task_id,
                "channel": channel,
                "place": path_text("", path),
                "kind": kind,
            }
    return None


def _innermost(value: Any, fails: Callable[[Any], bool], around: tuple[int, ...]) -> tuple[Path, str]:
    if id(value) in around:
        return (), f"{type(value).__name__} that holds itself"
    for name, part in _parts(value) if len(around) < _DEEPEST else ():
        if fails(part):
            path, kind = _innermost(part, fails, (*around, id(value)))
            return (name, *path), kind
    return (), "number beyond 64 bits" if type(value) is int else type(value).__name__


def _parts(value: Any) -> Iterator[tuple[Any, Any]]:
    if isinstance(value, Send):
        yield Field("arg"), value.arg
    elif isinstance(value, Interrupt):
        yield Field("value"), value.value
    elif isinstance(value, list | tuple | set | frozenset | deque):
        yield from enumerate(value)
    elif isinstance(value, dict):
        yield from value.items()
    else:
        yield from ((Field(name), part) for name, part in (fields_of(value) or {}).items())
