"""Whether two values are the same, apart from what differs between any two runs."""

import base64
import json
import re
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from datetime import UTC, datetime
from itertools import chain, zip_longest
from typing import Any

from loopscope.analysis.traces.forms import UUID, Message
from loopscope.analysis.traces.secrets import hidden_alike, may_stand_for
from loopscope.privacy.marks import STAND_IN
from loopscope.values.exact import KIND, LEAVES, is_bytes

Period = tuple[float, float]  # when a run began and ended, as `time.time()` has it

ID = re.compile(
    rf"{UUID}|(?<![0-9A-Za-z])[0-9a-f]{{12}}[1-8][0-9a-f]{{3}}[89ab][0-9a-f]{{15}}(?![0-9A-Za-z])"
    r"|\b(?:call|toolu|msg|resp|rs|fc|req|chatcmpl)[-_](?=[A-Za-z]*\d)[0-9A-Za-z]{16,}"
    r"|(?<= at )0x[0-9a-f]{6,}"
    r"|, id='[0-9a-f]{32}'"  # in the text of a caught interrupt
)
_CLOCK = (
    r"(?<!\d)\d{4}-\d\d-\d\d(?:[T ]\d\d:\d\d(?::\d\d(?:\.\d+)?)?(?:Z|[+-]\d\d:?\d\d)?)?"
    r"|(?<![\d.])[12]\d{9}(?:\d{3}|\d{9}|\.\d+)?(?!\d)|(?<![\d:])\d\d:\d\d:\d\d(?:\.\d+)?"
    r"|(?:(?:Mon|Tues|Wednes|Thurs|Fri|Satur|Sun)day,? )?[A-Z][a-z]{2,8} \d\d?, \d{4}"
)
_CHANGING = re.compile(f"({ID.pattern}|{_CLOCK})")
_DAY, _ZONE_STEP, _FURTHEST_ZONE = 86_400, 900, 14 * 3600
_IMPORT, _UPTIME = 600, 7 * _DAY  # how long before a replay, and before any run, a module may read the clock
_METADATA = "response_metadata"  # it has the stop reason
_NOT_SAID = ("id", _METADATA, "usage_metadata")  # of a message
_MESSAGE_PARTS = ("type", "content", "text", "tool_calls", "name", "args")  # no pattern leaves these out
_CALL_IDS = ("id", "tool_call_id", "call_id", "tool_use_id")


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

    spans: tuple[Period, Period]  # of the run that was expected, and of the other
    # Finds the ids of the expected run. If one of them comes, it is not new.
    known_ids: Callable[[], frozenset[str]] = frozenset
    ignored: list[re.Pattern[str]] = field(default_factory=list)
    call_ids_count: bool = True  # a replay is served them. Two live runs each have their own
    is_running: bool = False  # the other run goes on, so its span ends now
    given_ids: frozenset[str] = frozenset()  # those that the user gave the expected run. They must come again
    new_ids: dict[str, str] = field(default_factory=dict)
    new_call_ids: dict[str, str] = field(default_factory=dict)  # may be short, so only a whole text is one
    has_a_still_clock: bool = False  # two readings have become one, since a replay is quick
    _old_readings: dict[str, str] = field(default_factory=dict)
    _alike: dict[tuple[int, int], tuple[Any, Any]] = field(default_factory=dict)

    def mismatch(self, expected: Any, got: Any, *, in_a_message: bool = False) -> Mismatch | None:
        if expected is got or (id(expected), id(got)) in self._alike:
            return None
        if type(expected) in LEAVES and type(expected) is type(got) and expected == got:
            return None
        if isinstance(expected, Message) and isinstance(got, Message):
            is_the_same = expected == got and repr(expected) == repr(got)  # `==` alone takes 1 for True
            found = None if is_the_same else self._of_entries(_said(expected), _said(got), True)
            if not found:
                self._alike[id(expected), id(got)] = expected, got
            return found
        if expected == STAND_IN and may_stand_for(got):
            return None
        if is_bytes(expected) and is_bytes(got) and expected[KIND] == got[KIND]:
            return None if self._are_alike(_as_text(expected), _as_text(got)) else Mismatch((), expected, got)
        expected, got = _contents(expected), _contents(got)
        if isinstance(expected, dict) and isinstance(got, dict) and expected.get(KIND) == got.get(KIND):
            found = self._of_entries(expected, got, in_a_message)
            if not (found or in_a_message):  # every call repeats the same schemas of tools
                self._alike[id(expected), id(got)] = expected, got
            return Mismatch((), expected, got) if found and KIND in expected else found
        if isinstance(expected, list) and isinstance(got, list):
            for position, (ours, theirs) in enumerate(zip_longest(expected, got, fillvalue=ABSENT)):
                if (id(ours), id(theirs)) in self._alike:  # most of a conversation
                    continue
                if found := self.mismatch(ours, theirs, in_a_message=in_a_message):
                    return found.inside(position)
            return None
        return None if self._are_alike(expected, got) else Mismatch((), expected, got)

    def with_new_ids(self, data: Any) -> Any:
        """Data of the expected run, with the other's ids. What has none of them stays the same object."""
        if not (self.new_ids or self.new_call_ids):
            return data
        changed = data
        if isinstance(data, str):
            changed = self.new_call_ids.get(data) or ID.sub(lambda id: self.new_ids.get(id[0], id[0]), data)
        elif isinstance(data, list):
            changed = list(map(self.with_new_ids, data))
        elif isinstance(data, dict):
            changed = type(data)(
                {self.with_new_ids(key): self.with_new_ids(one) for key, one in data.items()}
            )
        return data if changed == data else changed

    def _of_entries(
        self, expected: dict[str, Any], got: dict[str, Any], in_a_message: bool
    ) -> Mismatch | None:
        if expected.keys() != got.keys():
            got = self._under_expected_keys(expected, got)
        for key in {**expected, **got}:
            if in_a_message and key in _CALL_IDS and not self.call_ids_count:
                continue
            if self._is_ignored(key) and not (in_a_message and key in _MESSAGE_PARTS):
                continue
            # What is under these is the user's own, where an id counts.
            is_still = in_a_message and key not in ("args", "input", "artifact")
            if found := self.mismatch(expected.get(key, ABSENT), got.get(key, ABSENT), in_a_message=is_still):
                return found.inside(key)
        return None

    def _under_expected_keys(self, expected: dict[str, Any], got: dict[str, Any]) -> dict[str, Any]:
        """A key may itself be an id or a clock's reading. Of several, one with the same value is meant."""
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
        pairs = list(zip(ours[1::2], theirs[1::2]))
        if ours[::2] != theirs[::2] or not all(self._may_differ(*pair) for pair in pairs):
            return False
        renamed = [(old, new) for old, new in pairs if old != new and ID.fullmatch(old)]
        self.new_ids.update(renamed)
        for old, new in set(pairs).difference(renamed):
            self.has_a_still_clock |= self._old_readings.setdefault(new, old) != old
        return True

    def _may_differ(self, expected: str, got: str) -> bool:
        if expected == got:
            return True
        if ID.fullmatch(expected) or expected.startswith("0x"):
            is_new = got not in self.known_ids() and bool(ID.fullmatch(got) or got.startswith("0x"))
            return is_new and expected not in self.given_ids
        theirs = (self.spans[1][0], time.time()) if self.is_running else self.spans[1]
        return _are_clock_readings((expected, got), (self.spans[0], theirs))


def _said(message: Message) -> dict[str, Any]:
    said = {name: value for name, value in message.items() if name not in _NOT_SAID}
    extras = said.pop("additional_kwargs", {})  # a provider's own copy of the calls is among them
    said["additional_kwargs"] = {name: one for name, one in extras.items() if name != "tool_calls" and one}
    return said


def _contents(data: Any) -> Any:
    """A class may be renamed or moved, and a checkpoint keeps a tuple as a list."""
    while type(data) is dict and data.get(KIND) in ("object", "tuple"):
        data = data["value"]
    return data


def _as_text(stored_bytes: dict[str, Any]) -> str:
    return base64.b64decode(stored_bytes["value"]).decode(errors="surrogateescape")


def _are_clock_readings(texts: Iterable[str], spans: tuple[Period, Period]) -> bool:
    """Each is the time of its own run in some time zone, or both lie equally far from that time."""
    readings = list(map(_reading, texts))
    if readings[0] is None or readings[1] is None:
        return False
    (before, grain, has_zone), (after, _, _) = readings[0], readings[1]
    (start, end), (later_start, later_end) = spans
    if grain == _DAY and abs(later_start - start) < 3600 and _local_day(start) == _local_day(later_end):
        return False  # they ran at about the same time, so a date has had no reason to change
    if later_start - end - grain < after - before < later_end - start + grain:
        return True
    zones = (0, 0 if has_zone else time.localtime(later_start).tm_gmtoff)
    is_from_import = any(later_start - _IMPORT - grain <= after - zone <= later_end + 1 for zone in zones)
    if is_from_import and start - _UPTIME <= before <= end + _FURTHEST_ZONE:
        return True
    return all(_is_now(*pair, grain, has_zone) for pair in ((before, spans[0]), (after, spans[1])))


def _local_day(moment: float) -> object:
    return datetime.fromtimestamp(moment).date()


def _is_now(reading: float, span: Period, grain: float, has_zone: bool) -> bool:
    reach = 0 if has_zone else _FURTHEST_ZONE
    if reading < _DAY:  # a time of day, which may be of the day before or after
        reading, reach = reading + span[0] // _DAY * _DAY, reach + _DAY
    zones = range(-reach, reach + 1, _ZONE_STEP)
    return any(span[0] - grain <= reading - zone <= span[1] + 1 for zone in zones)


def _reading(text: str) -> tuple[float, float, bool] | None:
    """Seconds since 1970, how coarse it is, and whether it says its time zone."""
    try:
        if text.replace(".", "").isdigit():
            return float(text) / 10 ** (len(text.partition(".")[0]) - 10), 1, True
        if text[0].isalpha():
            words = text.replace(",", "").split()[-3:]
            moment = datetime.strptime(f"{words[0][:3]} {words[1]} {words[2]}", "%b %d %Y")
        else:
            moment = datetime.fromisoformat(text if text[4] == "-" else f"1970-01-01T{text}")
    except ValueError:
        return None
    grain = {0: _DAY, 1: 60}.get(re.sub(r"[+-]\d\d:\d\d$", "", text).count(":"), 1)
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp(), grain, moment.tzinfo is not None
