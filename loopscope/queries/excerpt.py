"""The words around what a search has found."""

import re
from bisect import bisect_left, bisect_right
from dataclasses import dataclass
from itertools import accumulate
from unicodedata import normalize

from loopscope.privacy.policy import hide
from loopscope.stores.own.parts import folded, storable

_BEFORE, _AFTER = 40, 160  # characters. A row cuts the end off, so the match must come early


@dataclass(frozen=True)
class Excerpt:
    before: str
    match: str
    after: str


def excerpt_of(text: str, search: str) -> Excerpt | None:
    """Of the first line that has it. None if it is only in a secret."""
    wanted = folded(search)
    # Hidden before it is cut, since a part of a secret is not known as one.
    lines = storable(normalize("NFC", hide(text))).split("\n")
    line = next((line for line in lines if wanted in line.casefold()), None)
    if line is None:
        return None
    start, end = _stretch(line, wanted)
    before = "…" * (start > _BEFORE) + line[max(start - _BEFORE, 0) : start]
    after = line[end : end + _AFTER] + "…" * (len(line) > end + _AFTER)
    return Excerpt(*(re.sub(r"\s+", " ", part) for part in (before, line[start:end], after)))


def _stretch(line: str, wanted: str) -> tuple[int, int]:
    start = (caseless := line.casefold()).index(wanted)
    if len(caseless) == len(line):
        return start, start + len(wanted)
    ends = list(accumulate(len(letter.casefold()) for letter in line))  # ß has become ss
    return bisect_right(ends, start), bisect_left(ends, start + len(wanted)) + 1
