"""The state at one step."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from langchain_core.messages import BaseMessage
from langgraph.types import Send

from loopscope.values.messages import MODEL_INPUT_KEY, message_lists


@dataclass(frozen=True)
class Snapshot:
    """The state at one step."""

    values: dict[str, Any] = field(default_factory=dict)
    next: tuple[str, ...] = ()  # Sends first, in order, as LangGraph schedules them
    sends: tuple[Send, ...] = ()
    problem: str | None = None  # why it could not be read
    joined: tuple[str, ...] = ()  # the next nodes that a full join schedules

    @cached_property
    def message_lists(self) -> dict[str, list[BaseMessage]]:
        return message_lists(self.values)

    @cached_property
    def messages_key(self) -> str | None:
        return next((key for key in self.message_lists if key != MODEL_INPUT_KEY), None)

    @property
    def messages(self) -> list[BaseMessage]:
        return self.message_lists[self.messages_key] if self.messages_key else []
