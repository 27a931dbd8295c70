"""A run's values in a form that can be searched. What repeats is there once, and knows what holds it.

So a search looks at each text once, however many states and requests have it, and then climbs to those.
"""

import json
from collections.abc import Iterable, Iterator
from decimal import Decimal
from typing import Any

from langchain_core.messages import BaseMessage
from langgraph.types import Send

from loopscope.model.spans import Ref
from loopscope.privacy.forms import secrets_in
from loopscope.privacy.policy import TAG, Hider, may_be_a_header, secrecy_of_entry
from loopscope.queries.follow.needle import forms_of
from loopscope.values import tree
from loopscope.values.joiner import Joiner, Parts
from loopscope.values.plain import fields_of, plain
from loopscope.values.shown import AsFields

KEY = "\0"  # the entry under which a dict holds the text of one of its keys
_GROUP = 16  # items of a long list
_LONGEST_ENTRY = 200  # characters of a value that is searched together with its key
_MOST_MESSAGES_KEPT = 20_000
_BUILT_FROM_DATA = ("pathlib", "langchain_core.messages")
_SENT = ("content", "tool_calls", "invalid_tool_calls", "tool_call_id")
_UNSENT = ("artifact", "additional_kwargs", "id")  # a message has them, and a model does not get them
_OF_A_MESSAGE = {*_SENT, *_UNSENT, "type", "role", "name", "status", "response_metadata", "usage_metadata"}
_ROLES = {role: role for role in ("human", "ai", "tool", "system", "chat", "function", "remove")}
_ROLES |= {"user": "human", "assistant": "ai", "AIMessageChunk": "ai"}


class Text:
    """A text or a number. A piece of a long text has the pieces on both sides of it, for what lies across."""

    __slots__ = ("after", "before", "folded", "holders", "key", "text", "value")

    def __init__(self, value: Any, key: str, before: str, after: str) -> None:
        self.value, self.key, self.before, self.after = value, key, before, after
        self.text = ": ".join(filter(None, [key, _spelled(value)]))
        self.folded = "\n".join(forms_of(self.text)).casefold()
        self.holders: list[Holder] = []


class Holder:
    """A dict, a list, a message, a long text's pieces, or the groups that a long dict or list is made of."""

    __slots__ = ("entries", "form", "holders", "name", "role")

    def __init__(self, form: str, entries: tuple[tuple[str, "Content"], ...], role: str, name: str) -> None:
        self.form, self.entries = form, entries
        self.role, self.name = role, name  # of a message
        self.holders: list[Holder] = []

    def items(self) -> Iterator[tuple[str, "Content"]]:
        """The items of a list have an empty key."""
        for key, content in self.entries:
            if self.form == "groups":
                yield from items_of(content)
            elif key != KEY:
                yield key, content

    def sends(self, content: "Content") -> bool:
        """Whether a model that is sent this is sent that part of it."""
        return not self.role or any(one is content and key in _SENT for key, one in self.entries)


Content = Text | Holder


def items_of(content: Content | None) -> Iterable[tuple[str, Content]]:
    return content.items() if isinstance(content, Holder) else ()


def part_of(content: Content | None, *keys: str) -> Content | None:
    for key in keys:
        content = next((one for name, one in items_of(content) if name == key), None)
    return content


def data_of(content: Content | None) -> Any:
    """As JSON data."""
    if not isinstance(content, Holder):
        return content and content.value
    if content.form == "pieces":
        first, *rest = (data_of(piece) for _, piece in content.entries)
        return first + "".join(piece[tree.LONGEST_SEARCH :] for piece in rest)
    entries = [(key, data_of(one)) for key, one in content.items()]
    return dict(entries) if any(key for key, _ in entries) else [one for _, one in entries]


def _spelled(value: Any) -> str:
    if isinstance(value, str):
        return value
    if isinstance(value, float) and "e" in repr(value):
        return f"{value!r} ({Decimal(repr(value)):f})"
    return json.dumps(value)


class Contents:
    """Owns all that has been read of one run's values, and the secrets that they were found to hold."""

    def __init__(self, parts: Parts) -> None:
        self.texts: list[Text] = []
        self.hider = Hider()
        self._parts = parts
        self._fields = AsFields()
        self._joiner = Joiner(parts, self._fields)
        self._known: dict[Any, Any] = {}  # each text and holder, by what it is made of
        self._read: dict[bytes, Any] = {}  # by the name of a part
        self._messages: dict[int, tuple[BaseMessage, Content]] = {}  # by the id of the object
        self._joins: dict[Holder, Holder] = {}
        self._scanned = 0

    def stored(self, ref: Ref | None) -> Content | None:
        if not ref:
            return None
        if (name := bytes.fromhex(ref)) not in self._read:
            self._parts.load(tree.blob_of(ref).data)
        return self.of(self._extension(tree.REF, name))

    def named(self, name: str, content: Content) -> Content:
        """The value of a key of the state, whose name may say that it is a secret."""
        return self.of(self._without_secrets({name: content})[name])

    def note_secrets(self) -> None:
        """Before a search, since a secret that is known by its form in one text is hidden in all."""
        new, self._scanned = self.texts[self._scanned :], len(self.texts)
        short = "\n\0\n".join(one.text for one in new if len(one.text) <= _LONGEST_ENTRY)  # for speed
        for text in (short, *(one.text for one in new if len(one.text) > _LONGEST_ENTRY)):
            for start, end in secrets_in(text):
                self.hider.note(text[start:end])

    def of(self, value: Any) -> Content:
        """Any value, which may have contents in it."""
        kind = type(value)
        if kind is Holder or kind is Text:
            return value
        if kind in (str, int, float, bool) or value is None:
            return self._text(value)
        if kind is dict:
            return self._of_a_dict(value)
        if kind in (list, tuple):
            return self._of_a_list(self.hider.hide(_as_data(value)) if may_be_a_header(value) else value)
        if isinstance(value, BaseMessage):
            return self._of_a_message(value)
        if isinstance(value, Send):
            return self.of({"node": value.node, "arg": value.arg})
        fields = fields_of(value)
        return self.of(plain(value) if fields is None else dict(fields))

    def _extension(self, code: int, data: bytes) -> Any:
        """A text stays one until it is known under which key it stands."""
        if code == tree.REF:
            if data not in self._read:
                value = tree.unpack(self._parts[data], self._extension)
                self._read[data] = value if type(value) is str else self.of(value)
            return self._read[data]
        if code == tree.TEXT:
            pieces = self._joiner.read(data)
            sides = zip(pieces, ["", *pieces], [*pieces[1:], ""])
            return self._holder("pieces", [("", self._text(one, "", *around)) for one, *around in sides])
        content = tree.unpack(data, self._extension)
        if code in (tree.LIST, tree.DICT):
            return self._joined(self.of(content))
        if code == tree.WHOLE:
            return json.loads(content[1]) if content[0] is None else self._fields.loads_typed(content)
        if code == tree.OBJECT:
            code, content = content
            match content:
                case [str(module), name, Holder() as fields, *_] if module.startswith(_BUILT_FROM_DATA):
                    content = [module, name, data_of(fields)]  # it has so many that they are in groups
        return self._fields.build(code, content, lambda: data)

    def _joined(self, groups: Content) -> Holder:
        """A list of groups as one. If that list is long, its own groups are kept, since they are shared."""
        assert isinstance(groups, Holder)
        if groups not in self._joins:
            is_long = groups.form == "groups"
            entries = [("", self._joined(one) if is_long else one) for _, one in groups.entries]
            self._joins[groups] = self._holder("groups", entries)
        return self._joins[groups]

    def _of_a_message(self, message: BaseMessage) -> Content:
        """Another program's steps each have all earlier messages, as the same objects."""
        if id(message) not in self._messages:
            if len(self._messages) > _MOST_MESSAGES_KEPT:
                self._messages.clear()
            self._messages[id(message)] = message, self._of_a_dict(vars(message))
        return self._messages[id(message)][1]

    def _of_a_list(self, items: list[Any] | tuple[Any, ...]) -> Content:
        entries = [("", self.of(item)) for item in items]
        if len(entries) <= _GROUP:
            return self._holder("list", entries)
        groups = (entries[start : start + _GROUP] for start in range(0, len(entries), _GROUP))
        return self._holder("groups", [("", self._holder("list", group)) for group in groups])

    def _of_a_dict(self, fields: dict[Any, Any]) -> Content:
        if TAG in fields and "value" in fields:  # an exact value
            inside = fields["value"]
            if fields[TAG] != "dict":
                return self.of(inside)
            return self.of({str(key): one for key, one in _as_data(inside)})
        if role := _role_of(fields):
            kept = [(key, self.of(fields[key])) for key in (*_SENT, *_UNSENT) if fields.get(key)]
            return self._holder("dict", kept, role, str(fields.get("name") or ""))
        entries: list[tuple[str, Content]] = []
        for name, value in self._without_secrets(fields).items():
            key, kind = str(name), type(value)
            if kind in (int, float, bool) or (kind is str and len(value) <= _LONGEST_ENTRY):
                entries.append((key, self._text(value, key)))
            elif value is not None:
                entries.append((key, self.of(value)))
                entries.append((KEY, self._text("", key)))  # it may be a file's path or a customer's name
        return self._holder("dict", entries)

    def _without_secrets(self, fields: dict[Any, Any]) -> dict[Any, Any]:
        """Those that only their names give away. Any other is hidden once a search has come upon it."""
        if not (names := [name for name in fields if secrecy_of_entry(fields, name)]):
            return fields
        judged = {name: _as_data(fields[name]) for name in (*names, "name") if name in fields}
        return fields | dict(zip(judged, self.hider.hide(judged).values()))

    def _text(self, value: Any, key: str = "", before: str = "", after: str = "") -> Text:
        made_of = type(value), value, key, before, after
        if (text := self._known.get(made_of)) is None:
            text = self._known[made_of] = Text("" if value is None else value, key, before, after)
            self.texts.append(text)
        return text

    def _holder(
        self, form: str, entries: list[tuple[str, Content]], role: str = "", name: str = ""
    ) -> Holder:
        made_of = form, tuple(entries), role, name
        if (holder := self._known.get(made_of)) is None:
            holder = self._known[made_of] = Holder(*made_of)
            for _, content in entries:
                content.holders.append(holder)
        return holder


def _role_of(fields: dict[Any, Any]) -> str:
    """If they are a message's. A recording leaves out those that are empty."""
    role = fields.get("type", fields.get("role"))
    if type(role) is not str or role not in _ROLES or "content" not in fields:
        return ""
    return _ROLES[role] if "additional_kwargs" in fields or fields.keys() <= _OF_A_MESSAGE else ""


def _as_data(value: Any) -> Any:
    if isinstance(value, Text | Holder):
        return data_of(value)
    if isinstance(value, dict):
        return {str(key): _as_data(one) for key, one in value.items()}
    return list(map(_as_data, value)) if isinstance(value, list | tuple) else plain(value)
