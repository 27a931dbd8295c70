"""What a branch did, step by step, apart from any database. A recording is one of these in a file.

Values are JSON data as `forms.py` writes it.
"""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any, ClassVar, Literal

from pydantic import ConfigDict

from loopscope.model.spans import OutsideKind


class _Strict:
    __pydantic_config__: ClassVar = ConfigDict(extra="forbid")


@dataclass
class TracedCall(_Strict):
    """Of a model, of a tool, or of something else outside the graph."""

    node: str
    model: str | None = None
    tool: str | None = None
    outside: OutsideKind | None = None
    name: str | None = None  # of that
    id: str | None = None  # of a tool call
    input: Any = None  # a model's messages, or a tool's arguments
    tools: Any = None
    options: dict[str, Any] | None = None
    provider_options: dict[str, Any] | None = None  # None in a recording that did not keep them
    result: Any = None
    raised: dict[str, Any] | None = None
    effects: list[dict[str, Any]] | None = None  # see `runtime.instruments.effects`
    chunks: list[dict[str, Any]] | None = None  # see `values.chunks`
    asked: list[Any] = field(default_factory=list)  # the question with which a tool ended, if it did
    runs_a_graph: bool = False
    # Why a run may lack it: another call made it, or its task was to run again after a question.
    optional: Literal["", "inside a call", "before an answer"] = ""
    was_refused: bool = False
    place: str = ""
    ms: float = 0

    @property
    def sort(self) -> str:
        return self.outside or ("tool" if self.tool else "model")

    def is_in(self, paths: Iterable[tuple[str, ...]]) -> bool:
        """Whether it was made in one of these nodes, at any depth. A path has the outermost node first."""
        nodes = tuple(part.split("[")[0] for part in self.place.split("/") if not re.search(r"^#|\)$", part))
        return any(nodes[: len(path)] == path for path in paths)

    @property
    def label(self) -> str:
        return (
            f"the store's {self.name}"
            if self.outside == "store"
            else str(self.name or self.tool or self.model)
        )


@dataclass
class TracedReadings(_Strict):
    """Of one attempt at a task. Those of the root graph's reducers and schemas have no place."""

    taken: dict[str, list[str | int | float]]
    place: str = ""
    before_an_answer: bool = False


@dataclass
class Question(_Strict):
    node: str
    question: Any
    answer: list[Any] = field(default_factory=list)  # empty while it waits
    task: int = 0  # among the tasks of its step that asked


@dataclass
class Write(_Strict):
    node: str
    key: str
    value: list[Any] = field(default_factory=list)  # only if several tasks wrote the key, or no state follows


@dataclass
class Failed(_Strict):
    node: str
    kind: str
    message: str


@dataclass
class Found(_Strict):
    code: str
    message: str
    node: str | None = None


class OnlyListed(Found):
    """One that is never a difference: see `Finding.fails_a_replay`. A file has it as any other."""


@dataclass
class Subgraph(_Strict):
    node: str
    steps: list["TraceStep"]


@dataclass
class TraceStep(_Strict):
    """What led to one state. With no `state`, its tasks failed, wait for an answer, or were stopped."""

    step: int
    by: Literal["nodes", "input", "edit", "start"] = "nodes"  # start: what came before it is unknown
    input: Any = None
    ran: list[str] = field(default_factory=list)
    calls: list[TracedCall] = field(default_factory=list)
    readings: list[TracedReadings] = field(default_factory=list)
    unrecorded: dict[str, list[str]] = field(default_factory=dict)  # by node: what no replay can serve
    graphs: list[Subgraph] = field(default_factory=list)
    questions: list[Question] = field(default_factory=list)
    error: Failed | None = None
    wrote: list[Write] = field(default_factory=list)  # where several tasks ran, as with the next
    routes: dict[str, list[str]] = field(default_factory=dict)
    state: dict[str, Any] | None = None
    next: list[str] = field(default_factory=list)
    sent: list[Any] = field(default_factory=list)  # the input of each Send among the next
    findings: list[Found] = field(default_factory=list)  # those that are new, in subgraphs too
    unknown: list[Literal["state", "calls", "tool calls"]] = field(default_factory=list)
    checkpoint_id: str = ""  # of its state, or else of the one before. It is not in a file
    # Nor is this: the keys of the state that nothing has written, whose values only the graph knows.
    unwritten: list[str] = field(default_factory=list)


def walk(step: TraceStep, path: tuple[str, ...] = ()) -> Iterator[tuple[tuple[str, ...], TraceStep]]:
    """The step, and each of its subgraphs', with the nodes around it."""
    yield path, step
    for graph in step.graphs:
        for inner in graph.steps:
            yield from walk(inner, (*path, graph.node))


def cut_off_in(step: TraceStep) -> set[tuple[str, ...]]:
    """The nodes that a failure beside them may have stopped at any point, each with the nodes around it."""
    found = set()
    for path, inner in walk(step):
        if inner.error:
            ended = Counter[str]()  # as far as their writes tell
            for (node, _), writers in Counter((one.node, one.key) for one in inner.wrote).items():
                ended[node] = max(ended[node], writers)
            ended[inner.error.node] += 1
            found |= {(*path, node) for node in Counter(inner.ran) - ended}
    return found


def all_steps(steps: Iterable[TraceStep]) -> list[TraceStep]:
    return [inner for step in steps for _, inner in walk(step)]


def calls_in(steps: Iterable[TraceStep]) -> list[TracedCall]:
    return [call for step in all_steps(steps) for call in step.calls]


def readings_in(steps: Iterable[TraceStep]) -> list[TracedReadings]:
    return [readings for step in all_steps(steps) for readings in step.readings]
