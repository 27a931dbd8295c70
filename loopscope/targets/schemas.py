"""The fields of a graph's input and context, for forms and for checking what was typed.

`get_input_jsonschema()` raises for a typing.TypedDict on Python 3.11, so the annotations are read directly.
"""

import dataclasses
import inspect
import typing
from collections import abc
from dataclasses import dataclass
from enum import Enum
from types import UnionType
from typing import Any, Literal, get_args, get_origin

from langgraph.graph.message import add_messages
from langgraph.graph.state import CompiledStateGraph
from langgraph.pregel import Pregel
from pydantic import BaseModel
from typing_extensions import is_typeddict

from loopscope.records.channels import ROOT
from loopscope.values.messages import MODEL_INPUT_KEY
from loopscope.values.plain import plain

_SCALARS = {str: "text", int: "integer", float: "number", bool: "flag"}


@dataclass(frozen=True)
class Field:
    name: str
    kind: str  # text, integer, number, flag, choice or json
    type_name: str
    required: bool = False
    default: Any = None
    choices: tuple[Any, ...] = ()  # of a Literal, or the members of an Enum
    description: str = ""
    hint: Any = None
    takes_none: bool = False


def input_fields(graph: Pregel) -> list[Field]:
    """Empty if the input is one value, with no keys."""
    if not isinstance(graph, CompiledStateGraph) or ROOT in graph.channels:
        return []
    computed = graph.builder.managed
    return [field for field in _fields(graph.builder.input_schema) if field.name not in computed]


def context_fields(graph: Pregel) -> list[Field]:
    return _fields(graph.context_schema) if graph.context_schema else []


def messages_key(graph: Pregel) -> str | None:
    """The input key that takes the conversation."""

    def takes_messages(field: Field) -> bool:
        reducer = getattr(graph.channels.get(field.name), "operator", None)
        listed = "Message" in field.type_name and field.type_name.lower().startswith(("list", "sequence"))
        return field.name != MODEL_INPUT_KEY and (
            field.name == "messages" or reducer is add_messages or listed
        )

    keys = [field.name for field in input_fields(graph) if takes_messages(field)]
    return "messages" if "messages" in keys else next(iter(keys), None)


def _fields(schema: Any) -> list[Field]:
    if issubclass(schema, BaseModel):
        return [
            _field(
                name,
                field.annotation,
                field.is_required(),
                None if field.is_required() or field.default_factory else field.default,
                field.description or "",
            )
            for name, field in schema.model_fields.items()
        ]
    try:
        hints = typing.get_type_hints(schema)
    except (NameError, TypeError):  # a name that exists only under TYPE_CHECKING
        hints = inspect.get_annotations(schema)
    if not dataclasses.is_dataclass(schema):
        return [_field(name, hint) for name, hint in hints.items()]
    unset = dataclasses.MISSING
    return [
        _field(
            field.name,
            hints.get(field.name),
            field.default is unset and field.default_factory is unset,
            None if field.default is unset else field.default,
            str(field.metadata.get("description", "")),
        )
        for field in dataclasses.fields(schema)
        if field.init
    ]


def _field(name: str, hint: Any, required: bool = False, default: Any = None, description: str = "") -> Field:
    real = [part for part in get_args(hint) if part is not type(None)]
    if get_origin(hint) in (typing.Union, UnionType, typing.NotRequired, typing.Required) and len(real) == 1:
        inner = _field(name, real[0], required, default, description)
        return dataclasses.replace(inner, takes_none=inner.takes_none or type(None) in get_args(hint))
    choices = get_args(hint) if get_origin(hint) is Literal else ()
    if isinstance(hint, type) and issubclass(hint, Enum):
        choices = tuple(hint)
    kind = "choice" if choices else next((kind for cls, kind in _SCALARS.items() if hint is cls), "json")
    shown = hint.__name__ if isinstance(hint, type) else str(hint)
    shown = shown.removeprefix("typing.").removeprefix("collections.abc.")
    return Field(name, kind, shown, required, default, choices, description, hint)


def outside_literals(hint: Any, value: Any) -> tuple[Any, tuple[Any, ...]] | None:
    """The first part of a value that a Literal in its type does not allow, and what that one allows."""
    origin, parts = get_origin(hint), [part for part in get_args(hint) if part is not type(None)]
    if origin is Literal:
        allowed = any(
            type(plain(one)) is type(plain(value)) and plain(one) == plain(value) for one in get_args(hint)
        )
        return None if allowed or value is None else (value, get_args(hint))
    if origin in (typing.Union, UnionType):
        misses = [outside_literals(part, value) for part in parts]
        return misses[0] if all(misses) else None
    if isinstance(value, list) and origin in (list, set, abc.Sequence) and parts:
        inner = [(parts[0], item) for item in value]
    elif isinstance(value, dict) and origin in (dict, abc.Mapping) and parts:
        inner = [(parts[-1], item) for item in value.values()]
    elif isinstance(value, dict) and (
        is_typeddict(hint) or (isinstance(hint, type) and dataclasses.is_dataclass(hint))
    ):
        inner = [(field.hint, value.get(field.name)) for field in _fields(hint)]
    else:
        inner = []
    return next(filter(None, (outside_literals(*pair) for pair in inner)), None)
