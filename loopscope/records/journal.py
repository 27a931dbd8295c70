"""What Loopscope records about a run and checkpoints do not hold. These are stored, as JSON."""

from dataclasses import dataclass, field
from typing import Any, Literal

from loopscope.records.ranges import Ranges

OutputKind = Literal["stdout", "stderr", "log", "custom"]


@dataclass(frozen=True)
class TaskRecord:
    checkpoint_id: str  # the checkpoint that it ran from, as in every record
    task_id: str
    node: str
    started: float  # seconds on the run's clock, which stands still while paused
    seconds: float
    goto: list[str] = field(default_factory=list)  # targets of a Command that it returned
    from_child: bool = False  # that Command came from a subgraph, with graph=Command.PARENT
    choices: dict[str, list[str]] = field(default_factory=dict)  # router name -> what it returned
    remaining_steps: int | None = None


@dataclass(frozen=True)
class ModelCall:
    checkpoint_id: str
    node: str
    model: str
    started: float
    seconds: float
    input: Ranges  # item numbers, as are tools and reply
    tools: int | None = None
    reply: int | None = None
    input_tokens: int | None = None
    output_tokens: int | None = None
    error: str | None = None


@dataclass(frozen=True)
class Asked:
    checkpoint_id: str
    task_id: str
    position: int  # how many answers the task had been given
    question: int  # an item number, as is the schema of its answer
    schema: int | None = None


@dataclass(frozen=True)
class Output:
    """One or more whole lines that a task printed, one log record, or one event of its stream writer."""

    checkpoint_id: str
    task_id: str
    node: str
    kind: OutputKind
    text: str


@dataclass(frozen=True)
class Failure:
    checkpoint_id: str
    kind: str  # the exception's class name
    message: str
    nodes: list[str]
    frames: list[dict[str, Any]]  # file, line, function, code, whether it is the user's, and then locals
    hint: str = ""

    @property
    def summary(self) -> str:
        """Another program's database keeps no class name."""
        return f"{self.kind}: {self.message}" if self.kind else self.message


Record = TaskRecord | ModelCall | Asked | Output | Failure
