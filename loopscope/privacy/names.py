"""Tells from the name of a variable, an argument or an entry whether its value is a secret."""

import re
from enum import IntEnum
from functools import lru_cache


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
_VARIANT_OF_A_SECRET = re.compile(r"(api_?key|password)_(?!id$|name$)|_pass$", re.IGNORECASE)  # api_key_prod
_OTHER_TOKENS = re.compile(
    r"(page|next|continuation|cursor|sync|resume|eos|bos|pad|stop)_?token$", re.IGNORECASE
)
_ENDS_IN_KEY = re.compile(
    r"(?<!sort_)(?<!cache_)(?<!partition_)(?<!idempotency_)(?<!routing_)keys?$", re.IGNORECASE
)

# Hiding these would garble ordinary text: SORT_KEY=timestamp and POSTGRES_PASSWORD=postgres are common.
_ORDINARY = re.compile(r".{0,7}|[a-z_]{1,15}")
_WORD = r"(?:[a-z]{1,15}|[A-Z]{1,15}|[a-z]{0,15}(?:[A-Z][a-z]{2,14}){1,6})"
_NAME = re.compile(rf"{_WORD}(?:[_.:/]{_WORD}){{0,9}}|[\w.-]+(?:/[\w.-]+)+\.[a-z]{{2,7}}")
_NO_CREDENTIAL = re.compile(r"\w+://|#?/|\d{4}-\d\d-\d\d")  # an address, a path or a time
_SCHEME = re.compile(r"^(?:Bearer|Basic|Token) ")
_PLACEHOLDER = re.compile(r"\*+|<[^<>]*>|\$?\{[^{}]*\}+|\$[A-Z_]+|%s|\.\.\.|…")
_WORDS_OF_A_PASSPHRASE = 5  # more are a sentence, as in {"password": "To change it, open the settings."}


@lru_cache(4096)
def secrecy_of(name: str) -> Secrecy:
    """Of an entry in a run's data."""
    name = name.replace("-", "_")
    if _SURE.search(name):
        return Secrecy.SURE
    may_be = names_secrets(name) or _VARIANT_OF_A_SECRET.search(name)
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


def is_key_variable(name: str, value: str) -> bool:
    """Whether an environment variable holds a key. OUTPUT_KEY=structured_response does not."""
    if is_secret_name(name) or secrecy_of(name) is Secrecy.SURE:
        return bool(value)
    may_be = name.upper().endswith("_KEY") and ends_in_key(name) and bool(value)
    return may_be and (not reads_as_a_name(value) or "secret" in value.lower())
