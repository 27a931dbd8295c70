"""The call tree of a run as rows, parents first, each with the tokens and cost of all that it called."""

from collections import defaultdict
from dataclasses import dataclass
from typing import Any

from loopscope.model.call_tree import CallTree
from loopscope.model.outcomes import NOT_MADE
from loopscope.model.spans import ModelSpan, Span, Status, Tokens, was_stopped
from loopscope.model.usage import Usage


@dataclass(frozen=True)
class SpanRow:
    span: Span
    depth: int
    step: int | None  # the number of the step that it helped to make, in its own graph
    status: Status
    tokens: Tokens | None
    cost: float | None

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


def rows_of(tree: CallTree) -> list[SpanRow]:
    children: dict[int | None, list[Span]] = defaultdict(list)
    usages: dict[int, Usage] = defaultdict(Usage)
    for _, span in sorted(tree.spans.items()):
        children[span.parent if span.parent in tree.spans else None].append(span)
        around: Span | None = span
        while around and isinstance(span, ModelSpan):
            usages[around.id].add(span)
            around = tree.spans.get(around.parent or 0)
    rows, waiting = [], [(span, 0) for span in reversed(children[None])]
    while waiting:
        span, depth = waiting.pop()
        rows.append(
            SpanRow(span, depth, _step_of(span, tree), _status_of(span), *_spent(span, usages.get(span.id)))
        )
        waiting += [(child, depth + 1) for child in reversed(children[span.id])]
    return rows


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
