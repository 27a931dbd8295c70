"""The questions that `interrupt()` asked from a step, each with its own answer.

LangGraph keeps a task's answers in a list, but only its newest question. The earlier ones come from
the journal. It also stores a subgraph's question again on each task around it, and leaves all of
these in place once they are answered.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from enum import Enum
from typing import Any

from langgraph.types import Interrupt

from loopscope.compat.releases import interrupt_id, response_schema
from loopscope.history.history import History
from loopscope.history.tasks import Task
from loopscope.model.journal import Asked
from loopscope.model.namespaces import Namespace
from loopscope.model.steps import Step


class Missing(Enum):
    NOT_RECORDED = "not recorded"


NOT_RECORDED = Missing.NOT_RECORDED


@dataclass(frozen=True)
class Question:
    step: Step  # in a subgraph, the subgraph's own step
    task: Task
    position: int  # how many of the task's questions came before it
    value: Any  # may be NOT_RECORDED, as may the answer
    answer: Any = NOT_RECORDED
    waiting: bool = False
    interrupt_id: str | None = None  # known only for a task's newest question
    schema: Any = None  # the JSON Schema of its answer, if it has one

    @property
    def key(self) -> str:
        return self.interrupt_id or f"{self.task.id}:{self.position}"


def questions_at(history: History, step: Step) -> list[Question]:
    """Those of the step's own tasks, and of the subgraphs that they ran."""
    tasks = [task for task in history.tasks_and_calls(step) if task.interrupts]
    inner = _ids_asked_inside(history, step) if tasks else set()
    found: list[Question] = []
    for task in tasks:
        calls = [
            other
            for other in tasks
            if not other.node and (len(other.path) > len(task.path) or (task.node and not other.path))
        ]
        passed_up = inner | {one.id for call in calls for one in call.interrupts}
        own = [one for one in task.interrupts if one.id not in passed_up]
        found += _of_task(history, step, task, own)
        for head in history.child_heads(step):
            if task.hosts(head):
                steps = [child for child in history.branch(head) if child.owner == step.id]
                found += [question for child in steps for question in questions_at(history, child)]
    return found


def _ids_asked_inside(history: History, step: Step) -> set[str]:
    tasks = (task for child in history.children(step) for task in history.tasks_and_calls(child))
    return {one.id for task in tasks for one in task.interrupts}


def _of_task(history: History, step: Step, task: Task, newest: list[Interrupt]) -> Iterator[Question]:
    journal, answers = history.journal, dict(enumerate(task.answers))
    recorded = {one.position: one for one in journal.of(step.id, Asked) if one.task_id == task.id}
    is_over = task.finished or history.led_to(step) is not None
    last = len(answers)
    if newest:
        last = max(recorded) if recorded else _position_by_id(step, task, newest[0], is_over)
    for position in range(last):
        asked = recorded.get(position)
        value = journal.item(asked.question) if asked else NOT_RECORDED
        schema = journal.item(asked.schema) if asked and asked.schema is not None else None
        yield Question(step, task, position, value, answers.get(position, NOT_RECORDED), schema=schema)
    for one in newest:
        waiting = not is_over and last not in answers
        answer = answers.get(last, NOT_RECORDED)
        yield Question(step, task, last, one.value, answer, waiting, one.id, response_schema(one))


def _position_by_id(step: Step, task: Task, newest: Interrupt, is_over: bool) -> int:
    """For a thread with no journal, whose saver may also have missed the task's last answer."""
    count = len(task.answers)
    namespace = Namespace(step.namespace).task(task.node, task.id)
    for position in range(1, count + 1):
        if newest.id == interrupt_id(namespace, position):
            return position
    # Older releases give all of a task's questions the first one's id.
    return 0 if count == 1 and (is_over or task.error) else count
