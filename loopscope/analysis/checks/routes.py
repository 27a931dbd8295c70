"""Findings about where a run went."""

from collections.abc import Iterator

from loopscope.analysis.finding import Finding, Kind
from loopscope.history.routes import routes_into
from loopscope.history.thread import History
from loopscope.records.channels import END
from loopscope.records.steps import Step

KINDS = {
    "goto_and_edge": Kind(
        "Remove the fixed edge: Command(goto=...) adds to a node's edges and does not replace them."
    ),
    "undeclared_edge": Kind(
        "Give the router a path map, or declare the node's destinations with Command[Literal[...]].", "note"
    ),
}


def route_findings(history: History, step: Step) -> Iterator[Finding]:
    routes, shape = routes_into(history, step), history.shape_of(step)
    for route in routes:
        if route.kind == "goto":
            edges = [r.target for r in routes if r.task_id == route.task_id and r.kind == "edge"]
            gotos = {r.target for r in routes if r.task_id == route.task_id and r.kind == "goto"}
            if also := [target for target in edges if target not in gotos]:
                text = (
                    f"{route.source} returned Command(goto={route.target!r}), "
                    f"and its fixed edge to {', '.join(also)} was followed too."
                )
                yield Finding("goto_and_edge", text, node=route.source, subject=text)
        known = shape is not None and route.source in shape.parts and route.target in shape.nodes
        if shape and known and route.target != END and not shape.declares(route.source, route.target):
            text = (
                f"{route.source} went to {route.target}, an edge that the graph does not declare, "
                "so its own drawing lacks it."
            )
            yield Finding("undeclared_edge", text, node=route.source, subject=text)


STEP_CHECKS = (route_findings,)
