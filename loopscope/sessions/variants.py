"""The parts of a recorded model call that can be edited, and the request that edits make of it."""

import copy
import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from langchain_core.messages import BaseMessage, SystemMessage

from loopscope.files.reader import parse_json
from loopscope.model.commands import RecordedCall, SampleModel
from loopscope.model.errors import LoopscopeError
from loopscope.sessions.protocol import Part
from loopscope.values.edits import with_edits
from loopscope.values.messages import role_of
from loopscope.values.plain import to_json
from loopscope.values.tool_calls import with_call_changed
from loopscope.values.tool_schemas import descriptions_of

_ADDED_PROMPT = "system"


def parts_of(messages: Sequence[BaseMessage], tools: Any, settings: Mapping[str, Any]) -> list[Part]:
    """The system prompt is the first, even if the call had none."""
    has_a_prompt = bool(messages) and role_of(messages[0]) == "system"
    parts = [] if has_a_prompt else [Part(_ADDED_PROMPT, "System prompt", "")]
    for index, message in enumerate(messages):
        label = f"Message {index + 1} ({role_of(message)})" if index or not has_a_prompt else "System prompt"
        parts += _message_parts(index, label, message)
    parts += [Part(f"tool {name}", f"Description of {name}", text) for name, text in descriptions_of(tools)]
    return parts + [
        Part(name, name.title(), "" if one is None else str(one)) for name, one in settings.items()
    ]


def _message_parts(index: int, label: str, message: BaseMessage) -> Iterator[Part]:
    if isinstance(message.content, str):
        yield Part(f"text {index}", label, message.content)
    else:  # each block keeps what else it has, such as a mark for the provider's cache
        texts = [
            (at, one.get("text") if isinstance(one, dict) else one) for at, one in enumerate(message.content)
        ]
        for at, text in texts:
            if isinstance(text, str):
                yield Part(
                    f"block {index} {at}", f"{label}, block {at + 1}" if len(texts) > 1 else label, text
                )
        if not any(isinstance(text, str) for _, text in texts) and not getattr(message, "tool_calls", None):
            yield Part(f"blocks {index}", f"{label}, as JSON", to_json(message.content, 2))
    for at, call in enumerate(getattr(message, "tool_calls", ())):
        yield Part(f"args {index} {at}", f"{label}, arguments of {call['name']}", to_json(call["args"], 2))


def edited_request(
    call: RecordedCall, messages: Sequence[BaseMessage], edits: Mapping[str, str]
) -> SampleModel:
    """`edits` has the new texts, by the keys of their parts."""
    fields = [copy.deepcopy(dict(message)) for message in messages]
    descriptions, settings = {}, dict[str, Any]()
    for key, text in edits.items():
        match key.split(" "):
            case ["text", index]:
                fields[int(index)]["content"] = text
            case ["blocks", index]:
                fields[int(index)]["content"] = _blocks(text)
            case ["block", index, at]:
                blocks = fields[int(index)]["content"]
                blocks[int(at)] = (
                    text if isinstance(blocks[int(at)], str) else {**blocks[int(at)], "text": text}
                )
            case ["args", index, at]:
                old = fields[int(index)]["tool_calls"][int(at)]
                args = with_edits(
                    old["args"], parse_json(text, f"The text of the arguments of {old['name']}")
                )
                fields[int(index)] = with_call_changed(fields[int(index)], old["id"], {old["id"]: args}, {})
            case ["tool", *_]:
                descriptions[key.removeprefix("tool ")] = text
            case ["model"]:
                settings[key] = _model(text)
            case ["temperature"]:
                settings[key] = _temperature(text)
    if edits.get(_ADDED_PROMPT):
        fields.insert(0, dict(SystemMessage(edits[_ADDED_PROMPT])))
    elif edits.get("text 0") == "" and role_of(messages[0]) == "system":  # some providers refuse an empty one
        del fields[0]
    return SampleModel(call, fields, descriptions, settings)


def _blocks(text: str) -> Any:
    blocks = parse_json(text, "The content")
    if not isinstance(blocks, list) or not all(isinstance(block, dict | str) for block in blocks):
        raise LoopscopeError(
            'The content must be a list of blocks, such as [{"type": "text", "text": "Hi"}].'
        )
    return blocks


def _model(text: str) -> str:
    if not text.strip():
        raise LoopscopeError("The model has no name. Give one, or provider:name for another provider's.")
    return text.strip()


def _temperature(text: str) -> float | None:
    try:
        temperature = float(text) if text.strip() else None
    except ValueError:
        temperature = math.nan
    if temperature is not None and not 0 <= temperature < math.inf:
        raise LoopscopeError(
            "The temperature must be a number such as 0.7, or empty for the provider's default."
        )
    return temperature
