"""The edits that the page sends. `components/builder/protocol.js` has their other side."""

from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field, JsonValue, TypeAdapter


class _Record(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")


class NodePart(_Record):
    node: str


class ArrowPart(_Record):
    source: str
    target: str


Part = NodePart | ArrowPart


class Select(_Record):
    do: Literal["select"]
    part: Part | None


class Add(_Record):
    do: Literal["add"]
    type: str
    into: Part | None = None
    after: str | None = None  # at the end of a new edge from this node
    how: str = ""


class Connect(_Record):
    do: Literal["connect"]
    source: str
    target: str
    how: str = ""


class Redirect(_Record):
    do: Literal["redirect"]
    source: str
    target: str
    to: str


class Rename(_Record):
    do: Literal["rename"]
    node: str
    name: str


class Set(_Record):
    do: Literal["set"]
    field: str  # the id of a control of the form that is shown
    value: JsonValue


class Plain(_Record):
    do: Literal["delete", "undo", "redo", "build"]


Edit = Select | Add | Connect | Redirect | Rename | Set | Plain
EDIT: TypeAdapter[Edit] = TypeAdapter(Annotated[Edit, Field(discriminator="do")])
