"""When a tool asked, where several did so at once in one task.

They take the task's answers in the order in which their threads come, and one may be cancelled before it has
begun. So neither the answers that a tool took nor the number of its attempts is the same in each run.
"""

import re
from typing import Any

from loopscope.analysis.traces.trace import TracedCall

_LANE = re.compile(r"/#\d+$")


def asked_beside_others(own: list[TracedCall], calls: list[TracedCall]) -> list[Any]:
    """From a tool call's own attempts: its question for each of its task's, until it had an outcome.

    It is empty if the tool asked alone, or in turn with the others.
    """
    if not (own and own[0].asked):
        return []
    task, place = _LANE.sub("", _around(own[0])), own[0].place
    attempts = _by_attempt([call for call in calls if call.tool and _LANE.sub("", _around(call)) == task])
    askers = [{call.place for call in attempt.values() if call.asked} for attempt in attempts]
    is_threaded = task != _around(own[0])
    if not any(len(places) > 1 for places in ([set[str]().union(*askers)] if is_threaded else askers)):
        return []
    questions: list[Any] = []
    for number, attempt in enumerate(attempts):
        if call := attempt.get(place):
            if not call.asked:
                return questions + questions[-1:] * (number - len(questions))
            questions += call.asked[-1:] * (number + 1 - len(questions))
    return questions


def _around(call: TracedCall) -> str:
    return call.place.rpartition(f"/{call.tool}")[0]


def _by_attempt(calls: list[TracedCall]) -> list[dict[str, TracedCall]]:
    """A task has begun again when a place comes a second time."""
    attempts: list[dict[str, TracedCall]] = [{}]
    for call in calls:
        if call.place in attempts[-1]:
            attempts.append({})
        attempts[-1][call.place] = call
    return attempts
