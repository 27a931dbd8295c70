"""Keeps keys and passwords out of what Loopscope stores, shows and exports."""

import json
import os
import re
from collections.abc import Iterable, Iterator, Mapping
from functools import cache
from typing import Any

from loopscope.values.plain import fields_of

HIDDEN = "***"
_DEEPEST = 10
_SECRET_NAME = re.compile(
    r"(api_?key|(access|secret|private|auth)_?key|token|secret|password|passwd|authorization|credentials?)$",
    re.IGNORECASE,
)
_HOLDS_SECRETS = re.compile(
    r"(api_?keys|secrets|passwords|passphrase|cookies?|(^|_)(auth|pwd))$", re.IGNORECASE
)
# Under these names the value decides: api_key_prod is a secret, and token_url is not.
_MENTIONS_A_SECRET = re.compile(
    r"api_?key|token(?!i[sz]er)|secret|passw|credential|(^|_)pass$", re.IGNORECASE
)
_ONE_WORD = re.compile(r"[^\s/<]+|[\w+/=]{32,}")
_ENDS_IN_KEY = re.compile(
    r"(?<!sort_)(?<!cache_)(?<!partition_)(?<!idempotency_)(?<!routing_)keys?$", re.IGNORECASE
)
_LOOKS_GENERATED = re.compile(r"(?=\D*\d)([\w+/=]{20,}|(?=[^a-z]*[a-z])[\w+=.-]{16,})")
# These end in a letter or digit that is no part of the next word: the escapes of JSON, of a repr and of a
# URL, and a terminal's colours.
AFTER_AN_ESCAPE = (
    r"(?<=\\[abfnrtv0])|(?<=\\x[0-9a-fA-F]{2})|(?<=\\u[0-9a-fA-F]{4})|(?<=\\U[0-9a-fA-F]{8})"
    r"|(?<=%[0-9a-fA-F]{2})|(?<=\[[mK])|(?<=[\[;]\d[mK])|(?<=[\[;]\d\dm)|(?<=;\d{3}m)"
)
_WORD_START = rf"(?:(?<![0-9A-Za-z_])|{AFTER_AN_ESCAPE})"  # some scripts put no space before a word
# The forms in which well-known services issue keys.
_PREFIX = r"(?:sk-|gsk_|xai-|hf_|lsv2_|tvly-|gh[ops]_|github_pat_|xox[bp]-|AKIA|AIza)"
_ISSUED_KEY = re.compile(
    rf"(?={_PREFIX}){_WORD_START}{_PREFIX}[\w-]{{16,}}"  # looking ahead first makes the search faster
    r"|-----BEGIN [A-Z ]{0,20}PRIVATE KEY-----(?:[\w+/=\s]|\\{1,8}[nr/]){64,}",
    re.ASCII,
)
# These services put no - or _ into the random part of a key. The others may put one anywhere.
_A_NAME = re.compile(r"(gsk_|xai-|hf_|lsv2_|tvly-|gh[ops]_|github_pat_)(?!.*([^\W_]{16}|-(sk-|xox|AIza)))")
_CREDENTIAL = re.compile(
    rf"(?i:(password|(?=pwd){_WORD_START}pwd|(api|account|access)_?key|token|secret)=[^\s;&{{<$])"
    rf"|(?=B){_WORD_START}(Bearer|Basic) (?=[a-z]{{0,15}}[^a-z\s])[\w.+/=-]{{16}}"
)
# Searched for only in a word that ends at its last @, so that no attempt reads far and then fails.
_UP_TO_AN_AT = re.compile(r'(?<![^\s"])[^\s"]*@')
# In a web address, what follows a slash is the path, where an @ is ordinary.
_URL_PASSWORD = re.compile(
    r"(https?://[^\s/:@\"]*:)[^\s\"/?]*@|(?<!http)(?<!https)(://[^\s/:@\"]*:)[^\s\"]*@"
)
_PASSWORD_OPTION = re.compile(r"([?&]password=)[^&\s\"]*")
# In Postgres's `host=... password=...`. The commas of a call's keyword arguments keep those out.
_KEYWORD = r"\b(?:host|hostaddr|port|dbname|user|sslmode|connect_timeout|application_name) ?= ?"
_PASSWORD_VALUE = r"""(?:'(?:[^'\\\n]|\\.){1,200}'|(?![{<$])[^\s"'\\]{1,200})"""
_PASSWORD_KEYWORD = re.compile(
    rf"""({_KEYWORD}(?:'[^'\n]{{0,200}}'|[^\s"',]{{1,200}}) {{1,9}}password ?= ?){_PASSWORD_VALUE}"""
    rf"|(\bpassword ?= ?){_PASSWORD_VALUE}(?<!,)(?= {{1,9}}{_KEYWORD})"
)
# Designs are opened with the one above, which therefore cannot be widened.
_ANY_PASSWORD_KEYWORD = re.compile(_PASSWORD_KEYWORD.pattern.replace(r"\b", _WORD_START))
_WAS_HIDDEN = re.compile(r"(?<!\*)\*{3}(?!\*)|\*{8}")
# Hiding these would garble ordinary text: SORT_KEY=timestamp and POSTGRES_PASSWORD=postgres are common.
_ORDINARY = re.compile(r".{0,7}|[a-z_]{1,15}")
_of_workers: dict[str, None] = {}  # keys that are in a worker's environment, and not in ours
_given: dict[str, None] = {}  # keys that were met in a run's config or context
_ever_known: set[str] = set()  # by any `KeysSoFar`


def is_secret_name(name: object) -> bool:
    return bool(_SECRET_NAME.search(str(name).replace("-", "_")))


@cache
def _names_a_key(variable: str) -> bool:
    return is_secret_name(variable) or (
        variable.upper().endswith("_KEY") and bool(_ENDS_IN_KEY.search(variable))
    )


def key_variables() -> list[str]:
    """The environment variables that are named like a key."""
    return list(filter(_names_a_key, list(os.environ)))


def environment_keys() -> list[str]:
    named = (os.environ.get(name, "") for name in key_variables())
    return [*(value for value in named if not _ORDINARY.fullmatch(value)), *_of_workers]


def remember_environment_keys(keys: Iterable[str]) -> None:
    _of_workers.update(dict.fromkeys(keys))


def known_keys() -> list[str]:
    """Each also as JSON or a repr spells it."""
    return [spelling for key in (*environment_keys(), *_given) for spelling in _spellings(key)]


class KeysSoFar:
    """Gives the keys that are known now, with those that any instance has seen before.

    A node may load a .env or replace a key, and a thread's state may hold the old one in every later call.
    """

    def __init__(self) -> None:
        self._keys: list[str] = []
        self._variables: list[str] = []
        self._seen: object = None

    def get(self) -> list[str]:
        """Quicker than known_keys(), which reads the whole environment."""
        if self._sources() != self._seen:
            self._variables = key_variables()
            sources = self._sources()
            _ever_known.update(known_keys())
            self._keys = sorted(_ever_known.copy(), key=len, reverse=True)
            self._seen = sources  # last, or another thread could take the old keys for current
        return self._keys

    def _sources(self) -> object:
        return len(os.environ), len(_given), [os.environ.get(name) for name in self._variables]


@cache
def _spellings(key: str) -> tuple[str, ...]:
    once = [key, as_in_json(key), json.dumps(key, ensure_ascii=False)[1:-1], repr(key)[1:-1]]
    return tuple(sorted({*once, *map(as_in_json, once)}, key=len, reverse=True))


def hide_keys(data: Any) -> Any:
    """Text or JSON data, with the keys in its texts hidden. Its shape stays as it is."""
    keys = known_keys()

    def hidden(item: Any) -> Any:
        if isinstance(item, dict):
            return {name: hidden(value) for name, value in item.items()}
        if isinstance(item, list | tuple):
            return [hidden(value) for value in item]
        for key in keys if isinstance(item, str) else ():
            item = item.replace(key, HIDDEN)
        return item

    return hidden(data) if keys else data


def redact(text: str) -> str:
    """Hide keys, and passwords in URLs and connection strings. It takes time in proportion to the text."""
    return _without_passwords(hide_keys(text))


def for_sharing(text: str, keys: Iterable[str]) -> str:
    """For a file: besides those keys, it hides passwords and what merely has the form of an issued key."""
    for key in keys:
        text = text.replace(key, HIDDEN)
    return _ISSUED_KEY.sub(lambda key: HIDDEN if _is_a_key(key[0]) else key[0], _without_passwords(text))


def without_keys(text: str) -> str:
    """For comparing and reporting. An attached program hides a key with a star for each character."""
    return re.sub(r"\*{8,}", HIDDEN, for_sharing(text, known_keys()))


def looks_hidden(text: str) -> bool:
    """Whether a key may have been taken out of it. Ordinary text may have such stars too."""
    return bool(_WAS_HIDDEN.search(text))


def _is_a_key(found: str) -> bool:
    """And not a name, such as sk-learn-for-beginners or hf_dataset_v2_train_split."""
    return bool(re.search(r"\d|[A-Za-z]{30}|[A-Z]{20}", found)) and not _A_NAME.match(found)


def as_in_json(text: str) -> str:
    return json.dumps(text)[1:-1]


def _without_passwords(text: str, keyword: re.Pattern[str] = _ANY_PASSWORD_KEYWORD) -> str:
    text = _UP_TO_AN_AT.sub(lambda word: _URL_PASSWORD.sub(rf"\1\2{HIDDEN}@", word[0]), text)
    if "password" not in text:
        return text
    text = keyword.sub(rf"\1\2{HIDDEN}", text)
    return _PASSWORD_OPTION.sub(rf"\1{HIDDEN}", text)


def quotes_a_secret(text: str) -> bool:
    """A key of the environment, or a password in a URL. What other runs were given does not count."""
    has_a_password = _without_passwords(text, _PASSWORD_KEYWORD) != text
    return has_a_password or any(key in text for key in environment_keys())


def holds_a_key(text: str) -> bool:
    """A key that is known here, or one in the form that a well-known service issues."""
    return hide_keys(text) != text or any(map(_is_a_key, _ISSUED_KEY.findall(text)))


def is_secret(name: object, value: Any) -> bool:
    """Whether a setting must not be stored. A secret name covers every text inside the value.

    Inside a mapping under any other name, each entry is for the caller to judge by its own name.
    """
    name, texts = str(name).replace("-", "_"), filter(None, _texts(value))
    if is_secret_name(name) or _HOLDS_SECRETS.search(name):
        return any(texts)
    form = _ONE_WORD if _MENTIONS_A_SECRET.search(name) else _ENDS_IN_KEY.search(name) and _LOOKS_GENERATED
    if form and any(form.fullmatch(text) and not _ORDINARY.fullmatch(text) for text in texts):
        return True
    match value:
        case str() | bytes():
            text = next(_texts(value))
            return _without_passwords(text) != text or holds_a_key(text) or bool(_CREDENTIAL.search(text))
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


def remember_keys(value: Any) -> None:
    """Hide a secret setting from now on wherever it is quoted, as in a provider's error."""
    _given.update(
        dict.fromkeys(
            text.removeprefix("Bearer ") for text in _texts(value) if len(text) >= 16 and text.count(" ") < 2
        )
    )


def _texts(value: Any, depth: int = 0) -> Iterator[str]:
    if hasattr(value, "get_secret_value"):
        value = value.get_secret_value()
    if isinstance(value, str | bytes):
        yield value if isinstance(value, str) else value.decode(errors="replace")
    elif depth < _DEEPEST:
        is_collection = isinstance(value, list | tuple | set | frozenset)
        for item in value if is_collection else (fields_of(value) or {}).values():
            yield from _texts(item, depth + 1)


def names_a_secret(value: Any) -> bool:
    """The narrower test that a design is opened with. Widening it would lock users out of stored designs."""
    if isinstance(value, list):
        return any(map(names_a_secret, value))
    return isinstance(value, Mapping) and any(
        bool(item) and is_secret_name(name) if isinstance(item, str) else names_a_secret(item)
        for name, item in value.items()
    )


class KeyFilter:
    """Takes the keys out of a checkpoint's metadata, into which LangGraph copies every text in the config."""

    def __init__(self) -> None:
        # The same entries come with every checkpoint, and is_secret() scans the whole environment.
        self._verdicts: dict[tuple[str, str], bool] = {}

    def without_keys(self, metadata: Mapping[str, Any]) -> dict[str, Any]:
        return {name: value for name, value in metadata.items() if not self._is_key(name, value)}

    def _is_key(self, name: str, value: Any) -> bool:
        if not isinstance(value, str) or name == "thread_id":
            return False
        if (name, value) not in self._verdicts:
            self._verdicts[name, value] = is_secret(name, value)
        return self._verdicts[name, value]
