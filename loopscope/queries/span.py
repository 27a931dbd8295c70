"""One span with its input and its output."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import TYPE_CHECKING, Any

from loopscope.model.call_tree import CallTree
from loopscope.model.channels import START, is_state_key
from loopscope.model.errors import LoopscopeError
from loopscope.model.namespaces import Namespace
from loopscope.model.spans import ModelSpan, OutsideSpan, Ref, Span, ToolSpan
from loopscope.model.steps import Step
from loopscope.privacy.policy import Hider
from loopscope.queries.runs import FoundRun
from loopscope.queries.tree import SpanRow, rows_of

if TYPE_CHECKING:
    from loopscope.history.history import History

_LONGEST_TEXT, _MOST_ITEMS = 2000, 40


@dataclass(frozen=True)
class SpanDetail:
    row: SpanRow
    input: Any
    output: Any
    more: dict[str, Any]  # what only its kind has


def span_detail(run: FoundRun, span_id: str, hider: Hider) -> SpanDetail:
    """Its values are not hidden yet, but the hider has been told of the run's secrets."""
    tree = run.source.call_tree(run.id)
    learn_secrets(hider, run, tree)
    row = next((row for row in rows_of(tree) if str(row.span.id) == span_id.strip().lstrip("#")), None)
    if row is None:
        raise LoopscopeError(
            f"This run has no span {span_id!r}. `loopscope show {run.arguments}` lists their ids."
        )
    detail = SpanReader(tree, cache(partial(run.source.history, run.id)), _as_data).detail(row)
    return replace(detail, more=detail.more | _difference(run, tree, row.span))


def learn_secrets(hider: Hider, run: FoundRun, tree: CallTree) -> None:
    """A password may have its name in one span, and be quoted in another.

    All that is in a state came in with a turn or from a node, so the states themselves need not be read.
    """
    history = cache(partial(run.source.history, run.id))
    for span in tree.spans.values():
        if span.kind in ("turn", "node") and not span.is_timed:
            given, made = _from_steps(history(), span)
            hider.learn(_as_data(given if span.kind == "turn" else made))
        elif span.kind in ("turn", "node", "tool", "store"):
            refs = [span.input] * (span.kind != "node") + [span.output] * (span.kind != "turn")
            hider.learn([tree.value(ref) for ref in refs if ref])


def _difference(run: FoundRun, tree: CallTree, span: Span) -> dict[str, Any]:
    """This imports LangGraph, so it is done only for a model call that may have a previous one."""
    spans = tree.spans.values() if span.kind == "model" else ()
    if not any(one.kind == "model" and one.node == span.node and one.id < span.id for one in spans):
        return {}
    from loopscope.queries.request_difference import stored_difference

    found = stored_difference(run, span.id)
    return {"difference": found.sentences} if found else {}


def _as_data(value: Any) -> Any:
    from loopscope.values.plain import plain  # it imports Pydantic, which most spans can do without

    return plain(value)


def result_of(value: Any) -> Any:
    """A call's, which is stored in a wrapper unless it is a message."""
    return value["returned"] if isinstance(value, dict) and list(value) == ["returned"] else value


@dataclass(frozen=True)
class SpanReader:
    tree: CallTree
    history: Callable[[], "History"]  # for what a span was not recorded with
    as_data: Callable[[Any], Any]  # is given each value that comes from there

    def detail(self, row: SpanRow) -> SpanDetail:
        span = row.span
        given, made = self._value(span.input), self._value(span.output)
        if isinstance(span, ModelSpan):
            request = {
                "messages": given,
                "tools": self._value(span.tools),
                **(self._value(span.request) or {}),
            }
            schema = {"schema": self._value(span.schema)} if span.schema else {}
            return SpanDetail(row, request | schema, made, {})
        if isinstance(span, ToolSpan):
            more = {"call_id": span.call_id, "arguments": given}
            more |= {"question": self._value(span.asked)} if span.asked else {}
            return SpanDetail(
                row, self._value(span.received) if span.received else given, result_of(made), more
            )
        if isinstance(span, OutsideSpan):
            return SpanDetail(row, given, result_of(made), {})
        if span.input is None:
            given, made = map(self.as_data, _from_steps(self.history(), span))
        if span.kind == "turn" and isinstance(given, dict):
            given = {**given, "loaded": self._state_at(span.checkpoint_id)}
        return SpanDetail(row, given, made, {})

    def _value(self, ref: Ref | None) -> Any:
        return self.tree.value(ref) if ref else None

    def _state_at(self, checkpoint_id: str) -> Any:
        if checkpoint_id not in self.tree.steps:
            return None
        return self.as_data(_state(self.history(), self.history().step(checkpoint_id)))


def _state(history: "History", step: Step) -> dict[str, Any]:
    return {key: value for key, value in history.snapshot(step).values.items() if key != START}


def _from_steps(history: "History", span: Span) -> tuple[Any, Any]:
    """The input and output of a span that was not recorded with them, as far as the steps tell."""
    if span.kind == "node":
        step, task_id = history.step(span.checkpoint_id), Namespace(span.task).task_id
        writes = {
            key: value for id, key, value in history.writes(step) if id == task_id and is_state_key(key)
        }
        return {"state": _state(history, step)}, writes or None
    if span.kind == "graph":
        inside = history.children(history.step(span.checkpoint_id))
        steps = [one for one in inside if one.namespace == span.task]
    else:
        steps = [
            one for one in history.order if not one.namespace and (one.parent or "") == span.checkpoint_id
        ]
        steps = [one for one in steps if one.source == "input"][:1] or steps[:1]
    if not steps:
        return None, None
    last = steps[0]
    while after := history.led_to(last):
        last = after
    return {"input": history.snapshot(steps[0]).values.get(START)}, {"state": _state(history, last)}


def cut(value: Any) -> Any:
    """With the middle of each long text and list left out, and a word in its place."""
    if isinstance(value, str) and (extra := len(value) - _LONGEST_TEXT) > _LONGEST_TEXT // 10:
        start = _LONGEST_TEXT * 3 // 4
        return f"{value[:start]} … {extra:,} characters cut; --full has them … {value[start + extra :]}"
    if isinstance(value, list) and (extra := len(value) - _MOST_ITEMS) > 1:
        start = _MOST_ITEMS // 4
        return [
            *map(cut, value[:start]),
            f"… {extra:,} items cut; --full has them …",
            *map(cut, value[start + extra :]),
        ]
    if isinstance(value, dict):
        return {key: cut(item) for key, item in value.items()}
    return list(map(cut, value)) if isinstance(value, list) else value
