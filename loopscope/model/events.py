"""What a runtime tells the host. The events of each of its threads arrive in the order they were sent.

A latch is a place at which threads wait for the host's word. It is known by its number.
"""

import time
from dataclasses import dataclass, field
from typing import Any, Literal

from loopscope.model.journal import Failure, OutputKind, WholeValues
from loopscope.model.live import live
from loopscope.model.readings import Readings, Surroundings
from loopscope.model.spans import Span


@dataclass
class Announced:
    """A graph or subgraph has made a checkpoint, which it stores in the background."""

    latch: int  # at which the checkpoint's tasks wait
    namespace: str
    checkpoint_id: str
    next: tuple[str, ...]
    task_ids: tuple[str, ...]
    writers: tuple[str, ...]  # those of them that store their writes even if they never start
    workers: float  # how many tasks its graph runs at once
    before: int | None  # the latch whose tasks made this checkpoint, if this stream ran them


@dataclass
class Reached:
    latch: int


@dataclass(frozen=True)
class Spot:
    """A place within a step that a breakpoint could name."""

    kind: Literal["before", "after", "tool"]
    target: str
    path: tuple[str, ...] = ()


@dataclass(frozen=True)
class ReachedInside:
    latch: int
    namespace: str
    checkpoint_id: str
    spot: Spot


@dataclass
class TaskStarted:
    namespace: str
    node: str
    latch: int | None  # None for a task with no stored step of its own


@dataclass
class TaskEnded:
    namespace: str


@dataclass(frozen=True)
class SubgraphEnded:
    latch: int  # its last


@dataclass(frozen=True)
class QuestionAsked:
    checkpoint_id: str
    task_id: str
    position: int
    value: str  # as JSON, as is the schema
    schema: str | None


@dataclass(frozen=True)
class Closed:
    """Something could not be stored or served, so no graph takes another step."""

    at_a_difference: bool = False  # a call was refused, since the recording lacks it


@dataclass(frozen=True)
class StreamEnded:
    unwound: bool = False
    failure: Failure | None = None  # without its checkpoint, which the host knows
    error: Any = live()
    values: Any = live()  # the root graph's last
    moment: float = field(default_factory=time.time)  # a busy host hears of it much later


@dataclass
class NewValues:
    """Parts of values, as `values.tree` splits them. They come before whatever refers to them."""

    parts: list[bytes]


@dataclass(frozen=True)
class HasKeys:
    names: list[str]  # of environment variables


@dataclass
class Token:
    call: str  # the same for all tokens of one model call
    node: str
    text: str


@dataclass(frozen=True)
class CallEnded:
    call: str


@dataclass(frozen=True)
class Printed:
    namespace: str  # of the task
    node: str
    kind: OutputKind
    text: str


@dataclass(frozen=True)
class AtPrompt:
    """A task waits at pdb's prompt."""

    namespace: str
    where: str  # file:line, or empty once it has gone on


@dataclass(frozen=True)
class WorkerEnded:
    """The driver says this for a worker that is gone while its stream was open."""

    crashed: bool  # and was not ended by Loopscope
    how: str  # as in "The worker was killed by SIGKILL"
    output: str  # the last that it wrote


StreamEvent = (
    Announced
    | Reached
    | ReachedInside
    | TaskStarted
    | TaskEnded
    | SubgraphEnded
    | QuestionAsked
    | Closed
    | StreamEnded
    | NewValues
    | Span
    | Readings
    | Surroundings
    | WholeValues
    | HasKeys
    | Token
    | CallEnded
    | Printed
    | AtPrompt
    | WorkerEnded
)


# These are about the runtime as a whole.


@dataclass(frozen=True)
class SourceRead:
    file: str
    stamp: int  # the modification time of the version that was read


@dataclass(frozen=True)
class SourceWritten:
    """The worker itself has written a file that it had read, so a change to it is no edit."""

    file: str


@dataclass(frozen=True)
class Remembers:
    """What would be lost with the runtime, under the name of a store or the id of a thread."""

    name: str
    what: tuple[str, ...]


@dataclass(frozen=True)
class KeysSeen:
    """The keys in a worker's environment, so that the host hides them too."""

    keys: list[str]


RuntimeEvent = SourceRead | SourceWritten | Remembers | KeysSeen
