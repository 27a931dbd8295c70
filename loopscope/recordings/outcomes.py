"""Gives each call of a replay the outcome that the same call had in the recording."""

import json
import threading
import uuid
from collections.abc import Callable, Iterable
from typing import Any

from loopscope.analysis.traces.calls import CallReader
from loopscope.analysis.traces.differences import Comparer
from loopscope.analysis.traces.forms import Message, value_of
from loopscope.analysis.traces.trace import TracedCall, TraceStep, walk
from loopscope.model import spans
from loopscope.model.outcomes import MakeIt, Outcome, Refused, Served
from loopscope.recordings.questions import asked_beside_others
from loopscope.values.exact import to_text

_CANCELLED = json.dumps({"class": "asyncio.exceptions:CancelledError", "message": ""})


class RecordedOutcomes:
    """Owns which recorded calls have been served. It is a `debugger.serving.Server`.

    A call is matched by what it asks, so parallel tasks may come in any order. Of equal requests, the one
    that was made in the same place is taken.
    """

    offline = True

    def __init__(self, reader: CallReader, comparer: Comparer, *, live_tools: bool) -> None:
        self.cache = uuid.uuid4().hex
        # These two are for an update. See `allow_changes`.
        self._before_calling: Callable[[TracedCall], None] | None = None
        self._anywhere: list[
            tuple[TracedCall, list[TracedCall]]
        ] = []  # each recorded call, with those of its step
        self.served: list[
            tuple[TracedCall, TracedCall]
        ] = []  # what was asked, with the recorded call that it got
        self.refused: list[TracedCall] = []
        self._reader = reader
        self._comparer = comparer
        self._live_tools = live_tools
        self._lock = threading.Lock()
        self._calls: list[TracedCall] = []
        self._failed: str | None = None
        self._used: set[int] = set()
        self._used_in_any_step: set[int] = set()
        self._used_in_this_attempt: set[int] = set()

    def allow_changes(self, steps: Iterable[TraceStep], before_calling: Callable[[TracedCall], None]) -> None:
        """A call may now be one of any step. A request that changed is made, after `before_calling`."""
        self._before_calling = before_calling
        self._anywhere = [(call, calls) for calls in (calls_in([step]) for step in steps) for call in calls]

    def expect(self, step: TraceStep | None) -> None:
        with self._lock:
            self._calls = calls_in([step] if step else [])
            self._failed = step.error.node if step and step.error else None
            self._used, self._used_in_this_attempt = set(), set()

    def tasks_run_again(self) -> None:
        """After an answer or an edit. They repeat their calls, perhaps more often than they once did."""
        self._used_in_this_attempt = set()

    def outcome(self, call: spans.Call) -> Outcome:
        with self._lock:
            asked = self._reader.read(call)
            found = self._same_as(asked)
            if asked.tool and self._live_tools and (found or self._before_calling):
                return MakeIt()
            if found and found.runs_a_graph:
                return MakeIt(offline=True)
            if found:
                self.served.append((asked, found))
                return self._as_it_was(found, asked.id)
            if self._before_calling and asked.model:
                self._before_calling(asked)
                return MakeIt()
            if any(one.runs_a_graph and one.tool == asked.tool for one, _ in self._anywhere):
                return MakeIt(offline=True)
            if self._never_began(asked):
                return Served(raised=_CANCELLED)
            self.refused.append(asked)
            return Refused()

    def _same_as(self, asked: TracedCall) -> TracedCall | None:
        def candidates(calls: Iterable[TracedCall], taken: set[int]) -> list[TracedCall]:
            usable = (one for one in calls if one.tool == asked.tool and not one.was_refused)
            return sorted(
                (one for one in usable if id(one) not in taken),
                key=lambda one: (one.node != asked.node, one.id != asked.id, one.place != asked.place),
            )

        own = [one for one in self._calls if one.node == asked.node]
        anywhere = [one for one, _ in self._anywhere]  # of any node, since it may have been renamed
        for one in (
            *candidates(own, self._used),
            *candidates(reversed(own), self._used_in_this_attempt),
            *candidates(anywhere, self._used_in_any_step),
            *candidates(reversed(anywhere), self._used_in_this_attempt),
        ):
            if not self._comparer.call_mismatch(one, asked):
                for used in (self._used, self._used_in_this_attempt, self._used_in_any_step):
                    used.add(id(one))
                return one
        return None

    def _never_began(self, asked: TracedCall) -> bool:
        """A failure cancels the async tasks beside it, which may have got further this time."""
        is_beside = self._failed is not None and asked.place.split("/")[0].split("[")[0] != self._failed
        was_cut_off = not any(one.place == asked.place and id(one) not in self._used for one in self._calls)
        return is_beside and was_cut_off and "/#" in asked.place and not self._before_calling

    def _as_it_was(self, call: TracedCall, call_id: str | None) -> Served:
        """A tool that asked is given the earlier answers as it was then: by asking again."""
        beside = next((calls for one, calls in self._anywhere if one is call), self._calls)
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
        outcome, raised = (None if part is None else self._text(part) for part in (result, call.raised))
        return Served(outcome, raised, questions, list(map(self._text, by_answers)))

    def _text(self, data: Any) -> str:
        """A reply may repeat an id from its prompt, and the code has made a new one this time."""
        return to_text(value_of(self._comparer.likeness.with_new_ids(data)))


def calls_in(steps: Iterable[TraceStep]) -> list[TracedCall]:
    return [call for step in steps for _, inner in walk(step) for call in inner.calls]
