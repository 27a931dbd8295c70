"""A run's spans as an append-only list of entries, from which the browser draws the call tree."""

import time
from typing import Any, cast

from loopscope.history.history import History
from loopscope.model.call_tree import CallTree
from loopscope.model.program_messages import PLACEHOLDER
from loopscope.model.spans import ModelSpan, Span, ToolSpan
from loopscope.queries.span import SpanReader
from loopscope.queries.tree import Rows, SpanRow
from loopscope.sessions.pool import Pool
from loopscope.sessions.protocol import SpanEntry, Stored
from loopscope.sources.histories import keep_complete
from loopscope.stores.own.runs import RunInfo
from loopscope.stores.own.thread import OwnThread
from loopscope.values.shown import shown_values

_AT_LEAST = 40  # spans are described each time, so that a step's own come with it


class SpanLog:
    """The first entry for a span has all its fields, and a later one those that have changed."""

    def __init__(self, history: History, info: RunInfo, pool: Pool) -> None:
        self.entries: list[SpanEntry] = []
        self._history = history
        self._info = info
        self._pool = pool
        self._spans = history.journal.spans
        self._value = shown_values(history.stored.parts)
        self._tree = CallTree(self._spans, {}, [], self._value)
        self._rows = Rows(self._tree)
        self._reader = SpanReader(self._tree, lambda: history, lambda value: value)
        self._taken = 0  # of the table's changes
        self._steps_seen = self._revised = 0
        self._waiting: dict[int, None] = {}
        self._sent: dict[int, dict[str, Any]] = {}
        self._described: dict[int, Span] = {}  # as it was when its values were read

    @property
    def is_behind(self) -> bool:
        has_news = self._taken < len(self._spans.changes) or self._steps_seen < len(self._history.order)
        return has_news or self._revised < len(self._history.revised) or bool(self._waiting)

    def describe(self, deadline: float) -> None:
        changed = {id for new in self._news() for id in self._rows.take(self._spans[new])}
        self._waiting.update(dict.fromkeys(sorted(changed)))
        for done, id in enumerate(list(self._waiting)):
            if done >= _AT_LEAST and time.monotonic() > deadline:
                break
            self._describe(self._rows.row(id))
            del self._waiting[id]

    def _news(self) -> list[int]:
        """The ids of the spans that have come or changed."""
        steps, changes = self._history.order[self._steps_seen :], self._spans.changes[self._taken :]
        self._steps_seen, self._taken = self._steps_seen + len(steps), self._taken + len(changes)
        self._tree.steps.update((step.id, step.number) for step in steps)
        if isinstance(self._history.stored, OwnThread):
            return sorted(set(changes))
        revised, self._revised = self._revised, len(self._history.revised)
        if not steps and revised == self._revised:
            return []
        keep_complete(self._history, self._info)
        self._rows = Rows(self._tree)
        return sorted(self._spans)

    def _describe(self, row: SpanRow) -> None:
        span, known = row.span, self._sent.setdefault(row.span.id, {})
        fields: dict[str, Any] = {
            **row.data(),
            "id": span.id,
            "parent": span.parent,
            "folded": row.is_folded,
            "at": span.checkpoint_id,
            "started": span.started if span.is_timed else None,
        }
        if isinstance(span, ToolSpan):
            fields["call_id"] = span.call_id
        if isinstance(span, ModelSpan):
            beside = [call.id for call in self._history.journal.of(span.checkpoint_id, ModelSpan)]
            fields["position"] = beside.index(span.id) if span.id in beside else None
        if self._described.get(span.id) != span:
            self._described[span.id] = span
            fields |= self._values(row)
        if changed := {key: value for key, value in fields.items() if known.get(key) != value}:
            known.update(changed)
            self.entries.append(cast(SpanEntry, {"id": span.id, **changed}))

    def _values(self, row: SpanRow) -> dict[str, Stored | None]:
        span = row.span
        if span.kind == "node" and span.input is None and span.checkpoint_id not in self._tree.steps:
            return {}
        detail = self._reader.detail(row)
        values = {"input": detail.input, "output": detail.output}
        if isinstance(span, ToolSpan):  # what the function got is worth showing only where it is more
            arguments = detail.more["arguments"]
            received = None if _without_stand_ins(detail.input) == arguments else detail.input
            values |= {"input": arguments, "received": received, "question": detail.more.get("question")}
        return {name: None if one is None else self._pool.stored(one) for name, one in values.items()}


def _without_stand_ins(received: Any) -> Any:
    """For what is injected and cannot be stored, such as the runtime."""
    if not isinstance(received, dict):
        return received
    return {
        name: one
        for name, one in received.items()
        if not (isinstance(one, str) and one.startswith(PLACEHOLDER))
    }
