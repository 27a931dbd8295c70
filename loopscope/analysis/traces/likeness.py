"""Whether two values are the same. Only what each run made up by itself may differ, one for one."""

import base64
import json
import re
from collections import ChainMap
from dataclasses import dataclass, field
from enum import Enum
from itertools import chain, zip_longest
from typing import Any

from loopscope.analysis.traces.forms import Message
from loopscope.analysis.traces.generated import ID, TIME, Generated, Period, seconds_in
from loopscope.analysis.traces.secrets import hidden_alike, may_stand_for
from loopscope.privacy.marks import STAND_IN
from loopscope.values.described import short_name
from loopscope.values.exact import KIND, LEAVES, is_bytes

# The memory address in a repr, and the id in the text of a caught interrupt.
_INCIDENTAL = re.compile(r"(?<= at )0x[0-9a-fA-F]{6,16}(?=[>,;])|, id='[0-9a-f]{32}'")
_CHANGING = re.compile(f"({_INCIDENTAL.pattern}|{ID.pattern}|{TIME.pattern})")
_METADATA = "response_metadata"  # it has the stop reason
_NOT_SAID = ("id", _METADATA, "usage_metadata")  # of a message
_MESSAGE_PARTS = ("type", "content", "text", "tool_calls", "name", "args")  # no pattern leaves these out
_CALL_IDS = ("id", "tool_call_id", "call_id", "tool_use_id")


# The last is of a message too, such as a call's arguments.
_Within = Enum("_Within", "NOTHING MESSAGE USERS_PART")


class _Absent:
    def __repr__(self) -> str:
        return "ABSENT"


ABSENT: Any = _Absent()


@dataclass(frozen=True)
class Mismatch:
    where: tuple[str | int, ...]
    expected: Any  # either may be ABSENT
    got: Any

    def inside(self, *where: str | int) -> "Mismatch":
        return Mismatch((*where, *self.where), self.expected, self.got)


@dataclass
class Likeness:
    """Owns what it has learnt: which messages are alike, and which ids stand for which."""

    ours: Generated  # by the run that was expected
    theirs: Generated
    ignored: list[re.Pattern[str]] = field(default_factory=list)
    call_ids_count: bool = True  # a replay is served them. Two live runs each have their own
    # When the expected run ran, if its clock was not recorded and the other was given about the same.
    unrecorded_clock: Period | None = None
    has_loose_times: bool = False  # that has let a time differ
    new_ids: dict[str, str] = field(default_factory=dict)
    new_call_ids: dict[str, str] = field(default_factory=dict)  # a short one counts only as a whole text
    _old_ids: dict[str, str] = field(default_factory=dict)
    _alike: dict[tuple[int, int], tuple[Any, Any]] = field(default_factory=dict)

    def mismatch(self, expected: Any, got: Any) -> Mismatch | None:
        """Ids are paired for good only by values that are alike as a whole."""
        paired = len(self.new_ids)
        found = self._mismatch(expected, got, _Within.NOTHING)
        while found and len(self.new_ids) > paired:
            del self._old_ids[self.new_ids.popitem()[1]]
            self._alike.clear()
        return found

    def _mismatch(self, expected: Any, got: Any, within: _Within) -> Mismatch | None:
        if expected is got or (id(expected), id(got)) in self._alike:
            return None
        if type(expected) in LEAVES and type(expected) is type(got) and expected == got:
            return None
        if isinstance(expected, Message) and isinstance(got, Message):
            is_the_same = expected == got and repr(expected) == repr(got)  # `==` alone takes 1 for True
            found = None if is_the_same else self._of_entries(_said(expected), _said(got), _Within.MESSAGE)
            if not found:
                self._alike[id(expected), id(got)] = expected, got
            return found
        if expected == STAND_IN and may_stand_for(got):
            return None
        if is_bytes(expected) and is_bytes(got) and expected[KIND] == got[KIND]:
            return None if self._are_alike(_as_text(expected), _as_text(got)) else Mismatch((), expected, got)
        # A checkpoint loses the classes that are within a message.
        if _class_of(expected) != _class_of(got) and within is _Within.NOTHING:
            return Mismatch((), expected, got)
        expected, got = _contents(expected), _contents(got)
        if isinstance(expected, dict) and isinstance(got, dict) and expected.get(KIND) == got.get(KIND):
            found = self._of_entries(expected, got, within)
            return Mismatch((), expected, got) if found and KIND in expected else found
        if isinstance(expected, list) and isinstance(got, list):
            for position, (ours, theirs) in enumerate(zip_longest(expected, got, fillvalue=ABSENT)):
                if (id(ours), id(theirs)) in self._alike:  # most of a conversation
                    continue
                if found := self._mismatch(ours, theirs, within):
                    return found.inside(position)
            return None
        return None if self._are_alike(expected, got) else Mismatch((), expected, got)

    def with_new_ids(self, data: Any) -> Any:
        """Data of the expected run, with the other's ids. What has none of them stays the same object."""
        if not (self.new_ids or self.new_call_ids):
            return data
        changed = data
        if isinstance(data, str):
            known = ChainMap(self.new_call_ids, self.new_ids)
            changed = self.new_call_ids.get(data) or ID.sub(lambda id: known.get(id[0], id[0]), data)
        elif isinstance(data, list):
            changed = list(map(self.with_new_ids, data))
        elif isinstance(data, dict):
            changed = type(data)(
                {self.with_new_ids(key): self.with_new_ids(one) for key, one in data.items()}
            )
        return data if changed == data else changed

    def _of_entries(self, expected: dict[str, Any], got: dict[str, Any], within: _Within) -> Mismatch | None:
        if expected.keys() != got.keys():
            got = self._under_expected_keys(expected, got)
        for key in {**expected, **got}:
            if within is _Within.MESSAGE and key in _CALL_IDS and not self.call_ids_count:
                continue
            if self._is_ignored(key) and not (within is _Within.MESSAGE and key in _MESSAGE_PARTS):
                continue
            pair = expected.get(key, ABSENT), got.get(key, ABSENT)
            if found := self._mismatch(*pair, _within(within, key)):
                return found.inside(key)
        return None

    def _under_expected_keys(self, expected: dict[str, Any], got: dict[str, Any]) -> dict[str, Any]:
        """A key may itself be an id or a time. Of several, one with the same value is meant."""
        lost, renamed = [key for key in expected if key not in got], {}
        for key in (key for key in got if key not in expected and not self._is_ignored(key)):
            fitting = (old for old in lost if not self.mismatch(expected[old], got[key]))
            if found := next((old for old in chain(fitting, lost) if self._are_alike(old, key)), None):
                renamed[key] = found
                lost.remove(found)
            else:  # they differ, and one difference is enough
                break
        return {renamed.get(key, key): value for key, value in got.items()}

    def _is_ignored(self, key: str) -> bool:
        return any(pattern.fullmatch(key) for pattern in self.ignored)

    def _are_alike(self, expected: Any, got: Any) -> bool:
        if type(expected) is not type(got):
            return False
        if expected == got:
            return True
        if not isinstance(got, str | int | float):
            return False
        texts = [one if isinstance(one, str) else json.dumps(one) for one in (expected, got)]
        texts = hidden_alike(texts[0], texts[1], _CHANGING)
        for pattern in self.ignored:
            texts = [pattern.sub("", text) for text in texts]
        ours, theirs = map(_CHANGING.split, texts)
        pairs = zip(ours[1::2], theirs[1::2])
        return ours[::2] == theirs[::2] and all(
            old == new or self._may_differ(old, new) for old, new in pairs
        )

    def _may_differ(self, old: str, new: str) -> bool:
        if ID.fullmatch(old) and ID.fullmatch(new):
            return self._pair(old, new)
        if TIME.fullmatch(old) and TIME.fullmatch(new):
            return self._are_the_same_time(old, new)
        return any(old.startswith(start) and new.startswith(start) for start in ("0x", ", id="))

    def _pair(self, old: str, new: str) -> bool:
        if old in self.new_call_ids:  # a new reply has asked for the same call
            return self.new_call_ids[old] == new
        if old in self.new_ids or new in self._old_ids:
            return self.new_ids.get(old) == new
        are_generated = self.ours.may_have(old) and self.theirs.may_have(new)
        if not are_generated or self.ours.has(new) or self.theirs.has(old):
            return False
        self.new_ids[old], self._old_ids[new] = new, old
        return True

    def _are_the_same_time(self, old: str, new: str) -> bool:
        if self.unrecorded_clock is None:
            return not self.ours.zones_of(old).isdisjoint(self.theirs.zones_of(new))
        (before, grain), (after, _), (start, end) = seconds_in(old), seconds_in(new), self.unrecorded_clock
        took = end - start if grain < 1 else (end // grain - start // grain) * grain
        is_near = len(old.partition(".")[0]) == len(new.partition(".")[0]) and abs(after - before) <= took
        self.has_loose_times |= is_near
        return is_near


def _within(outer: _Within, key: str) -> _Within:
    return _Within.USERS_PART if outer is _Within.MESSAGE and key in ("args", "input", "artifact") else outer


def _said(message: Message) -> dict[str, Any]:
    said = {name: value for name, value in message.items() if name not in _NOT_SAID}
    extras = said.pop("additional_kwargs", {})  # a provider's own copy of the calls is among them
    said["additional_kwargs"] = {name: one for name, one in extras.items() if name != "tool_calls" and one}
    return said


def _class_of(data: Any) -> str | None:
    """A class that was only moved keeps its name."""
    return short_name(data["class"]) if type(data) is dict and data.get(KIND) == "object" else None


def _contents(data: Any) -> Any:
    """A checkpoint keeps a tuple as a list."""
    while type(data) is dict and data.get(KIND) in ("object", "tuple"):
        data = data["value"]
    return data


def _as_text(stored_bytes: dict[str, Any]) -> str:
    return base64.b64decode(stored_bytes["value"]).decode(errors="surrogateescape")
