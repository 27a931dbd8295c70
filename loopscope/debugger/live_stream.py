"""The host's picture of a stream in a runtime. It is kept up to date by the stream's events, in order."""

import itertools
import time
from dataclasses import dataclass, field, replace

from loopscope.debugger.events import RunningTask
from loopscope.drivers.driver import Driver
from loopscope.model import commands, events
from loopscope.model.namespaces import Namespace, innermost

_numbers = itertools.count(1)


@dataclass(eq=False)
class Boundary:
    """A graph or subgraph between two supersteps."""

    latch: int
    namespace: str
    checkpoint_id: str
    next: tuple[str, ...]
    task_ids: frozenset[str]
    writers: frozenset[str]  # those of them that store their writes even if they never start
    workers: float  # how many tasks its graph runs at once
    before: "Boundary | None"  # the one whose tasks made this checkpoint, if this stream ran them
    started: set[str] = field(default_factory=set)  # ids of the tasks that have passed it
    reached: bool = False  # its graph has come to wait here
    left: bool = False  # its subgraph has ended


class LiveStream:
    """Owns the lists of running tasks and waiting threads, and sends the signals that change them."""

    def __init__(self, driver: Driver, number: int | None = None) -> None:
        """An attached program numbers its own."""
        self.number = number or next(_numbers)
        self.closed = False  # no graph takes another step
        self.met_a_difference = False
        self.ending: events.StreamEnded | events.WorkerEnded | None = None
        self.own_error: Exception | None = None  # the host's, mostly its database's, which ended the stream
        self.boundaries: dict[int, Boundary] = {}  # by latch
        self.unstored: dict[str, RunningTask] = {}  # the tasks that began and have no stored result, by id
        self._driver = driver
        self._running: dict[str, RunningTask] = {}  # by namespace
        self._waiting: dict[int, str] = {}  # the namespace of each latch that has not been decided

    def take(self, event: events.StreamEvent) -> None:
        match event:
            case events.Announced(
                latch, namespace, checkpoint_id, upcoming, task_ids, writers, workers, before
            ):
                earlier = None if before is None else self.boundaries[before]
                known = (
                    namespace,
                    checkpoint_id,
                    upcoming,
                    frozenset(task_ids),
                    frozenset(writers),
                    workers,
                    earlier,
                )
                self.boundaries[latch] = Boundary(latch, *known)
            case events.Reached(latch):
                self.boundaries[latch].reached = True
                if not self.closed:
                    self._waiting[latch] = self.boundaries[latch].namespace
            case events.ReachedInside(latch, namespace):
                self._waiting[latch] = namespace
            case events.TaskStarted(namespace, node, latch):
                task = self._running[namespace] = RunningTask(node, namespace, time.monotonic())
                if latch is not None:
                    self.boundaries[latch].started.add(Namespace(namespace).task_id)
                    self.unstored[Namespace(namespace).task_id] = task
            case events.AtPrompt(namespace, where) if namespace in self._running:
                self._running[namespace] = replace(self._running[namespace], prompt=where)
            case events.TaskEnded(namespace):
                self._running.pop(namespace, None)
            case events.SubgraphEnded(latch):
                self.boundaries[latch].left = True
                self._waiting.pop(latch, None)
            case events.Closed(at_a_difference):
                self.met_a_difference |= at_a_difference
                self._close()
            case events.StreamEnded() | events.WorkerEnded():
                self.ending = event
                self._close()

    def running(self) -> tuple[list[RunningTask], list[RunningTask]]:
        """The tasks that have started and not ended, and those of them that are not waiting for another."""
        working = innermost(self._running, self._waiting.values())
        return list(self._running.values()), [self._running[namespace] for namespace in working]

    def decide(self, latch: int, *, opened: bool) -> None:
        self._waiting.pop(latch, None)
        self._driver.signal(commands.Decide(self.number, latch, opened))

    def abandon(self) -> None:
        self._close()
        self._driver.signal(commands.Abandon(self.number))

    def wind_down(self) -> None:
        self._close()
        self._driver.signal(commands.WindDown(self.number))

    def fail(self, error: Exception) -> None:
        """Nothing more may run, because it could not be stored."""
        self.own_error = self.own_error or error
        self._close()
        self._driver.signal(commands.Abandon(self.number, cancel=False))

    def _close(self) -> None:
        self.closed = True
        self._waiting = {
            latch: place for latch, place in self._waiting.items() if latch not in self.boundaries
        }
