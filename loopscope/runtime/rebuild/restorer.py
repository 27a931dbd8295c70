"""Gives the JSON from a server the types that the graph's state declares.

Pydantic's validation would not do. It turns the "5" that a node wrote by mistake into the 5 that was
declared, drops unknown fields, and refuses a `typing.TypedDict` before Python 3.12.
"""

import base64
import dataclasses
import datetime
import types
import typing
from collections import abc, deque
from pathlib import PurePath
from typing import Any, Literal, Union, get_args, get_origin

from langchain_core.documents import Document
from langchain_core.messages import BaseMessage
from pydantic import BaseModel, TypeAdapter
from typing_extensions import get_type_hints, is_typeddict

from loopscope.values.messages import as_messages, dumped_message, is_dumped_message

_JSON = (str, int, float, bool, type(None))
_COLLECTIONS = (set, frozenset, tuple, deque)
_WRAPPERS = ("Annotated", "Required", "NotRequired", "ReadOnly")
_DOCUMENT = {"type", "page_content", "metadata"}
_UNDECLARED = (
    "has no declared type, so any object or date in it may now be a dict or text, and any tuple or set a list"
)


class Restorer:
    """Owns what it could not be sure of."""

    def __init__(self) -> None:
        self.doubts: dict[str, str] = {}  # by the place in the state

    def restored(self, value: Any, hint: Any, place: str) -> Any:
        """A value that does not fit its type stays as it is."""
        if is_dumped_message(value):
            return dumped_message(self._inside_message(value, place))
        if value is None:
            if _must_be_a_float(hint):
                self.doubts[place] = "is None, which is also how the server gives an infinite float or NaN"
            return None
        if _holds_messages(hint) and _is_a_loose_message(value):
            return self._inside_message(value, place)
        try:
            return self._as(value, _bare(hint), place)
        except Exception:  # the class is the user's, and may raise anything
            name = getattr(_bare(hint), "__name__", "type")
            self.doubts[place] = f"does not fit its declared {name}, and stays the server's JSON"
            return value

    def _as(self, value: Any, hint: Any, place: str) -> Any:
        kind, arguments = get_origin(hint) or hint, get_args(hint)
        if kind in (Union, types.UnionType):
            return self._one_of(value, [_bare(one) for one in arguments if one is not type(None)], place)
        if kind is Literal or kind in _JSON:
            return value
        if kind in (Any, object) or not isinstance(kind, type):
            return self._undeclared(value, place)
        if is_typeddict(kind):
            return self._fields(value, get_type_hints(kind), place)
        if issubclass(kind, BaseModel) or dataclasses.is_dataclass(kind) or hasattr(kind, "_fields"):
            return self._object(value, kind, place)
        if issubclass(kind, abc.Mapping):
            keys, items = (*arguments, Any, Any)[:2]
            return {_key(key, keys): self.restored(one, items, f"{place}[…]") for key, one in value.items()}
        if issubclass(kind, abc.Iterable) and not issubclass(kind, str | bytes):
            return self._items(value, kind, arguments, place)
        return _scalar(value, kind)

    def _one_of(self, value: Any, options: list[Any], place: str) -> Any:
        if len(options) == 1:
            return self._as(value, options[0], place)
        tried = [(attempt := Restorer(), attempt.restored(value, one, place), one) for one in options]
        fitting = [made for attempt, made, one in tried if not attempt.doubts and _may_be(value, one)]
        if not fitting:
            return self._undeclared(value, place)
        if len(set(map(type, fitting))) > 1:
            self.doubts[place] = (
                f"fits several of its declared types, and is now a {type(fitting[0]).__name__}"
            )
        return fitting[0]

    def _undeclared(self, value: Any, place: str) -> Any:
        if as_messages([value]):
            return self._inside_message(value, place)
        if isinstance(value, list):
            # No set can hold messages. Any other list, also an empty one or one of texts, may have been one.
            if not as_messages(value):
                self.doubts[place] = _UNDECLARED
            return [self.restored(one, Any, place) for one in value]
        if value and isinstance(value, dict | str):
            self.doubts[place] = _UNDECLARED
        if not isinstance(value, dict):
            return value
        fields = {key: self.restored(one, Any, place) for key, one in value.items()}
        return Document(**fields) if _is_a_dumped_document(value) else fields

    def _inside_message(self, message: Any, place: str) -> Any:
        """A tool's artifact and a model's parsed output are the user's objects, of no declared type.

        Only this step's reducers and routers get a Document there: LangGraph stores it as a dict.
        """
        if not isinstance(message, dict):
            return message
        fields, extra = dict(message), message.get("additional_kwargs")
        if "artifact" in fields:
            fields["artifact"] = self.restored(fields["artifact"], Any, f"{place}.artifact")
        if isinstance(extra, dict) and "parsed" in extra:
            parsed = self.restored(extra["parsed"], Any, f'{place}.additional_kwargs["parsed"]')
            fields["additional_kwargs"] = {**extra, "parsed": parsed}
        return fields

    def _items(self, value: Any, kind: type, arguments: tuple[Any, ...], place: str) -> Any:
        item = arguments[0] if arguments else Any
        if not isinstance(value, list):  # a reducer may take one item at a time
            return self.restored(value, item, f"{place}[…]")
        hints = arguments if kind is tuple and arguments and ... not in arguments else [item] * len(value)
        items = [self.restored(one, hint, f"{place}[…]") for one, hint in zip(value, hints, strict=True)]
        return kind(items) if kind in _COLLECTIONS else items

    def _fields(self, value: Any, hints: dict[str, Any], place: str) -> dict[str, Any]:
        return {key: self.restored(one, hints.get(key, Any), f"{place}.{key}") for key, one in value.items()}

    def _object(self, value: Any, kind: Any, place: str) -> Any:
        if not issubclass(kind, BaseModel):
            hints = get_type_hints(kind)
            made = kind(**self._fields(value, hints, place))
            declared = (
                {one.name for one in dataclasses.fields(kind)} if dataclasses.is_dataclass(kind) else hints
            )
        else:
            declared = {name: one.annotation for name, one in kind.model_fields.items()}
            if any(one.is_required() and name not in value for name, one in kind.model_fields.items()):
                raise TypeError("a field is missing")
            made = kind.model_construct(**self._fields(value, declared, place))
            declared = {*declared, *kind.model_computed_fields, *(made.model_extra or ())}
        if others := sorted(set(declared).symmetric_difference(value)):
            self.doubts[place] = f"and today's {kind.__name__} differ in the fields {', '.join(others)}"
        return made


def _bare(hint: Any) -> Any:
    while True:
        if getattr(get_origin(hint), "_name", getattr(get_origin(hint), "__name__", "")) in _WRAPPERS:
            hint = get_args(hint)[0]
        elif isinstance(hint, typing.NewType):
            hint = hint.__supertype__
        else:
            return hint


def _must_be_a_float(hint: Any) -> bool:
    """Or one of some other types, but not None."""
    hint = _bare(hint)
    options = list(map(_bare, get_args(hint))) if get_origin(hint) in (Union, types.UnionType) else [hint]
    return float in options and type(None) not in options


def _is_a_dumped_document(value: dict[str, Any]) -> bool:
    return (
        value.keys() - {"id"} == _DOCUMENT
        and value["type"] == "Document"
        and isinstance(value["page_content"], str)
        and isinstance(value["metadata"], dict)
    )


def _holds_messages(hint: Any) -> bool:
    return (get_origin(hint) is None and isinstance(hint, type) and issubclass(hint, BaseMessage)) or any(
        map(_holds_messages, get_args(hint))
    )


def _is_a_loose_message(value: Any) -> bool:
    """A node may write a text, a pair or a dict, which `add_messages` converts."""
    return isinstance(value, str) or as_messages([value]) is not None


def _may_be(value: Any, hint: Any) -> bool:
    """A value is left alone under such a type even if it is of another, so fitting it tells nothing."""
    kind = get_origin(hint) or hint
    if kind is Literal:
        return value in get_args(hint)
    if kind in _JSON:
        return isinstance(value, int | float if kind is float else kind)
    return isinstance(value, list) or kind not in (list, abc.Sequence, *_COLLECTIONS)


def _key(key: str, hint: Any) -> Any:
    """JSON has only text keys."""
    return key if _bare(hint) in (str, Any) else TypeAdapter(hint).validate_strings(key)


def _scalar(value: Any, kind: type) -> Any:
    """The server gives some classes as the arguments that LangGraph stores to build them with."""
    if kind.__name__.startswith("Secret") and not str(value).strip("*"):
        raise ValueError("the server has hidden it")
    if kind is bytes:
        return base64.b64decode(value, validate=True)
    if isinstance(value, list) and issubclass(kind, datetime.date | datetime.timedelta | PurePath):
        return kind(*value)
    if isinstance(value, dict) and kind is datetime.time:
        return kind(**value)
    return TypeAdapter(kind).validate_python(value)
