"""Where a run has been, in the diagram's terms."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field

from loopscope.diagram.topology import Observed, child_scope
from loopscope.history.history import History
from loopscope.history.routes import routes_into
from loopscope.history.writes import was_ignored
from loopscope.model.channels import END
from loopscope.model.steps import Step


@dataclass(frozen=True)
class Trail:
    visits: Counter[str] = field(default_factory=Counter)  # by node id
    edges: frozenset[tuple[str, str]] = frozenset()
    next: frozenset[str] = frozenset()


def scope_of(history: History, step: Step) -> str:
    owner = history.owner(step)
    if owner is None:
        return "".join(child_scope(node, "?") for node in step.path)
    node, outer, inner = step.path[len(owner.path)], history.shape_of(owner), history.shape_of(step)
    which = (
        outer.children(node).index(inner) if outer and inner else f"?{step.agent_name or ''}".replace(":", "")
    )
    return child_scope(scope_of(history, owner) + node, str(which).replace("|", ""))


def transitions(history: History, step: Step) -> list[tuple[str, str]]:
    """The edges, by node name, that were followed to reach a step."""
    if routes := routes_into(history, step):
        taken = [route for route in routes if not was_ignored(history, step, route)]
        going_on = {route.source for route in taken}
        ended = [(route.source, END) for route in routes if route.source not in going_on]
        return list(dict.fromkeys([*((route.source, route.target) for route in taken), *ended]))
    ran = set(history.ran(step))
    # With no stored writes, who scheduled whom is known only if one node ran.
    if len(ran) != 1:
        return []
    targets = history.next(step) or ([] if history.snapshot(step).open_ends else [END])
    return [(node, target) for node in ran for target in dict.fromkeys(targets)]


def trail_to(history: History, step: Step) -> Trail:
    visits, edges = Counter[str](), set[tuple[str, str]]()
    for earlier in _leading_to(history, step):
        scope = scope_of(history, earlier)
        visits.update(scope + node for node in set(history.ran(earlier)))
        edges.update((scope + source, scope + target) for source, target in transitions(history, earlier))
    return Trail(
        visits, frozenset(edges), frozenset(scope_of(history, step) + node for node in history.next(step))
    )


def _leading_to(history: History, step: Step, *, outward: bool = True) -> Iterator[Step]:
    for earlier in history.ancestors(step):
        if earlier.owner != step.owner:  # an earlier call of a subgraph that keeps its state
            break
        yield earlier
        parent = history.parent(earlier) if history.ran(earlier) else None
        for child in history.child_heads(parent) if parent else ():
            yield from _leading_to(history, child, outward=False)
    if outward and (owner := history.owner(step)):
        yield from _leading_to(history, owner)


def observed_in(history: History) -> Observed:
    found: dict[str, dict[tuple[str, str], None]] = {}
    for step in history.order:
        found.setdefault(scope_of(history, step), {}).update(dict.fromkeys(transitions(history, step)))
    return found
