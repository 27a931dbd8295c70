"""Findings about where a run went, and about where it cannot go."""

import ast
import re
from collections.abc import Iterator
from dataclasses import replace

from loopscope.analysis.finding import Finding, Kind
from loopscope.analysis.mentions import (
    at_line,
    line_in_node,
    name_of,
    nearest,
    own_sources,
    quoted,
    upward_sources,
)
from loopscope.history.history import History
from loopscope.history.routes import Route, routes_into
from loopscope.history.tasks import Task
from loopscope.history.writes import was_ignored
from loopscope.model.channels import END, START, TO_NODE
from loopscope.model.journal import Failure
from loopscope.model.shape import GraphShape, Router, Source
from loopscope.model.spans import NodeSpan
from loopscope.model.steps import Step

KINDS = {
    "unknown_node": Kind("Use the name of a node that the graph has, or add the node."),
    "goto_and_edge": Kind(
        "Remove the fixed edge: Command(goto=...) adds to a node's edges and does not replace them."
    ),
    "undeclared_edge": Kind(
        "Give the router a path map, or declare the node's destinations with Command[Literal[...]].", "note"
    ),
    "unreachable_node": Kind("Add an edge to it, declare it as a node's destination, or remove it.", "note"),
}
_NO_DESTINATION = "Branch did not return a valid destination"
_FOR_NO_CHOICE = "Return a choice on every path through the router. END ends the run."
_A_FUNCTION = re.compile(r"<(?:function|bound method) (?:\S+\.)?(\S+) (?:at|of) .*>")
# A goto or a Send whose target is worked out while the graph runs.
_COMPUTED_ROUTE = re.compile(r"""goto\s*=\s*(?![\s"']|END\b)|\bSend\(\s*(?![\s"'])""")


def route_findings(history: History, step: Step) -> Iterator[Finding]:
    routes, shape = routes_into(history, step), history.shape_of(step)
    for route in routes:
        if route.target == END:
            continue
        if was_ignored(history, step, route):
            yield _unknown_node(history, step, route)
        elif shape and _is_undeclared(shape, route):
            text = (
                f"The run went from {name_of(route.source)} to {route.target}, an edge that the graph does "
                "not declare, so its own drawing lacks it."
            )
            found = Finding("undeclared_edge", text, node=route.source, subject=text)
            yield found.located(_chosen_at(history, step, route))
    for route in routes:
        if route.kind == "goto" and (also := _edges_beside(route, routes)):
            text = (
                f"{route.source} returned Command(goto={route.target!r}), "
                f"and its fixed edge to {', '.join(also)} was followed too."
            )
            found = Finding("goto_and_edge", text, node=route.source, subject=text)
            yield found.located(_chosen_at(history, step, route))


def sends_that_never_ran(history: History, step: Step) -> Iterator[Finding]:
    """Without the graph only this step shows that, and the one before may have been checked already."""
    before = history.parent(step)
    if before and history.shape_of(step) is None and history.snapshot(before).ignored:
        yield from (replace(found, checkpoint_id=before.id) for found in route_findings(history, before))


def _is_undeclared(shape: GraphShape, route: Route) -> bool:
    is_known = route.source in shape.parts and route.target in shape.parts
    return is_known and not shape.declares(route.source, route.target)


def _edges_beside(goto: Route, routes: list[Route]) -> list[str]:
    own = [route for route in routes if route.task_id == goto.task_id]
    gotos = {route.target for route in own if route.kind == "goto"}
    return [route.target for route in own if route.kind == "edge" and route.target not in gotos]


def _chosen_at(history: History, step: Step, route: Route) -> Source | None:
    if route.kind == "router":
        return at_line(route.router.source if route.router else None, quoted(route.choice or route.target))
    target = quoted(route.target)
    return line_in_node(history.shape_of(step), route.source, f"goto.*{target}", target, "goto")


def _unknown_node(history: History, step: Step, route: Route) -> Finding:
    shape, source = history.shape_of(step), name_of(route.source)
    router = f"The router {route.router.function}" if route.router else "A router"
    who = f"{router} of {source}" if route.kind == "router" else source
    did = "sent a task to" if route.is_send else "chose" if route.kind == "router" else "went to"
    seen = (key.removeprefix(TO_NODE) for key in history.snapshot(step).versions if key.startswith(TO_NODE))
    near, fix = _meant(
        route.target, list(shape.nodes) if shape else [*seen, *history.next(step)], are_all=shape is not None
    )
    outer = history.owner(step)
    if outer and (around := history.shape_of(outer)) and route.target in around.nodes:
        near = " The enclosing graph has a node of that name."
        fix = (
            f"Return Command(goto={route.target!r}, graph=Command.PARENT) from a node to leave the subgraph."
        )
    ended = "the subgraph ended" if step.namespace else "the run ended"
    result = "LangGraph ignored it" if history.next(step) else ended
    text = f"{who} {did} {_shown(route.target, repr(route.target))}, which is no node, so {result}.{near}"
    subject = repr((step.path, route.source, route.target))
    found = Finding("unknown_node", text, node=route.source, own_fix=fix, subject=subject)
    return found.located(_chosen_at(history, step, route))


def _shown(choice: str, as_code: str) -> str:
    function = _A_FUNCTION.fullmatch(choice)
    return f"the function {function[1]}" if function else as_code


def _meant(name: str, known: list[str], *, are_all: bool) -> tuple[str, str | None]:
    """A sentence about the nearest name, and the fix."""
    if function := _A_FUNCTION.fullmatch(name):
        meant = nearest(function[1], known)
        return "", f"Return the node's name{f', {meant!r},' if meant else ''} and not its function."
    if name.strip("_").lower() == "end":
        return f" Nearest: {END!r}.", f"Use END from langgraph.graph, which is {END!r}, in place of {name!r}."
    if near := nearest(name, known):
        return f" Nearest: {near!r}.", f"Write {near!r} in place of {name!r}."
    return "", f"Use one of {', '.join(map(repr, known[:20]))}, or add {name!r}." if are_all else None


def choice_outside_the_path_map(history: History, step: Step, failure: Failure) -> Iterator[Finding]:
    """With a path map, LangGraph raises a bare KeyError."""
    shape, frames = history.shape_of(step), failure.frames
    if not (shape and failure.kind == "KeyError" and frames and frames[-1]["file"].endswith("_branch.py")):
        return
    choice = _missing_key(failure.message)
    is_a_node = choice in (*shape.nodes, END)
    for node in [task.node for task in history.tasks(step) if task.raised and task.node in shape.parts]:
        routers = [one for one in shape.parts[node].routers if one.ends]
        routers = [one for one in routers if choice not in (one.ends or ())] or routers
        # A library's own path map is not the user's to mend.
        if len(routers) != 1 or (is_a_node and routers[0].source and routers[0].source.in_library):
            continue
        (router,) = routers
        why, fix = _why_not_mapped(router, choice, failure.message, is_a_node=is_a_node)
        text = (
            f"The router {router.function} of {name_of(node)} chose {_shown(choice, failure.message)}, {why}"
        )
        found = Finding("unknown_node", text, node=node, own_fix=fix)
        yield found.located(
            at_line(router.source, r"\breturn\b.*\bEND\b" if choice == END else quoted(choice))
        )


def _missing_key(message: str) -> str:
    """As text. A KeyError's message is the key's repr."""
    try:
        key = ast.literal_eval(message)
    except (ValueError, SyntaxError):
        return message
    return key if isinstance(key, str) else message


def _why_not_mapped(router: Router, choice: str, shown: str, *, is_a_node: bool) -> tuple[str, str | None]:
    """The end of a sentence, and the fix. A shape has each choice as text, whatever its type."""
    ends = list(router.ends or ())
    if choice in ends:
        return "and its path map has that only as another type.", "Return the path map's own key."
    if is_a_node:
        name = "END" if choice == END else shown
        return "which its path map lacks.", f"Add {name} to the path map in add_conditional_edges."
    if shown == "None":
        return "which is no route.", _FOR_NO_CHOICE
    near, fix = _meant(choice, ends, are_all=True)
    if choice.strip("_").lower() == "end" and END not in ends:
        near, fix = "", "Return END from langgraph.graph, and add it to the path map."
    return f"which is neither in its path map nor a node.{near}", fix


def no_destination(history: History, step: Step, failure: Failure) -> Iterator[Finding]:
    """With no path map, LangGraph refuses None and START, and names neither the router nor its choice."""
    for task in (task for task in history.tasks(step) if _NO_DESTINATION in (task.error or "")):
        router, choice = _refused_choice(history, step, task)
        who = f"The router {router.function} of" if router else "A router that ran with"
        text = f"{who} {name_of(task.node)} chose {choice}, which is no route."
        fix = "Return the name of the first node in place of START." if choice == "START" else _FOR_NO_CHOICE
        found = Finding("unknown_node", text, node=task.node, own_fix=fix)
        yield found.located(router.source if router else None)


def _refused_choice(history: History, step: Step, task: Task) -> tuple[Router | None, str]:
    shape = history.shape_of(step)
    routers = shape.parts[task.node].routers if shape and task.node in shape.parts else ()
    choices = {one.task_id: one.choices for one in history.journal.of(step.id, NodeSpan)}.get(task.id, {})
    for name, made in choices.items():
        for choice, shown in (("None", "None"), (START, "START")):
            # A lambda of an async graph is recorded under another name than its own.
            named = [one for one in routers if one.name == name] or routers
            if choice in made and len(named) == 1 and not named[0].ends:
                return named[0], shown
    return (routers[0] if len(routers) == 1 else None), "None or START"


def unreachable_nodes(root: GraphShape) -> Iterator[Finding]:
    """These need no run."""
    for path, shape in root.walk():
        reached = _reachable(shape) if shape.is_state_graph else None
        for node in shape.nodes:
            if reached is not None and node not in reached:
                sources = [edge.source for edge in shape.edges if edge.target == node]
                text = (
                    f"Only {', '.join(sources)} can lead to {node}, and no edge leads there from the start."
                    if sources
                    else f"No edge leads to {node}."
                )
                found = Finding("unreachable_node", text, node=node, path=path, subject=repr((path, node)))
                yield found.located(shape.parts[node].source)


def _reachable(shape: GraphShape) -> set[str] | None:
    """None if some route could lead anywhere."""
    reached, waiting = {START}, [START]
    declared: dict[str, set[str]] = {node: set() for node in shape.parts}
    for edge in shape.edges:
        declared[edge.source].add(edge.target)
    if set(shape.nodes) <= _closure(declared):
        return set(shape.nodes)
    while waiting:
        node = waiting.pop()
        code = "\n".join(one.text for one in (*own_sources(shape, node), *upward_sources(shape, node)))
        if _COMPUTED_ROUTE.search(code) or any(router.ends is None for router in shape.parts[node].routers):
            return None
        named = re.findall(r"""["']([^"'\n]+)["']""", code) if "goto" in code or "Send(" in code else ()
        new = declared[node].union(named).intersection(shape.parts) - reached
        reached |= new
        waiting += new
    return reached


def _closure(declared: dict[str, set[str]]) -> set[str]:
    reached, newest = {START}, {START}
    while newest := {target for node in newest for target in declared.get(node, ())} - reached:
        reached |= newest
    return reached


def unreachable_at_the_start(history: History, step: Step) -> Iterator[Finding]:
    before = history.parent(step)
    is_first = history.ran(step) == (START,) and before and before.parent is None
    if history.shape and not step.namespace and (is_first or (before is None and step.source != "input")):
        yield from unreachable_nodes(history.shape)


STEP_CHECKS = (route_findings, sends_that_never_ran, unreachable_at_the_start)
FAILURE_CHECKS = (choice_outside_the_path_map, no_destination)
