"""The text that is followed, and what counts as the same text.

Case, spacing, quotes, Markdown's emphasis, JSON's escapes and the spelling of a number do not matter.
"""

import json
import re
from collections.abc import Iterator
from unicodedata import normalize

from loopscope.model.errors import LoopscopeError

LONGEST = 2000  # characters that are followed
_LONGEST_ANCHOR = 24  # so that it fits into the overlap of two stored pieces, even as escapes
_AROUND = 60  # characters of an excerpt on each side
_IGNORED = "\\s\"'‘’“”`*"
_SEPARATOR = "[,\u00a0\u2009\u202f]"  # of thousands
_NUMBER = re.compile(
    r"[0-9]+(?:\.[0-9]+){2,}"  # a version or an address, no part of which is a number
    rf"|[1-9][0-9]{{0,2}}(?:{_SEPARATOR}[0-9]{{3}})+(?![0-9])(?:\.[0-9]+)?"
    r"|[0-9]+(?:\.[0-9]+)?|(?<![\w.])\.[0-9]+"
)
# The digits of an id are no numbers, so any start of one is found.
_ID = r"(?<![\w-])[a-z0-9_-]*[0-9][a-z]+[0-9][a-z0-9_-]*"
_TOKEN = re.compile(rf"{_ID}|(?P<number>{_NUMBER.pattern})|[^\W0-9]+|[^{_IGNORED}]")
_RUN_OF_NUMBERS = re.compile(rf"(?:[0-9.]|{_SEPARATOR})*\Z")
_IN_AN_ID = re.compile(r"[0-9][a-z]+\0|\0[a-z]+[0-9]|[a-z]\0[a-z]")  # NUL stands for the number
_ESCAPE = re.compile(
    r"\\+(?:u(d[89ab]..)\\+u(d[c-f]..)|u([0-9a-f]{4})|(?-i:([nrt]))|([\"'/])|)", re.IGNORECASE
)


def forms_of(text: str) -> list[str]:
    """As it is, and without its escapes. Both count, since `C:\\new` has no line break in it."""
    forms = [text, _ESCAPE.sub(_unescaped, text)] if "\\" in text else [text]
    return [form if form.isascii() else normalize("NFC", form) for form in dict.fromkeys(forms)]


def _unescaped(escape: re.Match[str]) -> str:
    high, low, code, space, quote = escape.groups()
    try:
        if high or code:
            return str(json.loads(f'"\\u{high}\\u{low}"' if high else f'"\\u{code}"'))
    except ValueError:
        return escape[0]
    return "\n" if space == "n" else " " if space else quote or "\\"


def numbers_in(text: str) -> Iterator[str]:
    """Those that stand by themselves, as they are spelled."""
    for found in _NUMBER.finditer(text):
        if found[0].count(".") < 2 and not _is_in_an_id(text, *found.span()):
            yield found[0]


class Needle:
    def __init__(self, text: str) -> None:
        self.is_cut = len(text := text.strip()) > LONGEST
        text = text[:LONGEST].rsplit(None, 1)[0] if self.is_cut else text
        tokens = list(_TOKEN.finditer(forms_of(text)[-1].casefold()))
        if not tokens:
            raise LoopscopeError("There is nothing to follow. Give a word, a number or a phrase.")
        parts = [_of_a_number(one[0]) if one["number"] else (re.escape(one[0]), one[0]) for one in tokens]
        self.size = sum(len(one[0]) for one in tokens)
        self.number = tokens[0][0] if len(tokens) == 1 and tokens[0]["number"] else None
        # Every spelling has this in it, so most texts are ruled out at the speed of `in`.
        self.anchor = max((literal for _, literal in parts), key=len)[:_LONGEST_ANCHOR]
        self._pattern = re.compile(f"[{_IGNORED}]*".join(pattern for pattern, _ in parts))

    def excerpt(self, text: str, after: int = 0) -> str | None:
        """Of its first match that ends after that position. None if there is none."""
        for form in reversed(forms_of(text)):
            folded, start = form.casefold(), 0
            while found := self._pattern.search(folded, start):
                if found.end() > after and self._has_whole_numbers(found):
                    return _around(form if len(form) == len(folded) else folded, *found.span())
                start = found.start() + 1
        return None

    def _has_whole_numbers(self, found: re.Match[str]) -> bool:
        if self.number and self.number.isdecimal() and _is_in_an_id(found.string, *found.span()):
            return False
        return all(_is_whole(found.string, *span) for span in found.regs[1:])


def _of_a_number(number: str) -> tuple[str, str]:
    """The pattern of its spellings, and some text that they all have."""
    whole, _, fraction = re.sub(_SEPARATOR, "", number).partition(".")
    if "." in fraction:
        return f"({re.escape(number)})", number
    fraction, whole = fraction.rstrip("0"), whole or "0"
    groups = [whole[max(end - 3, 0) : end] for end in range(len(whole), 0, -3)][::-1]
    if not fraction:
        return rf"({f'{_SEPARATOR}?'.join(groups)}(?:\.0+)?)(?![0-9])", groups[-1]
    start, last = ("0?", "") if whole == "0" else (f"{_SEPARATOR}?".join(groups), groups[-1])
    return rf"({start}\.{fraction}0*)(?![0-9])", f"{last}.{fraction}"


def _is_whole(text: str, start: int, end: int) -> bool:
    """Commas part both thousands and items, so the numbers around it are read from the left."""
    run = _RUN_OF_NUMBERS.search(text, max(start - 64, 0), start)
    numbers = _NUMBER.finditer(text, run.start() if run else start)
    return next((one.span() for one in numbers if one.end() > start), None) == (start, end)


def _is_in_an_id(text: str, start: int, end: int) -> bool:
    """As 42 is in `9f42c1`, and not in `USD42` or `42ms`."""
    return bool(_IN_AN_ID.search(f"{text[max(start - 8, 0) : start]}\0{text[end : end + 8]}".lower()))


def _around(text: str, start: int, end: int) -> str:
    """Within its line."""
    end = min(end, start + 3 * _AROUND)
    before = text[max(start - _AROUND - 1, 0) : start].rpartition("\n")[2]
    after = text[end : end + _AROUND + 1].partition("\n")[0]
    if len(before) > _AROUND:
        before = "…" + before.split(" ", 1)[-1]
    if len(after) > _AROUND:
        after = after.rsplit(" ", 1)[0] + "…"
    return " ".join(f"{before}{text[start:end]}{after}".split())
