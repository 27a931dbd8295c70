"""What is wrong with a graph design, found without running anything."""

import keyword
import re
from collections import Counter
from collections.abc import Iterator

from loopscope.compat.internals import RESERVED
from loopscope.designs.graph.expressions import to_python
from loopscope.designs.graph.flow import (
    joins_that_never_fire,
    parallel_summaries,
    parallel_writers,
    ways_in_and_out,
)
from loopscope.designs.graph.node_problems import (
    Fault,
    expression_faults,
    is_too_large,
    model_faults,
    node_faults,
    reference_faults,
)
from loopscope.designs.graph.outline import MESSAGES, Outline
from loopscope.designs.graph.problem import DesignProblems, Problem
from loopscope.designs.graph.spec import (
    ConditionEdge,
    Edge,
    FanOutEdge,
    FunctionEdge,
    GraphSpec,
    JoinEdge,
    ModelEdge,
    StateKey,
    sources_of,
    targets_of,
)
from loopscope.designs.providers import is_scripted
from loopscope.designs.spec import KEY_TYPES, LoopSpec
from loopscope.designs.support import warnings_of
from loopscope.model.channels import END, START

__all__ = ["DesignProblems", "Problem", "check_buildable", "loop_problems", "problems_of"]

REDUCER_TYPES = {"append": ("list",), "add": ("int", "float", "str", "list"), "merge": ("dict",)}
# An agent's own keys are among these, because it would take the graph's for them.
_TAKEN_KEYS = ("state", "remaining_steps", "llm_input_messages", "tool_rounds", "jump_to")


def problems_of(spec: GraphSpec) -> list[Problem]:
    outline, found = Outline(spec), list[Problem]()
    for key in spec.state:
        found += [Problem("key", key.name, *fault) for fault in _key_faults(key)]
    for node in spec.nodes:
        faults = [*_name_faults(node.name), *node_faults(outline, node)]
        found += [Problem("node", node.name, *fault) for fault in faults]
    for index, edge in enumerate(spec.edges):
        faults = [*_end_faults(outline, edge), *_edge_faults(outline, edge)]
        found += [Problem("edge", index, *fault) for fault in faults]
    found += [*ways_in_and_out(outline), *parallel_writers(outline), *parallel_summaries(outline)]
    found += joins_that_never_fire(outline)
    return list(dict.fromkeys([*_repeats(spec), *found]))


def loop_problems(spec: LoopSpec) -> list[Problem]:
    """Of a loop that is a design by itself."""
    return [
        Problem("graph", None, text, (option,), blocks=False) for option, text in warnings_of(spec).items()
    ]


def check_buildable(spec: GraphSpec) -> None:
    if blocking := [problem for problem in problems_of(spec) if problem.blocks]:
        raise DesignProblems(spec, blocking)


def _repeats(spec: GraphSpec) -> Iterator[Problem]:
    for name, count in Counter(key.name for key in spec.state).items():
        if count > 1:
            yield Problem("key", name, "Two keys have this name. Rename one.", ("name",))
    for name, count in Counter(node.name for node in spec.nodes).items():
        if count > 1:
            yield Problem("node", name, "Two nodes have this name. Rename one.", ("name",))
    routers = set()  # LangGraph tells a node's routers apart by the names of their functions
    for index, edge in enumerate(spec.edges):
        if isinstance(edge, FunctionEdge) and edge.router:
            if (router := (edge.source, edge.router.rpartition(":")[2])) in routers:
                yield Problem("edge", index, "The node has a router of this name already. Remove one.")
            routers.add(router)


def _name_faults(name: str) -> Iterator[Fault]:
    if not name.strip() or not name.isprintable() or re.search(r"[|:]", name):
        yield Fault("A node needs a name on one line, with no | or : in it. Rename it.", ("name",))
    elif name in RESERVED or name.startswith("__") or name == "*":
        yield Fault("LangGraph keeps this name for itself. Rename the node.", ("name",))


def _key_name_faults(name: str, field: str) -> Iterator[Fault]:
    if not re.fullmatch(r"[A-Za-z][A-Za-z0-9_]*", name) or keyword.iskeyword(name):
        yield Fault("A key needs a Python name that starts with a letter, such as topic.", (field,))
    elif name in (MESSAGES.name, *_TAKEN_KEYS) or name in RESERVED:
        yield Fault(f"The name {name} is taken by the graph itself. Choose another.", (field,))


def _key_faults(key: StateKey) -> Iterator[Fault]:
    if key.name == MESSAGES.name and key.type == "list" and not key.default:
        return  # it is always in the state, and saying so does no harm
    yield from _key_name_faults(key.name, "name")
    if type(key.initial) is not KEY_TYPES[key.type] and (key.type, type(key.initial)) != ("float", int):
        yield Fault(f"Its default is not of type {key.type}. Change one of them.", ("default",))
    elif is_too_large(key):
        yield Fault("Its default is too large for a float. Change it.", ("default",))
    if key.type not in (types := REDUCER_TYPES.get(key.reducer, KEY_TYPES)):
        yield Fault(f"{key.reducer} needs a key of type {' or '.join(types)}. Change one.", ("reducer",))


def _end_faults(outline: Outline, edge: Edge) -> Iterator[Fault]:
    for source in sources_of(edge) or [""]:
        if source == START and isinstance(edge, JoinEdge):
            yield Fault("A join cannot wait for the start. Take that out.", ("from",))
        elif source not in (START, *outline.nodes):
            what = f"{source}, which is no node" if source not in ("", END) else "no node"
            yield Fault(f"It comes from {what}. Choose one, or delete the edge.", ("from",))
    for place, target in targets_of(edge).items():
        if not target:
            when = " when no condition holds" * (place == ("else",))
            yield Fault(f"It leads nowhere{when}. Choose a node, or the end.", place)
        elif target == END and isinstance(edge, FanOutEdge) and place == ("to",):
            yield Fault("A fan-out cannot send items to the end. Choose a node.", place)
        elif target != END and target not in outline.nodes:
            yield Fault(f"It leads to {target}, which is no node. Choose another, or the end.", place)


def _edge_faults(outline: Outline, edge: Edge) -> Iterator[Fault]:
    match edge:
        case ConditionEdge():
            for index, case in enumerate(edge.cases):
                yield from expression_faults(case.when, outline.kinds, ("cases", index, "when"))
        case FanOutEdge():
            yield from _key_name_faults(edge.item, "as")
            yield from (faults := list(expression_faults(edge.each, outline.kinds, ("each",))))
            kind = "" if faults else to_python(edge.each, outline.kinds).kind
            if kind not in ("", "list", "messages"):
                yield Fault(f"A fan-out needs a list, and this is of type {kind}. Change it.", ("each",))
        case FunctionEdge():
            yield from reference_faults(edge.router, "router")
            if not edge.targets:
                yield Fault("It has no targets. Add each node that the router can return.", ("targets",))
        case ModelEdge():
            yield from model_faults(edge, outline.kinds)
            routes = [route.to for route in edge.routes]
            if not routes:
                yield Fault("The model has no routes to choose from. Add one.", ("routes",))
            for index, reply in enumerate(edge.replies if is_scripted(edge.model) else ()):
                if reply.text and reply.text not in routes:
                    text = f"The scripted reply {reply.text} is not a route. Use one of: {', '.join(routes)}."
                    yield Fault(text, ("replies", index, "text"), blocks=False)
