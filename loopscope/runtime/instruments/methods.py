"""Gives a span to each use of a store or of embeddings. No callback tells of those."""

import inspect
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, wraps
from typing import Any

from langchain_core.embeddings import Embeddings
from langgraph.store.base import BaseStore

from loopscope.compat.patches import ability
from loopscope.runtime.instruments.requests import model_name
from loopscope.runtime.instruments.spans import Inside, current_spans, innermost


@dataclass(frozen=True)
class _Family:
    kind: str
    methods: tuple[str, ...]  # each has an async twin, whose name has an `a` in front
    name: Callable[[Any, str], str]  # of a span, from the object and the method
    result: Callable[[Any], Any]  # what is kept of that


def _sizes(vectors: Any) -> dict[str, int]:
    """The numbers themselves would take more room than all the rest of a run, and tell a reader nothing."""
    several = vectors if len(vectors) and hasattr(vectors[0], "__len__") else [vectors] * bool(len(vectors))
    return {"vectors": len(several), "dimensions": len(several[0]) if len(several) else 0}


_FAMILIES = {
    BaseStore: _Family(
        "store",
        ("get", "search", "put", "delete", "list_namespaces", "batch"),
        lambda store, method: method,
        lambda result: result,
    ),
    Embeddings: _Family(
        "embedding", ("embed_documents", "embed_query"), lambda model, method: model_name(model), _sizes
    ),
}


@cache
def listen() -> None:
    for base, family in _FAMILIES.items():
        with ability(f"Spans of the kind {family.kind} are not recorded."):
            _follow(base, family)
            _follow_new_subclasses(base, family)


def _follow(kind: Any, family: _Family) -> None:
    for method in family.methods:
        for name in (method, f"a{method}"):
            function = vars(kind).get(name)
            is_concrete = inspect.isfunction(function) and not hasattr(function, "__isabstractmethod__")
            if is_concrete and not hasattr(function, "loopscope_kind"):
                setattr(kind, name, _with_a_span(function, method, family))
    for subclass in kind.__subclasses__():
        _follow(subclass, family)


def _follow_new_subclasses(base: Any, family: _Family) -> None:
    def made(kind: type, /, **options: Any) -> None:
        super(base, kind).__init_subclass__(**options)
        _follow(kind, family)

    base.__init_subclass__ = classmethod(made)


def _with_a_span(function: Any, method: str, family: _Family) -> Any:
    def enter(subject: Any, given: Any, named: Any) -> Inside | None:
        """One method often calls another of the same object, which is no further use of it."""
        spans, around = current_spans(), innermost()
        if spans and not (around and around.subject is subject):
            with suppress(Exception):  # the method itself says what is wrong with its arguments
                arguments = list(inspect.signature(function).bind(subject, *given, **named).arguments.items())
                return spans.enter(family.kind, family.name(subject, method), dict(arguments[1:]), of=subject)
        return None

    def leave(inside: Inside, result: Any, error: BaseException | None) -> None:
        with suppress(Exception):
            result = None if error else family.result(result)
        inside.spans.leave(inside, result, error)

    def call(subject: Any, /, *given: Any, **named: Any) -> Any:
        if (inside := enter(subject, given, named)) is None:
            return function(subject, *given, **named)
        try:
            result = function(subject, *given, **named)
        except BaseException as error:
            leave(inside, None, error)
            raise
        leave(inside, result, None)
        return result

    async def acall(subject: Any, /, *given: Any, **named: Any) -> Any:
        if (inside := enter(subject, given, named)) is None:
            return await function(subject, *given, **named)
        try:
            result = await function(subject, *given, **named)
        except BaseException as error:
            leave(inside, None, error)
            raise
        leave(inside, result, None)
        return result

    traced: Any = wraps(function)(acall if inspect.iscoroutinefunction(function) else call)
    traced.loopscope_kind = family.kind
    return traced
