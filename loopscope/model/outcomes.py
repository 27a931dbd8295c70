"""How a runtime asks the host for the outcome of a call, in place of making it."""

from dataclasses import dataclass, field

from loopscope.model.spans import Call

OFFLINE_VARIABLE = "LOOPSCOPE_OFFLINE"  # a worker that has it imports its target without the network
STREAMED = "_streamed"  # a field of a recorded error: the part of the reply that came before it
NOT_MADE = "Not made: the recording has no such call."


@dataclass(frozen=True)
class AskOutcome:
    """Gives an Outcome. The call has begun."""

    call: Call


@dataclass(frozen=True)
class WasRefused:
    """A connection was refused. This gives nothing."""

    task: str  # its namespace, or empty on a thread that the node started by itself
    address: str


@dataclass(frozen=True)
class Served:
    """Each text is JSON, as `values.exact` writes it."""

    result: str | None = None
    raised: str | None = None
    questions: list[str] = field(default_factory=list)  # what a tool asks with `interrupt()` first
    # If other tools asked beside it: the question that it ends with, by how many answers its task has.
    by_answers: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class MakeIt:
    """The real model or tool is to be called."""

    offline: bool = False


@dataclass(frozen=True)
class Refused:
    """There is no outcome for it, so the run is to be unwound."""


Outcome = Served | MakeIt | Refused
