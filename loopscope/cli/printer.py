"""Prints steps and findings, as text or as JSON Lines."""

from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

from langchain_core.messages import BaseMessage

from loopscope.analysis.finding import finding_data
from loopscope.cli.output import Output, finding_line
from loopscope.history.history import History
from loopscope.history.status import Status, status_of
from loopscope.model.channels import END, START
from loopscope.model.steps import Step
from loopscope.model.summary import RunOutcome
from loopscope.queries.step import StepView, output_from
from loopscope.recordings.findings import findings_of
from loopscope.values.messages import message_lists, one_line, role_of
from loopscope.values.plain import plain, shorten, to_json

_WIDTH, _MOST_REMOVED = 300, 10


class Printer(Output):
    def emit(self, data: Any, lines: Sequence[str]) -> None:
        super().emit(plain(data), lines)

    def step(self, history: History, step: Step) -> None:
        view = StepView(history, step)
        state, added, removed, why = view.state, view.added, view.removed, view.why
        changed = self.hider.hide(plain(view.changed))
        lines = [
            f"step {step.number}  {''.join(f'{node} > ' for node in _places(history, step))}{_made_by(view)}",
            *self._removed(removed),
            *(f"  {role_of(message):6} {shorten(self._line_of(message), _WIDTH)}" for message in added),
            *(f"  {key} = {shorten(to_json(value), _WIDTH)}" for key, value in changed.items()),
            *(f"  -> {'end' if reason.node == END else reason.node}: {reason.text}" for reason in why),
            *([f"  {state.problem}"] if state.problem else []),
        ]
        data = {
            "step": step.number,
            "checkpoint_id": step.id,
            "parent_id": step.parent,
            "path": step.path,
            "agent": view.agent,
            "ran": [node for node in view.ran if node != START],
            "next": state.next,
            "messages": added,
            "removed": removed,
            "changed": changed,
            "why": [{"node": reason.node, "kind": reason.kind, "text": reason.text} for reason in why],
            "output": _output(history, view.ran_from),
            **({"problem": state.problem} if state.problem else {}),
        }
        self.emit(data, ["  " * len(step.path) + line for line in lines])

    def _removed(self, messages: list[BaseMessage]) -> list[str]:
        shown, more = messages[:_MOST_REMOVED], len(messages) - _MOST_REMOVED
        lines = [f"  removed {role_of(one)}: {shorten(self._line_of(one), _WIDTH // 3)}" for one in shown]
        return lines + [f"  removed {more:,} more"] * (more > 0)

    def _line_of(self, message: BaseMessage) -> str:
        """In a line of text, a number that is a password could not be told from any other."""
        calls = self.hider.hide(plain(getattr(message, "tool_calls", [])))
        return one_line(message.model_copy(update={"tool_calls": calls}) if calls else message)

    def ending(
        self,
        reason: str,
        history: History,
        step: Step,
        status: Status,
        values: Any,
        findings: Sequence[dict[str, Any]],
        incomplete: str = "",
    ) -> None:
        failure, lines = status.failure, [f"{reason} (thread {history.thread_id})"]
        if failure:
            frames = [frame for frame in failure.frames if frame["user"]]
            lines += [f"  {f['file']}, line {f['line']}, in {f['function']}: {f['code']}" for f in frames]
            lines += [
                f"  {failure.summary}",
                *([f"  {failure.hint}"] if failure.hint else []),
            ]
        lines += [f"  asks: {shorten(to_json(one.value), 1000)}" for one in status.interrupts]
        lines += [f"  {note}" for note in (status.unknown, incomplete) if note]
        data = {
            "reason": reason,
            "thread_id": history.thread_id,
            "checkpoint_id": step.id,
            "next": history.next(step),
            **({"unknown_next": status.unknown} if status.unknown else {}),
            **({"incomplete": incomplete} if incomplete else {}),
            "values": {**values, **message_lists(values)} if isinstance(values, dict) else values,
            "interrupts": [{"id": one.id, "value": one.value} for one in status.interrupts],
            "error": failure and failure.summary,
            "failure": failure and asdict(failure),
            "output": _output(history, None if history.led_to(step) else step),
            "findings": findings,
        }
        self.emit(data, lines + list(map(finding_line, findings)))


def _places(history: History, step: Step) -> list[str]:
    """The nodes around a step. Several sub-agents may run in one node, so each has its name too."""
    places = list(step.path)
    for inner in history.enclosing(step)[:-1]:
        if (name := StepView(history, inner).agent) not in (None, inner.path[-1]):
            places[len(inner.path) - 1] += f" ({name})"
    return places


def _made_by(view: StepView) -> str:
    if view.step.source != "loop":
        return {"update": "edit", "fork": "rerun"}.get(view.step.source, view.step.source)
    return ", ".join(node for node in view.ran if node != START) or (
        "input" if view.ran else "(nodes unknown)"
    )


def _output(history: History, ran_from: Step | None) -> list[dict[str, str]]:
    return [
        {"node": one.node, "kind": one.kind, "text": one.text} for one, _ in output_from(history, ran_from)
    ]


def print_thread(history: History, outcome: RunOutcome, as_json: bool) -> None:
    printer, head, findings = Printer(as_json), history.head(), findings_of(history)
    for step in history.order:  # a password may get its name only after a step that quotes it
        printer.hider.learn(plain([{key: value} for _, key, value in history.writes(step)]))
    for step in filter(history.is_shown, history.order):
        printer.step(history, step)
        findings.new_at(step)  # while its state is still at hand
    status, values = status_of(history, head), history.snapshot(head).values
    found = list(map(finding_data, findings.at(head)))
    found += _found_only_with_the_graph(history, outcome.findings or [], found)
    printer.ending(status.reason, history, head, status, values, found, outcome.incomplete)


def _found_only_with_the_graph(
    history: History, stored: list[dict[str, Any]], found: list[dict[str, Any]]
) -> list[dict[str, Any]]:
    """A run keeps the findings of all its branches from when its graph was loaded."""
    branch, known = set(history.ancestors(history.head())), {(one["code"], one["node"]) for one in found}
    here = {step.id for step in history.order if history.root_of(step) in branch}
    return [one for one in stored if one["checkpoint_id"] in here and (one["code"], one["node"]) not in known]
