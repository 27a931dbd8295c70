"""Turns an edit into new state values, or refuses it."""

import uuid
from collections.abc import Mapping
from types import UnionType
from typing import Any, Union, get_args, get_origin

from langchain_core.messages import BaseMessage, convert_to_openai_messages
from langgraph.channels import BaseChannel
from langgraph.pregel import Pregel
from pydantic import BaseModel, PydanticUserError, TypeAdapter, ValidationError

from loopscope.compat.releases import extra_fields
from loopscope.model.channels import START, is_state_key
from loopscope.model.edits import (
    ChangeMessage,
    DropMessage,
    Edit,
    MessageRef,
    RepairMessages,
    RetypeValue,
    SetValues,
)
from loopscope.model.errors import LoopscopeError
from loopscope.model.shape import GraphShape
from loopscope.values.edits import with_edits
from loopscope.values.messages import as_message, as_messages
from loopscope.values.repair import repaired
from loopscope.values.snapshots import Snapshot
from loopscope.values.tool_calls import with_call_changed


def new_values(edit: Edit, state: Snapshot, graph: Pregel, shape: GraphShape) -> dict[str, Any]:
    match edit:
        case SetValues(values):
            return checked_values(graph, state, values)
        case RetypeValue(key, shown):
            return checked_values(graph, state, {key: _retyped(graph, state, key, shown)})
        case DropMessage(ref):
            return _replaced(state, find_message(state, ref), [])
        case RepairMessages(endings):
            return _repaired(state, shape, endings)
        case ChangeMessage(ref, content, tool_args, retyped, tool_names):
            if retyped:
                content, tool_args = _retyped_message(find_message(state, ref), content, tool_args)
            return with_message_edited(state, ref, content, tool_args or {}, tool_names or {})


def _retyped(graph: Pregel, state: Snapshot, key: str, shown: Any) -> Any:
    try:
        return with_edits(state.values.get(key), shown)
    except LoopscopeError:  # where the schema allows several types, it says which the edit is
        if not allows_several_types(graph, key):
            raise
    return shown


def _retyped_message(message: BaseMessage, content: Any, tool_args: Mapping[str, Any]) -> tuple[Any, Any]:
    before = {call["id"]: call["args"] for call in getattr(message, "tool_calls", ())}
    arguments = {id: with_edits(before.get(id), args) for id, args in tool_args.items()}
    return with_edits(message.content, content) if isinstance(content, list) else content, arguments


def _repaired(state: Snapshot, shape: GraphShape, endings: Mapping[str, str]) -> dict[str, Any]:
    complete = not any(shape.tools(node) for node in state.next)
    mended = repaired(state.messages, complete=complete, endings=endings)
    if mended == state.messages or state.messages_key is None:
        raise LoopscopeError("The stored messages need no repair here. Correct the hook or prompt instead.")
    form = state.values[state.messages_key][0]
    return {state.messages_key: [in_form_of(form, message) for message in mended]}


def with_message_edited(
    state: Snapshot,
    ref: MessageRef,
    content: Any,
    tool_args: Mapping[str, Any],
    tool_names: Mapping[str, str],
) -> dict[str, Any]:
    if content is None and not (tool_args or tool_names):
        raise LoopscopeError(
            "The edit changes nothing. Give new content, new tool arguments or another tool."
        )
    old = find_message(state, ref)
    fields = {**dict(old), **({} if content is None else {"content": content})}
    for call_id in {**tool_args, **tool_names}:
        fields = with_call_changed(fields, call_id, tool_args, tool_names)
    try:
        return _replaced(state, old, [type(old)(**fields)])
    except ValidationError:
        raise LoopscopeError("A message's content must be text or a list of content blocks.") from None


def find_message(state: Snapshot, ref: MessageRef) -> BaseMessage:
    if isinstance(ref, int) and 0 <= ref < len(state.messages):
        return state.messages[ref]
    for messages in state.message_lists.values():
        for message in messages:
            if message.id == ref:
                return message
    raise LoopscopeError(f"There is no message {ref!r} at this step. Use the id of one in the state.")


def _replaced(state: Snapshot, old: BaseMessage, new: list[BaseMessage]) -> dict[str, Any]:
    """In every list that holds it: the model may read a copy, such as `llm_input_messages`."""
    changes = {}
    for key, messages in state.message_lists.items():
        found = [
            i for i, message in enumerate(messages) if message is old or (old.id and message.id == old.id)
        ]
        if found:
            stored = list(state.values[key])
            stored[found[0] : found[0] + 1] = [in_form_of(stored[found[0]], message) for message in new]
            changes[key] = stored
    return changes


def in_form_of(stored: Any, message: BaseMessage) -> Any:
    """A graph that keeps plain dicts or (role, text) pairs must get one back."""
    if isinstance(stored, dict):
        return {**stored, **convert_to_openai_messages(message)} if "role" in stored else message.model_dump()
    return message if isinstance(stored, BaseMessage) else [stored[0], message.content]


def checked_values(graph: Pregel, state: Snapshot, values: Mapping[str, Any]) -> dict[str, Any]:
    """LangGraph ignores unknown keys and stores any value, so both are checked here."""
    if not isinstance(values, Mapping):
        raise LoopscopeError('An edit must be an object of keys and new values, such as {"count": 1}.')
    if not values:
        raise LoopscopeError("The edit changes nothing. Give at least one key.")
    keys = [
        key for key, spec in graph.channels.items() if isinstance(spec, BaseChannel) and is_state_key(key)
    ]
    checked = {}
    for key, value in values.items():
        if key not in keys and not (key == START and START in state.values):
            cause = "is computed by LangGraph" if key in graph.channels else "is not a key of this state"
            raise LoopscopeError(f"{key!r} {cause}. The keys that can be edited are: {', '.join(keys)}.")
        current = state.values.get(key)
        holds_messages = key in state.message_lists and isinstance(current[0], BaseMessage)  # type: ignore[index]
        if holds_messages or (not current and key == "messages" and as_messages(value)):
            checked[key] = _as_message_list(key, value)
        else:
            checked[key] = value if key == START else _as_declared(graph, key, value)
    return checked


def _as_message_list(key: str, value: Any) -> list[BaseMessage]:
    """An overwrite skips `add_messages`, which is what normally converts dicts and gives out ids."""
    try:
        if not isinstance(value, list | tuple):
            raise ValueError("not a list")
        messages = [as_message(item) for item in value]
    except ValueError as error:
        raise LoopscopeError(
            f'{key!r} must be a list of messages, such as [{{"role": "user", "content": "Hi"}}]: {error}'
        ) from None
    return [m if m.id else m.model_copy(update={"id": str(uuid.uuid4())}) for m in messages]


def allows_several_types(graph: Pregel, key: str) -> bool:
    def has_union(hint: Any) -> bool:
        parts = [part for part in get_args(hint) if part is not type(None)]
        return (get_origin(hint) in (Union, UnionType) and len(parts) > 1) or any(map(has_union, parts))

    return has_union(getattr(graph.channels.get(key), "ValueType", None))


def _as_declared(graph: Pregel, key: str, value: Any) -> Any:
    """Check a value against the key's annotation, and build the user's own types from JSON."""
    schema = getattr(getattr(graph, "builder", None), "state_schema", None)
    field = (
        schema.model_fields.get(key) if isinstance(schema, type) and issubclass(schema, BaseModel) else None
    )
    if value is None and field is None:
        return None
    declared = field.rebuild_annotation() if field else getattr(graph.channels[key], "ValueType", Any)
    try:
        return TypeAdapter(declared).validate_python(value, **extra_fields("allow"))
    except PydanticUserError:  # an annotation that Pydantic cannot check
        return value
    except ValidationError as error:
        first = error.errors()[0]
        place = ".".join(map(str, (key, *first["loc"])))
        raise LoopscopeError(
            f"{place} does not fit the state's schema: {first['msg']}. Correct the value."
        ) from None
