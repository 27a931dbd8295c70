"""What LangGraph's threads tell a run's owner. Each thread's signals arrive in the order it sent them."""

import threading
from dataclasses import dataclass, field
from typing import Any

from loopscope.debugger.breakpoints import Breakpoint
from loopscope.records.steps import Step


@dataclass(eq=False)
class Latch:
    """Threads wait at it until it is opened or denied."""

    namespace: str
    denied: bool = field(default=False, kw_only=True)
    decided: threading.Event = field(default_factory=threading.Event, kw_only=True)

    def open(self) -> None:
        self.decided.set()

    def deny(self) -> None:
        if not self.decided.is_set():
            self.denied = True
            self.decided.set()


@dataclass(eq=False)
class Boundary(Latch):
    """A graph or subgraph between two supersteps."""

    checkpoint_id: str
    next: tuple[str, ...]
    task_ids: frozenset[str]
    untracked: dict[str, Any]
    workers: float  # how many tasks its graph runs at once
    before: "Boundary | None"  # the one whose tasks made this checkpoint, if this stream ran them
    after: "Boundary | None" = None
    started: set[str] = field(default_factory=set)  # ids of the tasks that have passed it
    reached: bool = False  # its graph has come to wait here


@dataclass(frozen=True)
class Announced:
    """LangGraph has made a checkpoint. The saver stores it in the background."""

    boundary: Boundary


@dataclass(frozen=True)
class Reached:
    boundary: Boundary


@dataclass(frozen=True)
class ReachedInside:
    """A thread waits within a step, at a place that a breakpoint could name."""

    latch: Latch
    checkpoint_id: str
    place: Breakpoint


@dataclass(frozen=True)
class Saved:
    step: Step


@dataclass(frozen=True)
class Written:
    """A task's writes are stored."""

    task_id: str


@dataclass(frozen=True)
class QuestionAsked:
    checkpoint_id: str
    task_id: str
    position: int
    value: Any
    schema: Any


@dataclass(frozen=True)
class TaskStarted:
    pass


@dataclass(frozen=True)
class TaskEnded:
    namespace: str


@dataclass(frozen=True)
class SubgraphEnded:
    namespace: str
    checkpoint_id: str  # its last


@dataclass(frozen=True)
class StreamEnded:
    pass


Signal = (
    Announced
    | Reached
    | ReachedInside
    | Saved
    | Written
    | QuestionAsked
    | TaskStarted
    | TaskEnded
    | SubgraphEnded
    | StreamEnded
)
