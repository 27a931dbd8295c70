"""The questions that `interrupt()` asked from a step, each with its own answer.

LangGraph keeps every answer that a task was given, but only its newest question. The earlier ones come
from the journal. It also stores a subgraph's question again on each task around it, and leaves all of
these in place once they are answered.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from enum import Enum
from typing import Any

from langgraph.types import Interrupt

from loopscope.history.journal import Asked
from loopscope.history.steps import Step, Task
from loopscope.history.thread import History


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

    @property
    def key(self) -> str:
        return self.interrupt_id or f"{self.task.id}:{self.position}"


def questions_at(history: History, step: Step) -> list[Question]:
    """Those of the step's own tasks, and of the subgraphs that they ran."""
    tasks = [task for task in history.tasks_and_calls(step) if task.interrupts]
    inner = _ids_asked_inside(history, step) if tasks else set()
    found: list[Question] = []
    for task in tasks:
        calls = [other for other in tasks if len(other.path) > len(task.path) and not other.node]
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
    journal, count = history.journal, len(task.answers)
    recorded = {one.position: one.question for one in journal.of(step.id, Asked) if one.task_id == task.id}
    took_the_answer = count not in recorded if recorded else bool(count and task.error)
    waiting = not (task.finished or history.outcome(step) or took_the_answer)
    earlier = max(count - 1, 0) if newest and not waiting else count
    for position in range(earlier):
        value = journal.item(recorded[position]) if position in recorded else NOT_RECORDED
        yield Question(step, task, position, value, task.answers[position])
    for one in newest:
        answer = task.answers[earlier] if earlier < count else NOT_RECORDED
        yield Question(step, task, earlier, one.value, answer, waiting, one.id)
