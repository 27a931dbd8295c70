"""Prints steps and findings, as text or as JSON Lines."""

import json
import re
import sys
from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

from langchain_core.messages import BaseMessage

from loopscope.analysis.finding import Finding, finding_data
from loopscope.analysis.why import reasons
from loopscope.history.status import Status, added_messages
from loopscope.history.thread import History
from loopscope.privacy.policy import Hider
from loopscope.records.channels import END, START
from loopscope.records.journal import Output
from loopscope.records.steps import Step
from loopscope.values.messages import message_lists, one_line, role_of
from loopscope.values.plain import plain, same, shorten, to_json

_WIDTH = 300
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


class Printer:
    def __init__(self, as_json: bool) -> None:
        self.as_json = as_json
        self._hider = Hider()
        self._out = sys.stdout  # kept, because the graph's own prints may be sent elsewhere

    def emit(self, data: dict[str, Any], lines: Sequence[str]) -> None:
        data = self._hider.hide(plain(data))  # first, because the lines quote it without its names
        # A tool's output must not be able to move the terminal's cursor or change its title.
        text = json.dumps(data) if self.as_json else _CONTROL.sub(" ", self._hider.hide("\n".join(lines)))
        encoding = self._out.encoding or "utf-8"
        print(text.encode(encoding, "backslashreplace").decode(encoding), file=self._out, flush=True)

    def step(self, history: History, step: Step) -> None:
        state, parent = history.snapshot(step), history.parent(step)
        before = history.snapshot(parent).values if parent else {}
        ran = [node for node in history.ran(step) if node != START]
        added = added_messages(history, step)
        changed = {
            key: value
            for key, value in state.values.items()
            if key not in state.message_lists and (key not in before or not same(before[key], value))
        }
        hidden = self._hider.hide(plain(changed))
        why = [] if state.problem else reasons(history, step)
        lines = [
            f"step {step.number}  {''.join(f'{node} > ' for node in step.path)}{_made_by(history, step)}",
            *(f"  {role_of(message):6} {shorten(self._line_of(message), _WIDTH)}" for message in added),
            *(f"  {key} = {shorten(to_json(value), _WIDTH)}" for key, value in hidden.items()),
            *(f"  -> {'end' if reason.node == END else reason.node}: {reason.text}" for reason in why),
            *([f"  {state.problem}"] if state.problem else []),
        ]
        data = {
            "step": step.number,
            "checkpoint_id": step.id,
            "parent_id": step.parent,
            "path": step.path,
            "ran": ran,
            "next": state.next,
            "messages": added,
            "changed": hidden,
            "why": [{"node": reason.node, "kind": reason.kind, "text": reason.text} for reason in why],
            "output": _output(history, parent if history.ran(step) else None),
            **({"problem": state.problem} if state.problem else {}),
        }
        self.emit(data, ["  " * len(step.path) + line for line in lines])

    def _line_of(self, message: BaseMessage) -> str:
        """In a line of text, a number that is a password could not be told from any other."""
        calls = self._hider.hide(plain(getattr(message, "tool_calls", [])))
        return one_line(message.model_copy(update={"tool_calls": calls}) if calls else message)

    def ending(
        self,
        reason: str,
        history: History,
        step: Step,
        status: Status,
        values: Any,
        findings: Sequence[Finding],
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
            "findings": [finding_data(finding) for finding in findings],
        }
        self.emit(data, lines + [finding_line(finding, _place_of(finding)) for finding in findings])


def _made_by(history: History, step: Step) -> str:
    if step.source != "loop":
        return {"update": "edit", "fork": "rerun"}.get(step.source, step.source)
    ran = history.ran(step)
    return ", ".join(node for node in ran if node != START) or ("input" if ran else "(nodes unknown)")


def _place_of(finding: Finding) -> str:
    return f"step {finding.step}" + (f" of {' > '.join(finding.path)}" if finding.path else "")


def _output(history: History, ran_from: Step | None) -> list[dict[str, str]]:
    pieces = history.journal.of(ran_from.id, Output) if ran_from else []
    return [{"node": one.node, "kind": one.kind, "text": one.text} for one in pieces if one.kind != "attempt"]


def finding_line(finding: Finding, place: str) -> str:
    mark = "note: " if finding.level == "note" else ""
    source = f"\n  {finding.file}, line {finding.line}" if finding.file else ""
    return f"{mark}{finding.code} at {place}: {finding.message}{source}\n  Fix: {finding.fix}"
