"""Gives the messages that a served tool hands back the ids that they have in this run.

A recording leaves out the ids that LangGraph made up. A handoff returns the state's own messages, and without
their ids `add_messages` would add each of them again. A removal names its message by a stand-in for that id.
"""

import hashlib
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Any

from langchain_core.messages import BaseMessage
from langgraph.types import Command, Send

from loopscope.runtime.instruments.updates import entries_of
from loopscope.values.messages import signature


def stand_in_id(message: BaseMessage) -> str:
    return f"message-{hashlib.sha256(repr(_likeness(message)).encode()).hexdigest()[:12]}"


def ids_by_stand_in(messages: Iterable[BaseMessage]) -> dict[str, list[str]]:
    ids = defaultdict(list)
    for id, message in {one.id: one for one in messages if one.id}.items():
        ids[stand_in_id(message)].append(id)
    return ids


def restore_ids(result: Any, arguments: Iterable[Any]) -> None:
    """The state is among a tool's arguments, as a whole, as one key, or inside its runtime."""
    returned = [one for part in _parts(result) for one in _message_lists(part)]
    if not returned:
        return
    given = [one for part in arguments for one in _message_lists(entries_of(part).get("state", part))]
    for messages in returned:
        taken = {message.id for message in messages}
        ids = ids_by_stand_in(message for one in given for message in one if message.id not in taken)
        for message in messages:
            if fitting := ids.get(message.id or stand_in_id(message)):
                message.id = fitting.pop(0)


def _parts(result: Any) -> Iterator[Any]:
    for command in result if isinstance(result, list) else [result]:
        if isinstance(command, Command):
            yield command.update
            targets = command.goto if isinstance(command.goto, list | tuple) else [command.goto]
            yield from (target.arg for target in targets if isinstance(target, Send))


def _message_lists(value: Any) -> Iterator[list[BaseMessage]]:
    for part in (value, *entries_of(value).values()):
        if isinstance(part, list) and (messages := [one for one in part if isinstance(one, BaseMessage)]):
            yield messages


def _likeness(message: BaseMessage) -> tuple[str, Any]:
    return signature(message), getattr(message, "tool_call_id", None)
