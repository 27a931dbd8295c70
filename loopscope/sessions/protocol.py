"""What the page and the server say to each other. `make types` writes components/protocol.js from it.

A command that can run or store anything names the `revision` of the run that it was meant for, and the step
that was shown. If the run has changed since, it runs nothing.
"""

from dataclasses import dataclass, field
from typing import Annotated, Any, Literal, NotRequired, Required, TypedDict, TypeVar

from pydantic import BaseModel, ConfigDict, Field, NonNegativeInt, TypeAdapter, ValidationError

from loopscope.debugger.breakpoints import Kind
from loopscope.debugger.commands import Plan
from loopscope.debugger.goals import Verb
from loopscope.debugger.stop import StopReason
from loopscope.model.commands import Stack, StoreContents
from loopscope.model.errors import LoopscopeError
from loopscope.model.ranges import Ranges
from loopscope.model.spans import SpanKind, Status, Tokens
from loopscope.queries.cost import Costs
from loopscope.queries.follow import Story
from loopscope.queries.request_difference import RequestDifference

T = TypeVar("T")


class _Record(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", strict=True)


# What an edit changes


class SetKey(_Record):
    kind: Literal["state"]
    key: str
    text: str


class EditMessage(_Record):
    kind: Literal["message"]
    index: NonNegativeInt
    content: str | None = None
    blocks: str | None = None
    args: dict[str, str] = {}  # by call id, as are the tools
    tools: dict[str, str] = {}


class DeleteMessage(_Record):
    kind: Literal["delete"]
    index: NonNegativeInt


class Repair(_Record):
    kind: Literal["repair"]


Change = Annotated[SetKey | EditMessage | DeleteMessage | Repair, Field(discriminator="kind")]


# Commands that move the run


class Control(_Record):
    do: Literal["control"]
    revision: int
    at: str | None  # None while the run's first input waits
    verb: Verb
    toward: str | None = None  # the end of the branch that is shown
    ahead: bool = False  # given before the page had shown `at`
    confirmed: bool = False


class Retry(_Record):
    do: Literal["retry"]
    revision: int
    at: str
    confirmed: bool = False


class Rerun(_Record):
    do: Literal["rerun"]
    revision: int
    at: str


class Answer(_Record):
    do: Literal["answer"]
    revision: int
    at: str
    answers: dict[str, str]  # text or JSON, by the key of each question
    confirmed: bool = False


class Send(_Record):
    do: Literal["send"]
    revision: int
    at: str | None  # None for a run's first input
    text: str


class Fork(_Record):
    do: Literal["fork"]
    revision: int
    at: str
    change: Change


class UseSample(_Record):
    do: Literal["use reply"]
    revision: int
    at: str
    sample: str
    confirmed: bool = False


class Reload(_Record):
    do: Literal["reload"]
    revision: int
    at: str | None


# Commands that run nothing


class Preview(_Record):
    do: Literal["preview"]
    at: str
    change: Change | None  # None for a rerun


class Restart(_Record):
    do: Literal["restart"]
    text: str | None = None


class Pause(_Record):
    do: Literal["pause"]


class Cancel(_Record):
    do: Literal["cancel"]


class Detach(_Record):
    """Let all of a program's paused runs go, and hold no more."""

    do: Literal["detach"]


class OpenRun(_Record):
    """Gives the session that shows another of the program's runs."""

    do: Literal["open"]
    run: str


class AgreeToNewWorker(_Record):
    """The command that was refused with the code `new_worker` may now be sent again."""

    do: Literal["agree to new worker"]


class EndWorker(_Record):
    """Stop a node that Cancel cannot, by ending the process that it runs in."""

    do: Literal["end worker"]


class TakeOver(_Record):
    do: Literal["take over"]


class SetBreakpoint(_Record):
    do: Literal["breakpoint"]
    kind: Kind
    target: str = ""
    path: list[str] = []
    when: str | None = None
    enabled: bool = True
    remove: bool = False
    anyway: bool = False  # although no such tool is known


class DescribeNode(_Record):
    do: Literal["node"]
    scope: str
    name: str


class ListTools(_Record):
    do: Literal["tools"]


class Unfold(_Record):
    do: Literal["unfold"]
    items: list[NonNegativeInt]


class AddUpCost(_Record):
    do: Literal["cost"]


class Follow(_Record):
    do: Literal["follow"]
    text: str
    at: str | None  # a step of the branch that the verdict is to be of


class PrepareToFollow(_Record):
    """The user is about to give a text."""

    do: Literal["prepare to follow"]


class CompareRequest(_Record):
    """Gives what changed since the same agent's previous request."""

    do: Literal["compare request"]
    span: int


class ReadStore(_Record):
    """Gives a page of what the graph's store holds now."""

    do: Literal["store"]
    skip: NonNegativeInt = 0


class ReadStacks(_Record):
    """Gives where the code of a span that has not ended is now."""

    do: Literal["stacks"]
    span: int


class Watch(_Record):
    do: Literal["watch"]
    steps: list[str] = Field(max_length=200)
    expressions: list[str] = Field(max_length=20)


class Locate(_Record):
    """Gives the address that opens a source file in the user's editor."""

    do: Literal["locate"]
    file: str
    line: NonNegativeInt


class AdmitEditor(_Record):
    do: Literal["admit editor"]


class NameBranch(_Record):
    do: Literal["name branch"]
    at: str  # any step of its own
    name: str


class OpenTrial(_Record):
    """Gives a Trial."""

    do: Literal["trial"]
    at: str  # the step that a model call ran from
    call: NonNegativeInt  # its position among that step's


class Sample(_Record):
    """Calls the model once, and gives a SampleView."""

    do: Literal["sample"]
    at: str
    call: NonNegativeInt
    edits: dict[str, str]  # by the key of each part


class PlanTest(_Record):
    """Gives a SavedTest, and writes nothing."""

    do: Literal["plan test"]
    at: str  # the end of a branch
    name: str | None = None  # None for one that is made from the run's
    expect: str = ""  # conditions on the final state, one on each line


class SaveTest(_Record):
    do: Literal["save test"]
    at: str
    name: str
    expect: str = ""
    replacing: list[str] = []  # the files that the user has agreed to lose


class Check(_Record):
    """Gives the session of a new run, into which a branch is being replayed."""

    do: Literal["check"]
    at: str | None  # the end of that branch. None repeats the check that made this run


Moving = Control | Retry | Rerun | Answer | Send | Fork | UseSample | Reload
Still = (
    Preview
    | Restart
    | Pause
    | Cancel
    | Detach
    | OpenRun
    | AgreeToNewWorker
    | EndWorker
    | TakeOver
    | SetBreakpoint
    | DescribeNode
    | ListTools
    | Unfold
    | AddUpCost
    | Follow
    | PrepareToFollow
    | CompareRequest
    | ReadStore
    | ReadStacks
    | Watch
    | Locate
    | AdmitEditor
    | NameBranch
    | OpenTrial
    | Sample
    | PlanTest
    | SaveTest
    | Check
)
PageCommand = Moving | Still


class Numbered(_Record):
    """Sent again until it is acknowledged, and carried out once."""

    number: int
    command: dict[str, Any]  # checked apart, so that a bad one is refused alone


class Request(_Record):
    tab: str
    commands: list[Numbered] = []
    received: list[int] = []  # the numbers of the results that the page has
    idle: bool = False  # a poll, with nothing to wait for
    # How much of each of the server's lists the page has
    items: NonNegativeInt = 0
    markup: NonNegativeInt = 0
    entries: NonNegativeInt = 0
    spans: NonNegativeInt = 0
    drawing: str | None = None
    shown: str | None = None
    expanded: list[str] = []


class ExportOptions(_Record):
    step: str | None = None  # whose path is marked
    expanded: list[str] = []
    private: bool = False  # whether a shared run has the output and the local variables
    name: str = ""  # of a test, whose branch ends at the step
    expect: str = ""


COMMAND: TypeAdapter[PageCommand] = TypeAdapter(Annotated[PageCommand, Field(discriminator="do")])
REQUEST = TypeAdapter(Request)
EXPORT_OPTIONS = TypeAdapter(ExportOptions)


def parse(kind: TypeAdapter[T], data: Any) -> T:
    try:
        return kind.validate_python(data)
    except ValidationError as error:
        first = error.errors()[0]
        place = ".".join(map(str, first["loc"])) or "it"
        raise LoopscopeError(
            f"The server does not understand this request ({place}: {first['msg']}). Reload the page."
        ) from None


# Replies


@dataclass(frozen=True)
class Place:
    """Where a command ended, or where the run is."""

    at: str | None
    reason: StopReason = "step"
    note: str = ""
    after: str = ""  # the node, if it is a breakpoint after one


@dataclass(frozen=True)
class BreakpointView:
    kind: Kind
    target: str
    path: tuple[str, ...]
    when: str | None
    enabled: bool
    compiled: bool
    label: str


@dataclass(frozen=True)
class Running:
    node: str
    seconds: float
    prompt: str  # the file and line at which it waits for pdb


@dataclass(frozen=True)
class Streaming:
    node: str
    text: str


@dataclass(frozen=True)
class RunsIn:
    interpreter: str
    python: str
    langgraph: str
    worker: bool  # a process of its own, which can be ended
    slow_to_load: bool  # the worker that is to take its place is still importing the code


@dataclass(frozen=True)
class CheckView:
    """How the check that made a run is going, or what it found."""

    status: Literal["running", "same", "differs", "stopped", "failed"]
    against: str  # the old run
    tip: str  # the end of its branch
    same: int  # steps
    total: int
    end: str | None = None  # where the new run stood afterwards
    at: str | None = None  # the step that differs
    headline: str = ""  # or why it failed
    expected: str = ""
    got: str = ""
    notes: list[str] = field(default_factory=list)
    keys: list[str] = field(default_factory=list)  # that were missing, and had stand-ins


@dataclass(frozen=True)
class SavedTest:
    name: str
    folder: str
    paths: list[str]  # in that folder: the recording's, and the test's
    source: str
    command: str  # that replays it, from any folder
    expect: list[str]  # those that it has, which an opened recording may have brought
    existing: list[str]  # of those paths
    warnings: list[str]


@dataclass(frozen=True)
class WaitingView:
    """An input that the next Step or Continue gives to the graph."""

    after: str | None  # the step to give that command at
    summary: str
    text: str  # JSON


@dataclass(frozen=True)
class State:
    place: Place
    revision: int = 0
    drivable: bool = False  # it can be run and changed from the page
    attached: str = ""  # if it is a program's: the name of its graph
    other_run: tuple[str, str] | None = None  # of the program, that needs the user: its id, and why
    holds: bool = False  # it takes breakpoints
    stepped: bool = False
    busy: bool = False
    cancelling: bool = False
    waiting_for: str = ""
    paused: list[str] = field(default_factory=list)
    running: list[Running] = field(default_factory=list)
    tokens: list[Streaming] = field(default_factory=list)
    breakpoints: list[BreakpointView] = field(default_factory=list)
    chat: bool = False  # the graph takes messages
    model: str | None = None
    runs_in: RunsIn | None = None
    notice: str = ""
    changed: list[str] = field(default_factory=list)  # source files
    loading: tuple[int, int] | None = None
    problem: str | None = None
    elsewhere: bool = False  # another tab is driving
    recording: str = ""  # the file that its steps come from
    is_on_a_server: bool = False  # an Agent Server, whose store can be read
    check: CheckView | None = None
    waiting_input: WaitingView | None = None
    clock: float | None = None  # the seconds that the run has spent running, while it runs


@dataclass(frozen=True)
class Part:
    """Something in a model call that can be edited, as it was recorded."""

    key: str
    label: str
    text: str


@dataclass(frozen=True)
class Trial:
    parts: list[Part]
    notes: list[str]


@dataclass(frozen=True)
class SampleView:
    """Has either a message or an error."""

    seconds: float
    id: str | None = None
    message: dict[str, Any] | None = None
    markup: list[str | None] = field(default_factory=list)
    input_tokens: int | None = None
    output_tokens: int | None = None
    error: str | None = None
    note: str = ""


class Stored(TypedDict, total=False):
    """A value, by the numbers of the items that it is made of. It has one of these."""

    item: int
    list: Ranges
    message: int
    messages: Ranges
    fields: int  # an item with a `form` (dict, list or files) and `fields`: more of these, with labels


class SpanEntry(TypedDict, total=False):
    """A row of the call tree. A field that is left out is empty, or as the last entry for its id had it."""

    id: Required[int]
    parent: int | None
    kind: SpanKind
    name: str
    at: str  # the step that its task ran from
    step: int | None
    status: Status
    error: str | None
    note: str
    folded: bool
    served: bool
    started: float | None  # on the run's clock
    seconds: float | None
    tokens: Tokens | None
    cost: float | None
    call_id: str | None
    position: int | None  # of a model call that has ended, among those of its step
    input: Stored | None
    output: Stored | None
    received: Stored | None  # by a tool's function, if that is not just its arguments
    question: Stored | None


class QuestionView(TypedDict):
    key: str
    node: str
    path: tuple[str, ...]
    value: int | None  # an item, or None if it was not recorded; so is the answer
    answer: int | None
    schema: int | None  # the JSON Schema that an answer must fit
    waiting: bool


class TriedChange(TypedDict):
    part: str
    recorded: str
    tried: str


class Tried(TypedDict):
    node: str
    model: str
    reply: str | None  # the id of its message
    changes: list[TriedChange]


class Position(TypedDict):
    """A step's place in the tree."""

    id: str
    parent: str | None
    owner: str | None
    namespace: str
    path: tuple[str, ...]
    number: int
    source: str
    forks: bool  # it leaves its parent's branch


class Details(TypedDict, total=False):
    """Messages and values are the numbers of items."""

    # What made it
    scope: str
    agent: str | None
    ran: tuple[str, ...]
    next: tuple[str, ...]
    sends: list[str]
    edges: list[tuple[str, str]]
    values: dict[str, Stored]
    conversation: str | None
    exchanged: Ranges | None  # the messages of an @entrypoint, which has no key for them
    tools: list[str]  # that were called
    idle: bool  # only middleware ran, and changed nothing
    wrote: dict[str, list[str]]
    in_place: dict[str, str]  # who changed each key that no write accounts for
    problem: str | None
    why: list[int]
    calls: list[dict[str, Any]]
    findings: Ranges
    remaining: int | None
    # What came of it
    status: StopReason
    unknown_next: str  # why more than `next` may run, in a thread of an old LangGraph
    questions: list[QuestionView]
    interrupts: list[dict[str, Any]]  # this and `answers` are for the readers of shared runs
    answers: list[int]
    failure: int | None
    locals: int | None  # of each of the failure's frames
    output: Ranges  # of the tasks that ran from it
    attempts: list[dict[str, Any]]
    unrecorded: bool  # work ran from it, and its model calls were not recorded
    done: list[str]
    # If a branch begins with it
    branch: str  # its name
    tried: list[Tried]  # each reply that a call from here was given, with what was changed to get it


class Entry(Position, Details):
    """A step. A later entry for it has only its id, and the details that are new."""


class Drawing(TypedDict):
    key: str
    svg: str
    problem: str | None
    nodes: list[dict[str, Any]]
    edges: list[dict[str, Any]]
    notes: NotRequired[list[dict[str, Any]]]  # the findings that are known before any run


class Result(TypedDict, total=False):
    """Has either `value` or `error`."""

    value: Any
    error: str
    code: str  # of an error that the page has a remedy for


@dataclass(frozen=True)
class Reply:
    items: list[dict[str, Any]]
    markup: list[tuple[int, list[str | None]]]
    entries: list[Entry]
    spans: list[SpanEntry]
    drawing: Drawing | None  # None if the page has it
    results: dict[int, Result]
    state: State


# What each command gives. A Plan in place of a Place must be confirmed, because more would run than it says.
RESULTS: dict[type[_Record], Any] = {
    **dict.fromkeys([Control, Retry, Answer, UseSample], Place | Plan),
    **dict.fromkeys([Rerun, Send, Fork], Place),
    **dict.fromkeys(
        [Reload, Pause, Detach, AgreeToNewWorker, EndWorker, SetBreakpoint, NameBranch, SaveTest]
    ),
    **dict.fromkeys([Restart, OpenRun, Locate, Check], str),
    **dict.fromkeys([Cancel, TakeOver], bool),
    DescribeNode: dict[str, Any],
    Unfold: list[dict[str, Any]],
    AddUpCost: Costs,
    Follow: Story,
    PrepareToFollow: None,
    CompareRequest: RequestDifference | None,
    ReadStore: StoreContents,
    ReadStacks: list[Stack],
    Preview: Plan,
    ListTools: list[str],
    Watch: list[list[Result]],
    AdmitEditor: int,
    OpenTrial: Trial,
    Sample: SampleView,
    PlanTest: SavedTest,
}
