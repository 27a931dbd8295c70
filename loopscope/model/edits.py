"""The edits that fork a run. They are data, and the runtime applies them, because it has the user's types."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

MessageRef = str | int  # a message's id, or its position if the graph gives it none


@dataclass(frozen=True)
class SetValues:
    values: Any  # by state key


@dataclass(frozen=True)
class RetypeValue:
    """A key's value, as it was edited in its display form."""

    key: str
    shown: Any


@dataclass(frozen=True)
class ChangeMessage:
    message: MessageRef
    content: Any = None
    tool_args: Any = None  # by call id
    retyped: bool = False  # these were edited in their display form
    tool_names: Any = None  # by call id: the tool to call in place of its own


@dataclass(frozen=True)
class DropMessage:
    message: MessageRef


@dataclass(frozen=True)
class RepairMessages:
    # By call id: what to say in place of a missing result, where it is recorded how the call ended.
    endings: Mapping[str, str] = field(default_factory=dict)


Edit = SetValues | RetypeValue | ChangeMessage | DropMessage | RepairMessages
