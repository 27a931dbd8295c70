"""A run as an append-only list of entries. The browser holds a copy, and scrubs through it on its own."""

import json
import time
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import asdict
from typing import Any, cast

from langgraph.types import Send

from loopscope.analysis.checks.mutation import keys_changed_in_place
from loopscope.analysis.cost import unknown_calls
from loopscope.analysis.finding import finding_data
from loopscope.analysis.findings import Findings
from loopscope.debugger.events import StepChanged, StepSettled
from loopscope.diagram.trail import scope_of, transitions
from loopscope.history.branches import forks_off, name_from, tried_at
from loopscope.history.budget import steps_left
from loopscope.history.history import History
from loopscope.history.questions import NOT_RECORDED, Question, questions_at
from loopscope.history.status import status_of
from loopscope.model.channels import END, PREVIOUS, START
from loopscope.model.journal import Failure, Tried
from loopscope.model.outcomes import NOT_MADE
from loopscope.model.ranges import Ranges, pack
from loopscope.model.spans import ModelSpan
from loopscope.model.steps import Step
from loopscope.queries.step import StepView, output_from
from loopscope.sessions.pool import Pool
from loopscope.sessions.protocol import Details, Entry, QuestionView, Stored
from loopscope.sessions.span_log import SpanLog
from loopscope.stores.own.runs import RunInfo
from loopscope.values.messages import call_text
from loopscope.values.plain import shorten, to_json


class Log:
    """A later entry for a step adds to an earlier one: first its place in the tree, then its details."""

    def __init__(self, history: History, findings: Findings, info: RunInfo, limit: int | None) -> None:
        self.history = history
        self.pool = Pool()
        self.entries: list[Entry] = []
        self.spans = SpanLog(history, info, self.pool)
        self.observed: dict[str, dict[tuple[str, str], None]] = defaultdict(dict)
        self.waiting: dict[str, Step] = {}  # placed, with details still to come
        self._findings = findings
        self._limit = limit
        self._placed = 0
        self._outdated: set[str] = set()
        self._details: dict[str, dict[str, Any]] = {}
        self._left: dict[str, int] = {}
        self._finding_items: dict[Any, int] = {}
        self._locals_items: dict[str, int] = {}
        self._output_items: dict[str, list[int]] = defaultdict(list)

    @property
    def progress(self) -> tuple[int, int] | None:
        """How many steps are described and how many there are, while there is work left."""
        has_work = self.waiting or self.pool.unrendered or self.spans.is_behind
        return (self._placed - len(self.waiting), self._placed) if has_work else None

    def take(self, events: Iterable[StepSettled | StepChanged]) -> None:
        for event in events:
            step = event.step
            if isinstance(event, StepChanged):
                self._outdated.add(step.id)
                self._revisit(step)
            elif self.history.is_shown(step):
                self._placed += 1
                self.waiting[step.id] = step
                self.entries.append(self._position(step))
                # What a step amounts to changes once the run has gone on from it.
                for earlier in (self._shown_parent(step), *self.history.enclosing(step)[1:]):
                    self._revisit(earlier)

    def _revisit(self, step: Step | None) -> None:
        if step and step.id in self._details:
            self.waiting[step.id] = step

    def describe(self, wanted: str | None = None, seconds: float = float("inf")) -> None:
        """Add details: of the wanted step at once, then oldest first until the time is up."""
        deadline = time.monotonic() + seconds
        if wanted in self.waiting and wanted not in self._details and len(self.waiting) > 8:
            step = self.waiting[wanted or ""]
            self._describe(step)
            if parent := self._shown_parent(step):
                self._describe(parent)
            deadline = 0 if seconds < float("inf") else deadline
        for step in list(self.waiting.values()):
            if time.monotonic() > deadline:
                break
            self._describe(step, whole=True)
            del self.waiting[step.id]
        if not self.waiting:
            self.spans.describe(deadline)
        self.pool.render(deadline)

    def _shown_parent(self, step: Step) -> Step | None:
        earlier = self.history.ancestors(self.history.parent(step))
        parent = next(filter(self.history.is_shown, earlier), None)
        return parent if parent and parent.owner == step.owner else None

    def _position(self, step: Step) -> Entry:
        parent, stored_parent = self._shown_parent(step), self.history.parent(step)
        hidden_input = stored_parent is not None and not self.history.is_shown(stored_parent)
        return {
            "id": step.id,
            "parent": parent.id if parent else None,
            "owner": step.owner,
            "namespace": step.namespace,
            "path": step.path,
            "number": step.number,
            "source": "input" if hidden_input else step.source,
            "forks": forks_off(self.history, stored_parent if stored_parent and hidden_input else step),
        }

    def _describe(self, step: Step, *, whole: bool = False) -> None:
        """Findings and the budget depend on every earlier step, so a step shown early gets them later."""
        known = self._details.setdefault(step.id, {})
        details = self._outcome(step)
        details.update(self._branch(step))
        if not known or step.id in self._outdated or known["unknown_next"]:
            details.update(self._facts(step))
            self._outdated.discard(step.id)
        if whole:
            details["findings"] = pack(map(self._finding, self._findings.at(step)))
            details["remaining"] = self._remaining(step)
        if changed := {key: value for key, value in details.items() if known.get(key, self) != value}:
            known.update(changed)
            self.entries.append(cast(Entry, {"id": step.id, **changed}))

    def _facts(self, step: Step) -> Details:
        history, pool, view = self.history, self.pool, StepView(self.history, step)
        state, scope, edges = view.state, scope_of(history, step), transitions(history, step)
        self.observed[scope].update(dict.fromkeys(edges))
        values: dict[str, Stored] = {
            key: {"messages": pool.messages(state.message_lists[key])}
            if key in state.message_lists
            else pool.stored(value, key)
            for key, value in state.values.items()
        }
        is_an_entrypoint = state.values.keys() <= {START, END, PREVIOUS}
        return {
            "scope": scope,
            "agent": step.agent_name,
            "ran": view.ran,
            "next": state.next,
            "sends": [_send_label(send) for send in state.sends],
            "edges": edges,
            "values": values,
            "conversation": state.messages_key,
            "exchanged": pool.messages(view.entrypoint_messages) if is_an_entrypoint else None,
            "tools": view.tools,
            "idle": view.is_idle,
            "wrote": view.wrote,
            "in_place": keys_changed_in_place(history, step),
            "problem": state.problem,
            "why": [pool.value(asdict(reason)) for reason in view.why],
            "calls": self._calls(view.calls),
        }

    def _outcome(self, step: Step) -> Details:
        status = status_of(self.history, step)
        unfinished = self.history.led_to(step) is None
        return {
            "status": status.reason,
            "unknown_next": status.unknown,
            "questions": list(map(self._question, questions_at(self.history, step))),
            "interrupts": [{"id": one.id, "value": self.pool.value(one.value)} for one in status.interrupts],
            "answers": [self.pool.value(one) for task in self.history.tasks(step) for one in task.answers],
            **self._failure(status.failure),
            "output": self._output(step),
            "attempts": self._calls(self.history.journal.of(step.id, ModelSpan)) if unfinished else [],
            "unrecorded": "calls" in unknown_calls(self.history, step),
            "done": [task.node for task in self.history.tasks(step) if task.finished] if unfinished else [],
        }

    def _branch(self, step: Step) -> Details:
        journal, entry = self.history.journal, Details()
        if name := name_from(self.history, step):
            entry["branch"] = name
        if journal.of(step.id, Tried):
            tried = tried_at(self.history, step)
            entry["tried"] = [journal.item(one.request) | {"node": one.node} for one in tried]
        return entry

    def _failure(self, failure: Failure | None) -> Details:
        if failure is None:
            return {"failure": None, "locals": None}
        data = asdict(failure)
        variables = [frame.pop("locals", None) for frame in data["frames"]]
        if (key := json.dumps(variables)) not in self._locals_items:
            self._locals_items[key] = self.pool.private_value(variables)
        return {"failure": self.pool.value(data), "locals": self._locals_items[key]}

    def _output(self, step: Step) -> Ranges:
        """With that of the start's router, which ran from a step that is not shown."""
        history, items = self.history, self._output_items[step.id]
        parent = history.parent(step)
        pieces = list(output_from(history, parent if parent and not history.is_shown(parent) else None, step))
        for piece, attempt in pieces[len(items) :]:
            shown = {"task": piece.task_id, "node": piece.node, "kind": piece.kind, "text": piece.text}
            items.append(self.pool.private_value({**shown, "attempt": attempt}))
        return pack(items)

    def _question(self, question: Question) -> QuestionView:
        value, answer = (
            None if part is NOT_RECORDED else self.pool.value(part)
            for part in (question.value, question.answer)
        )
        return {
            "key": question.key,
            "node": question.task.node or "a task",
            "path": question.step.path,
            "value": value,
            "answer": answer,
            "schema": None if question.schema is None else self.pool.value(question.schema),
            "waiting": question.waiting,
        }

    def _calls(self, calls: list[ModelSpan]) -> list[dict[str, Any]]:
        journal, pool = self.history.journal, self.pool
        return [
            {
                **{
                    name: getattr(call, name)
                    for name in ("checkpoint_id", "node", "started", "seconds", "error", "served")
                },
                "refused": call.error == NOT_MADE,
                "model": call.name,
                "input_tokens": call.count("input"),
                "output_tokens": call.count("output"),
                "input": pool.messages(journal.input_of(call)),
                "tools": None if call.tools is None else pool.value(journal.item(call.tools)),
                "reply": None if call.output is None else pool.message(journal.message(call.output)),
            }
            for call in calls
        ]

    def _finding(self, finding: Any) -> int:
        if finding not in self._finding_items:
            self._finding_items[finding] = self.pool.value(finding_data(finding))
        return self._finding_items[finding]

    def _remaining(self, step: Step) -> int | None:
        if self._limit is None or step.namespace:
            return None
        parent = self.history.parent(step)
        ordinary = (
            parent and step.source == "loop" and not any(t.interrupts for t in self.history.tasks(parent))
        )
        if ordinary and step.parent in self._left:
            self._left[step.id] = self._left[step.parent] - 1
        else:
            self._left[step.id] = steps_left(self.history, step, self._limit)
        return self._left[step.id]


def _send_label(send: Send) -> str:
    payload = send.arg.get("tool_call", send.arg) if isinstance(send.arg, dict) else send.arg
    calls = payload if isinstance(payload, list) else [payload]
    if calls and all(isinstance(c, dict) and "name" in c and isinstance(c.get("args"), dict) for c in calls):
        return shorten(", ".join(map(call_text, calls)), 200)
    return shorten(to_json(payload), 200)
