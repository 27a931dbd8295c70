"""A graph design: its state, nodes and edges. docs/graph-designs.md describes each field.

Only the form is checked here, so that an unfinished design can be saved. `problems` says what it lacks.
"""

# ruff: noqa: RUF012 - Pydantic copies defaults, and ruff cannot see that these are its models
from collections.abc import ValuesView
from typing import Annotated, Any, Literal, Self

from pydantic import ConfigDict, Discriminator, Field, JsonValue, Tag, field_validator, model_validator

from loopscope.designs.spec import (
    KEY_TYPES,
    SAMPLE_TOOLS,
    BaseUrl,
    Count,
    Frozen,
    LoopSpec,
    ModelName,
    Reply,
    Timeout,
    check_shareable,
    one_of,
)

MOST_NODES = 200
MOST_EDGES = 600
MOST_ITEMS = 100  # of state keys, and of any list in a node or an edge
DEEPEST_VALUE = 20

Name = Annotated[str, Field(max_length=64)]
Expression = Annotated[str, Field(max_length=1000)]
Template = Annotated[str, Field(max_length=100_000)]
Reference = Annotated[str, Field(max_length=1000)]  # file.py:name
KeyType = Literal["str", "int", "float", "bool", "list", "dict"]
Reducer = Literal["replace", "append", "add", "merge"]
_FEW = Field(max_length=MOST_ITEMS)


class _Part(Frozen):
    # `from`, `as` and `else` are keywords in Python, so those fields have other names there.
    model_config = ConfigDict(validate_by_name=True, serialize_by_alias=True)


class StateKey(_Part):
    name: Name
    type: KeyType = "str"
    default: JsonValue = None
    reducer: Reducer = "replace"

    @property
    def initial(self) -> Any:
        return KEY_TYPES[self.type]() if self.default is None else self.default


class CannedReply(Reply):
    """The scripted model gives the first reply whose `when` is found in what it was sent."""

    when: str = ""


class ModelUser(_Part):
    """A node or an edge that calls a model. It sends `system`, the conversation, and then `prompt`."""

    model: ModelName = "scripted"
    base_url: BaseUrl | None = None
    timeout: Timeout = 120
    system: Template = ""
    conversation: bool = True
    prompt: Template = ""
    replies: Annotated[list[CannedReply], _FEW] = []


class _Node(_Part):
    name: Name
    type: str
    defer: bool = False
    retries: Annotated[int, Field(ge=0, le=10)] = 0


class AgentNode(_Node):
    type: Literal["agent"]
    loop: LoopSpec = LoopSpec()
    task: Template = ""  # with one, the agent has a conversation of its own, which starts with this
    key: Name = ""  # takes its answer. Without one, the answer goes to `messages`


class OutputField(_Part):
    key: Name = ""
    description: Template = ""


class ModelNode(ModelUser, _Node):
    """It is offered the tools of each tools node that its edges lead to."""

    type: Literal["model"]
    output: Literal["message", "key", "fields"] = "message"
    key: Name = ""
    fields: Annotated[list[OutputField], _FEW] = []


class ToolsNode(_Node):
    type: Literal["tools"]
    tools: Annotated[list[Annotated[str, one_of(*SAMPLE_TOOLS)]], _FEW] = list(SAMPLE_TOOLS)
    tool_errors: Literal["message", "raise"] = "message"


class QuestionNode(_Node):
    type: Literal["question"]
    prompt: Template = "What next?"
    choices: Annotated[list[str], _FEW] = []  # without any, every answer of the key's type is taken
    key: Name = ""  # takes the answer. Without one, the answer is the user's next message


class Assignment(_Part):
    key: Name = ""
    value: Expression = ""
    overwrite: bool = False  # past the key's reducer, which is how a count or a list starts again


class SetNode(_Node):
    type: Literal["set"]
    values: Annotated[list[Assignment], _FEW] = []


class FunctionNode(_Node):
    type: Literal["function"]
    function: Reference = ""  # a function or a graph
    writes: Annotated[list[Name], _FEW] = []  # optional, and used only to find problems


class FixedEdge(_Part):
    source: Name = Field(alias="from")
    to: Name = ""


class JoinEdge(_Part):
    sources: Annotated[list[Name], _FEW] = Field(alias="from")
    to: Name = ""


class Case(_Part):
    when: Expression = ""
    to: Name = ""


class ConditionEdge(_Part):
    source: Name = Field(alias="from")
    cases: Annotated[list[Case], _FEW]
    otherwise: Name = Field("", alias="else")


class Route(_Part):
    to: Name = ""
    description: Template = ""


class _Routes(_Part):
    source: Name = Field(alias="from")
    routes: Annotated[list[Route], _FEW]


class ModelEdge(ModelUser, _Routes):
    """It compiles to a node of its own, so that the model's call is a step. See `chooser_names`."""


class FunctionEdge(_Part):
    source: Name = Field(alias="from")
    router: Reference
    targets: Annotated[list[Name], _FEW] = []


class FanOutEdge(_Part):
    source: Name = Field(alias="from")
    each: Expression
    item: Name = Field("item", alias="as")
    to: Name = ""
    otherwise: Name = Field("", alias="else")  # optional: where to go if the list is empty


Node = AgentNode | ModelNode | ToolsNode | QuestionNode | SetNode | FunctionNode
NODE_TYPES = ("agent", "model", "tools", "question", "set", "function")
Edge = FixedEdge | JoinEdge | ConditionEdge | ModelEdge | FunctionEdge | FanOutEdge
_MARKS = {"cases": "conditions", "routes": "model", "router": "function", "each": "fan-out"}


def edge_kind(edge: Any) -> str:
    """Of an edge or its JSON: fixed, join, conditions, model, function or fan-out."""
    fields = edge if isinstance(edge, dict) else getattr(edge, "__dict__", {})
    is_join = "sources" in fields or isinstance(fields.get("from"), list | tuple)
    return next((kind for mark, kind in _MARKS.items() if mark in fields), "join" if is_join else "fixed")


_TaggedEdge = Annotated[
    Annotated[FixedEdge, Tag("fixed")]
    | Annotated[JoinEdge, Tag("join")]
    | Annotated[ConditionEdge, Tag("conditions")]
    | Annotated[ModelEdge, Tag("model")]
    | Annotated[FunctionEdge, Tag("function")]
    | Annotated[FanOutEdge, Tag("fan-out")],
    Discriminator(edge_kind),
]


class GraphSpec(_Part):
    """A graph's state, nodes and edges. docs/graph-designs.md describes each."""

    format: Literal[1] = 1
    kind: Literal["graph"] = "graph"
    name: Annotated[str, Field(min_length=1)] | None = None
    question: Annotated[str, Field(min_length=1)] | None = None
    recursion_limit: Count | None = None
    state: Annotated[list[StateKey], _FEW] = []
    nodes: Annotated[list[Annotated[Node, Field(discriminator="type")]], Field(max_length=MOST_NODES)] = []
    edges: Annotated[list[_TaggedEdge], Field(max_length=MOST_EDGES)] = []

    @field_validator("state", "nodes", "edges", mode="before")
    @classmethod
    def _shallow(cls, parts: Any) -> Any:
        """Values are written as Python, whose parser takes only so many brackets."""
        level = [parts]
        for _ in range(DEEPEST_VALUE + 3):
            inner = (one.values() if isinstance(one, dict) else one for one in level)
            level = [item for items in inner if isinstance(items, list | ValuesView) for item in items]
        if level:
            raise ValueError(f"is nested more than {DEEPEST_VALUE} levels deep")
        return parts

    @model_validator(mode="after")
    def _shareable(self) -> Self:
        defaults = {key.name: key.default for key in self.state}
        for name, value in self.model_dump(exclude_defaults=True).items():
            check_shareable(name, value, defaults if name == "state" else None)
        return self


def sources_of(edge: Edge) -> list[str]:
    return edge.sources if isinstance(edge, JoinEdge) else [edge.source]


def targets_of(edge: Edge) -> dict[tuple[str | int, ...], str]:
    """Each place in the edge's JSON that names a target, with that name. It may be blank, or of no node."""
    match edge:
        case ConditionEdge():
            cases = [(("cases", index, "to"), case.to) for index, case in enumerate(edge.cases)]
            return dict([*cases, (("else",), edge.otherwise)])
        case ModelEdge():
            return {("routes", index, "to"): route.to for index, route in enumerate(edge.routes)}
        case FunctionEdge():
            return {("targets", index): name for index, name in enumerate(edge.targets)}
        case FanOutEdge() if edge.otherwise:
            return {("to",): edge.to, ("else",): edge.otherwise}
    return {("to",): edge.to}


def agents_of(spec: GraphSpec) -> list[AgentNode]:
    return [node for node in spec.nodes if isinstance(node, AgentNode)]


def model_users(spec: GraphSpec) -> list[ModelUser]:
    return [part for part in (*spec.nodes, *spec.edges) if isinstance(part, ModelUser)]


def chooser_names(spec: GraphSpec) -> dict[int, str]:
    """The node that each model router compiles to, by the edge's index."""
    taken, names = {node.name for node in spec.nodes}, {}
    for index, edge in enumerate(spec.edges):
        if isinstance(edge, ModelEdge):
            name = stem = "router" if edge.source == "__start__" else f"{edge.source}_router"
            number = 1
            while name in taken:
                name = f"{stem}_{(number := number + 1)}"
            taken.add(name)
            names[index] = name
    return names
