"""Puts the spans that a runtime has sent on the run's clock, and into its journal."""

import bisect
import time
from collections import deque
from collections.abc import Mapping
from operator import itemgetter

from loopscope.analysis.overflow import why_too_long
from loopscope.analysis.prices import cost_of
from loopscope.history.journal import Journal
from loopscope.model.journal import Ended
from loopscope.model.namespaces import Namespace
from loopscope.model.readings import Readings, Surroundings
from loopscope.model.spans import ModelSpan, Span, Status

_SINCE = itemgetter(0)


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

    def halt_since(self, moment: float) -> None:
        """For a run that ended before the host heard of it."""
        since = max(moment, self._marks[-1][0])
        self._marks.append((since, self.at(since), False))

    def at(self, moment: float) -> float:
        """Its reading at a `time.time()`, which is the one clock that any two processes share."""
        since, reading, running = self._marks[bisect.bisect(self._marks, moment, key=_SINCE) - 1]
        return reading + max(moment - since, 0) * running

    def _mark(self, *, running: bool) -> None:
        now = time.time()
        self._marks.append((now, self.at(now), running))


class Timings:
    """Owns the spans that have arrived, until the owner of the run files each under its step."""

    def __init__(self, journal: Journal) -> None:
        self.clock = Clock()
        self._journal = journal
        self._waiting: deque[Span | Readings | Surroundings] = deque()
        self._last_id = 0

    def ids_so_far(self) -> int:
        """A stream counts its spans from 1, so this is added to its ids."""
        return max(self._last_id, self._journal.last_span)

    def add(self, span: Span, ids_before: int) -> None:
        """From any thread."""
        started, ended = self.clock.at(span.started), self.clock.at(span.started + span.seconds)
        ours = span.changed(
            id=span.id + ids_before,
            parent=span.parent and span.parent + ids_before,
            started=round(started, 6),
            seconds=round(max(ended - started, 0), 6),
        )
        self._last_id = max(self._last_id, ours.id)
        self._waiting.append(ours)

    def add_readings(self, readings: Readings | Surroundings) -> None:
        """They keep their place among the spans, which says whose attempt they belong to."""
        self._waiting.append(readings)

    def file(self, checkpoints: Mapping[str, str], fallback: str) -> None:
        """`checkpoints` maps task ids to the checkpoints that they ran from."""
        while self._waiting:
            span = self._waiting.popleft()
            if isinstance(span, Surroundings):
                self._journal.note_surroundings(span)
                continue
            if isinstance(span, Readings):
                span.checkpoint_id = span.checkpoint_id or checkpoint_of(span.task, checkpoints, fallback)
            elif span.kind != "turn":
                span.checkpoint_id = checkpoint_of(span.task, checkpoints, fallback)
            if isinstance(span, ModelSpan) and span.status != "running":
                span.cost = cost_of(span)
                span.note = why_too_long(self._journal, span) or span.note
            self._journal.add(span)

    def end_turn(self, status: Status, why: str = "") -> None:
        if self._journal.spans.open:
            self._journal.add(Ended(status, round(self.clock.at(time.time()), 6), why))


def checkpoint_of(task: str, checkpoints: Mapping[str, str], fallback: str) -> str:
    """A subgraph without checkpoints has its work filed under the task that encloses it."""
    if own := checkpoints.get(Namespace(task).task_id):
        return own
    return next((checkpoints[id] for id in Namespace(task).task_ids if id in checkpoints), fallback)
