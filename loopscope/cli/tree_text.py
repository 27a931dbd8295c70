"""Runs, call trees and spans as text for a terminal."""

import json
from collections.abc import Iterator
from datetime import datetime
from typing import Any

from loopscope.model.call_tree import CallTree
from loopscope.model.spans import Tokens
from loopscope.model.summary import RunSummary
from loopscope.privacy.policy import Hider
from loopscope.queries.span import result_of
from loopscope.queries.tree import SpanRow

_WIDTH = 70  # characters of one value in a line of the tree
_CALL_BLOCKS = ("tool_use", "tool_call", "function_call")
_STATUS_WORDS = {"error": "FAILED", "cut_off": "CUT OFF", "waiting": "WAITING", "running": "RUNNING"}


def summary_line(run: RunSummary) -> str:
    outcome = run.outcome
    status = (run.status or "unknown").replace("_", " ")
    parts = [
        run.thread_id,
        f"{datetime.fromtimestamp(run.active):%Y-%m-%d %H:%M}" if run.active else "",
        status + ", faulty" * bool(outcome.faulty and run.status in ("ok", "waiting", "running")),
        "" if run.checkpoints is None else f"{run.checkpoints:,} checkpoint{'s' * (run.checkpoints != 1)}",
        f"{outcome.turns} turns" * ((outcome.turns or 0) > 1),
        _spent(outcome.tokens, outcome.cost),
        f"thread {outcome.program_thread_id}" * (outcome.program_thread_id not in (None, run.thread_id)),
        outcome.first_input or run.name,
        "(incomplete)" * bool(outcome.incomplete),
    ]
    return "  ".join(filter(None, parts))


def tree_lines(
    run: RunSummary, tree: CallTree, rows: list[SpanRow], hider: Hider, *, whole: bool
) -> Iterator[str]:
    """Unless it is `whole`, middleware with nothing new to tell is left out, and its calls move up."""
    yield summary_line(run)
    yield ""
    depths: dict[int | None, int] = {None: -1}
    width, turns, left_out = len(str(max(tree.spans, default=0))), 0, 0
    for row in rows:
        span = row.span
        if row.is_folded and not whole:
            depths[span.id], left_out = depths.get(span.parent, -1), left_out + 1
            continue
        depths[span.id] = depths.get(span.parent, -1) + 1
        turns += span.kind == "turn" and not span.note
        title = f"turn {max(turns, 1)}" if span.kind == "turn" else _title(row)
        facts = [title, *_facts(row), _gist(row, tree, hider)]
        yield f"{span.id:>{width}}  {'  ' * depths[span.id]}{'  '.join(filter(None, facts))}"
    yield ""
    if run.outcome.incomplete:
        yield run.outcome.incomplete
    if left_out:
        yield (
            f"Left out: {left_out:,} of middleware's spans, which changed nothing, or the same parts of a "
            "request as before. --full has them."
        )
    yield "--span ID shows a span's input and output." + " No findings." * (not tree.findings)


def _title(row: SpanRow) -> str:
    span = row.span
    return (
        f"step {row.step} {span.name}"
        if span.kind == "node" and row.step is not None
        else f"{span.kind} {span.name}"
    )


def _facts(row: SpanRow) -> list[str]:
    span = row.span
    is_worth_timing = row.seconds is not None and (
        row.seconds >= 0.1 or span.kind in ("turn", "model", "tool")
    )
    return [
        _STATUS_WORDS.get(row.status, ""),
        _time(row.seconds or 0) * is_worth_timing,
        _spent(row.tokens, row.cost) * (span.kind in ("turn", "graph", "model")),
        "served" * (span.served and not span.note),
        f"-> {span.note}" if span.kind == "router" and span.note else span.note,
    ]


def _gist(row: SpanRow, tree: CallTree, hider: Hider) -> str:
    """A few words of what went in and what came out."""

    def brief(ref: str | None) -> str:
        return _cut(_said(hider.hide(result_of(tree.value(ref))))) if ref else ""

    span = row.span
    ending = _cut(hider.hide(span.error), _WIDTH * 2) if span.error else None
    if span.kind == "turn":
        given = hider.hide(tree.value(span.input)["input"]) if span.input else None
        start = (
            f"from step {tree.steps[span.checkpoint_id]}"
            if span.note and span.checkpoint_id in tree.steps
            else ""
        )
        return "  ".join(filter(None, [start, "" if given is None else _cut(_said(given)), ending]))
    if span.kind in ("tool", "retriever", "store"):
        result = ending or brief(span.output).removeprefix("null")
        return brief(span.input) + f" -> {result}" * bool(result)
    return ending or (brief(span.output) if span.kind == "model" or span.status == "waiting" else "")


def _said(value: Any) -> str:
    """A message by what it says, and an update or an input by its last message."""
    if isinstance(value, list | tuple) and len(value) == 2 and value[0] in ("user", "human"):
        return _said(value[1])
    if not isinstance(value, dict):
        return json.dumps(value, ensure_ascii=False)
    for inside in ("update", "resume"):  # of a Command
        if "goto" in value and value.get(inside) is not None:
            return _said(value[inside])
    if messages := value.get("messages"):
        return _said(messages[-1] if isinstance(messages, list) else messages)
    if "content" not in value or not value.keys() & {"type", "role"}:
        return ", ".join(
            f"{key}={json.dumps(one, ensure_ascii=False)}" for key, one in value.items() if one is not None
        )
    calls = ", ".join(str(call.get("name")) for call in value.get("tool_calls") or ())
    text = _text_of(value["content"])
    return " ".join(filter(None, [calls and f"calls {calls}", _said(text) if text or not calls else ""]))


def _text_of(content: Any) -> str:
    blocks = content if isinstance(content, list) else [content]
    blocks = [one for one in blocks if not (isinstance(one, dict) and one.get("type") in _CALL_BLOCKS)]
    return " ".join(
        str(one.get("text", f"[{one.get('type')}]") if isinstance(one, dict) else one) for one in blocks
    ).strip()


def _cut(text: str, width: int = _WIDTH) -> str:
    line = " ".join(text[: width * 4].split())
    return line if len(line) <= width else f"{line[: width - 1]}…"


def _time(seconds: float) -> str:
    return f"{seconds:,.1f} s" if seconds >= 1 else f"{seconds * 1000:.0f} ms"


def _spent(tokens: Tokens | None, cost: float | None) -> str:
    if not tokens:
        return ""
    cached = f" ({tokens['cache_read']:,} cached)" if tokens["cache_read"] else ""
    price = "" if cost is None else f" ${cost:.4f}" if cost >= 0.001 or not cost else f" ${cost:.6f}"
    return f"{tokens['input'] or 0:,}{cached} in {tokens['output'] or 0:,} out{price}"


def detail_lines(row: SpanRow, values: dict[str, Any]) -> list[str]:
    span = row.span
    timing = "" if row.seconds is None else _time(row.seconds)
    where = "" if row.step is None else f"step {row.step}"
    facts = [f"{span.id}  {span.kind} {span.name}", where, row.status.replace("_", " "), timing]
    lines = [
        "  ".join(filter(None, [*facts, _spent(row.tokens, row.cost), span.note])),
        *filter(None, [span.error]),
    ]
    if values.get("arguments") == values["input"]:
        values = {name: value for name, value in values.items() if name != "arguments"}
    return [*lines, "", *_outline(values, "")]


def _outline(value: Any, indent: str) -> Iterator[str]:
    """As YAML would have it, with texts as they are. The empty fields of a message are left out."""
    if isinstance(value, dict):
        is_a_message = "content" in value and "additional_kwargs" in value
        entries = [
            (f"{key}:", one) for key, one in value.items() if one or key == "content" or not is_a_message
        ]
    else:
        entries = [("-", one) for one in value]
    for label, one in entries:
        is_flat = isinstance(one, list) and not any(isinstance(item, dict | list) for item in one)
        if isinstance(one, str) and "\n" in one:
            yield f"{indent}{label} |"
            yield from (f"{indent}  {line}" for line in one.splitlines())
        elif isinstance(one, dict | list) and one and not (is_flat and len(str(one)) < _WIDTH):
            first, *rest = _outline(one, f"{indent}  ")
            yield from [f"{indent}- {first.lstrip()}"] if label == "-" else [f"{indent}{label}", first]
            yield from rest
        else:
            yield f"{indent}{label} {json.dumps(one, ensure_ascii=False)}"
