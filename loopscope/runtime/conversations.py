"""Serialises each message of a conversation once, though every checkpoint repeats it."""

from typing import Any

from langchain_core.messages import AIMessage, HumanMessage, SystemMessage, ToolMessage

from loopscope.compat.packing import pack_object
from loopscope.values.exact import packed_if_plain

_KINDS = (AIMessage, HumanMessage, SystemMessage, ToolMessage)  # a subclass may be serialised otherwise
Packed = dict[tuple[type, bytes | None], Any]


class Conversations:
    """Owns what LangGraph's serializer made of each message in the last checkpoint.

    A node may change a message in place, so one is known by its fields, packed as they are now.
    `MessageCache` compares with `==`, which misses 1 becoming True, and a change inside an object.
    """

    def __init__(self) -> None:
        self._packed: Packed = {}

    def ready_to_serialise(self, checkpoint: dict[str, Any]) -> dict[str, Any]:
        """A copy that gives the same bytes."""
        values, packed = dict(checkpoint["channel_values"]), Packed()
        for key, value in values.items():
            if type(value) is list and value and type(value[-1]) in _KINDS:
                values[key] = [self._of(item, packed) for item in value]
        self._packed = packed
        return {**checkpoint, "channel_values": values}

    def _of(self, item: Any, packed: Packed) -> Any:
        is_usual = type(item) in _KINDS and not item.__pydantic_extra__
        fields = packed_if_plain(vars(item)) if is_usual else None
        if fields is None:
            return item
        key = type(item), fields
        if (found := self._packed.get(key)) is None:
            found = pack_object(item)
            if packed_if_plain(vars(item)) != fields:  # a node on another thread has just changed it
                return found
        packed[key] = found
        return found
