"""Decides which settings are not taken in at all: left out of a stored config, or refused in a design.

The user can give such a value again, so this errs towards calling it a secret.
"""

import re
from collections.abc import Iterator, Mapping
from typing import Any

from loopscope.privacy.forms import PLAIN_PASSWORD_KEYWORD, WORD_START, issued_keys_in, passwords_in
from loopscope.privacy.keys import KEYS
from loopscope.privacy.marks import HIDDEN
from loopscope.privacy.names import ends_in_key, is_ordinary, is_secret_name, names_secrets
from loopscope.values.plain import fields_of

_DEEPEST = 10
# Under these names the value decides: api_key_prod is a secret, and token_url is not.
_MENTIONS_A_SECRET = re.compile(
    r"api_?key|token(?!i[sz]er)|secret|passw|credential|(^|_)pass$", re.IGNORECASE
)
_ONE_WORD = re.compile(r"[^\s/<]+|[\w+/=]{32,}")
_LOOKS_GENERATED = re.compile(r"(?=\D*\d)([\w+/=]{20,}|(?=[^a-z]*[a-z])[\w+=.-]{16,})")
_CREDENTIAL = re.compile(
    rf"(?i:(password|(?=pwd){WORD_START}pwd|(api|account|access)_?key|token|secret)=[^\s;&{{<$])"
    rf"|(?=B){WORD_START}(Bearer|Basic) (?=[a-z]{{0,15}}[^a-z\s])[\w.+/=-]{{16}}"
)


def is_secret(name: object, value: Any) -> bool:
    """Whether a setting must not be stored. A secret name covers every text inside the value.

    Inside a mapping under any other name, each entry is for the caller to judge by its own name.
    """
    name, texts = str(name).replace("-", "_"), filter(None, _texts(value))
    if names_secrets(name):
        return any(texts)
    form = _ONE_WORD if _MENTIONS_A_SECRET.search(name) else ends_in_key(name) and _LOOKS_GENERATED
    if form and any(form.fullmatch(text) and not is_ordinary(text) for text in texts):
        return True
    match value:
        case str() | bytes():
            text = next(_texts(value))
            return any(passwords_in(text)) or holds_a_key(text) or bool(_CREDENTIAL.search(text))
        case [str(label), inner] | {"name": str(label), "value": inner} if is_secret_name(label):  # a header
            return is_secret(label, inner)
    return hasattr(value, "get_secret_value")


def has_secret(name: object, value: Any) -> bool:
    """Whether JSON data is a secret, or has one anywhere inside."""
    if is_secret(name, value):
        return True
    if isinstance(value, dict):
        return any(has_secret(key, item) for key, item in value.items())
    return isinstance(value, list) and any(has_secret("", item) for item in value)


def holds_a_key(text: str) -> bool:
    """A key that is known here, or one in the form that a well-known service issues."""
    return any(key in text for key in KEYS.spellings()) or any(issued_keys_in(text))


def remember_keys(value: Any) -> None:
    """Hide a secret setting from now on wherever it is quoted, as in a provider's error."""
    KEYS.add_given(_texts(value))


def _texts(value: Any, depth: int = 0) -> Iterator[str]:
    if hasattr(value, "get_secret_value"):
        value = value.get_secret_value()
    if isinstance(value, str | bytes):
        yield value if isinstance(value, str) else value.decode(errors="replace")
    elif depth < _DEEPEST:
        is_collection = isinstance(value, list | tuple | set | frozenset)
        for item in value if is_collection else (fields_of(value) or {}).values():
            yield from _texts(item, depth + 1)


# A stored design is opened with these two narrower tests. Widening them would lock users out of theirs.


def quotes_a_secret(text: str) -> bool:
    """A key of the environment, or a password in a URL. What other runs were given does not count."""
    passwords = (text[start:end] for start, end in passwords_in(text, PLAIN_PASSWORD_KEYWORD))
    return any(one != HIDDEN for one in passwords) or any(key in text for key in KEYS.of_environments())


def names_a_secret(value: Any) -> bool:
    if isinstance(value, list):
        return any(map(names_a_secret, value))
    return isinstance(value, Mapping) and any(
        bool(item) and is_secret_name(name) if isinstance(item, str) else names_a_secret(item)
        for name, item in value.items()
    )


class KeyFilter:
    """Takes the keys out of a checkpoint's metadata, into which LangGraph copies every text in the config."""

    def __init__(self) -> None:
        self._verdicts: dict[tuple[str, str], bool] = {}  # the same entries come with every checkpoint

    def without_keys(self, metadata: Mapping[str, Any]) -> dict[str, Any]:
        return {name: value for name, value in metadata.items() if not self._is_key(name, value)}

    def _is_key(self, name: str, value: Any) -> bool:
        if not isinstance(value, str) or name == "thread_id":
            return False
        if (name, value) not in self._verdicts:
            self._verdicts[name, value] = is_secret(name, value)
        return self._verdicts[name, value]
