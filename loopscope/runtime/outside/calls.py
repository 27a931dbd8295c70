"""A call of a retriever, of embeddings, of a store or over HTTP, while it runs."""

import time
from collections.abc import Callable
from types import FrameType
from typing import Any

from langgraph.errors import GraphBubbleUp

from loopscope.compat.calls import Known
from loopscope.model.spans import OutsideSpan
from loopscope.runtime.instruments.requests import raised_of
from loopscope.runtime.instruments.scopes import Scope, current_scope, scope_in_its_lane
from loopscope.runtime.outside.callers import Origin, origin_of


class OutsideCall:
    """Owns one span. While it is entered, the real thing is called, and what that calls is inside it."""

    def __init__(self, scope: Scope, subject: object, asked: Any, **fields: Any) -> None:
        self.scope = scope
        self._subject = subject
        spans = self._spans = scope.recorder.spans
        self.span = spans.begin(OutsideSpan, input=spans.values.exact(asked), place=scope.place, **fields)
        self.known: Known | None = None  # its outcome, if it is not to be made
        self.is_online = False  # in a served stream: the host has said that it is to be made
        self._has_ended = False

    def __enter__(self) -> None:
        if (outcomes := self.scope.recorder.outcomes) and not self.span.is_inner:
            try:
                outcomes.of_an_outside_call(self)
            except GraphBubbleUp:
                self._spans.end_unwound(self.span)
                raise
        inside = self._inside = self.scope.enter(None)
        inside.span, inside.subject, inside.online = self.span.id, self._subject, self.is_online

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        self._inside.end()
        if error:
            self._end(error, raised=self._spans.values.exact(raised_of(error)))

    def end(self, result: Any, at: float | None = None, **fields: Any) -> None:
        if not self._has_ended:
            output = self._spans.values.result({"returned": result}, self.note_unrecorded)
            self._end(None, output=output, seconds=(at or time.time()) - self.span.started, **fields)

    def when_its_task_ends(self, then: Callable[[], object]) -> None:
        self.scope.when_ended(then)

    def _end(self, error: BaseException | None, **fields: Any) -> None:
        self._has_ended = True
        self._spans.end(self.span, error, **fields)

    def note_unrecorded(self, what: str) -> None:
        if self.scope.notebook and not self.span.is_inner:
            self.scope.notebook.note_unrecorded(f"{what} of {self.span.name}", self.scope.innermost_tool())


def place_of_a_call(caller: FrameType) -> tuple[Scope | None, bool]:
    """Its scope, if it is made in a task, and whether it is part of something that a replay never runs."""
    if (scope := current_scope()) is None:
        return None, False
    is_inner = scope.is_in_a_call or origin_of(caller) not in (Origin.GRAPH, Origin.THREAD)
    return scope if is_inner else scope_in_its_lane(), is_inner
