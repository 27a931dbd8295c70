"""The one policy for hiding secrets. It is applied where something leaves: see docs/architecture.md.

A secret is a key that this process knows, a text in the form of a key or password, or the value of an entry
that is named like one. Once one is found, it is hidden wherever else the same data quotes it.
"""

import base64
import logging
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, TypeVar

from loopscope.privacy.forms import Stretch, secrets_in
from loopscope.privacy.keys import KEYS, longest_first, spellings_of
from loopscope.privacy.marks import HIDDEN, STAND_IN
from loopscope.privacy.names import (
    Secrecy,
    is_secret_name,
    is_secret_text,
    lists_secrets,
    reads_as_a_name,
    secrecy_of,
    without_scheme,
)

T = TypeVar("T")
TAG = "$loopscope"  # names the kind of a value that JSON lacks: see `values.exact`
_HOLDERS = ("object", "dict", "tuple", "set", "frozenset", "deque")
# In our own formats, these entries name parts of the graph.
_NAMING = {"node", "nodes", "ran", "next", "path", "key", "role", "type", "kind"}
_SHORTEST_QUOTED = 6  # hiding a shorter secret wherever it stands would garble the text
_SHORTEST_CUT = 4  # of the start of a secret, in a text that was shortened
_STOCK_PASSWORDS = {"postgres", "changeme", "example", "string", "required", "missing", "invalid", "unknown"}


@dataclass(frozen=True)
class Under:
    """A value that is to be judged by this name, and not by the entry that it stands in."""

    name: str
    value: Any


def hide(data: T, mark: str = HIDDEN) -> T:
    """Text or JSON data, with a mark in place of each secret. Its shape stays as it is."""
    return Hider(mark).hide(data)


class Hider:
    """Owns the secrets that it has found so far. One serves all the parts of one file or one printout."""

    def __init__(self, mark: str = HIDDEN, find: Callable[[str], list[Stretch]] = secrets_in) -> None:
        """`find` gives the secrets in one text. Python source has a finder of its own."""
        self._mark = mark
        self._find = find
        self._found: set[str] = set()
        self._quoted: tuple[str, ...] = ()  # what is hidden wherever it stands
        self._by_form: dict[str, str] = {}
        self._names: set[str] = set()  # of nodes, keys and tools

    def hide(self, data: T) -> T:
        try:
            marked = _changed(data, Secrecy.NONE, self._marked)
        finally:
            self._by_form.clear()
        self._quoted = longest_first([*KEYS.spellings(), *self._found])
        if any(map(reads_as_a_name, self._found)):
            self._names.update(_names_in(marked))
        hidden: T = _changed(marked, None, self._unquoted) if self._quoted else marked
        return hidden

    def learn(self, data: Any) -> None:
        """Note the secrets that have names here, so that they are hidden wherever else they are quoted."""

        def noted(value: Any, secrecy: Secrecy | None) -> Any:
            if secrecy and isinstance(value, str) and is_secret_text(secrecy, value):
                self.note(value)
            return value

        _changed(data, Secrecy.NONE, noted)

    def note(self, secret: str) -> None:
        """It is hidden wherever it is quoted, from now on."""
        secret = without_scheme(secret)
        is_stock = secret.lower() in _STOCK_PASSWORDS or (reads_as_a_name(secret) and is_secret_name(secret))
        if len(secret) >= _SHORTEST_QUOTED and not is_stock and is_secret_text(Secrecy.SURE, secret):
            self._found |= spellings_of(secret)

    def _marked(self, value: Any, secrecy: Secrecy | None) -> Any:
        if not isinstance(value, str):
            return self._mark if secrecy is Secrecy.SURE and type(value) is int else value
        if secrecy and is_secret_text(secrecy, value):
            self.note(value)
            return self._mark
        if value not in self._by_form:
            self._by_form[value] = self._without_forms(value)
        return self._by_form[value]

    def _without_forms(self, text: str) -> str:
        text, parts, end = text.replace(STAND_IN, self._mark), [], 0
        spans = self._find(text)
        # A known key may go on past the end of a form, and must be found whole.
        for key in KEYS.spellings() if spans else ():
            spans += [found.span() for found in re.finditer(re.escape(key), text)]
        for first, last in sorted(spans, key=lambda span: (span[0], -span[1])):
            if first >= end:
                self.note(text[first:last])
                parts += [text[end:first], self._mark]
            end = max(end, last)
        return "".join([*parts, text[end:]])

    def _unquoted(self, value: Any, secrecy: Secrecy | None) -> Any:
        if not isinstance(value, str):
            return value
        for secret in self._quoted:
            if secret in value:
                value = self._without(secret, value)
            if "…" in value and secret[:_SHORTEST_CUT] in value:
                value = self._without_start_of(secret, value)
        return value

    def _without(self, secret: str, text: str) -> str:
        if not reads_as_a_name(secret) or secret in KEYS.spellings():
            return text.replace(secret, self._mark)
        # A password that is an ordinary word may also be the name of a node or a key, or a part of a word.
        if text == secret and secret in self._names:
            return text
        return re.sub(rf"\b{re.escape(secret)}\b", self._mark, text)

    def _without_start_of(self, secret: str, text: str) -> str:
        *cut, rest = text.split("…")
        for number, part in enumerate(cut):
            lengths = range(min(len(secret), len(part)), _SHORTEST_CUT - 1, -1)
            if length := next((one for one in lengths if part.endswith(secret[:one])), 0):
                cut[number] = part[:-length] + self._mark
        return "…".join([*cut, rest])


def _names_in(data: Any, is_naming: bool = False) -> Iterator[str]:
    if isinstance(data, dict):
        for name, value in data.items():
            yield name
            yield from _names_in(value, name in _NAMING or (name == "name" and "args" in data))
    elif isinstance(data, list):
        for item in data:
            yield from _names_in(item, is_naming)
    elif is_naming and isinstance(data, str):
        yield data


def secrecy_of_entry(entries: dict[Any, Any], name: Any) -> Secrecy:
    """A `value` is judged by the `name` beside it."""
    label = entries.get("name", name) if name == "value" else name
    return secrecy_of(label if isinstance(label, str) else "")


def may_be_a_header(items: list[Any] | tuple[Any, ...]) -> bool:
    """One that holds a secret, or else just two names."""
    return len(items) == 2 and isinstance(items[0], str) and bool(secrecy_of(items[0]))


Change = Callable[[Any, Secrecy | None], Any]


def _changed(data: Any, secrecy: Secrecy | None, change: Change) -> Any:
    """A copy in which each text and number is changed. With no secrecy, names are not looked at."""
    if isinstance(data, dict):
        return (
            _changed_tagged(data, secrecy, change) if TAG in data else _changed_entries(data, secrecy, change)
        )
    if isinstance(data, list | tuple):
        if secrecy is Secrecy.NONE and may_be_a_header(data):
            secrecy = Secrecy.MAYBE
        return [_changed(item, secrecy, change) for item in data]
    if isinstance(data, Under):
        return _changed(data.value, secrecy_of(data.name), change)
    return change(data, secrecy)


def _changed_entries(data: dict[Any, Any], secrecy: Secrecy | None, change: Change) -> dict[Any, Any]:
    changed = {}
    for name, value in data.items():
        inner = secrecy
        if secrecy is not None:
            inner = max(secrecy_of_entry(data, name), min(secrecy, Secrecy.MAYBE))
            if isinstance(value, dict) and TAG not in value and lists_secrets(name, value):
                value = {key: Under(name, one) if isinstance(one, str) else one for key, one in value.items()}
        shown = change(name, None) if isinstance(name, str) and not reads_as_a_name(name) else name
        while shown != name and (shown in changed or shown in data):  # two secrets must stay two entries
            shown += "*"
        changed[shown] = _changed(value, inner, change)
    return changed


def _changed_tagged(data: dict[str, Any], secrecy: Secrecy | None, change: Change) -> Any:
    kind, value = data[TAG], data.get("value")
    if kind in ("bytes", "bytearray") and isinstance(value, str):
        return with_bytes_changed(data, lambda text: change(text, secrecy))
    if kind == "uuid" and secrecy:
        return data if (changed := change(value, secrecy)) == value else changed
    is_a_holder = kind in _HOLDERS and isinstance(value, dict | list)
    return {**data, "value": _changed(value, secrecy, change)} if is_a_holder else data


def with_bytes_changed(data: dict[str, Any], change: Callable[[str], str]) -> dict[str, Any]:
    """Changes stored bytes as if they were text. Those that are not UTF-8 stay as they are."""
    text = base64.b64decode(data["value"]).decode(errors="surrogateescape")
    return {**data, "value": base64.b64encode(change(text).encode(errors="surrogateescape")).decode()}


def _without_secrets(record: logging.LogRecord) -> bool:
    text = logging.Formatter().format(record)  # with its traceback
    record.msg, record.args, record.exc_info, record.exc_text = hide(text), (), None, None
    return True


LOG = logging.getLogger("loopscope")
LOG.addFilter(_without_secrets)
