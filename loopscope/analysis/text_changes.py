"""Where two texts differ, and what they still have in common after that."""

import re
from dataclasses import dataclass

from loopscope.privacy.policy import hide
from loopscope.values.plain import shorten

_PROBES, _PROBE = 32, 64  # how many pieces of one text are looked for in the other, and their length
_CONTEXT, _LONGEST_EXCERPT = 40, 160
_WORD = re.compile(r"\S*").match


@dataclass(frozen=True)
class TextChange:
    """From `start`, each text goes its own way until its `end`. Then `fixed` characters are the same."""

    start: int
    old_end: int
    new_end: int
    fixed: int


def common_start(one: str, other: str) -> int:
    """By halving, since comparing slices is far quicker than a loop over characters."""
    low, high = 0, min(len(one), len(other))
    while low < high:
        middle = (low + high + 1) // 2
        low, high = (middle, high) if one[low:middle] == other[low:middle] else (low, middle - 1)
    return low


def text_change(old: str, new: str) -> TextChange:
    """The fixed text is the longest that was found. It need not reach the end, where more may change."""
    start = common_start(old, new)
    old_rest, new_rest = old[start:], new[start:]
    meetings = [(len(old_rest), len(new_rest))]
    for at in range(0, len(new_rest) - _PROBE, max(len(new_rest) // _PROBES, _PROBE)):
        if (found := old_rest.find(new_rest[at : at + _PROBE])) >= 0:
            meetings.append((found, at))
    best, tried = TextChange(start, len(old), len(new), 0), set()
    for in_old, in_new in meetings:
        if (
            shift := in_new - in_old
        ) in tried and best.new_end <= start + in_new <= best.new_end + best.fixed:
            continue
        tried.add(shift)
        back = common_start(old_rest[:in_old][::-1], new_rest[:in_new][::-1])
        fixed = back + common_start(old_rest[in_old:], new_rest[in_new:])
        if fixed > best.fixed:
            best = TextChange(start, start + in_old - back, start + in_new - back, fixed)
    return best


def excerpts(old: str, new: str) -> tuple[str, str]:
    """The first place where they differ, in whole words. Secrets are hidden first, while they are whole."""
    old, new = hide([old, new])
    change = text_change(old, new)
    start = max(old.rfind("\n", 0, change.start) + 1, change.start - _CONTEXT)
    is_cut = start > 0 and old[start - 1] != "\n"
    if is_cut and (space := old.find(" ", start, change.start)) >= 0:
        start = space + 1

    def excerpt(text: str, end: int) -> str:
        rest = _WORD(text, end, end + _CONTEXT)
        return "…" * is_cut + shorten(text[start : rest.end() if rest else end], _LONGEST_EXCERPT)

    return excerpt(old, change.old_end), excerpt(new, change.new_end)


def beginning(text: str) -> str:
    return shorten(hide(text), _LONGEST_EXCERPT)
