"""What changed in a model call's request since the same agent's previous one, and who changed it."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby
from typing import Any, Literal

from langchain_core.messages import BaseMessage

from loopscope.analysis.offers import declarations
from loopscope.analysis.overflow import why_too_long
from loopscope.analysis.previous_calls import previous_call
from loopscope.analysis.request_authors import Author, Authors, names_of
from loopscope.analysis.request_changes import (
    ChangeKind,
    MessageChange,
    message_changes,
    sent_text,
    shared_messages,
)
from loopscope.analysis.request_parts import PartKind, as_text, in_order, request_parts, schemas_text
from loopscope.analysis.text_changes import beginning, common_start, excerpts
from loopscope.history.history import History
from loopscope.model.spans import ModelSpan
from loopscope.queries.runs import FoundRun
from loopscope.sources.histories import keep_complete
from loopscope.values.messages import role_of
from loopscope.values.plain import counted

_NOUNS = {"system": "system message", "human": "user message", "ai": "model message", "tool": "tool result"}
_SETTINGS = ("model", "model_settings", "tool_choice", "response_format")  # as a middleware has them


@dataclass(frozen=True)
class RequestChange:
    """Of one tool or setting, or of messages in a row that met the same fate at the same hands."""

    kind: ChangeKind
    part: Literal["messages", "tools", "settings"]
    text: str  # one sentence, which names the authors too
    by: tuple[Author, ...]
    before: str = ""  # these two are short, and hold no secret. Of several messages, they are of the first
    after: str = ""
    old_positions: tuple[int, ...] = ()  # among the messages of the previous request, from 0
    positions: tuple[int, ...] = ()  # among those of this one
    growth: int = 0  # in characters


@dataclass(frozen=True)
class PartSize:
    kind: PartKind
    label: str
    size: int  # in characters. It is 0 for a part that only the previous request had
    previous: int | None  # None if there is no previous request


@dataclass(frozen=True)
class SharedPrefix:
    """Providers read the tool schemas first, and then the messages."""

    size: int  # in characters
    messages: int  # how many whole messages it has
    ends_in: Literal["tools", "message", "end"]  # end: it is the whole of one of the two requests
    offset: int  # how far it reaches into the schemas, or into the message after those
    text: str


@dataclass(frozen=True)
class RequestDifference:
    span: int
    previous: int | None  # the span of the call that it is compared with
    summary: str
    size: int  # in characters
    parts: tuple[PartSize, ...]
    too_long: str  # its largest parts, if the model refused it for its length
    changes: tuple[RequestChange, ...] = ()
    prefix: SharedPrefix | None = None

    @property
    def sentences(self) -> list[str]:
        """All of it as text."""
        sizes = ", ".join(f"{part.label} {part.size:,}" for part in self.parts if part.size)
        changes = (
            f"{one.text} “{one.before}” became “{one.after}”." if one.kind == "rewritten" else one.text
            for one in self.changes
        )
        said = [self.summary, *changes, self.prefix.text if self.prefix else "", self.too_long]
        return [*filter(None, said), f"Characters by part: {sizes or 'none'}."]


def request_difference(history: History, span_id: int) -> RequestDifference | None:
    """None unless the span is a model call whose request was recorded. The call may still be running."""
    journal, call = history.journal, history.journal.spans.get(span_id)
    if not (isinstance(call, ModelSpan) and call.input):
        return None
    previous, parts = previous_call(history, call), request_parts(journal, call)
    old_parts = request_parts(journal, previous) if previous else []
    now, before = ({one.label: one.size for one in some} for some in (parts, old_parts))
    sizes = tuple(
        PartSize(kind, label, now.get(label, 0), before.get(label, 0) if previous else None)
        for kind, label in dict.fromkeys((one.kind, one.label) for one in in_order([*parts, *old_parts]))
    )
    size, too_long = sum(now.values()), why_too_long(journal, call)
    if previous is None:
        summary = f"This is the agent's first request. It has {_characters(size)}."
        return RequestDifference(call.id, None, summary, size, sizes, too_long)
    pair, growth = _Pair(history, previous, call), size - sum(before.values())
    changes = (*pair.of_settings(), *pair.of_tools(), *pair.of_messages())
    how = f"{abs(growth):,} {'more' if growth > 0 else 'fewer'} than" if growth else "as many as"
    summary = f"It has {_characters(size)}, {how} the agent's previous request (span {previous.id})."
    summary += " Nothing has changed." * (not changes)
    return RequestDifference(call.id, previous.id, summary, size, sizes, too_long, changes, pair.prefix(size))


def stored_difference(run: FoundRun, span_id: int) -> RequestDifference | None:
    """For an id of the run's call tree."""
    history = run.source.history(run.id)
    keep_complete(history, None)  # a recording's spans get those ids only now
    return request_difference(history, span_id)


@dataclass(frozen=True)
class _Pair:
    history: History
    previous: ModelSpan
    call: ModelSpan

    @cached_property
    def authors(self) -> Authors:
        return Authors(self.history, self.previous, self.call)

    @cached_property
    def old(self) -> list[BaseMessage]:
        return self.history.journal.input_of(self.previous)

    @cached_property
    def new(self) -> list[BaseMessage]:
        return self.history.journal.input_of(self.call)

    def of_settings(self) -> Iterator[RequestChange]:
        old, new = map(self._settings_of, (self.previous, self.call))
        for name in dict.fromkeys([*new, *old]):
            if old.get(name) != new.get(name):
                by = self.authors.of_parts(*_SETTINGS)
                yield _of_an_entry("settings", f"the setting {name}", old.get(name), new.get(name), by)

    def _settings_of(self, call: ModelSpan) -> dict[str, Any]:
        journal = self.history.journal
        request = journal.data(call.request) if call.request else {}
        given = {**request.get("settings", {}), **request.get("options", {})}
        own = {name: one for name, one in given.items() if one != call.name and not name.startswith("_")}
        return {**own, "model": call.name, **({"schema": journal.data(call.schema)} if call.schema else {})}

    def of_tools(self) -> Iterator[RequestChange]:
        old, new = (declarations(self.history.journal, call) for call in (self.previous, self.call))
        for name in dict.fromkeys([*new, *old]):
            if old.get(name) != new.get(name):
                by = self.authors.of_a_tool(name)
                yield _of_an_entry("tools", f"the tool {name}", old.get(name), new.get(name), by)
        was, now = [name for name in old if name in new], [name for name in new if name in old]
        if was != now:
            by = self.authors.of_parts("tools")
            text = _sentence([by], "put the tools in another order")
            yield RequestChange("moved", "tools", text, (by,), *excerpts(", ".join(was), ", ".join(now)))

    def of_messages(self) -> Iterator[RequestChange]:
        changes = message_changes(self.old, self.new)
        groups = groupby(changes, key=lambda one: (one.kind, tuple(self.authors.of_a_message(one))))
        for (kind, by), group in groups:
            yield self._of_a_group(kind, by, list(group))

    def _of_a_group(
        self, kind: ChangeKind, by: tuple[Author, ...], group: list[MessageChange]
    ) -> RequestChange:
        were = tuple(one.old for one in group if one.old is not None)
        are = tuple(one.new for one in group if one.new is not None)
        old, new = [sent_text(self.old[n]) for n in were], [sent_text(self.new[n]) for n in are]
        growth = sum(map(len, new)) - sum(map(len, old))
        what = _named(self.new, are) if are else _named(self.old, were)
        text = _sentence(by, f"{'rewrote' if kind == 'rewritten' else kind} {what}", growth)
        if kind == "rewritten":
            before, after = excerpts(old[0], new[0])
        else:
            before, after = (beginning(texts[0]) if texts else "" for texts in (old, new))
        return RequestChange(kind, "messages", text, by, before, after, were, are, growth)

    def prefix(self, whole: int) -> SharedPrefix:
        journal = self.history.journal
        old, new = schemas_text(journal, self.previous), schemas_text(journal, self.call)
        if old != new:
            size = common_start(old, new)
            return SharedPrefix(size, 0, "tools", size, self._shares(size, whole, "in the tool schemas"))
        count = shared_messages(self.old, self.new)
        size = len(new) + sum(len(sent_text(message)) for message in self.new[:count])
        if count in (len(self.old), len(self.new)):
            where = "at the end of " + ("the previous request" if count == len(self.old) else "this request")
            return SharedPrefix(size, count, "end", 0, self._shares(size, whole, where))
        was, now = self.old[count], self.new[count]
        offset = common_start(sent_text(was), sent_text(now)) if role_of(was) == role_of(now) else 0
        what = "the system prompt" if _is_the_prompt(self.new, count) else f"message {count + 1}"
        where = f"{_characters(offset)} into {what}" if offset else f"before {what}"
        return SharedPrefix(
            size + offset, count, "message", offset, self._shares(size + offset, whole, where)
        )

    def _shares(self, size: int, whole: int, where: str) -> str:
        share = 100 * size // max(whole, 1)
        text = f"The shared prefix ends {where}. It has {_characters(size)}, {share}% of the request."
        cached, sent = self.call.count("cache_read"), self.call.count("input")
        if cached is not None and sent:
            text += f" The provider read {cached:,} of {counted(sent, 'token')} from its cache."
        return text


def _of_an_entry(
    part: Literal["tools", "settings"], what: str, old: Any, new: Any, by: Author
) -> RequestChange:
    before, after = ("" if one is None else as_text(one) for one in (old, new))
    growth = len(after) - len(before) if part == "tools" else 0
    if old is not None and new is not None:
        text = _sentence([by], f"changed {what}", growth)
        return RequestChange("rewritten", part, text, (by,), *excerpts(before, after), growth=growth)
    kind: ChangeKind = "added" if old is None else "removed"
    text = _sentence([by], f"{kind} {what}", growth)
    return RequestChange(kind, part, text, (by,), beginning(before), beginning(after), growth=growth)


def _sentence(by: Sequence[Author], deed: str, growth: int = 0) -> str:
    """A node's name keeps its case."""
    who = names_of(by)
    who = who if by[0].kind == "node" else who[0].upper() + who[1:]
    return f"{who} {deed}" + f" ({'+' if growth > 0 else '-'}{_characters(abs(growth))})" * bool(growth) + "."


def _named(messages: list[BaseMessage], positions: tuple[int, ...]) -> str:
    first = messages[positions[0]]
    if len(positions) == 1 and _is_the_prompt(messages, positions[0]):
        return "the system prompt"
    if len(positions) == 1 and role_of(first) == "tool" and first.name:
        return f"a result of {first.name}"
    roles = Counter(role_of(messages[n]) for n in positions)
    *others, last = (counted(count, _NOUNS[role]) for role, count in roles.items())
    return f"{', '.join(others)} and {last}" if others else last


def _is_the_prompt(messages: list[BaseMessage], position: int) -> bool:
    return position == 0 and role_of(messages[0]) == "system"


def _characters(count: int) -> str:
    return f"{count:,} character{'s' * (count != 1)}"
