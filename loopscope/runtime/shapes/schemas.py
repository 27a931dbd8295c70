"""The fields of a graph's input and context, for forms and for checking what was typed.

`get_input_jsonschema()` raises for a typing.TypedDict on Python 3.11, so the annotations are read directly.
"""

import dataclasses
import typing
from collections import abc
from enum import Enum
from types import UnionType
from typing import Any, Literal, get_args, get_origin

from langgraph.graph.message import add_messages
from langgraph.graph.state import CompiledStateGraph
from langgraph.pregel import Pregel
from pydantic import BaseModel
from typing_extensions import Format, NotRequired, Required, get_annotations, get_type_hints, is_typeddict

from loopscope.model.channels import ROOT
from loopscope.model.fields import Allowed, Field, Schemas
from loopscope.values.exact import is_data
from loopscope.values.messages import MODEL_INPUT_KEY

_SCALARS = {str: "text", int: "integer", float: "number", bool: "flag"}


def read_schemas(graph: Pregel) -> Schemas:
    has_no_keys = isinstance(graph, CompiledStateGraph) and ROOT in graph.channels
    is_a_conversation = has_no_keys and "Message" in str(getattr(graph, "builder").state_schema)  # noqa: B009
    return Schemas(
        tuple(_input_fields(graph)), tuple(_context_fields(graph)), _messages_key(graph), is_a_conversation
    )


def _input_fields(graph: Pregel) -> list[Field]:
    if not isinstance(graph, CompiledStateGraph) or ROOT in graph.channels:
        return []
    computed = graph.builder.managed
    return [field for field in _fields(graph.builder.input_schema) if field.name not in computed]


def _context_fields(graph: Pregel) -> list[Field]:
    return _fields(graph.context_schema) if graph.context_schema else []


def _messages_key(graph: Pregel) -> str | None:
    """The input key that takes the conversation."""

    def takes_messages(field: Field) -> bool:
        reducer = getattr(graph.channels.get(field.name), "operator", None)
        listed = "Message" in field.type_name and field.type_name.lower().startswith(("list", "sequence"))
        return field.name != MODEL_INPUT_KEY and (
            field.name == "messages" or reducer is add_messages or listed
        )

    keys = [field.name for field in _input_fields(graph) if takes_messages(field)]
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
    hints = _hints(schema)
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


def _hints(schema: Any) -> dict[str, Any]:
    try:
        return get_type_hints(schema)
    except (NameError, TypeError):  # a name that exists only under TYPE_CHECKING
        return get_annotations(schema, format=Format.FORWARDREF)


def _field(name: str, hint: Any, required: bool = False, default: Any = None, description: str = "") -> Field:
    real = [part for part in get_args(hint) if part is not type(None)]
    if get_origin(hint) in (typing.Union, UnionType, NotRequired, Required) and len(real) == 1:
        inner = _field(name, real[0], required, default, description)
        return dataclasses.replace(inner, takes_none=inner.takes_none or type(None) in get_args(hint))
    choices = get_args(hint) if get_origin(hint) is Literal else ()
    if isinstance(hint, type) and issubclass(hint, Enum):
        choices = tuple(hint)
    kind = "choice" if choices else next((kind for cls, kind in _SCALARS.items() if hint is cls), "json")
    shown = hint.__name__ if isinstance(hint, type) else str(hint)
    shown = shown.removeprefix("typing.").removeprefix("collections.abc.")
    # A default that is a live object is left to the graph, as it is when its key is left out.
    default = default if is_data(default) else None
    return Field(name, kind, shown, required, default, choices, description, _allowed(hint))


def _allowed(hint: Any, around: tuple[Any, ...] = ()) -> Allowed | None:
    """None if the type has no Literal that could rule a value out."""
    origin, arguments = get_origin(hint), [part for part in get_args(hint) if part is not type(None)]
    if origin is Literal:
        return Allowed("values", get_args(hint))
    kind: Any
    if origin in (typing.Union, UnionType):
        kind, inner = "any of", {str(number): part for number, part in enumerate(arguments)}
    elif origin in (list, set, abc.Sequence) and arguments:
        kind, inner = "items", {"": arguments[0]}
    elif origin in (dict, abc.Mapping) and arguments:
        kind, inner = "entries", {"": arguments[-1]}
    elif is_typeddict(hint) or (isinstance(hint, type) and dataclasses.is_dataclass(hint)):
        kind, inner = "keys", {} if hint in around else _hints(hint)  # a class may hold itself
    else:
        return None
    parts = {name: rule for name, part in inner.items() if (rule := _allowed(part, (*around, hint)))}
    is_open = not parts or (kind == "any of" and len(parts) < len(inner))
    return None if is_open else Allowed(kind, parts=parts)
