"""The problems in how a graph design is connected: ways in and out, and nodes that write at once."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator

from loopscope.designs.graph.outline import Outline, shortens_the_conversation, written_by
from loopscope.designs.graph.problem import Problem
from loopscope.designs.graph.spec import (
    ConditionEdge,
    Edge,
    FanOutEdge,
    FixedEdge,
    JoinEdge,
    ModelEdge,
    QuestionNode,
    SetNode,
    chooser_names,
    sources_of,
    targets_of,
)
from loopscope.model.channels import END, START


def ways_in_and_out(outline: Outline) -> Iterator[Problem]:
    if not outline.ways_out[START]:
        yield Problem("node", START, "Nothing runs first. Connect the start to a node.")
    loose = [name for name in outline.nodes if not outline.ways_in[name]]
    # What lies behind a loose node is fixed with it, so only a loop that nothing enters is left to report.
    reached = _closure([START, *loose], outline.after)
    for name in outline.nodes:
        if name in loose or name not in reached:
            yield Problem("node", name, "It has no way in from the start. Connect a node to it.")
    dead_ends = [name for name in outline.nodes if not set(outline.after(name)) & {*outline.nodes}]
    pauses = [name for name, node in outline.nodes.items() if isinstance(node, QuestionNode)]
    ending = _closure([END, *dead_ends, *pauses], outline.before)
    for name in outline.nodes:
        if not outline.ways_out[name]:
            yield Problem("node", name, "It has no way out. Connect it to a node, or to the end.")
        elif name not in ending:
            text = "No path from it ends, so a run stops only at the recursion limit. Add a way to the end."
            yield Problem("node", name, text, blocks=False)


def _closure(starts: Iterable[str], neighbours: Callable[[str], list[str]]) -> set[str]:
    found = set(waiting := list(starts))
    while waiting:
        new = set(neighbours(waiting.pop())) - found
        found |= new
        waiting += new
    return found


def joins_that_never_fire(outline: Outline) -> Iterator[Problem]:
    """A join waits for all of its nodes, and a router that runs once takes only one of its ways."""
    joins = [(index, edge) for index, edge in enumerate(outline.spec.edges) if isinstance(edge, JoinEdge)]
    for router in filter(_takes_one_way, outline.spec.edges if joins else ()):
        (source,), after = sources_of(router), _after_without(outline, router)
        ways = [_closure([START, target], after) for target in set(targets_of(router).values())]
        for index, join in joins:
            awaited = set(join.sources)
            if any(awaited <= way for way in ways) or not awaited <= set[str]().union(*ways):
                continue
            repeats = source in _closure(outline.after(source), _after_without(outline, join))
            if not (repeats or outline.items_at(source)):
                text = (
                    f"It waits for nodes on different routes from {source.strip('_')}, and only one route is "
                    f"taken, so {join.to.strip('_') or 'its target'} never runs in that turn. "
                    "Use a fixed edge from each instead."
                )
                yield Problem("edge", index, text, ("from",), blocks=False)


def _takes_one_way(edge: Edge) -> bool:
    """A router function may return several nodes."""
    return isinstance(edge, ConditionEdge | ModelEdge | FanOutEdge)


def _after_without(outline: Outline, left_out: Edge) -> Callable[[str], list[str]]:
    sources = sources_of(left_out)

    def after(node: str) -> list[str]:
        if node not in sources:
            return outline.after(node)
        others = (edge for edge in outline.ways_out[node] if edge is not left_out)
        return [name for edge in others for name in targets_of(edge).values()]

    return after


def parallel_writers(outline: Outline) -> Iterator[Problem]:
    """LangGraph fails a step in which a key's value is replaced twice."""
    writers = defaultdict(list)
    for name, node in outline.nodes.items():
        overwritten = {one.key for one in node.values if one.overwrite} if isinstance(node, SetNode) else ()
        for key in dict.fromkeys(written_by(node).values()):
            if key in outline.keys and (outline.keys[key].reducer == "replace" or key in overwritten):
                writers[key].append(name)
    surely = _Steps(outline, is_sure=True).together() if writers else {}
    perhaps = _Steps(outline, is_sure=False).together() if writers else {}
    for key, names in writers.items():
        fix = f"and {key} has no reducer. Give it one, or write to another key."
        if outline.keys[key].reducer != "replace":
            fix = "and only one write in a step can overwrite. Overwrite it in an earlier step."
        for name in names:
            if any(isinstance(edge, FanOutEdge) and at == ("to",) for edge, at in outline.ways_in[name]):
                yield Problem("node", name, f"Each task of the fan-out writes {key} in the same step, {fix}")
            elif others := [other for other in names if other in surely.get(name, ())]:
                yield Problem("node", name, f"It writes {key} in the same step as {others[0]}, {fix}")
            elif others := [other for other in names if other in perhaps.get(name, ())]:
                text = f"It may write {key} in the same step as {others[0]}, {fix}"
                yield Problem("node", name, text, blocks=False)


def parallel_summaries(outline: Outline) -> Iterator[Problem]:
    names = [name for name, node in outline.nodes.items() if shortens_the_conversation(node)]
    perhaps = _Steps(outline, is_sure=False).together() if names else {}
    for name in names:
        if perhaps.get(name) or outline.items_at(name):
            text = "Its summary replaces the conversation, with what others add in that step. Trim instead."
            yield Problem("node", name, text, ("loop", "pre_model_hook"), blocks=False)


class _Steps:
    """Finds the nodes that run in one step, by following all branches of each fork a step at a time.

    With `is_sure`, only edges that are always taken count. A join waits, so it ends what can be known.
    """

    def __init__(self, outline: Outline, *, is_sure: bool) -> None:
        deferred = (name for name, node in outline.nodes.items() if node.defer)
        self._deferred = {name for name in deferred if not outline.items_at(name)}  # a Send does not wait
        self._ways: dict[str, list[set[str]]] = defaultdict(list)  # one node of each set runs next
        choosers = chooser_names(outline.spec)
        for index, edge in enumerate(outline.spec.edges):
            if isinstance(edge, JoinEdge) or (is_sure and not _is_always_taken(edge)):
                continue
            targets = set(targets_of(edge).values()) & outline.nodes.keys()
            if isinstance(edge, ModelEdge):
                self._ways[choosers[index]].append(targets)
                targets = {choosers[index]}
            self._ways[edge.source].append(targets)
        self._next = {name: set[str]().union(*ways) for name, ways in self._ways.items()}

    def together(self) -> dict[str, set[str]]:
        found: dict[str, set[str]] = defaultdict(set)
        waiting: dict[str, set[str]] = defaultdict(set)
        for ways in self._ways.values():
            for way in ways:
                others = set[str]().union(*(other for other in ways if other is not way))
                for name in way:
                    waiting[name] |= others
        while waiting:
            name, others = waiting.popitem()
            new = others - found[name] - {name}
            found[name] |= new
            # A deferred node stays where it is until no other is left to run.
            if name in self._deferred:
                if ahead := self._after(new - self._deferred):
                    waiting[name] |= ahead
                later = self._after(new & self._deferred)
            else:
                later = self._after(new - self._deferred) | (new & self._deferred)
            for following in self._next.get(name, ()) if later else ():
                waiting[following] |= later
        return {
            name: others & self._deferred if name in self._deferred else others - self._deferred
            for name, others in found.items()
        }

    def _after(self, names: set[str]) -> set[str]:
        return set[str]().union(*(self._next.get(name, ()) for name in names))


def _is_always_taken(edge: Edge) -> bool:
    return isinstance(edge, FixedEdge) or (isinstance(edge, FanOutEdge) and not edge.otherwise)
