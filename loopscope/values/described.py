"""Stands in for objects of the user's classes, which only the runtime may import."""

from typing import Any


class Described(dict[str, Any]):
    """The fields of a dataclass, a Pydantic model or a named tuple."""

    def __init__(self, class_name: str, fields: Any, *, edited: bool = False) -> None:
        super().__init__(fields)
        self.class_name = class_name  # module:qualified name
        self.edited = edited  # so its class has yet to accept these fields

    def __hash__(self) -> int:  # type: ignore[override]
        return id(self)  # what it stands for may be in a set, or be a key


class Member:
    """A member of an Enum."""

    def __init__(self, class_name: str, value: Any, *, edited: bool = False) -> None:
        self.class_name = class_name
        self.value = value
        self.edited = edited


def short_name(class_name: str) -> str:
    return class_name.replace(":", ".").rpartition(".")[2]
