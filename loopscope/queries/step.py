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
from loopscope.model.channels import END, PREVIOUS, START, is_a_hook
from loopscope.model.journal import Output
from loopscope.model.spans import ModelSpan, NodeSpan, ToolSpan
from loopscope.model.steps import Step
from loopscope.values.messages import messages_within, signature
from loopscope.values.plain import same
from loopscope.values.snapshots import Snapshot


@dataclass(frozen=True)
class StepView:
    history: History
    step: Step

    @cached_property
    def state(self) -> Snapshot:
        return self.history.snapshot(self.step)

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
    def entrypoint_messages(self) -> list[BaseMessage]:
        """An @entrypoint has no key for its conversation. It is in what goes in, is kept and comes out."""
        values = self.state.values
        kept = messages_within(values.get(PREVIOUS)) or messages_within(values.get(END))
        if START in values and self.state.next:
            return kept + messages_within(values[START])
        has_the_question = any(message.type == "human" for message in kept)
        return kept if has_the_question else messages_within(self._before.values.get(START)) + kept

    @property
    def tools(self) -> list[str]:
        """The names of those that were called. Where calls were not recorded, their results tell."""
        journal = self.history.journal
        if self.ran_from is None or journal.has_all_calls_from(self.ran_from.id):
            return [call.name for call in journal.of(self.ran_from.id, ToolSpan)] if self.ran_from else []
        return [message.name for message in self.added if message.type == "tool" and message.name]

    @property
    def is_idle(self) -> bool:
        """Only hooks of middleware ran, and they changed nothing."""
        if not (self.ran and all(map(is_a_hook, self.ran))) or self.state.problem:
            return False
        return not self.changed and self.state.messages == self._before.messages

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
