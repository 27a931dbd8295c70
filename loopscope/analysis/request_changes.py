"""Pairs the messages of two requests, to tell which are new, gone, repeated, moved or rewritten."""

from collections import defaultdict, deque
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher
from typing import Literal

from langchain_core.messages import BaseMessage

from loopscope.analysis.request_parts import pieces_of
from loopscope.analysis.text_changes import text_change
from loopscope.values.messages import role_of

ChangeKind = Literal["added", "removed", "repeated", "rewritten", "moved"]
_LEAST_SHARED = 20  # characters. Two short questions may well begin alike


@dataclass(frozen=True)
class MessageChange:
    kind: ChangeKind
    old: int | None  # its position in the earlier request
    new: int | None


def sent_text(message: BaseMessage) -> str:
    """Its length is the message's share of the request's parts."""
    return "".join(text for _, text in pieces_of(message))


def as_sent(message: BaseMessage) -> Hashable:
    """What the provider gets of it. That is neither its id nor its metadata."""
    return role_of(message), message.name, sent_text(message), *call_ids(message)


def call_ids(message: BaseMessage) -> list[str | None]:
    """Of the calls that it makes, or of the one that it answers."""
    if hasattr(message, "tool_call_id"):
        return [message.tool_call_id]
    return [call["id"] for call in getattr(message, "tool_calls", ())]


def shared_messages(old: Sequence[BaseMessage], new: Sequence[BaseMessage]) -> int:
    """How many at the start are sent alike. A journal gives the same object for the same message."""
    unlike = (n for n, (a, b) in enumerate(zip(old, new)) if a is not b and as_sent(a) != as_sent(b))
    return next(unlike, min(len(old), len(new)))


def message_changes(old: Sequence[BaseMessage], new: Sequence[BaseMessage]) -> list[MessageChange]:
    """What was removed, and then the rest in the order of the new request."""
    shared, was, now = shared_messages(old, new), list(map(as_sent, old)), list(map(as_sent, new))
    gone: dict[int, int] = {}  # by position, the number of the stretch that it is in
    come: dict[int, int] = {}
    edits = SequenceMatcher(None, was[shared:], now[shared:], autojunk=False).get_opcodes()
    for stretch, (edit, old_start, old_end, new_start, new_end) in enumerate(edits):
        if edit != "equal":
            gone |= dict.fromkeys(range(shared + old_start, shared + old_end), stretch)
            come |= dict.fromkeys(range(shared + new_start, shared + new_end), stretch)

    changes = _paired("moved", gone, come, was.__getitem__, now.__getitem__)
    changes += _paired("rewritten", gone, come, lambda n: old[n].id, lambda n: new[n].id)
    changes += _paired("rewritten", gone, come, lambda n: _call_key(old[n]), lambda n: _call_key(new[n]))
    changes += _made_anew(old, new, gone, come)
    said = {key for n, key in enumerate(now) if n not in come}
    for n in come:
        changes.append(MessageChange("repeated" if now[n] in said else "added", None, n))
        said.add(now[n])
    return [
        *(MessageChange("removed", n, None) for n in gone),
        *sorted(changes, key=lambda one: one.new or 0),
    ]


def _made_anew(
    old: Sequence[BaseMessage], new: Sequence[BaseMessage], gone: dict[int, int], come: dict[int, int]
) -> list[MessageChange]:
    """A prompt has no id that lasts. It is known by its place and role, and by most of its text."""
    waiting: dict[Hashable, deque[int]] = defaultdict(deque)
    for n, stretch in gone.items():
        waiting[role_of(old[n]), stretch].append(n)
    pairs = []
    for n, stretch in list(come.items()):
        if (rivals := waiting[role_of(new[n]), stretch]) and _is_the_same_prompt(old[rivals[0]], new[n]):
            pairs.append(MessageChange("rewritten", earlier := rivals.popleft(), n))
            del gone[earlier], come[n]
    return pairs


def _is_the_same_prompt(old: BaseMessage, new: BaseMessage) -> bool:
    if call_ids(old) or call_ids(new):
        return False
    change = text_change(was := sent_text(old), now := sent_text(new))
    shared = change.start + change.fixed
    return role_of(new) == "system" or (shared >= _LEAST_SHARED and 2 * shared >= min(len(was), len(now)))


def _call_key(message: BaseMessage) -> Hashable:
    return (role_of(message), *ids) if (ids := call_ids(message)) else None


def _paired(
    kind: ChangeKind,
    gone: dict[int, int],
    come: dict[int, int],
    old_key: Callable[[int], Hashable],
    new_key: Callable[[int], Hashable],
) -> list[MessageChange]:
    """Those that have the same key, other than None. They are taken out of `gone` and `come`."""
    waiting: dict[Hashable, deque[int]] = defaultdict(deque)
    for n in gone:
        waiting[old_key(n)].append(n)
    pairs = []
    for n in list(come):
        if (key := new_key(n)) is not None and waiting[key]:
            pairs.append(MessageChange(kind, earlier := waiting[key].popleft(), n))
            del gone[earlier], come[n]
    return pairs
