"""Works out the call tree of a run that has none, from its steps and whatever calls were recorded.

That is another program's thread, a recording, or a run of a format before 6. Only what the steps prove is
given: no router, no attempt that left no trace, and no time that was not measured.
"""

from collections import defaultdict
from collections.abc import Iterator
from itertools import count
from typing import Any

from loopscope.history.history import History
from loopscope.history.status import status_of
from loopscope.history.tasks import Task
from loopscope.model.channels import START
from loopscope.model.namespaces import Namespace
from loopscope.model.spans import NodeSpan, OutsideSpan, Servable, Span, Status, ToolSpan, Work
from loopscope.model.steps import Step

_ENDINGS: dict[str, Status] = {"finished": "ok", "error": "error"}


def infer_spans(history: History, *, cut_off: str = "", turns_only: bool = False) -> list[Span]:
    """Gives those that it adds. The spans that the journal has are given their ids and parents in place.

    `cut_off` says why the last turn has no end, if that is known.
    """
    builder = _TreeBuilder(history)
    turns: dict[str, Span] = {}  # of each step
    for step in history.order:
        if not step.namespace:
            turn = None if step.source == "input" else turns.get(step.parent or "")
            turn = turns[step.id] = turn or builder.add("turn", _name(history, step), None, step.parent or "")
            if not turns_only:
                builder.work_from(step, turn)
            builder.end_at(turn, step)
    if cut_off and turns:
        last = [*turns.values()][-1]
        last.status, last.error = "cut_off", cut_off
    history.journal.use_spans(builder.spans)
    return [span for span in builder.spans if not span.is_timed]


def _name(history: History, step: Step) -> str:
    shape = history.shape_of(step)
    return step.agent_name or (shape.name if shape else "graph")


class _TreeBuilder:
    def __init__(self, history: History) -> None:
        self.spans: list[Span] = []
        self._history = history
        self._ids = count(1)

    def add(self, kind: Any, name: str, parent: Span | None, checkpoint_id: str, **fields: Any) -> Span:
        span = Span(id=0, kind=kind, name=name, checkpoint_id=checkpoint_id, is_timed=False, **fields)
        return self._adopt(span, parent)

    def _adopt(self, span: Span, parent: Span | None) -> Span:
        span.id, span.parent = next(self._ids), parent.id if parent else None
        self.spans.append(span)
        return span

    def end_at(self, graph: Span, step: Step) -> None:
        """As far as is known, a turn or a subgraph has got to this step."""
        if not self._history.led_to(step):
            status = status_of(self._history, step)
            graph.status = _ENDINGS.get(status.reason) or self._unfinished(step)
            graph.error = status.failure.summary if status.failure else None
            if graph.status == "cut_off":
                graph.error = self._history.cut_off[self._history.root_of(step).id]

    def _unfinished(self, step: Step) -> Status:
        history, root = self._history, self._history.root_of(step)
        if history.is_running and root is history.head():
            return "running"
        return "cut_off" if root.id in history.cut_off else "waiting"

    def work_from(self, step: Step, graph: Span) -> None:
        kinds: Any = Work | OutsideSpan
        recorded: list[Span] = sorted(self._history.journal.of(step.id, kinds), key=lambda one: one.started)
        tasks = [task for task in self._history.tasks(step) if task.node != START]
        nodes: list[Span] = [one for one in recorded if isinstance(one, NodeSpan)]
        for node in nodes:
            self._adopt(node, graph)
        timed = {Namespace(node.task).task_id for node in nodes}
        nodes += [self._node(step, task, graph) for task in tasks if task.id not in timed]
        calls = [one for one in recorded if isinstance(one, Servable)]
        for call in calls:
            self._adopt(call, _tool_around(call, calls) or _node_of(call, nodes) or graph)
        for steps in self._subgraphs(step):
            task = next((task for task in tasks if task.hosts(steps[0])), None)
            host = next((one for one in reversed(nodes) if task and one.task.endswith(task.id)), graph)
            tools = [
                one
                for one in calls
                if isinstance(one, ToolSpan) and one.ran_a_graph and one.parent == host.id
            ]
            name = steps[0].agent_name or steps[0].path[-1]
            inner = self.add(
                "graph", name, tools[0] if len(tools) == 1 else host, step.id, task=steps[0].namespace
            )
            for child in steps:
                self.work_from(child, inner)
                self.end_at(inner, child)

    def _node(self, step: Step, task: Task, graph: Span) -> Span:
        has_ended = task.finished or self._history.led_to(step)
        status = "error" if task.error else "ok" if has_ended else self._unfinished(step)
        namespace = Namespace(step.namespace).task(task.node, task.id)
        return self.add(
            "node", task.node, graph, step.id, task=namespace, node=task.node, status=status, error=task.error
        )

    def _subgraphs(self, step: Step) -> Iterator[list[Step]]:
        by_namespace = defaultdict(list)
        for child in self._history.children(step):
            by_namespace[child.namespace].append(child)
        yield from by_namespace.values()


def _holds(outer: Span, inner: Span) -> bool:
    return outer is not inner and outer.started <= inner.started <= outer.started + outer.seconds


def _tool_around(call: Servable, calls: list[Servable]) -> Span | None:
    tools = [one for one in calls if isinstance(one, ToolSpan) and one.place and _holds(one, call)]
    return next((one for one in reversed(tools) if one.place == call.place[: len(one.place)]), None)


def _node_of(call: Servable, nodes: list[Span]) -> Span | None:
    """Older records do not name a call's task. It is then known only if its node ran once."""
    same = [one for one in nodes if one.node == call.node]
    own = [one for one in same if Namespace(one.task).task_id == Namespace(call.task).task_id] or same
    likely = [one for one in own if not one.is_timed or _holds(one, call)]
    return likely[0] if len(likely) == 1 else None
