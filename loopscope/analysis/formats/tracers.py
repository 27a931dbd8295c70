"""What LangSmith and Langfuse export: a model call, a run or trace with calls in it, or a list of those."""

import json
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

_INSIDE = ("trace", "child_runs", "runs", "observations", "children", "data")
_NOT_A_TRACERS = ("role", "messages", "contents")  # a message, a request, or a state with any other keys
_MODEL_CALLS = ("llm", "chat_model", "generation")
_RESULT_FIELDS = {"tool_call_id", "toolCallId", "name"}


@dataclass(frozen=True)
class Traced:
    """A LangSmith run, or a Langfuse trace or observation."""

    label: str
    trace: str  # the same for all of one trace
    is_a_model_call: bool
    input: Any
    output: Any


def traced_in(value: Any) -> list[Traced]:
    """Each one, outermost first. Empty if the value is no tracer's."""
    return list(_walk(value, "", is_inside=False))


def _walk(value: Any, trace: str, *, is_inside: bool) -> Iterator[Traced]:
    if isinstance(value, list):
        for one in value:
            yield from _walk(one, trace, is_inside=is_inside)
    elif isinstance(value, dict) and value.keys().isdisjoint(_NOT_A_TRACERS):
        if _is_traced(value) or (is_inside and "input" in value):
            id, name = str(value.get("id") or ""), str(value.get("name") or "run")
            trace = str(value.get("trace_id") or value.get("traceId") or trace or id)
            kind = str(value.get("run_type") or value.get("type")).lower()
            given, made = (_decoded(value.get(f"{key}s", value.get(key))) for key in ("input", "output"))
            yield Traced(f"{name} {id}".strip(), trace, kind in _MODEL_CALLS, given, made)
        for key in _INSIDE:
            yield from _walk(value.get(key), trace, is_inside=key == "trace")


def _is_traced(value: dict[str, Any]) -> bool:
    """A request to OpenAI has an `input` too, so that alone does not tell."""
    is_an_observation = str(value.get("type")).isupper() or value.keys() & {"traceId", "observations"}
    return "inputs" in value or "run_type" in value or bool(is_an_observation and "input" in value)


def _decoded(value: Any) -> Any:
    """Exports of a table have JSON as text, which Langfuse may have encoded twice."""
    with suppress(ValueError, RecursionError):
        while isinstance(value, str):
            value = json.loads(value)
    return value


def is_a_tool_schema(item: Any) -> bool:
    """Langfuse lists each tool that a model was offered after its messages, with the role of a result."""
    if not (isinstance(item, dict) and item.get("role") == "tool" and item.keys().isdisjoint(_RESULT_FIELDS)):
        return False
    return isinstance(item.get("content"), dict)
