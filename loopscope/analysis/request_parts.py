"""The size of a model call's request by its parts, in characters."""

import json
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any, Literal
from weakref import WeakKeyDictionary

from langchain_core.messages import AIMessage, BaseMessage, ToolMessage

from loopscope.history.journal import Journal
from loopscope.model.spans import ModelSpan, Ref
from loopscope.values.messages import role_of
from loopscope.values.plain import plain

PartKind = Literal["system", "tools", "history", "results", "media"]
_LABELS: dict[PartKind, str] = {
    "system": "system prompt",
    "tools": "tool schemas",
    "history": "history",
    "results": "tool results",
    "media": "images and files",
}
_MEDIA = {"image", "image_url", "file", "audio", "video", "document", "media"}
_MEDIA |= {"input_image", "input_file", "input_audio"}
_CALLS = ("tool_call", "tool_use", "function_call")
_Sizes = Counter[tuple[PartKind, str]]


@dataclass(frozen=True)
class RequestPart:
    kind: PartKind  # `history` is what the user and the model said, with the model's calls
    tool: str  # whose results these are. Empty for any other kind, and if the request does not say
    size: int  # an image or a file counts as it is encoded, which says little about its tokens

    @property
    def label(self) -> str:
        return f"results of {self.tool}" if self.tool else _LABELS[self.kind]


def request_parts(journal: Journal, call: ModelSpan) -> list[RequestPart]:
    """In the order of the kinds, and the tools by name. A part that is empty is left out."""
    measured = _MEASURED.setdefault(journal, _Measured())
    sizes = _Sizes()
    if call.input:
        journal.load(call.input)
        sizes += measured.of_messages(journal, call.input)
    if call.tools:
        sizes += measured.of_tools(journal, call.tools)
    return in_order(RequestPart(kind, tool, size) for (kind, tool), size in sizes.items())


def in_order(parts: Iterable[RequestPart]) -> list[RequestPart]:
    return sorted(parts, key=lambda part: (list(_LABELS).index(part.kind), part.tool))


def schemas_text(journal: Journal, call: ModelSpan) -> str:
    """Of the tools that it offers."""
    return as_text(journal.data(call.tools)) if call.tools else ""


def pieces_of(message: BaseMessage) -> Iterator[tuple[bool, str]]:
    """What a message sends, as texts, each with whether it is an image or a file."""
    calls = [*message.tool_calls, *message.invalid_tool_calls] if isinstance(message, AIMessage) else []
    yield from _pieces(message.content, has_calls=bool(calls))
    yield from ((False, f"{call['name']}({as_text(call['args'])})") for call in calls)


def as_text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(plain(value), ensure_ascii=False)


def _pieces(content: Any, *, has_calls: bool = False) -> Iterator[tuple[bool, str]]:
    for block in content if isinstance(content, list) else [content]:
        kind = str(block.get("type")) if isinstance(block, dict) else None
        if kind is None:
            yield False, as_text(block)
        elif kind in _MEDIA or kind == "text-plain" or ("type" not in block and _MEDIA & block.keys()):
            yield True, as_text(block)
        elif isinstance(block.get("text"), str):
            yield False, block["text"]
        elif kind == "tool_result":
            yield from _pieces(block.get("content", ""))
        elif not (has_calls and kind in _CALLS):  # some providers have each call in the content too
            yield False, as_text(block)


@dataclass
class _Measured:
    """Each request repeats the last, so a message and a group of messages are measured once."""

    sizes: dict[Ref, _Sizes] = field(default_factory=dict)
    tools: dict[str | None, str] = field(default_factory=dict)  # by the id of a call

    def of_tools(self, journal: Journal, ref: Ref) -> _Sizes:
        if ref not in self.sizes:
            self.sizes[ref] = _Sizes({("tools", ""): len(as_text(journal.data(ref)))})
        return self.sizes[ref]

    def of_messages(self, journal: Journal, ref: Ref) -> _Sizes:
        if ref not in self.sizes:
            groups = journal.lists.groups(ref)
            measure, total = self.of_messages if groups else self._of_message, _Sizes()
            for one in groups or journal.lists.items(ref):
                total.update(measure(journal, one))
            self.sizes[ref] = total
        return self.sizes[ref]

    def _of_message(self, journal: Journal, ref: Ref) -> _Sizes:
        if ref not in self.sizes:
            message, sizes = journal.message(ref), _Sizes()
            if isinstance(message, AIMessage):
                self.tools.update((call["id"], call["name"]) for call in message.tool_calls)
            for is_media, text in pieces_of(message):
                sizes[("media", "") if is_media else self._part_of(message)] += len(text)
            self.sizes[ref] = sizes
        return self.sizes[ref]

    def _part_of(self, message: BaseMessage) -> tuple[PartKind, str]:
        role = role_of(message)
        if role != "tool":
            return "system" if role == "system" else "history", ""
        called = self.tools.get(message.tool_call_id) if isinstance(message, ToolMessage) else None
        return "results", message.name or called or ""


_MEASURED: WeakKeyDictionary[Journal, _Measured] = WeakKeyDictionary()
