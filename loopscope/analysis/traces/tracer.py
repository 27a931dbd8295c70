"""Reads a trace out of a run's history."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from loopscope.analysis.cost import unknown_calls
from loopscope.analysis.finding import Finding, faults_among
from loopscope.analysis.findings import Findings
from loopscope.analysis.traces.calls import CallReader
from loopscope.analysis.traces.forms import Forms, value_of
from loopscope.analysis.traces.generated import Period
from loopscope.analysis.traces.trace import Failed, Found, OnlyListed, Question, Subgraph, TraceStep, Write
from loopscope.history import questions
from loopscope.history.history import History
from loopscope.history.status import status_of
from loopscope.history.tasks import Task
from loopscope.model.channels import RESUME, START
from loopscope.model.steps import Step
from loopscope.stores.checkpoints.catalog import time_of
from loopscope.values.messages import as_messages
from loopscope.values.snapshots import Snapshot

_UNFINISHED_SECONDS = 300


class Tracer:
    """Owns the forms of one history's values, so that steps share their messages."""

    def __init__(self, history: History, findings: Findings | None = None) -> None:
        self.forms = Forms()
        self.calls = CallReader(history.journal, self.forms)
        self._history = history
        self._findings = findings or Findings(history)

    def branch(self, tip: Step) -> list[TraceStep]:
        """Up to a step, with the work that was begun there and has not led on."""
        history = self._history
        shown = [step for step in history.branch(tip) if step.owner == tip.owner and history.is_shown(step)]
        steps = [one for step in shown for one in self._leading_to(step)]
        return [*steps, *filter(None, [None if history.led_to(tip) else self.unfinished(tip)])]

    def _leading_to(self, step: Step) -> Iterator[TraceStep]:
        history, parent = self._history, self._history.parent(step)
        if parent and parent.source == "input" and parent.owner == step.owner:
            left = history.parent(parent)  # a new input drops the tasks that had failed or asked
            if (
                left
                and left.owner == step.owner
                and not history.led_to(left)
                and (stuck := self.unfinished(left))
            ):
                yield stuck
        if step.source != "fork" or parent is None:
            yield replace(self.step(step), findings=[] if step.namespace else self.new_faults(step))

    def new_faults(self, step: Step) -> list[Found]:
        return _faults(self._findings.new_at(step))

    def step(self, step: Step) -> TraceStep:
        """What led to a step that is shown, without its findings."""
        history, parent = self._history, self._history.parent(step)
        if parent is None or parent.owner != step.owner or step.source == "input":
            traced = TraceStep(step.number, "start")
            if step.source == "input":  # its input was refused, or not taken in yet
                traced.by, traced.input = "input", self.forms.write(self._snapshot(step).values.get(START))
        elif step.source == "update":
            traced = TraceStep(step.number, "edit")
        elif parent.source == "input" and history.ran(step) in ((START,), ()):
            given = self.forms.write(self._snapshot(parent).values.get(START))
            traced = TraceStep(step.number, "input", given)
            if not step.namespace:  # of the start's router. A subgraph's count as those of the node around it
                self._add_calls(traced, parent)
        else:
            traced = self._work(parent)
        state = self._snapshot(step)
        traced.step, traced.checkpoint_id, traced.next = step.number, step.id, list(state.next)
        traced.state = {key: self.forms.write(value) for key, value in state.values.items() if key != START}
        traced.unwritten = [key for key in traced.state if key not in state.versions]
        traced.sent = [self.forms.write(send.arg) for send in state.sends]
        if traced.by == "input" and type(traced.input) is dict:
            traced.input = {
                key: self._as_stored(one, traced.state.get(key)) for key, one in traced.input.items()
            }
        if state.problem:
            traced.unknown.append("state")
        return traced

    def _as_stored(self, given: Any, stored: Any) -> Any:
        """Messages that were given in a short form, and that the graph has made whole, are kept once."""
        if not (
            isinstance(given, list)
            and isinstance(stored, list)
            and (messages := as_messages(value_of(given)))
        ):
            return given
        whole = self.forms.write(messages)
        return whole if all(any(one is other for other in stored) for one in whole) else given

    def unfinished(self, step: Step) -> TraceStep | None:
        """The work that began at a step and failed, waits or was stopped. None if none began."""
        history, status = self._history, status_of(self._history, step)
        traced = self._work(step, is_finished=False)
        if failure := status.failure:
            raised = [task.node for task in history.tasks(step) if task.raised]
            node = next(iter([*raised, *failure.nodes, *traced.ran]), "")
            traced.error = Failed(node, failure.kind, failure.message)
        if not (traced.error or traced.calls or traced.graphs or traced.questions):
            return None
        if not step.namespace:
            known = set(self._findings.up_to(step))
            traced.findings = _faults([one for one in self._findings.at(step) if one not in known])
        return traced

    def _snapshot(self, step: Step) -> Snapshot:
        state = self._history.snapshot(step)
        is_enough = state.problem or not self._history.names_classes()
        return state if is_enough else self._history.with_classes(step)[0]

    def _work(self, step: Step, *, is_finished: bool = True) -> TraceStep:
        history = self._history
        traced = TraceStep(step.number + 1, ran=list(history.next(step)), checkpoint_id=step.id)
        traced.unknown = [*unknown_calls(history, step)]
        self._add_calls(traced, step)
        tasks = history.tasks(step)
        heads = sorted(history.child_heads(step), key=lambda head: _position_of_host(head, tasks))
        traced.graphs = [Subgraph(head.path[len(step.path)], self.branch(head)) for head in heads]
        if any(task.interrupts for task in history.tasks_and_calls(step)):
            traced.questions = [question for _, question in self.questions_of(step)]
        if len(tasks) > 1:
            traced.wrote = self._writes(step, tasks, least=2 if is_finished else 1)
            for task in tasks:
                traced.routes.setdefault(task.node, []).extend(one.target for one in task.triggers)
        return traced

    def _add_calls(self, traced: TraceStep, made_from: Step) -> None:
        traced.calls, traced.readings = self.calls.from_step(made_from.id), self.calls.readings(made_from.id)
        traced.unrecorded = self.calls.unrecorded(made_from.id)

    def questions_of(self, step: Step) -> list[tuple[questions.Question, Question]]:
        """Those of the step's own tasks."""
        asked = [one for one in questions.questions_at(self._history, step) if one.step == step]
        askers = list(dict.fromkeys(one.task.id for one in asked))
        writes = self._history.with_classes(step)[1] if asked else []
        answers = {task: value for task, key, value in writes if key == RESUME}
        return [
            (
                one,
                Question(
                    one.task.node,
                    self._known(one.value),
                    self._answer(one, answers),
                    askers.index(one.task.id),
                ),
            )
            for one in asked
        ]

    def _known(self, value: Any) -> Any:
        return None if value is questions.NOT_RECORDED else self.forms.write(value)

    def _answer(self, question: questions.Question, answers: dict[str, Any]) -> list[Any]:
        given = answers.get(question.task.id) or []
        return [self.forms.write(answer) for answer in given[question.position : question.position + 1]]

    def _writes(self, step: Step, tasks: list[Task], least: int) -> list[Write]:
        """With the values of each key that has at least so many writers. The next state shows the others."""
        writers = Counter(key for task in tasks for key in task.keys)
        stored = self._history.with_classes(step)[1] if max(writers.values(), default=0) >= least else []
        values: dict[tuple[str, str], list[Any]] = {}
        for task_id, key, value in stored:
            if writers[key] >= least:
                values.setdefault((task_id, key), []).append(self.forms.write(value))
        return [Write(task.node, key, values.get((task.id, key), [])) for task in tasks for key in task.keys]


def _faults(findings: list[Finding]) -> list[Found]:
    faults = faults_among(findings)
    return [(Found if one.fails_a_replay else OnlyListed)(one.code, one.message, one.node) for one in faults]


def _position_of_host(head: Step, tasks: list[Task]) -> int:
    return next((position for position, task in enumerate(tasks) if task.hosts(head)), len(tasks))


def period_of(history: History, tip: Step) -> Period:
    """When a branch ran. Work that has not led to a checkpoint is allowed a few minutes."""
    times = (time_of(step.id) for step in (history.branch(tip)[0], tip))
    start, end = (time.timestamp() if time else 0.0 for time in times)
    return start, end + (_UNFINISHED_SECONDS if history.next(tip) else 0)
