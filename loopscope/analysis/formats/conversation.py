"""One list of messages in a file."""

from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class Conversation:
    label: str  # empty, unless the file holds several
    items: list[Any]
    continues: bool = False  # it goes on from a response that the provider has stored
    complete: bool = True  # no tool is still to answer the calls at its end
    unread: list[str] = field(default_factory=list)
    source: str = ""  # conversations with the same source share messages, so a fault in them is one
    is_langchains: bool = False  # though its messages may not show it
