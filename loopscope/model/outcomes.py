"""How a runtime asks the host for the outcome of a call, or a task's readings, in place of real ones."""

from dataclasses import dataclass, field
from typing import Literal

from loopscope.model.readings import Taken
from loopscope.model.spans import Servable

STREAMED = "_streamed"  # a field of a recorded error: the part of the reply that came before it
NOT_MADE = "Not made: the recording has no such call."
STRAY_CALL = "a model or a tool on a thread that the node did not start"
# remote: another host. local: a process, a database or a server on this machine. model: its token counter.
Reach = Literal["remote", "local", "model"]


@dataclass(frozen=True)
class AskOutcome:
    """Gives an Outcome. The call has begun."""

    call: Servable


@dataclass(frozen=True)
class AskReadings:
    """Gives ServedReadings, or None if the task is to take its own."""

    place: list[str]
    first: str  # the key of the reading that it has come to


@dataclass(frozen=True)
class MadeUp:
    """The code has asked for an id that was not recorded, and got this one. It gives nothing."""

    id: str


@dataclass(frozen=True)
class MayReach:
    """Gives whether code may use something real, for which nothing can be served."""

    task: str  # its namespace, or empty on a thread that no task is known to have started
    what: str  # such as "a subprocess (git)"
    reach: Reach


Serving = AskOutcome | AskReadings | MadeUp | MayReach


@dataclass(frozen=True)
class ServedReadings:
    taken: Taken
    clock: float | None = None  # where the wall clock starts, for code that reads it more than it did


@dataclass(frozen=True)
class Served:
    """Each text is JSON, as `values.exact` writes it."""

    result: str | None = None
    raised: str | None = None
    questions: list[str] = field(default_factory=list)  # what a tool asks with `interrupt()` first
    # If other tools asked beside it: the question that it ends with, by how many answers its task has.
    by_answers: list[str] = field(default_factory=list)
    effects: str | None = None  # of a tool
    chunks: str | None = None  # of a model
    wait: float = 0  # seconds, so that the calls that a node makes at once end in the order that they did


@dataclass(frozen=True)
class MakeIt:
    """The real thing is to be called."""

    offline: bool = False


@dataclass(frozen=True)
class Refused:
    """There is no outcome for it, so the run is to be unwound."""


Outcome = Served | MakeIt | Refused


def cut_off() -> Served:
    """For a call that a cancelled task did not get as far as making."""
    return Served(raised='{"class": "asyncio.exceptions:CancelledError", "message": ""}')
