"""The fields of a graph's input and context, for forms and for checking what was typed."""

from dataclasses import dataclass, field
from typing import Any, Literal


@dataclass(frozen=True)
class Allowed:
    """What the Literals in a type allow. `parts` apply to a union's members, or to what a value holds."""

    kind: Literal["values", "any of", "items", "entries", "keys"]
    values: tuple[Any, ...] = ()
    parts: dict[str, "Allowed"] = field(default_factory=dict)  # only for "keys" do the names matter


@dataclass(frozen=True)
class Field:
    name: str
    kind: str  # text, integer, number, flag, choice or json
    type_name: str
    required: bool = False
    default: Any = None
    choices: tuple[Any, ...] = ()  # of a Literal, or the members of an Enum
    description: str = ""
    allowed: Allowed | None = None
    takes_none: bool = False


@dataclass(frozen=True)
class Schemas:
    input: tuple[Field, ...]  # empty if the input is one value, with no keys
    context: tuple[Field, ...]
    messages_key: str | None  # the input key that takes the conversation
    is_a_conversation: bool  # the whole state is one list of messages
