"""Tells a replay which of its steps need no search for findings.

A finding follows from states and calls, or from how a step's nodes went about their work: its **manner**.
While a replay has the states and calls of its recording, only the manner can be new, and a loop repeats
that round after round.
"""

from collections.abc import Hashable
from typing import Any

from loopscope.analysis.finding import faults_among
from loopscope.analysis.run import Findings
from loopscope.analysis.superstep import alike
from loopscope.history.thread import History
from loopscope.records.journal import ModelCall, TaskRecord
from loopscope.records.steps import Step
from loopscope.values.snapshots import Snapshot


class Sieve:
    """Owns the manners in which it has found no fault."""

    def __init__(self, history: History, findings: Findings) -> None:
        self._history = history
        self._findings = findings
        self._faultless: set[Hashable] = set()

    def passes(self, step: Step) -> bool:
        """For a step that, like each before it, is as recorded. False if it may have a fault."""
        manner = self._manner(step)
        if manner in self._faultless:
            return True
        if faults_among(self._findings.of_step_alone(step)):
            return False
        if manner:
            self._faultless.add(manner)
        return True

    def _manner(self, step: Step) -> Hashable | None:
        """What the tasks that made a step did, apart from values. None if the values matter too."""
        history, parent = self._history, self._history.parent(step)
        ran, upcoming = history.ran(step), history.next(step)
        if not (parent and ran and upcoming) or history.children(parent):
            return None
        tasks, calls = history.journal.of(parent.id, TaskRecord), history.journal.of(parent.id, ModelCall)
        if len(tasks) != len(ran) or not all(map(_is_uneventful, tasks)):
            return None
        if any(call.schema is not None for call in calls):  # it may have changed, and not be in the request
            return None
        did = frozenset(repr((task.node, task.goto, task.choices, task.new_keys)) for task in tasks)
        before, after = history.snapshot(parent), history.snapshot(step)
        return ran, upcoming, did, tuple(_change_to(key, before, after) for key in after.values)


def _is_uneventful(task: TaskRecord) -> bool:
    return not (task.ended or task.from_child or task.handed_back or task.changes or task.interrupts)


def _change_to(key: str, before: Snapshot, after: Snapshot) -> tuple[Any, ...]:
    """Only this shows a change in place to a value that is too large to be watched."""
    old, new = before.values.get(key), after.values[key]
    was_written = before.versions.get(key) != after.versions.get(key)
    was_empty = type(old) in (list, str, int, float) and not old
    if isinstance(old, list) and isinstance(new, list):
        is_kept = alike(old, new[: len(old)] if was_written else new)
    else:
        is_kept = not was_written and alike(old, new)
    return key, was_written, was_empty, is_kept
