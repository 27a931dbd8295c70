"""Finds the keys and passwords that are written into Python source.

It reads text and not a syntax tree, because one line of a traceback, or a lambda, does not parse alone.
"""

import re
from collections.abc import Iterator

from loopscope.values.redaction import HIDDEN, for_sharing, holds_a_key, is_secret, known_keys

_GIVEN = r"""["'\]]{0,2}\s{0,40}(?::[\w\s|.\[\]]{1,40})?[:=]=?"""  # assigned, passed, compared, or in a dict
_AFTER_ITS_NAME = r"""["'](?:\s?,|\)\s?or)"""  # a header's pair, or the default for a variable
_WRAPPED = (
    r"""[\w.]{0,30}Secret\w{0,5}\(|[\w.]{0,40}\(\s?["'][^"'\n]{0,60}["'],\s?"""  # or after a user's name
)
_NAMED_TEXT = re.compile(
    rf"""(?<![\w-])(?P<name>[\w-]{{1,60}})(?=(?:{_GIVEN}|{_AFTER_ITS_NAME})\s{{0,40}}(?:{_WRAPPED})?[rbu]{{0,2}}"""
    r"""["']{1,3}(?:(?:Bearer|Basic|Token) )?(?P<key>(?!\w+://)[^"'\s]{6,4000})["'])"""
)
_INSIDE_A_TEXT = [
    re.compile(pattern)
    for pattern in (
        r"://[^\s/:@]{0,100}:(?P<key>[^\s/@]{1,200})@",
        r"""[?&;](?P<name>[\w-]{1,60})=(?P<key>[^\s"'&;,)]{6,4000})""",
        r"""\b(?:host|dbname|user)=[^\s"',]{1,200} (?P<name>password)=(?P<key>[^\s"']{1,200})""",
        r"\b(?:Bearer|Basic) (?P<key>[\w.+/=-]{16,4000})",
        r"(?<![\w-])(?P<key>[sr]k_(?:live|test)_\w{16,200}|eyJ[\w-]{8,2000}\.[\w-]{8,4000}\.[\w-]{1,2000})",
    )
]
_PLACEHOLDER = re.compile(r"[{<$]|\.\.\.|^%|^[A-Z\d]+_[A-Z\d_]+$")
# Such as postgres, your-api-key or TokenDetails.
_WORDS = re.compile(r"[A-Za-z]{1,11}|[A-Za-z]*([-_.][A-Za-z]+)+|([A-Z][a-z]{2,})+")


def without_source_keys(source: str) -> str:
    kept, position = [], 0
    for start, end in sorted(_places_of_keys(source)):
        if start >= position:  # two patterns may find one key
            kept += [source[position:start], HIDDEN]
        position = max(position, end)
    return for_sharing("".join([*kept, source[position:]]), known_keys())


def source_holds_a_key(source: str) -> bool:
    return any(_places_of_keys(source)) or holds_a_key(source)


def _places_of_keys(source: str) -> Iterator[tuple[int, int]]:
    for pattern in (_NAMED_TEXT, *_INSIDE_A_TEXT):
        for found in pattern.finditer(source):
            name, key = found.groupdict().get("name"), found["key"]
            is_real = not (_PLACEHOLDER.search(key) or _WORDS.fullmatch(key))
            if is_real and (name is None or is_secret(name, key)):
                yield found.span("key")
