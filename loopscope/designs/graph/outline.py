"""What follows from a graph design as a whole: its keys, who leads to whom, and who writes what.

It takes an unfinished design too.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property

from loopscope.designs.graph.spec import (
    AgentNode,
    Edge,
    FanOutEdge,
    FunctionNode,
    GraphSpec,
    ModelNode,
    Node,
    QuestionNode,
    SetNode,
    StateKey,
    ToolsNode,
    agents_of,
    sources_of,
    targets_of,
)
from loopscope.designs.graph.templates import keys_in
from loopscope.designs.spec import LoopSpec

Place = tuple[str | int, ...]  # in the JSON of a node, an edge or a key
MESSAGES = StateKey(name="messages", type="list", reducer="append")
STRUCTURED = "structured_response"
STRUCTURED_RESPONSE = StateKey(name=STRUCTURED, type="dict")  # None until an agent gives one, as in a loop


class Outline:
    def __init__(self, spec: GraphSpec) -> None:
        self.spec = spec
        self.nodes = {node.name: node for node in spec.nodes}
        self.ways_in: dict[str, list[tuple[Edge, Place]]] = defaultdict(list)
        self.ways_out: dict[str, list[Edge]] = defaultdict(list)
        self._after: dict[str, dict[str, None]] = defaultdict(dict)  # ordered sets
        for edge in spec.edges:
            for place, target in (targets := targets_of(edge)).items():
                self.ways_in[target].append((edge, place))
            for source in dict.fromkeys(sources_of(edge)):
                self.ways_out[source].append(edge)
                self._after[source] |= dict.fromkeys(targets.values())

    @cached_property
    def keys(self) -> dict[str, StateKey]:
        """`messages`, the table's keys, and those that only an agent names."""
        keys = {MESSAGES.name: MESSAGES}
        for key in (*self.spec.state, *(key for node in agents_of(self.spec) for key in keys_of(node))):
            keys.setdefault(key.name, key)
        return keys

    @cached_property
    def kinds(self) -> dict[str, str]:
        """What an edge's expressions can read."""
        return {**{name: key.type for name, key in self.keys.items()}, "messages": "messages"}

    def items_at(self, node: str) -> list[str]:
        """The names under which a fan-out may give the node an item."""
        return [name for name in self._given(node) if name is not None]

    def kinds_at(self, node: str) -> dict[str, str]:
        """A node can read a fan-out's item only if it gets that on every way in."""
        items, given = self.items_at(node), set(self._given(node))
        return {**self.kinds, **{name: "" for name in items if name in self.kinds or len(given) == 1}}

    def _given(self, node: str) -> list[str | None]:
        ways = self.ways_in[node]
        return [edge.item if isinstance(edge, FanOutEdge) and at == ("to",) else None for edge, at in ways]

    def context_in_the_prompt(self, node: AgentNode) -> dict[str, str]:
        """The source of each value of the run's context that the agent's system prompt can name."""
        if node.loop.prompt_kind != "template" or not (node.loop.context_keys or node.loop.context_models):
            return {}
        loops = [agent.loop for agent in agents_of(self.spec)]
        names = [key.name for loop in loops for key in loop.context_keys]
        names += ["model"] * any(loop.context_models for loop in loops)
        return {name: f"current_context().{name}" for name in names}

    def keys_in_the_prompt(self, node: AgentNode) -> set[str]:
        """What the agent's system prompt names of the state, or of a fan-out's item."""
        named = keys_in(system_prompt_of(node.loop)) & self.kinds_at(node.name).keys()
        return named - self.context_in_the_prompt(node).keys()

    def after(self, node: str) -> list[str]:
        return list(self._after[node])

    def before(self, node: str) -> list[str]:
        return list(dict.fromkeys(name for edge, _ in self.ways_in[node] for name in sources_of(edge)))

    def tools_after(self, node: ModelNode) -> list[ToolsNode]:
        """Those whose tools the model is offered."""
        following = map(self.nodes.get, self.after(node.name) if node.output == "message" else ())
        return [one for one in following if isinstance(one, ToolsNode)]


def keys_of(node: AgentNode) -> Iterator[StateKey]:
    # Not validated again, because a loop's keys may have longer names than the table's.
    yield from (StateKey.model_construct(**dict(key)) for key in node.loop.state_keys)
    if node.loop.structured_output and not node.key:
        yield STRUCTURED_RESPONSE


def system_prompt_of(loop: LoopSpec) -> str:
    return "" if loop.prompt_kind == "function" else loop.prompt or ""


def shares_the_state(node: AgentNode) -> bool:
    """Whether the agent works on the graph's own conversation and keys, and hands them all back."""
    return not (node.task or node.key)


def shortens_the_conversation(node: Node) -> bool:
    return isinstance(node, AgentNode) and shares_the_state(node) and node.loop.pre_model_hook == "summarize"


def written_by(node: Node) -> Mapping[Place, str]:
    """The keys that a node writes, apart from `messages`, by the place that names each."""
    match node:
        case AgentNode() if not node.key:
            names = [key.name for key in keys_of(node) if shares_the_state(node) or key.name == STRUCTURED]
            return _listed("loop", names)
        case ModelNode(output="fields"):
            return _listed("fields", (field.key for field in node.fields), "key")
        case SetNode():
            return _listed("values", (one.key for one in node.values), "key")
        case FunctionNode():
            return _listed("writes", node.writes)
        case AgentNode() | QuestionNode() | ModelNode(output="key") if node.key or node.type == "model":
            return {("key",): node.key}
    return {}


def _listed(field: str, names: Iterable[str], *inner: str) -> dict[Place, str]:
    return {(field, index, *inner): name for index, name in enumerate(names)}


def answer_type(key: StateKey) -> str:
    """The type of an answer that goes to the key. A list that is appended to takes a text as one item."""
    return "str" if key.reducer == "append" else key.type
