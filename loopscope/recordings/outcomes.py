"""Gives each call of a replay the outcome that it had in the recording, and each task its readings."""

import time
import uuid
from collections.abc import Callable

from loopscope.analysis.traces.calls import CallReader
from loopscope.analysis.traces.differences import Comparer
from loopscope.analysis.traces.generated import ID
from loopscope.analysis.traces.trace import (
    TracedCall,
    TracedReadings,
    TraceStep,
    calls_in,
    cut_off_in,
    readings_in,
)
from loopscope.debugger.record import Record, at_place
from loopscope.debugger.server import Server
from loopscope.model.outcomes import MakeIt, MayReach, Outcome, Refused, ServedReadings, cut_off
from loopscope.model.spans import OutsideSpan, Servable
from loopscope.recordings.recording import Recording

_READS = ("get", "search", "list_namespaces")  # of a store


class RecordedOutcomes(Server):
    """Owns which step is expected, and what was served and refused."""

    offline = True

    def __init__(
        self, recording: Recording, reader: CallReader, comparer: Comparer, *, live_tools: bool
    ) -> None:
        self.cache = uuid.uuid4().hex
        self.served: list[tuple[TracedCall, TracedCall]] = []  # in an update: each call, with the one it got
        self.refused: list[TracedCall] = []
        self.not_reached: list[MayReach] = []
        self._recording = recording
        self._reader = reader
        self._generated = comparer.likeness.theirs
        self._record = Record(comparer)
        self._live_tools = live_tools
        self._began = time.monotonic()
        self._calls: list[TracedCall] = []
        self._readings: list[TracedReadings] = []
        self._cut_off: set[tuple[str, ...]] = set()  # see `cut_off_in`
        self._has_all_answers = False
        # The rest is for an update or a live try. See `allow_changes`.
        self._before_calling: Callable[[TracedCall], None] | None = None
        self._anywhere: list[TracedCall] = []
        self._beside: dict[int, list[TracedCall]] = {}  # for each of those, the calls of its step
        self._readings_anywhere: list[TracedReadings] = []
        self._store_has_changed = False

    def allow_changes(self, before_calling: Callable[[TracedCall], None]) -> None:
        """A call may now be one of any step. A request to a model that changed is made, after that call."""
        self._before_calling, steps = before_calling, self._recording.steps
        self._anywhere, self._readings_anywhere = calls_in(steps), readings_in(steps)
        self._beside = {id(call): calls for calls in (calls_in([step]) for step in steps) for call in calls}

    def expect(self, step: TraceStep | None) -> None:
        with self._record.lock:
            steps = [step] if step else []
            self._calls, self._readings = calls_in(steps), readings_in(steps)
            self._cut_off = cut_off_in(step) if step else set()
        self.tasks_run_again()

    def tasks_run_again(self, *, with_all_answers: bool = False) -> None:
        self._record.tasks_run_again()
        self._has_all_answers = with_all_answers

    def outcome(self, call: Servable) -> Outcome:
        with self._record.lock:
            self._generated.ids.update(ID.findall(call.task))
            asked = self._reader.read(call)
            if isinstance(call, OutsideSpan) and (instead := self._in_place_of_the_record(call)):
                return instead
            own = [one for one in self._calls if one.node == asked.node]
            # In an update it may be of any node, since that may have been renamed.
            found = self._record.take(asked, own) or self._record.take(asked, self._anywhere)
            if asked.tool and self._live_tools and (found or self._before_calling):
                return MakeIt()
            if found and found.runs_a_graph:
                return MakeIt(offline=True)
            if found:
                self.served += [(asked, found)] if self._before_calling else []
                return self._record.outcome(found, self._beside.get(id(found), self._calls), asked.id)
            if self._before_calling and (made := self._changed(call, asked, self._before_calling)):
                return made
            if self._never_began(asked):
                return cut_off()
            self.refused.append(asked)
            return Refused()

    def _in_place_of_the_record(self, call: OutsideSpan) -> MakeIt | None:
        """Once a store has been given something else, what it once gave may be wrong."""
        if self._recording.surroundings is None:
            return MakeIt(offline=True)
        is_stale = call.kind == "store" and self._store_has_changed
        return MakeIt() if is_stale and (call.is_in_memory or self._live_tools) else None

    def _changed(self, call: Servable, asked: TracedCall, say: Callable[[TracedCall], None]) -> MakeIt | None:
        if asked.sort in ("model", "embedding"):
            say(asked)
            return MakeIt()
        if isinstance(call, OutsideSpan) and (call.is_in_memory or self._live_tools):
            self._store_has_changed |= call.kind == "store" and call.name not in _READS
            return MakeIt()
        runs_a_graph = any(one.runs_a_graph and one.tool == asked.tool for one in self._anywhere)
        return MakeIt(offline=True) if runs_a_graph else None

    def _never_began(self, asked: TracedCall) -> bool:
        """A failure cancels the async tasks beside it, which may have got further this time."""
        has_no_more = all(map(self._record.is_used, (one for one in self._calls if one.place == asked.place)))
        return asked.is_in(self._cut_off) and has_no_more and not self._before_calling

    def readings(self, place: str, first: str) -> ServedReadings:
        """A task may run fewer times than it did, since a replay answers parallel questions at once."""
        with self._record.lock:
            own = at_place(self._readings, place)
            left = self._record.unused(own or self._readings_anywhere, place, first)
            last = [one for one in left if not (self._has_all_answers and one.before_an_answer)]
            if found := next(iter(last or left or own[-1:]), None):
                return self._record.readings(found)
            start, end = self._recording.span
            return ServedReadings({}, self._record.clock or min(start + time.monotonic() - self._began, end))

    def note_an_id(self, id: str) -> None:
        self._generated.ids.add(id)

    def may_reach(self, request: MayReach) -> bool:
        if request.reach == "model":
            return self._before_calling is not None
        # One without readings has no requests either, so it would fail wherever it uses this machine.
        is_allowed = request.reach == "local" and (self._live_tools or self._recording.surroundings is None)
        self.not_reached += [request] * (not is_allowed)
        return is_allowed
