"""Puts the tasks and calls that a runtime has timed on the run's clock, and into its journal."""

import bisect
import time
from collections import deque
from collections.abc import Mapping, Sequence
from operator import itemgetter
from typing import Any, TypeVar

from loopscope.history.journal import Journal
from loopscope.records.events import Timed
from loopscope.records.journal import ModelCall, TaskRecord, ToolCall, Work
from loopscope.records.namespaces import Namespace
from loopscope.records.ranges import pack, unpack

W = TypeVar("W", bound=Work)
_SINCE = itemgetter(0)
_ITEM_FIELDS: dict[type, tuple[str, ...]] = {
    ModelCall: ("tools", "reply", "raised", "request", "schema"),
    ToolCall: ("input", "result", "raised", "asked"),
}


class Clock:
    """Seconds that the run has spent running. It stands still while the run is paused."""

    def __init__(self) -> None:
        self._marks = [(0.0, 0.0, False)]  # from this time.time() on: its reading, and whether it runs

    def set(self, reading: float) -> None:
        self._marks.append((time.time(), reading, False))

    def run_since(self, moment: float, reading: float) -> None:
        """For a new clock, whose run began before the host heard of it."""
        self._marks.append((moment, reading, True))

    def start(self) -> None:
        self._mark(running=True)

    def halt(self) -> None:
        self._mark(running=False)

    def at(self, moment: float) -> float:
        """Its reading at a `time.time()`, which is the one clock that any two processes share."""
        since, reading, running = self._marks[bisect.bisect(self._marks, moment, key=_SINCE) - 1]
        return reading + max(moment - since, 0) * running

    def _mark(self, *, running: bool) -> None:
        now = time.time()
        self._marks.append((now, self.at(now), running))


class Timings:
    """Owns the records that have ended, until the step that they belong to is settled."""

    def __init__(self, journal: Journal, *, stores_at_once: bool = True) -> None:
        """Without `stores_at_once`, its owner flushes the journal, if that is to be kept."""
        self._stores_at_once = stores_at_once
        self.clock = Clock()
        self._journal = journal
        self._done: deque[tuple[str, Work]] = deque()

    def add(self, timed: Timed, items: Sequence[int]) -> None:
        """From any thread. `items` has the journal's number for each item of the stream."""
        record = timed.record
        started, ended = self.clock.at(record.started), self.clock.at(record.started + record.seconds)
        record = renumbered(record, items, started=started, seconds=max(ended - started, 0))
        self._done.append((timed.namespace, record))

    def flush(self, checkpoints: Mapping[str, str], fallback: str) -> None:
        """Store what has ended. `checkpoints` maps task ids to the checkpoints that they ran from."""
        while self._done:
            namespace, record = self._done.popleft()
            self._journal.add(
                _with(record, {"checkpoint_id": checkpoint_of(namespace, checkpoints, fallback)})
            )
        if self._stores_at_once:
            self._journal.flush()


def renumbered(record: W, items: Sequence[int], **changes: Any) -> W:
    """With the journal's item numbers in place of the stream's."""
    if isinstance(record, TaskRecord) or items == list(range(len(items))):  # as in a run's first stream
        return _with(record, changes)
    for name in _ITEM_FIELDS[type(record)]:
        if (item := getattr(record, name)) is not None:
            changes[name] = items[item]
    if isinstance(record, ModelCall):
        changes["input"] = pack(items[item] for item in unpack(record.input))
    return _with(record, changes)


def _with(record: W, changes: dict[str, Any]) -> W:
    """`dataclasses.replace` takes ten times as long, and this is done for every task and call."""
    changed = object.__new__(type(record))
    vars(changed).update(vars(record), **changes)
    return changed


def checkpoint_of(task: str, checkpoints: Mapping[str, str], fallback: str) -> str:
    """A subgraph without checkpoints has its work filed under the task that encloses it."""
    if own := checkpoints.get(Namespace(task).task_id):
        return own
    return next((checkpoints[id] for id in Namespace(task).task_ids if id in checkpoints), fallback)
