"""Works out how each task scheduled the nodes after it.

A fixed edge, a router and a `goto` leave the same write. The graph's shape and the run's records tell
them apart; without those the route is reported as unknown.
"""

from dataclasses import dataclass
from typing import Literal

from loopscope.history.history import History
from loopscope.history.tasks import Task, Trigger
from loopscope.model.channels import END
from loopscope.model.shape import GraphShape, Router
from loopscope.model.spans import NodeSpan
from loopscope.model.steps import Step

RouteKind = Literal["edge", "router", "goto", "join", "end", "unknown"]


@dataclass(frozen=True)
class Route:
    source: str
    target: str
    kind: RouteKind  # end: the node has nowhere to go
    task_id: str
    trigger: Trigger | None = None
    router: Router | None = None
    choice: str | None = None

    @property
    def is_send(self) -> bool:
        return self.trigger is not None and self.trigger.how == "send"


def routes_into(history: History, step: Step) -> list[Route]:
    """The routes taken by the tasks whose work made this step."""
    parent = history.parent(step)
    if parent is None or not history.ran(step):
        return []
    shape = history.shape_of(parent)
    records = {record.task_id: record for record in history.journal.of(parent.id, NodeSpan)}
    return [
        route
        for task in history.tasks(parent)
        if not task.handled
        for route in _routes(
            task, shape if shape and task.node in shape.parts else None, records.get(task.id)
        )
        if route.target != END or route.source not in history.snapshot(step).open_ends
    ]


def last_run_step(history: History, step: Step) -> Step:
    """The step itself, or the one that it is an edit or a rerun of."""
    return next((s for s in history.ancestors(step) if not s.is_edit_or_rerun), step)


def _routes(task: Task, shape: GraphShape | None, record: NodeSpan | None) -> list[Route]:
    # A task writes its gotos first, then its fixed edges, then its routers' choices.
    gotos = list(record.goto) if record else []
    fixed = list(shape.parts[task.node].fixed_targets) if shape else []
    routers = list(shape.parts[task.node].routers) if shape else []
    routes = []
    for trigger in task.triggers:
        kind: RouteKind = "unknown"
        router, choice = None, None
        if trigger.how == "join":
            kind = "join"
        elif trigger.target in gotos:
            gotos.remove(trigger.target)
            kind = "goto"
        elif trigger.how == "signal" and trigger.target in fixed:
            fixed.remove(trigger.target)
            kind = "edge"
        elif shape:
            router, choice = _chooser(routers, trigger.target, record)
            if any(r.ends is None or trigger.target in r.ends.values() for r in routers) or (
                routers and record
            ):
                kind = "router"
            elif record is None:
                kind = "goto"
        routes.append(Route(task.node, trigger.target, kind, task.id, trigger, router, choice))
    if END in gotos:
        routes.append(Route(task.node, END, "goto", task.id))
    elif not routes:
        router, choice = _chooser(routers, END, record)
        kind = "router" if routers else "end" if shape else "unknown"
        routes.append(Route(task.node, END, kind, task.id, None, router, choice))
    return routes


def _chooser(routers: list[Router], target: str, record: NodeSpan | None) -> tuple[Router | None, str | None]:
    for router in routers:
        ends = router.ends or {}
        for choice in record.choices.get(router.name, ()) if record else ():
            if ends.get(choice, choice) == target:
                return router, choice
    possible = [
        router for router in routers if router.ends is None or target in router.ends.values()
    ] or routers
    return (possible[0] if len(possible) == 1 else None), None
