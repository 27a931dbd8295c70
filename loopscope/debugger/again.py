"""Makes a recorded edit or input again, on the state of a replay."""

import sys
from difflib import SequenceMatcher
from itertools import zip_longest
from typing import Any

from langchain_core.messages import BaseMessage

from loopscope.analysis.traces.forms import Message, value_of
from loopscope.analysis.traces.likeness import Likeness
from loopscope.analysis.traces.trace import TraceStep
from loopscope.model.commands import RecordedRoute
from loopscope.model.edits import SetValues
from loopscope.runtime.replay.ids import ids_by_stand_in
from loopscope.values.described import Described


def edit_again(
    edit: TraceStep, before: TraceStep | None, now: dict[str, Any], likeness: Likeness
) -> tuple[SetValues, RecordedRoute]:
    """What the user gave may repeat an id that the code had made, and it has made another this time."""
    old, new = (likeness.with_new_ids((step and step.state) or {}) for step in (before, edit))
    route = RecordedRoute(edit.next, value_of(likeness.with_new_ids(edit.sent)))
    return _edit_between(old, new, now), route


def _edit_between(before: dict[str, Any], after: dict[str, Any], now: dict[str, Any]) -> SetValues:
    """From the recorded states around it. `now` is the replay's, which has ids of its own."""
    changed = [key for key in after if key not in before or after[key] != before[key]]
    keys = changed or list(after)[:1]  # a fork that changed nothing is a step all the same
    return SetValues({key: _value(before.get(key), after[key], now.get(key)) for key in keys})


def _value(before: Any, after: Any, now: Any) -> Any:
    """A message keeps its id, by which a reducer tells that the graph around a subgraph has it already."""
    if not _are_conversations(before, after, now):
        return value_of(after)
    messages = []
    matcher = SequenceMatcher(None, list(map(id, before)), list(map(id, after)), autojunk=False)
    for change, start, end, first, last in matcher.get_opcodes():
        for old, new in zip_longest(now[start:end], after[first:last]):
            if new is not None:
                made = old if change == "equal" else value_of(new)
                messages.append(made.model_copy(update={"id": old.id}) if old and not made.id else made)
    return messages


def _are_conversations(before: Any, after: Any, now: Any) -> bool:
    kinds = ((before, Message), (after, Message), (now, BaseMessage))
    are_messages = all(
        type(one) is list and all(isinstance(item, kind) for item in one) for one, kind in kinds
    )
    return are_messages and len(before) == len(now)


def input_again(given: Any, before: dict[str, Any], after: dict[str, Any], now: dict[str, Any]) -> Any:
    """A later turn may send, replace or remove a message of the state by its id, which is another now."""
    input = value_of(given)
    for key in given if type(given) is dict and type(input) is dict else ():
        if type(given[key]) is list and _are_conversations(before.get(key), after.get(key), now.get(key)):
            if removals := [one for one in input[key] if isinstance(one, Described) and "id" in one]:
                _restore_removals(removals, now[key])
            else:
                _restore_ids(input[key], _places_in(after[key], given[key]), now[key])
    return input


def _restore_removals(removals: list[Described], now: list[BaseMessage]) -> None:
    ids = ids_by_stand_in(now)
    for removal in removals:
        if fitting := ids.get(removal["id"]):
            removal["id"] = fitting.pop(0)


def _restore_ids(messages: list[Any], places: list[int], now: list[BaseMessage]) -> None:
    for message, place in zip(messages, places):
        if isinstance(message, BaseMessage) and not message.id and place < len(now):
            message.id = now[place].id


def _places_in(conversation: list[Message], given: list[Any]) -> list[int]:
    """Where each given message came to stand, or a place past the end. Of equal ones, the newest is meant."""
    free, places = list(range(len(conversation))), list[int]()
    for message in reversed(given):
        found = next((at for at in reversed(free) if conversation[at] == message), None)
        places.append(sys.maxsize if found is None else free.pop(free.index(found)))
    return places[::-1]
