"""Spans: each piece of work in a run, with the piece that called it.

A runtime sends a span when it begins and again when it ends. Every attempt has a span of its own.
"""

from dataclasses import dataclass, field
from typing import Any, Literal, TypeVar

Ref = str  # names a stored value: the hash of its contents, in hex
OutsideKind = Literal["retriever", "embedding", "store", "http"]
SpanKind = Literal["turn", "node", "router", "graph", "middleware", "model", "tool"] | OutsideKind
# waiting: it ended with a question, or at a pause. cut_off: it was cancelled, or its process died.
Status = Literal["ok", "error", "waiting", "running", "cut_off"]
TOKEN_KINDS = ("input", "output", "cache_read", "cache_write", "reasoning")
Tokens = dict[str, int | None]  # by those kinds. `input` includes the cache's, and `output` the reasoning
ANSWERED, RESUMED = "answered", "resumed"  # the note of a turn that goes on without a new input
S = TypeVar("S", bound="Span")


@dataclass(kw_only=True)
class Span:
    id: int  # these grow in the order in which spans begin
    parent: int | None = None
    kind: SpanKind
    name: str
    started: float = 0.0  # seconds on the run's clock. A runtime sends a `time.time()`
    seconds: float = 0.0
    is_timed: bool = True  # not if it was worked out from checkpoints
    status: Status = "running"
    error: str | None = None
    input: Ref | None = None
    output: Ref | None = None
    checkpoint_id: str = ""  # that its task ran from, which the host fills in. Of a turn: what it loaded
    task: str = ""  # the namespace of that task
    node: str = ""
    served: bool = False  # its outcome came from a recording, a tried reply or LangChain's cache
    note: str = ""  # what a line of the call tree should say of it, such as "changed messages"
    forgets: bool = (
        False  # of a turn: it is not the first of its thread, and nothing of the user's keeps those
    )

    def changed(self: S, **changes: Any) -> S:
        """`dataclasses.replace` takes ten times as long, and this is done several times for each span."""
        other = object.__new__(type(self))
        vars(other).update(vars(self), **changes)
        return other


@dataclass(kw_only=True)
class NodeSpan(Span):
    """One attempt at a task."""

    kind: SpanKind = "node"
    goto: list[str] = field(default_factory=list)  # targets of a Command that it returned
    from_child: bool = False  # that Command came from a subgraph, with graph=Command.PARENT
    choices: dict[str, list[str]] = field(default_factory=dict)  # router name -> what it returned
    remaining_steps: int | None = None
    new_keys: list[str] = field(default_factory=list)  # the keys of its update that it was not given
    handed_back: list[str] = field(default_factory=list)  # those that have the value that it was given
    changes: list[dict[str, Any]] = field(default_factory=list)  # the fields of each `InPlace`
    interrupts: list[dict[str, Any]] = field(default_factory=list)  # the fields of each `InterruptCall`

    @property
    def task_id(self) -> str:
        return self.task.rpartition(":")[2]


@dataclass(frozen=True)
class InPlace:
    """A task changed the state that it was given. Only a held stream watches for that."""

    key: str
    place: str  # the part that changed, such as `order['items']`
    router: str  # empty if the node did it
    leaks: bool  # later nodes see it
    returned: bool  # the node's update has the changed part too


@dataclass(kw_only=True)
class ModelSpan(Span):
    """Its input is a list of messages, and its output the reply."""

    kind: SpanKind = "model"
    input: Ref = ""
    place: list[str] = field(default_factory=list)  # see `runtime.instruments.scopes`
    raised: Ref | None = None  # the error's class and contents
    tools: Ref | None = None
    request: Ref | None = None  # the model's class, its settings and the call's options
    schema: Ref | None = None  # the JSON Schema that `with_structured_output` asked for
    chunks: Ref | None = None  # if its reply was streamed. See `values.chunks`
    nostream: bool | None = None  # whether it has that tag, which keeps its reply from the caller's stream
    provider: str = ""
    answered_as: str = ""  # the model that the reply names, which may be a dated version
    tokens: Tokens | None = None
    cost: float | None = None  # in US dollars. The host fills it in

    def count(self, kind: str) -> int | None:
        return self.tokens[kind] if self.tokens else None


@dataclass(kw_only=True)
class ToolSpan(Span):
    """Its input has the arguments of the call. Its output is a message, a Command or any other value."""

    kind: SpanKind = "tool"
    input: Ref = ""
    place: list[str] = field(default_factory=list)  # it ends with the tool itself
    raised: Ref | None = None
    call_id: str | None = None
    received: Ref | None = None  # the function's arguments: validated, with defaults and what is injected
    asked: Ref | None = None  # the question of an `interrupt()` that ended it
    effects: Ref | None = None  # what it did besides giving its result. See `runtime.instruments.effects`
    ran_a_graph: bool = False


@dataclass(kw_only=True)
class OutsideSpan(Span):
    """A call of a retriever, of embeddings, of a store or over HTTP. Its input and output are exact."""

    input: Ref = ""
    place: list[str] = field(default_factory=list)
    raised: Ref | None = None
    is_inner: bool = False  # it is part of something that a replay never runs, such as a retriever's search
    is_in_memory: bool = False  # of a store


Call = ModelSpan | ToolSpan
Servable = Call | OutsideSpan
Work = NodeSpan | Call


def was_stopped(error: str | None) -> bool:
    """By Ctrl-C, or because it was cancelled, as LangGraph does to the async tasks beside one that fails."""
    return (error or "").startswith(("CancelledError", "KeyboardInterrupt"))


def tokens_in(usage: Any) -> Tokens | None:
    """From a reply's `usage_metadata`."""
    if not usage:
        return None
    read, made = usage.get("input_token_details") or {}, usage.get("output_token_details") or {}
    counts = (
        usage.get("input_tokens"),
        usage.get("output_tokens"),
        _detail(read, "cache_read"),
        # Anthropic's client counts writes by how long they last, and then leaves the total at 0.
        _detail(read, "cache_creation", "ephemeral_5m_input_tokens", "ephemeral_1h_input_tokens"),
        _detail(made, "reasoning"),
    )
    return {kind: count if type(count) is int else None for kind, count in zip(TOKEN_KINDS, counts)}


def _detail(details: dict[str, Any], name: str, *parts: str) -> int | None:
    """OpenAI's client puts the service tier in front of a name, as in `flex_cache_read`."""
    counts = {key: count for key, count in details.items() if type(count) is int}
    total = next((count for key, count in counts.items() if key.endswith(name)), None)
    return total or sum(counts.get(part, 0) for part in parts) or total
