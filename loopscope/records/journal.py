"""What Loopscope records about a run and checkpoints do not hold. These are stored, as JSON."""

from dataclasses import dataclass, field
from typing import Any, Literal

from loopscope.records.ranges import Ranges

OutputKind = Literal["stdout", "stderr", "log", "custom"]
Ending = Literal["", "asked", "failed", "unwound"]


@dataclass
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
    ended: Ending = ""  # each attempt at a task has a record
    new_keys: list[str] = field(default_factory=list)  # the keys of its update that it was not given
    handed_back: list[str] = field(default_factory=list)  # those that have the value that it was given
    changes: list[dict[str, Any]] = field(default_factory=list)  # the fields of each `InPlace`
    interrupts: list[dict[str, Any]] = field(default_factory=list)  # the fields of each `InterruptCall`


@dataclass(frozen=True)
class InPlace:
    """A task changed the state that it was given. Only a held stream watches for that."""

    key: str
    place: str  # the part that changed, such as `order['items']`
    router: str  # empty if the node did it
    leaks: bool  # later nodes see it
    returned: bool  # the node's update has the changed part too


@dataclass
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
    raised: int | None = None  # an item: the error's class and contents
    request: int | None = None  # an item: the model's class, its settings and the call's options
    place: list[str] = field(default_factory=list)  # see `runtime.recording.scopes`
    task: str = ""  # the namespace of the task that made it
    schema: int | None = None  # an item: the JSON Schema that `with_structured_output` asked for


@dataclass
class ToolCall:
    checkpoint_id: str
    node: str
    tool: str
    started: float
    seconds: float
    input: int  # an item number, as are result, raised and asked
    call_id: str | None = None
    result: int | None = None  # what the tool's caller got: a message, a Command or any value
    error: str | None = None
    raised: int | None = None
    asked: int | None = None  # the question of an `interrupt()` that ended it
    ran_a_graph: bool = False
    place: list[str] = field(default_factory=list)  # it ends with the tool itself
    task: str = ""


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
    request: int  # an item: what was tried


@dataclass(frozen=True)
class Asked:
    checkpoint_id: str
    task_id: str
    position: int  # how many answers the task had been given
    question: int  # an item number, as is the schema of its answer
    schema: int | None = None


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
        return f"{self.kind}: {self.message}" if self.kind else self.message


Call = ModelCall | ToolCall
Work = TaskRecord | Call
Remark = BranchName | Tried  # these do not mean that anything has run
Record = Work | Asked | Output | Failure | KeyNames | Remark
