"""Turns a stored value into JSON data to look at. It builds no object, so it needs no LangGraph."""

import math
from collections.abc import Callable
from typing import Any
from uuid import UUID

from loopscope.model.spans import Ref
from loopscope.privacy.marks import HIDDEN
from loopscope.privacy.policy import TAG
from loopscope.values.joiner import Joiner, Parts
from loopscope.values.tree import SNAPSHOT

_ARRAY = 6  # LangGraph's code for one of NumPy's


class MessageFields(dict[str, Any]):
    """A message as JSON data. Every value that holds the message shares this one object."""

    content = property(lambda self: self["content"])  # by this the joiner knows to keep it


class AsFields:
    def build(self, code: int, content: Any, packed: Callable[[], bytes]) -> Any:
        if code == SNAPSHOT:
            return content
        if code == _ARRAY:
            import numpy

            kind, shape, order, data = content
            return numpy.frombuffer(data, kind).reshape(shape, order=order).tolist()
        module, name, fields = content[:3]
        if (module, name) == ("langgraph.types", "Send"):
            return {"node": fields[0], "arg": fields[1]}
        if module.startswith("pathlib"):
            return "/".join(fields).replace("//", "/", 1)
        return HIDDEN if name.startswith("Secret") else str(UUID(fields)) if module == "uuid" else fields

    def loads_typed(self, data: tuple[str, bytes]) -> Any:
        return None if data[0] == "null" else data[1]


class _SharingMessages(AsFields):
    def build(self, code: int, content: Any, packed: Callable[[], bytes]) -> Any:
        built = super().build(code, content, packed)
        is_an_object = code not in (SNAPSHOT, _ARRAY)
        if (
            is_an_object
            and content[0].startswith("langchain_core.messages")
            and content[1] != "RemoveMessage"
        ):
            return MessageFields(_as_json(built))
        return built


def shown_values(parts: Parts) -> Callable[[Ref], Any]:
    joiner = Joiner(parts, _SharingMessages())
    return lambda ref: _as_json(joiner.value(ref))


def _as_json(value: Any) -> Any:
    """An exact value loses its tags too."""
    kind = type(value)
    if kind in (list, tuple):
        return list(map(_as_json, value))
    if kind is not dict:
        return repr(value) if kind is bytes or (kind is float and not math.isfinite(value)) else value
    if TAG in value and "value" in value:
        inside = value["value"]
        return (
            {str(key): _as_json(item) for key, item in inside} if value[TAG] == "dict" else _as_json(inside)
        )
    return {str(key): _as_json(item) for key, item in value.items()}
