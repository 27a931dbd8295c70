"""Makes a recorded edit again, on the state of a replay."""

from difflib import SequenceMatcher
from itertools import zip_longest
from typing import Any

from langchain_core.messages import BaseMessage

from loopscope.analysis.traces.forms import Message, value_of
from loopscope.records.edits import SetValues


def edit_between(before: dict[str, Any], after: dict[str, Any], now: dict[str, Any]) -> SetValues:
    """From the recorded states around it. `now` is the replay's, which has ids of its own."""
    changed = [key for key in after if key not in before or after[key] != before[key]]
    keys = changed or list(after)[:1]  # a fork that changed nothing is a step all the same
    return SetValues({key: _value(before.get(key), after[key], now.get(key)) for key in keys})


def _value(before: Any, after: Any, now: Any) -> Any:
    """A message keeps its id, by which a reducer tells that the graph around a subgraph has it already."""
    kinds = ((before, Message), (after, Message), (now, BaseMessage))
    are_messages = all(
        type(one) is list and all(isinstance(item, kind) for item in one) for one, kind in kinds
    )
    if not are_messages or len(before) != len(now):
        return value_of(after)
    messages = []
    matcher = SequenceMatcher(None, list(map(id, before)), list(map(id, after)), autojunk=False)
    for change, start, end, first, last in matcher.get_opcodes():
        for old, new in zip_longest(now[start:end], after[first:last]):
            if new is not None:
                made = old if change == "equal" else value_of(new)
                messages.append(made.model_copy(update={"id": old.id}) if old and not made.id else made)
    return messages
