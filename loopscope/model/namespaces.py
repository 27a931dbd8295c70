"""LangGraph's checkpoint namespaces. This is the one place that takes them apart."""

from collections.abc import Collection, Iterable


class Namespace(str):
    """Names a run of a subgraph by the tasks around it: `node:task id|node:task id`. The root's is empty.

    A task has the namespace that a subgraph of its own would have. The second subgraph that one task calls
    gets `|1` after that. A subgraph that remembers (`checkpointer=True`) has the nodes without task ids.
    """

    @property
    def _parts(self) -> list[str]:
        return self.split("|") if self else []

    @property
    def _beginnings(self) -> list[str]:
        parts = self._parts
        return ["|".join(parts[:end]) for end in range(1, len(parts) + 1)]

    @property
    def _spellings(self) -> tuple[str, str]:
        """Of a task: with task ids, and as a subgraph that remembers has it."""
        return self, "|".join(part.split(":")[0] for part in self._parts)

    @property
    def path(self) -> tuple[str, ...]:
        """The nodes in it, outermost first."""
        return tuple(part.split(":")[0] for part in self.of_its_task._parts)

    @property
    def task_id(self) -> str:
        return self.rpartition(":")[2]

    @property
    def task_ids(self) -> list[str]:
        """Of each task in it, innermost first. Where it has no id, the node's name stands in."""
        return [Namespace(part).task_id for part in reversed(self._parts)]

    @property
    def parent(self) -> "Namespace":
        """Of a task: the graph that it runs in."""
        return Namespace(self.rpartition("|")[0])

    @property
    def of_its_task(self) -> "Namespace":
        """The same for all subgraphs that one task calls."""
        return Namespace("|".join(part for part in self._parts if not part.isdigit()))

    def task(self, node: str, task_id: str) -> "Namespace":
        """Of a task of this graph."""
        return Namespace("|".join([*self._parts, f"{node}:{task_id}"]))

    def is_inside(self, task: str) -> bool:
        """Whether this is the namespace of that task, or of something that runs within it."""
        return not set(self._beginnings).isdisjoint(Namespace(task)._spellings)

    def is_run_by(self, node: str, task_id: str, outer: str) -> bool:
        """Whether a task of the graph with the namespace `outer` ran this subgraph."""
        inner = self._parts[len(Namespace(outer)._parts) :]
        return any(part == node or part.endswith(f":{task_id}") for part in inner)


def innermost(running: Collection[str], paused: Iterable[str]) -> list[str]:
    """The running tasks that are at work themselves: nothing runs or is paused within them."""
    inner = [*map(Namespace, paused), *(Namespace(task).parent for task in running)]
    hosts = {outer for namespace in inner for outer in namespace._beginnings}
    return [task for task in running if hosts.isdisjoint(Namespace(task)._spellings)]
