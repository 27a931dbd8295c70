"""Compares texts of which one has had its secrets hidden."""

import re
from typing import Any

from loopscope.privacy.marks import HIDDEN, STAND_IN
from loopscope.privacy.names import Secrecy, is_secret_text
from loopscope.privacy.policy import hide
from loopscope.values.exact import KIND

_STARS = re.compile(r"\*{8,}")  # a stored run of a program may have a star for each character of a key


def may_stand_for(value: Any) -> bool:
    """Whether a stand-in may have been written for this whole value."""
    if isinstance(value, dict):
        return value.get(KIND) == "uuid"
    return type(value) is int or (isinstance(value, str) and is_secret_text(Secrecy.SURE, value))


def hidden_alike(expected: str, got: str, changing: re.Pattern[str]) -> list[str]:
    """If either has a secret hidden, both have it hidden in the same way. `changing` finds what may vary."""
    texts = [expected, got]
    if not any(mark in text for mark in (HIDDEN, STAND_IN) for text in texts):
        return texts
    ours, theirs = (hide(text, STAND_IN) for text in texts)
    # A secret that was known by its name elsewhere has no form to be found by here.
    parts = (".+?".join(map(re.escape, changing.split(part)[::2])) for part in ours.split(STAND_IN))
    if STAND_IN in ours and (found := re.fullmatch(r"(\S+?)".join(parts), theirs)):
        for number in range(len(found.groups()), 0, -1):
            theirs = theirs[: found.start(number)] + STAND_IN + theirs[found.end(number) :]
    return [_STARS.sub(HIDDEN, text.replace(STAND_IN, HIDDEN)) for text in (ours, theirs)]
