"""Takes out of a tool's result what is new each time though nothing has happened: ids and times."""

import re
from typing import Any

from loopscope.analysis.request_parts import as_text
from loopscope.analysis.traces.generated import TIME

_WORD = r"(?<![\w-])(?=[A-Za-z_-]*\d)[\w-]+"  # that has a digit
_NAMED = re.compile(rf"((?:\b(?i:id)|_id|[a-z]Id)[\"']?\s*[:=]?\s*[\"']?|#){_WORD}")
_WORDS = re.compile(_WORD)
# Hex digits of both kinds, a long mix of letters and digits, or a long number behind a prefix.
_OPAQUE = re.compile(
    r"(?:^|[_-])(?:(?=\d*[a-f])(?=[a-f]*\d)[0-9a-f]{6,}|(?=\d*[a-z])(?=[a-z]*\d)[0-9a-z]{12,})(?:$|[_-])"
    r"|^[a-z]+[_-]\d{5,}$",
    re.IGNORECASE,
)


def without_ids(content: Any) -> str:
    """A bare number stays, since it may be a count or a percentage that shows progress."""
    if isinstance(content, list):
        return " ".join(map(without_ids, content))
    text = content["text"] if isinstance(content, dict) and "text" in content else content
    text = _NAMED.sub(r"\1…", TIME.sub(lambda time: "…" if ":" in time[0] else time[0], as_text(text)))
    return _WORDS.sub(lambda word: "…" if _OPAQUE.search(word[0]) else word[0], text)
