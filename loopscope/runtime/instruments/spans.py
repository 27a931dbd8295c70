"""Begins and ends the spans of one stream, and knows which of them some code is running in."""

import itertools
import time
from collections.abc import Callable
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any, TypeVar
from uuid import UUID

from langgraph.errors import GraphBubbleUp, GraphInterrupt, ParentCommand

from loopscope.model.errors import summary_of
from loopscope.model.events import StreamEvent
from loopscope.model.spans import Span
from loopscope.runtime.instruments.scopes import current_scope
from loopscope.runtime.instruments.values import StreamValues

S = TypeVar("S", bound=Span)
_TURN = 1  # the id of a stream's first span
_innermost: ContextVar["Inside | None"] = ContextVar("loopscope_span", default=None)


@dataclass
class Inside:
    """A span that code runs in, and that LangChain's callbacks do not give as the parent of its calls."""

    spans: "Spans"
    span: Span
    outer: "Inside | None"
    ended: bool = False


def innermost() -> Inside | None:
    """Work may begin in its caller's context and end in a copy of it, so the variable cannot be reset."""
    inside = _innermost.get()
    while inside and inside.ended:
        inside = inside.outer
    return inside


def current_spans() -> "Spans | None":
    """Of the stream that this code runs in, if it is being recorded."""
    scope = current_scope()
    return scope.recorder.spans if scope else None


class Spans:
    """Owns the ids of a stream's spans."""

    def __init__(self, emit: Callable[[StreamEvent], None], values: StreamValues) -> None:
        self.values = values
        self.of_runs: dict[UUID | None, int] = {}  # the innermost span of each of LangChain's open runs
        self._emit = emit
        self._ids = itertools.count(_TURN + 1)
        self._turn: Span | None = None

    def begin_turn(self, given: dict[str, Any], **fields: Any) -> None:
        links = {name: self.values.link(value) for name, value in given.items()}
        self._turn = Span(
            id=_TURN, kind="turn", input=self.values.shown(links), **{"started": time.time(), **fields}
        )
        self._emit(self._turn)

    def note_result(self, result: dict[str, Any]) -> None:
        """The host ends the turn, since it alone knows how, and must if this process dies."""
        if self._turn:
            links = {name: self.values.link(value) for name, value in result.items()}
            self._emit(self._turn.changed(output=self.values.shown(links)))

    def begin(self, form: type[S], name: str, parent_run: UUID | None = None, **fields: Any) -> S:
        """Ids grow inward, so of the spans that are known to be around it, the newest is its parent."""
        scope, inside = current_scope(), innermost()
        scope = scope if scope and scope.recorder.spans is self else None
        parent = max(
            self.of_runs.get(parent_run, _TURN),
            scope.span if scope else _TURN,
            inside.span.id if inside and inside.spans is self else _TURN,
        )
        known: dict[str, Any] = {"task": scope.task, "node": scope.node} if scope else {}
        span = form(
            id=next(self._ids), parent=parent, name=name, **{"started": time.time(), **known, **fields}
        )
        self._emit(span)
        return span

    def end(self, span: Span, error: BaseException | None = None, **fields: Any) -> None:
        ending = {"seconds": time.time() - span.started, **_ending(error), **fields}
        self._emit(span.changed(**ending))

    def end_unwound(self, span: Span) -> None:
        """One that was refused has its error already."""
        self.end(span, status="error" if span.error else "cut_off")

    def enter(self, kind: str, name: str, given: Any, run: UUID | None = None) -> Inside:
        """Until it is left, it is the parent of what this code calls."""
        span = self.begin(Span, name, run, kind=kind, input=self.values.shown(given))
        _innermost.set(inside := Inside(self, span, innermost()))
        return inside

    def leave(self, inside: Inside, result: Any, error: BaseException | None = None, **fields: Any) -> None:
        inside.ended = True
        output = None if error and result is None else self.values.shown(result)
        self.end(inside.span, error, output=output, **fields)


def _ending(error: BaseException | None) -> dict[str, Any]:
    if error is None or isinstance(error, ParentCommand):
        return {"status": "ok"}
    if isinstance(error, GraphBubbleUp):
        return {"status": "waiting" if isinstance(error, GraphInterrupt) else "cut_off"}
    return {"status": "error", "error": summary_of(error)}
