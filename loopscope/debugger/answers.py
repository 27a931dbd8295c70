"""Gets answers to the questions that they were meant for.

A waiting question takes its answer directly. LangGraph would give an answered one its old answer, so its
step is run again on a new branch, and the new answer is given when the same question comes.
"""

from collections.abc import Mapping, Sequence
from typing import Any

from langgraph.types import Interrupt

from loopscope.debugger.repeats import tool_warnings
from loopscope.debugger.ways import (
    Way,
    cut_off_warnings,
    finished_warning,
    retry_warnings,
    tasks_beside,
    way_again,
    way_on,
)
from loopscope.history.history import History
from loopscope.history.questions import NOT_RECORDED, Question, questions_at
from loopscope.history.tasks import Task
from loopscope.model.commands import StoredAnswer
from loopscope.model.errors import LoopscopeError
from loopscope.model.steps import Step
from loopscope.values.plain import plain

NOT_ASKED_AGAIN = "The run stopped before it asked the same question again, so your answer was not used."


def answers_by_id(asked: Sequence[Interrupt], value: Any) -> dict[str, Any]:
    """Always a map: a bare None would mean no answer, and a bare value is refused for several questions."""
    ids = list(dict.fromkeys(question.id for question in asked))  # a subgraph's @task is listed twice
    if not ids:
        raise LoopscopeError("Nothing is waiting for an answer here. Step or continue to an interrupt first.")
    if isinstance(value, Mapping) and value and set(value) <= set(ids):
        return dict(value)
    if len(ids) > 1:
        raise LoopscopeError(
            f"{len(ids)} interrupts are waiting. Answer with a dict keyed by their ids: {', '.join(ids)}."
        )
    return {ids[0]: value}


def _common_step(history: History, questions: Sequence[Question], default: Step) -> Step:
    """The innermost step that all the questions were asked from."""
    chains = [history.enclosing(question.step) for question in questions] or [[default]]
    return next((step for step in chains[0] if all(step in chain for chain in chains)), default)


class Delivery:
    """Answers on their way to the questions of one step."""

    def __init__(
        self,
        history: History,
        step: Step,
        answers: Mapping[str, Any],
        *,
        replay: bool,
    ) -> None:
        self._history = history
        shown = {question.key: question for question in questions_at(history, step)}
        if not answers or not answers.keys() <= shown.keys():
            raise LoopscopeError("That question is not asked at this step. Answer one that is shown.")
        self.undelivered = [(shown[key], answer) for key, answer in answers.items()]
        asked = [question for question, _ in self.undelivered]
        origin = _common_step(history, asked, step)
        self.way: Way = (way_on if all(one.waiting for one in asked) else way_again)(history, origin)
        # Those before the changed one are asked again too, and must be answered to get there.
        again = [*questions_at(history, self.way.step), *(() if self.way.step.owner else shown.values())]
        askers = {question.task.id for question in asked}
        answered = (one for one in again if one.answer is not NOT_RECORDED)
        self._earlier = [one for one in answered if replay or one.task.id in askers]

    def warnings(self) -> list[str]:
        """The finished tool calls that this repeats, and what it runs beyond the nodes that asked."""
        return [*self._other_work(), *tool_warnings(self._history, self.way)]

    def _other_work(self) -> list[str]:
        history, step = self._history, self.way.step
        if not self.way.afresh:
            tasks = [task for outer in history.enclosing(step) for task in history.tasks(outer)]
            failed = retry_warnings([task for task in tasks if not task.interrupts])
            return [*failed, *cut_off_warnings(history, step)]
        warnings = [*self.way.repeats(history), *retry_warnings(list(tasks_beside(history, step)))]
        asking = {id for question, _ in self.undelivered for id in self._task_ids(question)}
        beside = [task.node for task in history.tasks(step) if task.id not in asking]
        if beside and history.led_to(step):
            warnings.append(finished_warning(beside))
        if any(
            call.finished and not call.node and call.id not in asking
            for call in history.tasks_and_calls(step)
        ):
            warnings.append("The @task calls that finished at this step will run again on the new branch.")
        if warnings and self._to_repeat():
            warnings.append("The questions before this one get the answers that you gave them.")
        return warnings

    def next_round(self, root: Step) -> tuple[Step, dict[str, Any]]:
        """Where to resume, and the answers to give there by interrupt id. `root` is where the run now is."""
        if not self.way.afresh:
            answers = {question.key: answer for question, answer in self.undelivered}
            self.undelivered = []
            return self.way.step, answers
        given: list[tuple[Question, Any]] = []
        for asked in (question for question in questions_at(self._history, root) if question.waiting):
            if found := next((pair for pair in self.undelivered if self._is_same(pair[0], asked)), None):
                self.undelivered = [pair for pair in self.undelivered if pair is not found]
                given.append((asked, found[1]))
            elif old := next((one for one in self._to_repeat() if self._is_same(one, asked)), None):
                given.append((asked, self._stored_answer(old)))
        return _common_step(self._history, [asked for asked, _ in given], root), {q.key: a for q, a in given}

    def _to_repeat(self) -> list[Question]:
        return [
            old for old in self._earlier if any(self._comes_first(old, new) for new, _ in self.undelivered)
        ]

    def _is_same(self, old: Question, new: Question) -> bool:
        alike = old.value is NOT_RECORDED or plain(old.value) == plain(new.value)
        return alike and self._place(old) == self._place(new)

    def _place(self, question: Question) -> list[tuple[int, str] | int]:
        """Where a question is asked, in terms that hold on every branch."""
        chain = self._history.enclosing(question.step)
        paths = [question.task.path, *(task.path for task in self._hosts(question))]
        return [question.position, *zip((self._count(step) for step in chain), paths)]

    def _count(self, step: Step) -> int:
        """How many supersteps its subgraph had run."""
        earlier = self._history.ancestors(step) if step.owner else ()
        return sum(one.source == "loop" and one.owner == step.owner for one in earlier)

    def _hosts(self, question: Question) -> list[Task]:
        chain = self._history.enclosing(question.step)
        pairs = zip(chain, chain[1:])  # noqa: RUF007
        return [t for inner, outer in pairs for t in self._history.tasks_and_calls(outer) if t.hosts(inner)]

    def _task_ids(self, question: Question) -> list[str]:
        """The task that asked, and those that it ran inside."""
        history, path = self._history, question.task.path
        callers = [] if question.task.node else [t for t in history.tasks(question.step) if t.path in path]
        return [task.id for task in (question.task, *callers, *self._hosts(question))]

    def _comes_first(self, old: Question, new: Question) -> bool:
        """Whether `new` is asked only once `old` is answered. Questions side by side are independent."""
        if old.task.id == new.task.id:
            return old.position < new.position
        if old.step == new.step:  # two @task calls of one node, or tasks side by side
            return not old.task.node and old.task.path < new.task.path
        if old.task.id in self._task_ids(new) or new.task.id in self._task_ids(old):
            return True  # a node asked, and so did its subgraph, in an order that is not stored
        outer = self._history.enclosing
        return any(
            a.id < b.id and a.namespace == b.namespace for a in outer(old.step) for b in outer(new.step)
        )

    def _stored_answer(self, question: Question) -> StoredAnswer:
        """A Question holds the user's own types only as their fields, so the runtime reads it again."""
        address = self._history.address(question.step)
        return StoredAnswer(address, question.task.id, question.position)
