"""What the host tells a runtime to do, and what each command gives back.

`graph` is the number that loading gave, and `stream` is a number that the host chose.
"""

from dataclasses import dataclass, field
from typing import Any

from loopscope.model.edits import Edit
from loopscope.model.live import live
from loopscope.model.readings import Surroundings
from loopscope.model.shape import GraphShape
from loopscope.model.storage import Address, PutCheckpoint, PutWrites

# Loading. The first three give Loaded.


@dataclass(frozen=True)
class UseGraph:
    compiled: Any = live()


@dataclass(frozen=True)
class LoadGraph:
    reference: str  # file.py:name or package.module:name
    label: str
    base: str  # what a relative path starts from
    roots: tuple[str, ...] = ()  # folders that packages are imported from
    identity: dict[str, str] | None = None  # of a project's graph: what a LangGraph server adds to its config
    index: dict[str, Any] | None = None  # of the store, for semantic search
    config: Any = None  # this and the context are for a factory
    context: Any = None
    store: str = ""  # names the store that is supplied. Graphs that are loaded with one name share it
    stored: Any = None  # what that store held in an earlier worker
    is_listed: bool = False  # by a langgraph.json, though it was named by its file


@dataclass(frozen=True)
class BuildDesign:
    source: str  # of a module that defines build_graph
    references: dict[str, str]  # each file.py:name in it, with the option that names it
    features: dict[str, str]  # what each option needs of LangChain, in the terms of `compat.agents`
    store: str = ""  # empty if it has none
    stored: Any = None
    model: Any = live()
    tools: Any = live()


@dataclass(frozen=True)
class Loaded:
    graph: int
    shapes: list[GraphShape]
    from_factory: bool
    notes: list[str]


@dataclass(frozen=True)
class ImportAsRecorded:
    """For a worker, before it loads: give imports the readings of a recorded run."""

    surroundings: Surroundings
    offline: bool  # and refuse their connections to other hosts


@dataclass(frozen=True)
class ReadSchemas:
    """Gives Schemas."""

    graph: int


@dataclass(frozen=True)
class ListArguments:
    """Gives the names of each tool's arguments."""

    graph: int


@dataclass(frozen=True)
class CheckSettings:
    """Gives the classes in a stored config and context that cannot be built again."""

    config: Any
    context: Any


@dataclass(frozen=True)
class CheckClasses:
    """Gives those that are not data types of the loaded code, by name."""

    classes: list[tuple[str, str]]


@dataclass(frozen=True)
class CloseGraph:
    """Close what its factory opened."""

    graph: int


# Streams


@dataclass(frozen=True)
class Start:
    """Where a stream begins."""

    address: Address
    as_newest: dict[str, str] = field(default_factory=dict)  # by namespace: the checkpoint to go on from
    forked_number: int | None = None  # the step number of the address, if LangGraph is to fork from there


@dataclass(frozen=True)
class StoredAnswer:
    """Stands for an earlier answer, which the runtime reads with the user's own types."""

    address: Address
    task_id: str
    position: int


@dataclass(frozen=True)
class OpenStream:
    stream: int
    graph: int
    start: Start
    config: Any
    context: Any
    limit: int
    tokens: bool
    loads: str | None = None  # the root's checkpoint that it goes on from
    input: Any = None
    answers: dict[str, Any] | None = None  # by interrupt id, in place of an input
    first: tuple[str, ...] = ()  # the namespaces down to a subgraph that is to start before those beside it
    steps_left: int | None = None  # of a run that is resumed
    untracked_of: str | None = None  # the checkpoint whose untracked values it goes on with
    served: bool = False  # the host is asked for the outcome of each call, and for readings
    offline: bool = False  # and before anything real is used that it cannot serve
    cache: str = ""  # the name of a node cache to use in place of the graph's own


@dataclass(frozen=True)
class Decide:
    """Let the threads at a latch go on, or unwind them."""

    stream: int
    latch: int
    opened: bool


@dataclass(frozen=True)
class WindDown:
    """Unwind what is held, and let what is running end: cut off, it would have to run again."""

    stream: int


@dataclass(frozen=True)
class Abandon:
    """Unwind the run. A sync node runs to its end first, and so do async ones unless `cancel` is set."""

    stream: int
    cancel: bool = True


# The state at a stored step


@dataclass(frozen=True)
class StepRef:
    graph: int
    shape: int | None  # the number of the graph or subgraph that made the step, if that is known
    address: Address
    delta_keys: tuple[str, ...]


@dataclass(frozen=True)
class ReadValues:
    """Gives the state, with its untracked values."""

    step: StepRef


@dataclass(frozen=True)
class ComputeChannels:
    """Gives a Blob for each of these keys that has a value."""

    step: StepRef
    keys: list[str]


@dataclass(frozen=True)
class TryCondition:
    """Gives whether a breakpoint's condition holds."""

    step: StepRef
    condition: str
    evaluator: str  # the file of simpleeval, which the user's environment need not have


@dataclass(frozen=True)
class ShowValue:
    """Gives the value of a watch expression, as text."""

    step: StepRef
    expression: str
    evaluator: str


@dataclass(frozen=True)
class RanTask:
    id: str
    node: str
    keys: tuple[str, ...]


@dataclass(frozen=True)
class LastRun:
    """The superstep that made a step, or the step that it is an edit of."""

    before: StepRef
    after: StepRef
    tasks: list[RanTask]
    untraced: list[str]  # nodes that wrote only untracked values, and so left no task
    gotos: list[tuple[str, int]]  # each by its task's id, and its position among that task's writes


@dataclass(frozen=True)
class RecordedRoute:
    """Where an edit led when it was recorded. A replay takes this way if a router would make a call."""

    next: list[str]
    sent: list[Any]  # the input of each Send. They come first among the next


@dataclass(frozen=True)
class PlanFork:
    """Gives a PlannedFork, and stores nothing. With no edit, the fork is a copy to run again from."""

    step: StepRef
    number: int
    edit: Edit | None
    last_run: LastRun | None
    config: Any
    context: Any
    steps_left: int
    recorded: RecordedRoute | None = None  # in a replay


@dataclass(frozen=True)
class PlannedFork:
    next: tuple[str, ...]
    edited: list[str]  # state keys
    sent: list[str]  # the nodes that were given their input by a Send
    checkpoint: PutCheckpoint
    writes: list[PutWrites]


# Rebuilding a thread of an Agent Server


@dataclass(frozen=True)
class RebuildStep:
    """Gives a RebuiltStep, and stores nothing. Values are the server's JSON."""

    step: StepRef  # the newest of the copy. Before its first, the address has no checkpoint
    number: int
    source: str  # input, loop, update or fork
    as_node: str  # whose routers an edit runs
    writes: dict[str, list[tuple[str, Any]]]  # by node. An input's are those of START
    sent_writes: list[list[tuple[str, Any]]]  # of each task that a Send started
    lacks_writes: bool  # the server does not say what changed the state
    values: dict[str, Any]  # this and the rest are what the step came to on the server
    sent: list[str]
    next: list[str]  # without those, and without joins
    is_the_end: bool  # so not even a join is next
    fixed_targets: dict[str, list[str]] | None  # of each of the server's nodes. None if it hides its graph
    config: Any
    context: Any


@dataclass(frozen=True)
class RebuiltStep:
    checkpoints: list[PutCheckpoint]
    writes: list[PutWrites]
    replaced: list[str]  # the keys that came out differently, and were given the server's value
    differing: list[str]  # those that differ even so
    unknown_sends: list[str]  # the nodes whose input no router made
    rerouted: str  # what the local graph did, if the step had to be given the server's route
    types: dict[str, str]  # by the place in the state: why its type may not be what it was


# Trying a recorded model call again


@dataclass(frozen=True)
class RecordedCall:
    graph: int
    nodes: list[
        tuple[int, str]
    ]  # its node and those around it, innermost first, each with its shape's number
    task: str
    earlier: int  # how many calls that task had made with the same request and tools
    model: str
    request: Any  # this and the tools are its items
    tools: Any


@dataclass(frozen=True)
class FindModel:
    """Gives a FoundModel, and calls nothing."""

    call: RecordedCall


@dataclass(frozen=True)
class FoundModel:
    settings: dict[str, Any]  # "model" and "temperature", as far as it has them
    notes: list[str]  # where it may differ from the one that was called


@dataclass(frozen=True)
class SampleModel:
    """Calls the model once, outside any run. Gives Sampled."""

    call: RecordedCall
    messages: list[Any]  # the fields of each
    descriptions: dict[str, str]  # those that were edited, by tool
    settings: dict[str, Any]  # those of a FoundModel that were edited


@dataclass(frozen=True)
class Sampled:
    seconds: float
    reply: str | None = None  # the message's fields, as `values.exact` writes them
    error: str | None = None
    note: str = ""


# What a runtime holds in memory alone, under the name of a store or the id of a thread


@dataclass(frozen=True)
class Memory:
    contents: Any = None
    lost: tuple[str, ...] = ()  # what could not be taken along, in words for the user


@dataclass(frozen=True)
class TakeMemory:
    """Gives a Memory by name: for these names, or else for all."""

    names: list[str] | None = None


@dataclass(frozen=True)
class GiveUntracked:
    """Gives the classes that cannot be built again."""

    thread_id: str
    contents: Any


@dataclass(frozen=True)
class ListStore:
    """Gives StoreContents. It changes nothing in the store, not even the time that an item has to live."""

    graph: int
    skip: int


@dataclass(frozen=True)
class StoreContents:
    kind: str  # the store's class
    items: list[dict[str, Any]]  # each with its namespace, key, value and updated_at
    has_more: bool


@dataclass(frozen=True)
class FindStacks:
    """Gives the Stack of each thread and coroutine that works for a task, or for one tool call in it."""

    task: str  # its namespace. If empty: all that are inside LangGraph
    tool: tuple[str, str | None] | None  # its name, and the id of the call


@dataclass(frozen=True)
class Stack:
    name: str  # of its thread or coroutine
    frames: list[dict[str, Any]]  # outermost first, as those of a Failure


@dataclass(frozen=True)
class AdmitEditor:
    """For a worker: let an editor attach with debugpy. Gives the port."""


@dataclass(frozen=True)
class Quit:
    """For a worker: unwind every stream, close what factories opened, and exit."""


Loading = UseGraph | LoadGraph | BuildDesign
Signal = Decide | WindDown | Abandon  # these give nothing, and never wait
Question = (
    ReadSchemas
    | ListArguments
    | CheckSettings
    | CheckClasses
    | ReadValues
    | ComputeChannels
    | TryCondition
    | ShowValue
    | FindModel
    | SampleModel
    | ListStore
    | FindStacks
)
ForAWorker = AdmitEditor | ImportAsRecorded
Planning = PlanFork | RebuildStep
Command = Loading | Question | CloseGraph | OpenStream | Planning | TakeMemory | GiveUntracked | ForAWorker
