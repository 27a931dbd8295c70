"""Turns what was typed into an edit dialog into new state values."""

from collections.abc import Mapping
from typing import Any

from loopscope.debugger import edits
from loopscope.files.reading import parse_json
from loopscope.records.errors import LoopscopeError
from loopscope.sessions.protocol import Change, DeleteMessage, EditMessage, Repair, SetKey
from loopscope.structure.wiring import Wiring
from loopscope.values.editing import with_edits
from loopscope.values.repair import repaired
from loopscope.values.snapshots import Snapshot


def changed_values(change: Change, state: Snapshot, wiring: Wiring) -> Mapping[str, Any]:
    match change:
        case SetKey(key=key, text=text):
            value = parse_json(text, "The value")
            try:
                value = with_edits(state.values.get(key), value)
            except LoopscopeError:  # where the schema allows several types, it says which the edit is
                if not edits.allows_several_types(wiring.graph, key):
                    raise
            return edits.checked_values(wiring.graph, state, {key: value})
        case DeleteMessage(index=index):
            return edits.with_message_deleted(state, index)
        case Repair():
            return _repaired(state, wiring)
        case EditMessage():
            return _edited(change, state)


def _repaired(state: Snapshot, wiring: Wiring) -> dict[str, Any]:
    complete = not any(wiring.tools(node) for node in state.next)
    mended = repaired(state.messages, complete=complete)
    if mended == state.messages or state.messages_key is None:
        raise LoopscopeError("The stored messages need no repair here. Correct the hook or prompt instead.")
    form = state.values[state.messages_key][0]
    return {state.messages_key: [edits.in_form_of(form, message) for message in mended]}


def _edited(change: EditMessage, state: Snapshot) -> dict[str, Any]:
    message = edits.find_message(state, change.index)
    content: Any = change.content
    if change.blocks is not None:
        content = with_edits(message.content, parse_json(change.blocks, "The content"))
    before = {call["id"]: call["args"] for call in getattr(message, "tool_calls", ())}
    arguments = {
        id: with_edits(before.get(id), parse_json(text, "The text of the arguments"))
        for id, text in change.args.items()
    }
    return edits.with_message_edited(state, change.index, content, arguments)
