"""The call tree of a run as rows, parents first, each with the tokens and cost of all that it called."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from loopscope.model.call_tree import CallTree
from loopscope.model.outcomes import NOT_MADE
from loopscope.model.spans import ModelSpan, Span, Status, Tokens, was_stopped
from loopscope.model.usage import Usage

_CHANGED_THE_REQUEST = re.compile(r"changed (?!.*(reply|;))").match


@dataclass(frozen=True)
class SpanRow:
    span: Span
    depth: int
    step: int | None  # the number of the step that it helped to make, in its own graph
    status: Status
    tokens: Tokens | None
    cost: float | None
    is_folded: bool  # middleware that changed nothing, or the same parts of a request as it did before

    @property
    def seconds(self) -> float | None:
        return self.span.seconds if self.span.is_timed and self.status != "running" else None

    def data(self) -> dict[str, Any]:
        span = self.span
        return {
            "id": str(span.id),
            "parent": None if span.parent is None else str(span.parent),
            "kind": span.kind,
            "name": span.name,
            "step": self.step,
            "status": self.status,
            "error": span.error,
            "seconds": self.seconds,
            "served": span.served,
            "tokens": self.tokens,
            "cost": self.cost,
            "note": span.note,
        }


class Rows:
    """Works out rows as spans arrive, in any order, so that a run that grows is never gone through again."""

    def __init__(self, tree: CallTree) -> None:
        self._tree = tree
        self._spans: dict[int, Span] = {}
        self._usages: dict[int, Usage] = defaultdict(Usage)
        self._uncounted: dict[int, list[ModelSpan]] = defaultdict(list)  # by a parent that is still to come
        self._first_inside: dict[int | None, int] = {}
        self._first_to_change: dict[tuple[int | None, str, str], int] = {}

    def take(self, span: Span) -> set[int]:
        """Gives the ids of the rows that this changes."""
        before, changed = self._spans.get(span.id), {span.id}
        self._spans[span.id] = span
        self._first_inside.setdefault(span.parent, span.id)
        calls = self._uncounted.pop(span.id, [])
        if isinstance(span, ModelSpan) and (before is None or before.status == "running"):
            calls.append(span)
        for call in calls:
            changed.update(self._count(call, span.id))
        return changed

    def _count(self, call: ModelSpan, id: int | None) -> Iterator[int]:
        while id is not None:
            if id not in self._spans:
                self._uncounted[id].append(call)
                return
            self._usages[id].add(call)
            yield id
            id = self._spans[id].parent

    def row(self, id: int, depth: int = 0) -> SpanRow:
        span = self._spans[id]
        tokens, cost = _spent(span, self._usages.get(id))
        step = _step_of(span, self._tree)
        return SpanRow(span, depth, step, _status_of(span), tokens, cost, self._is_folded(span))

    def _is_folded(self, span: Span) -> bool:
        if span.kind != "middleware":
            return False
        inner = self._spans.get(self._first_inside.get(span.id, 0))
        ended_as_it_did = inner and (_status_of(inner), inner.error) == (_status_of(span), span.error)
        if not (span.status == "ok" or ended_as_it_did):
            return False
        if _CHANGED_THE_REQUEST(span.note):
            graph = graph_around(span, self._spans)
            change = graph.id if graph else None, span.name, span.note
            return self._first_to_change.setdefault(change, span.id) != span.id
        return not span.note


def rows_of(tree: CallTree) -> list[SpanRow]:
    known, children = Rows(tree), defaultdict[int | None, list[int]](list)
    for id, span in sorted(tree.spans.items()):
        known.take(span)
        children[span.parent if span.parent in tree.spans else None].append(id)
    rows, waiting = [], [(id, 0) for id in reversed(children[None])]
    while waiting:
        id, depth = waiting.pop()
        rows.append(known.row(id, depth))
        waiting += [(child, depth + 1) for child in reversed(children[id])]
    return rows


def spans_around(span: Span, spans: Mapping[int, Span]) -> Iterator[Span]:
    """Innermost first."""
    while around := spans.get(span.parent or 0):
        yield (span := around)


def graph_around(span: Span, spans: Mapping[int, Span]) -> Span | None:
    """The turn or the subgraph that a span is directly in."""
    return next((one for one in spans_around(span, spans) if one.kind in ("turn", "graph")), None)


def _step_of(span: Span, tree: CallTree) -> int | None:
    before = None if span.kind == "turn" else tree.steps.get(span.checkpoint_id)
    return None if before is None else before + 1


def _status_of(span: Span) -> Status:
    return "cut_off" if was_stopped(span.error) or span.error == NOT_MADE else span.status


def _spent(span: Span, usage: Usage | None) -> tuple[Tokens | None, float | None]:
    """What called no model has cost nothing, unless it was worked out from checkpoints, which do not say."""
    if isinstance(span, ModelSpan) and span.status != "ok" and span.tokens is None:
        return None, None
    if usage is None:
        return None, 0.0 if span.is_timed and (span.kind != "embedding" or span.served) else None
    return usage.tokens, usage.cost
