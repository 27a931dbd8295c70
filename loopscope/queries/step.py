"""What a step amounts to. The page and the command line each take the parts that they show."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from langchain_core.messages import BaseMessage

from loopscope.analysis.why import Explanation, reasons
from loopscope.history.history import History
from loopscope.history.status import added_messages
from loopscope.model.channels import START, is_state_key
from loopscope.model.journal import Output
from loopscope.model.namespaces import Namespace
from loopscope.model.spans import ModelSpan, NodeSpan, Span
from loopscope.model.steps import Step
from loopscope.values.messages import signature
from loopscope.values.plain import plain, same
from loopscope.values.snapshots import Snapshot


@dataclass(frozen=True)
class StepView:
    history: History
    step: Step

    @cached_property
    def state(self) -> Snapshot:
        return self.history.snapshot(self.step)

    @property
    def plain_state(self) -> Any:
        return plain({key: value for key, value in self.state.values.items() if key != START})

    @cached_property
    def ran(self) -> tuple[str, ...]:
        return self.history.ran(self.step)

    @property
    def ran_from(self) -> Step | None:
        """The step whose tasks made this one. None for an input, an edit or a rerun."""
        return self.history.parent(self.step) if self.ran else None

    @property
    def agent(self) -> str | None:
        """The name of the subgraph that it is in, if that has one."""
        journal, step = self.history.journal, self.step
        tasks = (task for id in (step.id, step.parent) for task in journal.of(id, NodeSpan))
        graph = next((journal.spans.get(task.parent or 0) for task in tasks), None)
        owner = self.history.owner(step)  # a subgraph with no name inherits its agent's in the metadata
        stored = None if owner and owner.agent_name == step.agent_name else step.agent_name
        name = graph.name if graph and graph.kind == "graph" and graph.is_timed else stored
        return None if name == "LangGraph" else name

    @cached_property
    def _before(self) -> Snapshot:
        parent = self.history.parent(self.step)
        return self.history.snapshot(parent) if parent else Snapshot()

    @property
    def added(self) -> list[BaseMessage]:
        return added_messages(self.history, self.step)

    @property
    def removed(self) -> list[BaseMessage]:
        before, now = self._before.messages, self.state.messages
        if self.state.problem or now[: len(before)] == before:
            return []
        kept = {message.id or signature(message) for message in now}
        return [message for message in before if (message.id or signature(message)) not in kept]

    @property
    def changed(self) -> dict[str, Any]:
        """The keys that hold no messages, and have a new value."""
        before, state = self._before.values, self.state
        others = ((key, value) for key, value in state.values.items() if key not in state.message_lists)
        return {key: value for key, value in others if key not in before or not same(before[key], value)}

    @property
    def wrote(self) -> dict[str, list[str]]:
        """The nodes that wrote each key."""
        writers = defaultdict(list)
        for task in self.history.tasks(self.ran_from) if self.ran_from else ():
            for key in task.keys:
                writers[key].append(task.node)
        return dict(writers)

    @property
    def why(self) -> list[Explanation]:
        return [] if self.state.problem else reasons(self.history, self.step)

    @property
    def calls(self) -> list[ModelSpan]:
        return self.history.journal.of(self.ran_from.id, ModelSpan) if self.ran_from else []


def output_from(history: History, *steps: Step | None) -> Iterator[tuple[Output, int]]:
    """What the tasks of these steps printed, each piece with the number of the attempt that wrote it."""
    restarts = Counter[str]()
    for record in (one for step in steps if step for one in history.journal.of(step.id, Output)):
        if record.kind == "attempt":
            restarts[record.task_id] += 1
        else:
            yield record, restarts[record.task_id] + 1


def around_a_span(history: History, span: Span) -> tuple[Any, Any]:
    """The input and output of one that was not recorded with them, as far as the steps tell."""
    if span.kind == "node":
        step, task_id = history.step(span.checkpoint_id), Namespace(span.task).task_id
        writes = [
            (key, value) for id, key, value in history.writes(step) if id == task_id and is_state_key(key)
        ]
        return {"state": StepView(history, step).plain_state}, plain(dict(writes)) if writes else None
    if span.kind == "graph":
        steps = [
            one for one in history.children(history.step(span.checkpoint_id)) if one.namespace == span.task
        ]
    else:
        steps = [
            one for one in history.order if not one.namespace and (one.parent or "") == span.checkpoint_id
        ]
        steps = [one for one in steps if one.source == "input"][:1] or steps[:1]
    if not steps:
        return None, None
    last = steps[0]
    while after := history.led_to(last):
        last = after
    return {"input": plain(history.snapshot(steps[0]).values.get(START))}, {
        "state": StepView(history, last).plain_state
    }
