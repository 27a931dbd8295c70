"""Turns what was typed into an edit dialog into an edit."""

from loopscope.files.reading import parse_json
from loopscope.records import edits
from loopscope.sessions.protocol import Change, DeleteMessage, EditMessage, Repair, SetKey


def edit_of(change: Change) -> edits.Edit:
    match change:
        case SetKey(key=key, text=text):
            return edits.RetypeValue(key, parse_json(text, "The value"))
        case DeleteMessage(index=index):
            return edits.DropMessage(index)
        case Repair():
            return edits.RepairMessages()
        case EditMessage():
            content = change.content if change.blocks is None else parse_json(change.blocks, "The content")
            arguments = {
                id: parse_json(text, "The text of the arguments") for id, text in change.args.items()
            }
            return edits.ChangeMessage(
                change.index, content, arguments, retyped=True, tool_names=change.tools
            )
