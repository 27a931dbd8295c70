"""Marks the fields of a record that hold live objects. They pass only within one process."""

from dataclasses import Field, field
from typing import Any


def live() -> Any:
    """A field that the channel leaves out, so that it arrives as None."""
    return field(default=None, repr=False, compare=False, metadata={"live": True})


def is_live(one: Field[Any]) -> bool:
    return "live" in one.metadata
