"""Tells that a request was too long for its model, and what made it so."""

import re

from loopscope.analysis.request_parts import request_parts
from loopscope.history.journal import Journal
from loopscope.model.spans import ModelSpan

# LangChain's own class, and the words of providers and local servers that it does not turn into that.
_TOO_LONG = re.compile(
    r"Context(Overflow|WindowExceeded)|context_length_exceeded|request_too_large|request too large"
    r"|maximum context length|(prompt|input) is too long|input tokens exceed|too many input tokens"
    r"|exceed\w* (the |its )?(model's |available |maximum )?context|context (window|limit|length) exceeded"
    r"|exceeds the maximum number of tokens allowed|reduce the length of the messages",
    re.IGNORECASE,
)
_MOST_NAMED = 3


def why_too_long(journal: Journal, call: ModelSpan) -> str:
    """Empty unless the call failed for the length of its request."""
    if not (call.error and _TOO_LONG.search(call.error)):
        return ""
    return f"Too long for the model. {largest_parts(journal, call)}"


def largest_parts(journal: Journal, call: ModelSpan) -> str:
    parts = sorted(request_parts(journal, call), key=lambda part: -part.size)
    whole = sum(part.size for part in parts)
    shares = [(part.label, 100 * part.size // whole) for part in parts[:_MOST_NAMED]]
    named = ", ".join(f"{label} {share}%" for label, share in shares if share)
    return f"The largest parts of the request's {whole:,} characters: {named or 'none'}."
