"""Tells that two results differ only in what is new each time, though nothing has happened: ids and times."""

import re
from typing import Any

from loopscope.analysis.request_parts import as_text
from loopscope.analysis.text_changes import common_start
from loopscope.analysis.traces.generated import TIME

_AROUND, _LONGEST = 60, 1500  # characters: beside the part that differs, and of that part
_WORD = r"(?<![\w-])(?=[A-Za-z_-]*\d)[\w-]+"  # that has a digit
_NAMED = re.compile(rf"((?:\b(?i:id)|_id|[a-z]Id)[\"']?\s*[:=]?\s*[\"']?|#){_WORD}")
_WORDS = re.compile(_WORD)
# Hex digits of both kinds, a long mix of letters and digits, or a long number behind a prefix.
_OPAQUE = re.compile(
    r"(?:^|[_-])(?:(?=\d*[a-f])(?=[a-f]*\d)[0-9a-f]{6,}|(?=\d*[a-z])(?=[a-z]*\d)[0-9a-z]{12,})(?:$|[_-])"
    r"|^[a-z]+[_-]\d{5,}$",
    re.IGNORECASE,
)


def differ_only_by_ids(one: Any, other: Any) -> bool:
    """Of two messages' contents. True of equal ones too. This runs at each step, so it reads little."""
    if one == other:
        return True
    texts = _text_of(one), _text_of(other)
    if abs(len(texts[0]) - len(texts[1])) > _AROUND:
        return False
    start = max(common_start(*texts) - _AROUND, 0)
    end = max(common_start(*(text[start:][::-1] for text in texts)) - _AROUND, 0)
    ours, theirs = (text[start : len(text) - end] for text in texts)
    return len(ours) <= _LONGEST and _without_ids(ours) == _without_ids(theirs)


def _text_of(content: Any) -> str:
    if isinstance(content, list):
        return " ".join(map(_text_of, content))
    return as_text(content["text"] if isinstance(content, dict) and "text" in content else content)


def _without_ids(text: str) -> str:
    """A bare number stays, since it may be a count or a percentage that shows progress."""
    text = _NAMED.sub(r"\1…", TIME.sub(lambda time: "…" if ":" in time[0] else time[0], text))
    return _WORDS.sub(lambda word: "…" if _OPAQUE.search(word[0]) else word[0], text)
