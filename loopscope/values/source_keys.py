"""Finds the keys and passwords that are written into Python source.

It reads text and not a syntax tree, because one line of a traceback, or a lambda, does not parse alone.
"""

import re
from collections.abc import Iterator

from loopscope.privacy.forms import unnamed_secrets_in
from loopscope.privacy.marks import HIDDEN
from loopscope.privacy.policy import Hider
from loopscope.values.secret_settings import holds_a_key, is_secret

_NAME = r"(?<![\w-])(?P<name>[\w-]{1,60})"
# What may stand before a key's text: SecretStr(, or a call or a pair whose first part is a user's name.
_WRAPPER = r"""[\w.]{0,30}Secret\w{0,5}\(|[\w.]{0,40}\(\s?["'][^"'\n]{0,60}["'],\s?"""
_TEXT = (
    rf"""\s{{0,40}}(?:{_WRAPPER})?[rbu]{{0,2}}["']{{1,3}}(?:(?:Bearer|Basic|Token) )?"""
    r"""(?P<key>(?!\w+://)[^"'\s]{6,4000})["']"""
)
_PATTERNS = [
    re.compile(pattern)
    for pattern in (
        # Assigned, passed by keyword, compared, or in a dict.
        rf"""{_NAME}(?=["'\]]{{0,2}} {{0,40}}(?::[\w |.\[\]]{{1,40}})?[:=]=?{_TEXT})""",
        # A header's pair, or the default for an environment variable.
        rf"""\(\s{{0,40}}["']{_NAME}(?=["'](?:,|\) or){_TEXT})""",
        # Inside a text: a URL, a connection string, a header, or a key in a well-known form.
        r"://[^\s/:@]{0,100}:(?P<key>[^\s/@]{1,200})@",
        r"""[?&;](?P<name>[\w-]{1,60})=(?P<key>[^\s"'&;,)]{6,4000})""",
        r"""\b(?:host|dbname|user)=[^\s"',]{1,200} (?P<name>password)=(?P<key>[^\s"']{1,200})""",
        r"\b(?:Bearer|Basic) (?=[A-Za-z+/]{0,40}[\d=])(?P<key>[\w.+/=-]{16,4000})",
        r"(?<![\w-])(?P<key>[sr]k_(?:live|test)_\w{16,200}|eyJ[\w-]{8,2000}\.[\w-]{8,4000}\.[\w-]{1,2000})",
    )
]
_PLACEHOLDER = re.compile(r"[{<$]|\.\.\.$|^%(\(\w+\))?s$|^[A-Z\d]+_[A-Z\d_]+$|^([A-Z][a-z]{2,})+$")
_UNLIKE_A_WORD = re.compile(r"\d|^[A-Za-z]{16,}$")  # so not postgres, your-api-key or [DONE]
_REST_OF_A_KEY = re.compile(r"""(?<=\*\*\*)(?:["']\s*\+?\s*["'][^"'\s]+)+""")  # in texts that are joined on
_PIECE = re.compile(r"""(?<=["'])(?!\+["'\s])[^"'\s]+""")
_SHORTEST = 6  # hiding a shorter one wherever it stands would garble the code


def without_source_keys(text: str, source: str = "") -> str:
    """`source` is the code that the text was taken from, if it is only a part of it."""
    hidden = text
    for key in sorted({*_keys_in(text), *_keys_in(source)}, key=len, reverse=True):
        hidden = hidden.replace(key, HIDDEN) if len(key) >= _SHORTEST else hidden
    hidden = Hider(find=unnamed_secrets_in).hide(hidden)
    if hidden == text:
        return text
    return _REST_OF_A_KEY.sub(lambda rest: _PIECE.sub(HIDDEN, rest[0]), hidden)


def source_holds_a_key(source: str) -> bool:
    return any(_keys_in(source)) or holds_a_key(source)


def _keys_in(source: str) -> Iterator[str]:
    for found in (found for pattern in _PATTERNS for found in pattern.finditer(source)):
        name, key = found.groupdict().get("name"), found["key"]
        if _UNLIKE_A_WORD.search(key) and not _PLACEHOLDER.search(key) and (not name or is_secret(name, key)):
            yield key
