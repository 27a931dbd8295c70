"""Tells from the name of a variable, an argument or an entry whether its value is a secret."""

import re
from collections.abc import Mapping
from enum import IntEnum
from functools import lru_cache
from typing import Any


class Secrecy(IntEnum):
    NONE = 0
    MAYBE = 1  # the value decides: a `token` may be a word of a reply, and an `authorization` "pending"
    SURE = 2


_SURE = re.compile(
    r"(passwords?|passwd|passphrase|api_?keys?"
    r"|(access|secret|private|auth|encryption|signing|master|aes)_?key"
    r"|(access|refresh|auth|api|bearer|session|bot|(?<![a-z])id)_?token"
    r"|(client|app|api|webhook|signing)_?secret)$",
    re.IGNORECASE,
)
_SECRET = re.compile(
    r"(api_?key|(access|secret|private|auth)_?key|token|secret|password|passwd|authorization|credentials?)$",
    re.IGNORECASE,
)
_HOLDS_SECRETS = re.compile(
    r"(api_?keys|secrets|passwords|passphrase|cookies?|(^|_)(auth|pwd))$", re.IGNORECASE
)
# These say something of a secret, as forgot_password and max_api_keys do.
_ABOUT_A_SECRET = re.compile(r"(?i:forgot|has|is|needs|requires|show|use|max|min|num)[_A-Z]")
_ONLY_SECRETS = re.compile(r"passwords?|api_?keys?", re.IGNORECASE)
_VARIANT_OF_A_SECRET = re.compile(
    r"(api_?key|password)_(?!id$|name$)|_pa(ss|t)$", re.IGNORECASE
)  # api_key_prod
_OTHER_TOKENS = re.compile(
    r"(page|next|continuation|cursor|sync|resume|eos|bos|pad|stop)_?token$", re.IGNORECASE
)
_ENDS_IN_KEY = re.compile(
    r"(?<!sort_)(?<!cache_)(?<!partition_)(?<!idempotency[_-])(?<!routing_)keys?$", re.IGNORECASE
)

# Hiding these would garble ordinary text: SORT_KEY=timestamp and POSTGRES_PASSWORD=postgres are common.
_ORDINARY = re.compile(r".{0,7}|[a-z_]{1,15}")
_WORD = r"(?:[a-z]{1,15}|[A-Z]{1,15}|[a-z]{0,15}(?:[A-Z][a-z]{2,14}){1,6})"
_NAME = re.compile(rf"{_WORD}(?:[_.:/]{_WORD}){{0,9}}|[\w.-]+(?:/[\w.-]+)+\.[a-z]{{2,7}}")
_PART = rf"(?:{_WORD}\d{{0,2}}|\d{{1,2}}|(?:19|20)\d\d)"
_LABEL = re.compile(rf"{_PART}(?:[-_.:/]{_PART}){{0,9}}")
_NO_CREDENTIAL = re.compile(r"\w+://|#?/|\d{4}-\d\d-\d\d")  # an address, a path or a time
_SCHEME = re.compile(r"^(?:Bearer|Basic|Token) ")
_PLACEHOLDER = re.compile(r"\*+|<[^<>]*>|\$?\{[^{}]*\}+|\$[A-Z_]+|%s|\.\.\.|…")
_WORDS_OF_A_PASSPHRASE = 5  # more are a sentence, as in {"password": "To change it, open the settings."}


@lru_cache(4096)
def secrecy_of(name: str) -> Secrecy:
    """Of an entry in a run's data."""
    name = name.replace("-", "_")
    if _SURE.search(name) and not _ABOUT_A_SECRET.match(name):
        return Secrecy.SURE
    may_be = _SURE.search(name) or names_secrets(name) or _VARIANT_OF_A_SECRET.search(name)
    return Secrecy.MAYBE if may_be and not _OTHER_TOKENS.search(name) else Secrecy.NONE


def is_secret_text(secrecy: Secrecy, text: str) -> bool:
    if not (secrecy and text) or _PLACEHOLDER.fullmatch(text):
        return False
    if secrecy is Secrecy.SURE:
        return len(text.split(None, _WORDS_OF_A_PASSPHRASE)) <= _WORDS_OF_A_PASSPHRASE
    text = without_scheme(text)
    is_one_word = len(text.replace("; ", ";").split(None, 1)) == 1  # so are a header's cookies
    return is_one_word and not (is_ordinary(text) or reads_as_a_name(text) or _NO_CREDENTIAL.match(text))


def without_scheme(text: str) -> str:
    """The credential itself, of the value of an Authorization header."""
    return _SCHEME.sub("", text)


def is_secret_name(name: object) -> bool:
    return bool(_SECRET.search(str(name).replace("-", "_")))


def names_secrets(name: str) -> bool:
    """One, or several, as `cookies` does."""
    return is_secret_name(name) or bool(_HOLDS_SECRETS.search(name))


def ends_in_key(name: str) -> bool:
    return bool(_ENDS_IN_KEY.search(name))


def is_ordinary(text: str) -> bool:
    return bool(_ORDINARY.fullmatch(text))


def reads_as_a_name(text: str) -> bool:
    """Such as structured_response, chat:history or reports/q3.csv."""
    return len(text) <= 200 and bool(_NAME.fullmatch(text))


def reads_as_a_label(text: str) -> bool:
    """A name, or one with hyphens and small numbers, such as answer_v2 or reports/2026/q3."""
    return reads_as_a_name(text) or (len(text) <= 200 and bool(_LABEL.fullmatch(text)))


def lists_secrets(name: object, entries: Mapping[Any, Any]) -> bool:
    """Whether each entry is a secret, as in {"passwords": {"db": ...}}, and not a part of a schema."""
    return bool(_ONLY_SECRETS.fullmatch(str(name))) and not entries.keys() & {
        "type",
        "title",
        "description",
        "$ref",
    }


def is_key_variable(name: str, value: str) -> bool:
    """Whether an environment variable holds a key. OUTPUT_KEY=structured_response does not."""
    secrecy = secrecy_of(name)
    if secrecy is Secrecy.SURE or (secrecy and is_secret_name(name)):
        return bool(value)
    if secrecy:
        return is_secret_text(secrecy, value) and not reads_as_a_label(value)
    may_be = name.upper().endswith("_KEY") and ends_in_key(name) and bool(value)
    return may_be and (not reads_as_a_label(value) or "secret" in value.lower())
