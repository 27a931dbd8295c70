"""Why a provider ended a reply, from what its LangChain package puts in `response_metadata`."""

from dataclasses import dataclass
from typing import Any, Literal

from langchain_core.messages import AIMessage

Cause = Literal["limit", "context", "time", "filter", "malformed", "schema", "signature", "failed", "other"]

_REASONS: dict[Cause, tuple[str, ...]] = {
    "limit": ("length", "max_tokens", "max_output_tokens", "max_messages"),
    "context": ("model_context_window_exceeded", "model_length"),
    "time": ("reasoning_deadline_exceeded", "server_timeout"),
    "filter": (
        *("content_filter", "refusal"),  # OpenAI and Anthropic
        *("guardrail_intervened", "content_filtered"),  # Bedrock
        *("safety", "recitation", "language", "blocklist", "prohibited_content", "spii", "model_armor"),
        *("image_safety", "image_prohibited_content", "image_recitation"),  # Gemini, as are the lines beside
        *("escalation", "pup_limited_disabled"),
    ),
    "malformed": (
        *("malformed_function_call", "malformed_response", "unexpected_tool_call", "too_many_tool_calls"),
        *("malformed_model_output", "malformed_tool_use"),  # Bedrock
    ),
    "schema": ("schema_enforcement_failed",),  # Anthropic
    "signature": ("missing_thought_signature",),  # Gemini
    "failed": ("failed", "cancelled", "incomplete", "error", "other", "image_other", "no_image"),
}
_CAUSES = {reason: cause for cause, reasons in _REASONS.items() for reason in reasons}
# Anthropic, Bedrock Converse, Ollama, and the rest. Newer packages copy each into the last.
_FIELDS = ("stop_reason", "stopReason", "done_reason", "finish_reason")
_PAUSES = ("pause_turn", "compaction", "continuation", "steered", "queued", "in_progress")


@dataclass(frozen=True)
class StopReason:
    field: str
    value: str
    cause: Cause

    @property
    def is_a_pause(self) -> bool:
        """The provider expects another request, and then goes on."""
        return self.value.lower() in _PAUSES

    def __str__(self) -> str:
        return f"{self.field}={self.value}"


def stop_reason(reply: AIMessage) -> StopReason | None:
    metadata = reply.response_metadata
    blocked = _inner(metadata, "prompt_feedback", "block_reason")  # Gemini refused the prompt itself
    if blocked and not blocked.endswith("UNSPECIFIED"):
        return StopReason("block_reason", blocked, "filter")
    if reason := _inner(metadata, "incomplete_details", "reason"):  # OpenAI's Responses
        return _reason("incomplete_details.reason", reason)
    for field in _FIELDS:
        # ChatBedrock has it among the additional arguments.
        if value := _text(metadata.get(field) or reply.additional_kwargs.get(field)):
            return _reason(field, value)
    return _reason("status", status) if (status := _text(metadata.get("status"))) else None


def _reason(field: str, value: str) -> StopReason:
    once = value[: (value * 2).find(value, 1)]  # adding up a stream's chunks may repeat it: "lengthlength"
    return StopReason(field, once, _CAUSES.get(once.lower(), "other"))


def _inner(metadata: dict[str, Any], outer: str, name: str) -> str:
    holder = metadata.get(outer)
    return _text(holder.get(name)) if isinstance(holder, dict) else ""


def _text(value: Any) -> str:
    """Gemini's are members of an enum, which are read back by their value."""
    value = getattr(value, "value", value)
    return value if isinstance(value, str) else ""
