"""A live value as a short text, with its keys hidden.

The `repr` of a class of the user's, or of a library, is never called. It may raise, hang, run a query or
quote a key. Such an object is shown by its attributes.
"""

import json
import sys
from collections import deque
from collections.abc import Iterable, Mapping
from contextlib import suppress
from enum import Enum
from itertools import islice
from types import FunctionType, MethodType, ModuleType
from typing import Any

from loopscope.privacy.marks import HIDDEN
from loopscope.privacy.policy import Hider
from loopscope.values.secret_settings import holds_a_key, is_secret

MOST_VARIABLES, LONGEST = 50, 2000  # of a frame; characters of a value
_MOST_ITEMS, _DEEPEST = 20, 5
_DECIDING_TEXT = 4 * LONGEST  # no more of a text is searched for keys, since no more can be shown
_SAFE_REPR = {
    "builtins",
    "datetime",
    "decimal",
    "fractions",
    "ipaddress",
    "pathlib",
    "re",
    "uuid",
    "zoneinfo",
}
_TEXTS: tuple[Any, ...] = (str, bytes, bytearray)
_TABLES = {"numpy", "pandas"}
_BRACKETS: dict[Any, str] = {list: "[%s]", tuple: "(%s)", set: "{%s}", frozenset: "{%s}", deque: "[%s]"}


def describe_value(value: Any) -> str:
    """As JSON if it is plain data, as most events of a stream writer are."""
    with suppress(RuntimeError, ValueError):  # it holds itself, or another thread has changed it
        if _is_harmless_json(value):
            return json.dumps(value, ensure_ascii=False)
    return describe_variables({"": value})[""]


def _is_harmless_json(value: Any, name: str = "") -> bool:
    if type(value) is dict:
        return all(
            type(key) is str and _is_harmless_json(item, _inner_name(name, key))
            for key, item in value.items()
        )
    if type(value) in (list, tuple):
        return all(_is_harmless_json(item, name) for item in value)
    if type(value) is str:  # an event such as {"token": "Hel"} is a piece of a reply
        return (len(value) < 12 and "token" in name) or not _is_secret(name, value)
    return value is None or type(value) in (int, float, bool)


def _inner_name(outer: Any, key: Any) -> Any:
    """By which an entry is judged. A secret's name covers every text inside it."""
    return outer if _is_secret(outer, "?") else key


def describe_variables(variables: Mapping[str, Any]) -> dict[str, str]:
    """A secret that one variable names is hidden in the others too."""
    hider, chosen = Hider(), list(islice(variables.items(), MOST_VARIABLES))
    described = [_Description(hider).of(name, value, 0) for name, value in chosen]
    texts = {}
    for (name, _), text in zip(chosen, map(hider.hide, described)):
        texts[name] = text if len(text) <= LONGEST else f"{text[:LONGEST]}…"
    if more := len(variables) - len(chosen):
        texts["…"] = f"{more} more"
    return texts


def _is_secret(name: Any, value: Any) -> bool:
    """Only texts are judged, so that nothing of the user's is called."""
    items = value[:_MOST_ITEMS] if type(value) in (list, tuple) else [value]
    cut = [item[:_DECIDING_TEXT] for item in items if type(item) in _TEXTS]
    texts = [bytes(text) if type(text) is bytearray else text for text in cut]
    label = name if type(name) is str else ""
    return bool(texts) and is_secret(label, texts if type(value) in (list, tuple) else texts[0])


class _Description:
    """Of one variable. It stops looking once it has more than can be shown."""

    def __init__(self, hider: Hider) -> None:
        self._hider = hider
        self._room = LONGEST

    def of(self, name: Any, value: Any, depth: int) -> str:
        try:
            if _is_secret(name, value):
                if type(value) is str:
                    self._hider.note(value)
                return HIDDEN
            return "…" if depth > _DEEPEST else self._text(name, value, depth + 1)
        except BaseException:  # of a mapping or a property of the user's
            return f"<{type(value).__name__}: cannot be shown>"

    def _text(self, name: Any, value: Any, depth: int) -> str:
        kind = type(value)
        package = str(kind.__module__).partition(".")[0]
        if issubclass(kind, Enum):
            return f"{kind.__name__}.{value.name}"
        for base in _TEXTS:
            if issubclass(kind, base):
                return self._counted(repr(base.__getitem__(value, slice(_DECIDING_TEXT))))
        if issubclass(kind, dict) or (issubclass(kind, Mapping) and package in sys.stdlib_module_names):
            entries = (
                f"{self.of('', key, depth)}: {self.of(_inner_name(name, key), item, depth)}"
                for key, item in value.items()
            )
            return f"{{{self._listed(entries, len(value))}}}"
        for base, brackets in _BRACKETS.items():
            if issubclass(kind, base):
                items = (self.of(_inner_name(name, ""), item, depth) for item in base.__iter__(value))
                return brackets % self._listed(items, base.__len__(value))
        if issubclass(kind, BaseException):
            return f"{kind.__name__}{self.of('', value.args, depth)}"
        if issubclass(kind, FunctionType | MethodType | ModuleType | type):
            return f"<{'class' if issubclass(kind, type) else kind.__name__} {value.__name__}>"
        if package in _TABLES or (package in _SAFE_REPR and not kind.__name__.startswith("dict_")):
            text = repr(value)
            return HIDDEN if holds_a_key(text) else self._counted(text)
        return self._by_attributes(value, depth)

    def _by_attributes(self, value: Any, depth: int) -> str:
        attributes: dict[str, Any] = {}
        slots = (name for kind in type(value).__mro__ for name in vars(kind).get("__slots__", ()))
        for name in ("__dict__", *(name for name in slots if not name.startswith("_"))):
            with suppress(AttributeError):
                found = object.__getattribute__(value, name)
                attributes |= found if name == "__dict__" else {name: found}
        shown = [(name, item) for name, item in attributes.items() if _is_worth_showing(name, item)]
        entries, kind = (f"{name}={self.of(name, item, depth)}" for name, item in shown), type(value).__name__
        return f"{kind}({self._listed(entries, len(shown))})" if shown else f"<{kind}>"

    def _listed(self, texts: Iterable[str], count: int) -> str:
        shown = []
        for text in islice(texts, _MOST_ITEMS):
            shown.append(text)
            self._room -= 2
            if self._room <= 0:
                break
        return ", ".join([*shown, *[f"… {count - len(shown):,} more"] * (count > len(shown))])

    def _counted(self, text: str) -> str:
        self._room -= len(text)
        return text


def _is_worth_showing(name: str, value: Any) -> bool:
    """A message has many fields, and most are empty."""
    is_empty = value is None or (type(value) in (dict, list) and not value)
    return not (str(name).startswith("_") or is_empty)
