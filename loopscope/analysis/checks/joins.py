"""Findings about branches that meet again."""

from collections.abc import Iterator
from itertools import islice, takewhile

from loopscope.analysis.finding import Finding, Kind
from loopscope.analysis.mentions import name_of
from loopscope.history.history import History
from loopscope.history.routes import routes_into
from loopscope.model.steps import Step

KINDS = {
    "join_never_fired": Kind("Give each source an edge of its own, and add the node with defer=True."),
    "ran_twice": Kind("Join the branches with one list edge, or add the node with defer=True.", "note"),
}
_FURTHEST = 50  # steps by which one branch may be longer than another


def _this_turn(history: History, step: Step | None) -> Iterator[Step]:
    return takewhile(lambda earlier: earlier.source != "input", history.ancestors(step))


def join_never_fired(history: History, step: Step) -> Iterator[Finding]:
    if history.next(step) or not history.ran(step):
        return
    waiting = {channel: got for channel, got in history.snapshot(step).arrivals.items() if got}
    ran = {node for earlier in _this_turn(history, step) for node in history.ran(earlier)} if waiting else ()
    for channel, arrived in waiting.items():
        _, sources, target = channel.split(":")
        rest = f"+{sources}+"
        for node in sorted(arrived, key=len, reverse=True):  # a node's name may have a + in it
            rest = rest.replace(f"+{node}+", "+", 1)
        if not rest.strip("+") or not any(node in ran for node in arrived):
            continue
        got, lacks = " and ".join(arrived), rest.strip("+").replace("+", " and ")
        did = "did not run again" if target in ran else "never ran"
        yield Finding(
            "join_never_fired",
            f"{target} {did}: its join got {got}, and still waits for {lacks}.",
            node=target,
            own_fix=f"A list edge waits for all of its sources. If {lacks} need not run, give each source "
            f"an edge of its own, as in add_edge({arrived[0]!r}, {target!r}). Adding {target} with "
            "defer=True makes it run once.",
            own_level="note" if target in ran else None,  # such as the last round of a loop
            subject=repr((step.path, channel, did)),
        )


def ran_twice(history: History, step: Step) -> Iterator[Finding]:
    """A node runs again, and its earlier run is not what led to that."""
    scheduled, nodes = history.parent(step), dict.fromkeys(history.ran(step))
    between: list[Step] = []
    for earlier in islice(_this_turn(history, scheduled), _FURTHEST):
        if not nodes:
            return
        between.append(earlier)
        ran = set(history.ran(earlier))
        for node in [node for node in nodes if node in ran]:
            del nodes[node]
            if len(ran) > 1 and (sources := _separate_sources(history, node, between)):
                first, second = (", ".join(map(name_of, sorted(names))) for names in sources)
                text = (
                    f"{node} ran at steps {earlier.number} and {step.number}, after {first} and again after "
                    f"{second}: once for each of two branches of unequal length."
                )
                edge = f"add_edge({sorted(sources[0] | sources[1])}, {node!r})"
                fix = f"To run it once, use {edge} in place of the separate edges, or add it with defer=True."
                yield Finding("ran_twice", text, node=node, own_fix=fix, subject=repr((step.path, node)))


def _separate_sources(history: History, node: str, between: list[Step]) -> tuple[set[str], set[str]] | None:
    """`between` goes back from the step before its second run to the step of its first."""

    def sources(step: Step, targets: set[str], *, with_sends: bool) -> set[str]:
        routes = routes_into(history, step)
        return {one.source for one in routes if one.target in targets and (with_sends or not one.is_send)}

    causes = second = sources(between[0], {node}, with_sends=False)
    for step in between[1:]:
        causes = sources(step, causes, with_sends=True)
    before = history.parent(between[-1])
    first = sources(before, {node}, with_sends=False) if before and causes and node not in causes else set()
    return (first, second) if first and first != second else None


STEP_CHECKS = (join_never_fired, ran_twice)
