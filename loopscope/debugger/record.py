"""Finds the recorded call that a new one repeats, and gives out recorded outcomes and readings."""

import threading
from collections.abc import Iterable
from typing import Any, TypeVar

from loopscope.analysis.traces.differences import Comparer
from loopscope.analysis.traces.forms import Forms, Message, value_of
from loopscope.analysis.traces.generated import Generated, made_by_langgraph
from loopscope.analysis.traces.trace import TracedCall, TracedReadings
from loopscope.debugger.parallel_questions import asked_beside_others
from loopscope.history.history import History
from loopscope.model.outcomes import Served, ServedReadings
from loopscope.model.readings import ids_in, times_in, without_lanes
from loopscope.values.exact import to_text

_APART_SECONDS = 0.01
Placed = TypeVar("Placed", TracedCall, TracedReadings)


class Record:
    """Owns which recorded calls and readings have been served. Its user holds `lock`.

    A call is matched by what it asks, so parallel tasks may come in any order. Of equal requests, the one
    that was made in the same place is taken.
    """

    def __init__(self, comparer: Comparer) -> None:
        self.lock = threading.Lock()
        self.clock: float | None = None  # the last reading of the wall clock that was served
        self._comparer = comparer
        self._used: set[int] = set()
        self._used_in_this_attempt: set[int] = set()

    def tasks_run_again(self) -> None:
        """After an answer or an edit. They repeat their calls, perhaps more often than they once did."""
        self._used_in_this_attempt = set()

    def is_used(self, recorded: TracedCall | TracedReadings) -> bool:
        return id(recorded) in self._used

    def take(self, asked: TracedCall, calls: list[TracedCall], *, again: bool = True) -> TracedCall | None:
        """With `again`, it may be one that an earlier attempt was served."""

        def candidates(calls: Iterable[TracedCall], taken: set[int]) -> list[TracedCall]:
            usable = (one for one in calls if (one.sort, one.tool) == (asked.sort, asked.tool))
            return sorted(
                (one for one in usable if id(one) not in taken and not one.was_refused),
                key=lambda one: (one.node != asked.node, one.id != asked.id, one.place != asked.place),
            )

        earlier = (
            candidates(filter(self.is_used, reversed(calls)), self._used_in_this_attempt) if again else []
        )
        for one in (*candidates(calls, self._used), *earlier):
            if not self._comparer.call_mismatch(one, asked):
                self._used.add(id(one))
                self._used_in_this_attempt.add(id(one))
                return one
        return None

    def outcome(self, call: TracedCall, beside: list[TracedCall], call_id: str | None) -> Served:
        """A tool that asked is given the earlier answers as it was then: by asking again."""
        attempts = [one for one in beside if (one.tool, one.place) == (call.tool, call.place) and call.tool]
        if by_answers := asked_beside_others(attempts, beside):
            call = attempts[-1]
        elif call.optional and call.id and not any(one.asked for one in attempts):
            call = attempts[-1]  # a question beside it threw this result away, and may cancel any attempt
        until = next((number for number, one in enumerate(attempts) if one is call), -1)
        questions = [self._text(question) for one in attempts[: until + 1] for question in one.asked]
        result = dict(call.result) if isinstance(call.result, Message) else call.result
        if call_id and call.id and call_id != call.id:  # a new reply has asked for the same
            self._comparer.likeness.new_call_ids[call.id] = call_id
        parts = result, call.raised, call.effects, call.chunks
        outcome, raised, effects, chunks = (None if part is None else self._text(part) for part in parts)
        return Served(
            outcome,
            raised,
            questions,
            list(map(self._text, by_answers)),
            effects,
            chunks,
            _wait(call, beside),
        )

    def unused(self, readings: list[TracedReadings], place: str, first: str) -> list[TracedReadings]:
        """An attempt is passed over if it took readings only in tools that are served."""
        left = [one for one in at_place(readings, place) if not self.is_used(one)]
        return [one for one in left if has_key(one, first)] or left

    def readings(self, recorded: TracedReadings) -> ServedReadings:
        self._used.add(id(recorded))
        self._comparer.likeness.theirs.ids.update(ids_in(recorded.taken))
        self.clock = max(times_in(recorded.taken), default=self.clock)
        return ServedReadings(recorded.taken, self.clock)

    def _text(self, data: Any) -> str:
        """A reply may repeat an id from its prompt, and LangGraph has made a new one this time."""
        return to_text(value_of(self._comparer.likeness.with_new_ids(data)))


def _wait(call: TracedCall, beside: list[TracedCall]) -> float:
    """A node may take its results as they come. LangGraph's own tool node keeps them in order."""
    around, lane, _ = call.place.rpartition("/#")
    others = (one for one in beside if lane and not call.id and one.place != call.place)
    quicker = {one.ms for one in others if one.place.rpartition("/#")[0] == around and one.ms < call.ms}
    return min(len(quicker) * _APART_SECONDS, call.ms / 1000)


def at_place(recorded: Iterable[Placed], place: str) -> list[Placed]:
    near = [one for one in recorded if without_lanes(one.place) == without_lanes(place)]
    return [one for one in near if one.place == place] or near


def has_key(readings: TracedReadings, key: str) -> bool:
    return without_lanes(key) in map(without_lanes, readings.taken)


def generated_so_far(history: History, forms: Forms) -> Generated:
    """By a run that goes on. Its readings are added as they are served or made up."""
    generated, since = Generated(), len(history.order)

    def is_langgraphs(id: str) -> bool:
        """The messages of a subgraph are written only once its step of the root graph has ended."""
        steps = history.order[since:]
        newest = {step.namespace: step for step in steps if step.namespace}.values()
        messages = {one.id for step in newest for one in history.snapshot(step).messages}
        return id in messages or id in made_by_langgraph(history, forms)

    generated.more = is_langgraphs
    return generated
