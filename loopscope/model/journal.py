"""What Loopscope records about a run besides its steps and its spans."""

from dataclasses import dataclass
from typing import Any, Literal

from loopscope.model.readings import Readings, Surroundings
from loopscope.model.spans import OutsideSpan, Ref, Span, Status, Work

OutputKind = Literal["stdout", "stderr", "log", "custom"]


@dataclass(frozen=True)
class Ended:
    """A turn has ended in this way. Any other span that is still open was cut off, unless the turn waits."""

    status: Status
    at: float  # on the run's clock
    why: str = ""


class SpanTable(dict[int, Span]):
    """The newest that is known of each span of a run, by its id."""

    def __init__(self) -> None:
        super().__init__()
        self.open: dict[int, Span] = {}
        self.changes: list[int] = []  # the id of each span as it came or changed, for a reader that follows

    def take(self, record: Span | Ended) -> None:
        if isinstance(record, Span):
            self[record.id] = self.open[record.id] = record
            if record.status != "running":
                del self.open[record.id]
            self.changes.append(record.id)
            return
        left, self.open = self.open, {}
        for id, span in left.items():
            is_the_turn = span.kind == "turn"
            self[id] = span.changed(
                status=record.status if is_the_turn or record.status == "waiting" else "cut_off",
                seconds=max(record.at - span.started, 0),
                error=record.why or None if is_the_turn else None,
            )
        self.changes += left


@dataclass(frozen=True)
class WholeValues:
    """The keys of a step that its checkpoint does not hold as they are, such as a DeltaChannel's."""

    checkpoint_id: str
    values: dict[str, Ref]


@dataclass(frozen=True)
class RecordingText:
    """The file of a recording that was opened as a run. Such a run has no steps of its own."""

    text: Ref


@dataclass(frozen=True)
class KeyNames:
    """The environment variables that held keys. A replay gives them stand-ins."""

    checkpoint_id: str  # empty, because it holds for the whole run
    names: list[str]
    since: str = (
        ""  # the newest checkpoint then. The first of these records says where all calls are known from
    )


@dataclass(frozen=True)
class BranchName:
    checkpoint_id: str  # the branch's first step of its own
    name: str


@dataclass(frozen=True)
class Tried:
    """A model call from this checkpoint was given a reply to a prompt that is not in the code."""

    checkpoint_id: str
    node: str
    request: Ref  # what was tried


@dataclass(frozen=True)
class Asked:
    checkpoint_id: str
    task_id: str
    position: int  # how many answers the task had been given
    question: Ref
    schema: Ref | None = None  # of its answer


@dataclass(frozen=True)
class Output:
    """One or more whole lines that a task printed, one log record, or one event of its stream writer.

    One of the kind `attempt` has no text. It says that the task began again, after a failure or a question.
    """

    checkpoint_id: str
    task_id: str
    node: str
    kind: OutputKind | Literal["attempt"]
    text: str


@dataclass(frozen=True)
class Failure:
    checkpoint_id: str
    kind: str  # the exception's class name
    message: str
    nodes: list[str]
    frames: list[dict[str, Any]]  # file, line, function, code, whether it is the user's, and then locals
    hint: str = ""
    unsaved: dict[str, str] | None = None  # what a checkpoint could not hold: task_id, channel, place, kind

    @property
    def summary(self) -> str:
        """Another program's database keeps no class name."""
        return f"{self.kind}: {self.message}".removesuffix(": ") if self.kind else self.message


Remark = BranchName | Tried | Readings | Surroundings  # these do not mean that anything has run
Record = Work | OutsideSpan | Asked | Output | Failure | KeyNames | Remark
