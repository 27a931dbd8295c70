"""Tells a replay which of its steps need no search for findings.

A finding follows from states and calls, or from how a node went about its work. While a replay has the
states and calls of its recording, only the latter can be new, and a loop repeats it round after round.
"""

from collections.abc import Hashable

from loopscope.analysis.finding import faults_among
from loopscope.analysis.run import Findings
from loopscope.history.thread import History
from loopscope.records.journal import TaskRecord
from loopscope.records.steps import Step


class Screen:
    """Owns the manners of work in which it has found no fault."""

    def __init__(self, history: History, findings: Findings) -> None:
        self._history = history
        self._findings = findings
        self._faultless: set[Hashable] = set()

    def clears(self, step: Step) -> bool:
        """For a step that, like each before it, is as recorded. False if it may have a fault."""
        manner = self._manner(step)
        if manner in self._faultless:
            return True
        if faults_among(self._findings.of_one(step)):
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
        tasks = history.journal.of(parent.id, TaskRecord)
        if len(tasks) != len(ran) or not all(map(_is_uneventful, tasks)):
            return None
        did = frozenset(repr((task.node, task.goto, task.choices, task.new_keys)) for task in tasks)
        return ran, upcoming, did


def _is_uneventful(task: TaskRecord) -> bool:
    return not (task.ended or task.from_child or task.handed_back or task.changes or task.interrupts)
