"""Works out which tasks each state has, and which task led to which, as far as the server's answers prove.

The server leaves the task of a join out of its history, and gives no write that schedules a node.
"""

from dataclasses import dataclass
from typing import Any

from loopscope.history.tasks import Trigger
from loopscope.model.channels import JOIN, UNKNOWN_NODE
from loopscope.sources.agent_server.graph import DrawnGraph
from loopscope.sources.agent_server.records import ServerTask


@dataclass(frozen=True)
class Schedule:
    """What runs from one state."""

    tasks: list[ServerTask]  # Sends first, as LangGraph schedules them
    hidden: tuple[str, ...]  # the nodes among them that the server does not list
    arrived: dict[str, frozenset[str]]  # of each node that several edges meet in: the sources that have run

    @property
    def nodes(self) -> tuple[str, ...]:
        return tuple(task.name for task in self.tasks)

    def waiting_joins(self, graph: DrawnGraph) -> dict[str, tuple[str, ...]]:
        """By the names of their channels. Separate edges would have started the node at once."""
        return {
            f"{JOIN}{'+'.join(sorted(graph.meetings[node]))}:{node}": tuple(sorted(sources))
            for node, sources in self.arrived.items()
            if node not in self.nodes
        }


NOTHING = Schedule([], (), {})


def schedule_of(
    id: str, listed: list[ServerTask], before: Schedule, graph: DrawnGraph, *, ran: bool, goes_on: bool | None
) -> Schedule:
    """`ran` says whether the tasks of `before` made this state, and `goes_on` whether any task follows."""
    done, names = set(before.nodes if ran else ()), {task.name for task in listed}
    arrived = {
        node: (frozenset() if node in done else before.arrived.get(node, frozenset())) | (sources & done)
        for node, sources in graph.meetings.items()
    }
    full = [
        node for node, sources in graph.meetings.items() if arrived[node] == sources and node not in names
    ]
    hidden = [node for node in full if node not in graph.deferred] or ([] if listed else full)
    if goes_on is False:
        hidden = []
    elif goes_on and not (listed or hidden):
        hidden = [UNKNOWN_NODE]
    tasks = [*listed, *(ServerTask(id=f"{id}-{n}", name=node) for n, node in enumerate(hidden))]
    tasks.sort(key=lambda task: "" if task.is_sent else task.name)
    return Schedule(tasks, tuple(hidden), arrived)


def triggers_of(node: str, own: Schedule, after: Schedule, graph: DrawnGraph) -> tuple[Trigger, ...]:
    """A fixed edge is always followed. Any other route is known only if no other node could have taken it."""
    fixed, found = graph.fixed_targets(node), list[tuple[str, Any]]()
    for target in fixed:
        is_a_join = target in after.hidden or not (target in after.nodes or target in graph.deferred)
        found.append((target, "join" if is_a_join else "signal"))
    if set(own.nodes) == {node}:
        led_to = (one for one in after.tasks if one.is_sent or one.name not in {*fixed, *graph.deferred})
        found += ((one.name, "send" if one.is_sent else "signal") for one in led_to)
    return tuple(Trigger(target, how, n) for n, (target, how) in enumerate(found))
