"""Gathers the findings along a branch, looking at each step once."""

import itertools
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

from loopscope.analysis.chat import check_messages, last_reply, open_calls
from loopscope.analysis.families import FAILURE_CHECKS, STEP_CHECKS
from loopscope.analysis.finding import Finding
from loopscope.history.status import added_messages, recorded_failure, status_of
from loopscope.history.thread import History
from loopscope.records.journal import Failure, ModelCall, TaskRecord
from loopscope.records.steps import Step

Found = dict[tuple[Any, ...], Finding]


class Findings:
    def __init__(self, history: History) -> None:
        self._history = history
        self._settled: dict[str, Found] = {}

    def at(self, step: Step) -> list[Finding]:
        """Everything found on the branch up to a step, in subgraphs too."""
        history = self._history
        found = self._up_to(step)
        if owner := history.owner(step):
            found = {**found, **self._up_to(owner)}
        if not history.led_to(step):  # work that began here and failed, or has not finished
            journal = history.journal
            # Another program's thread has no records, only the error that its saver kept.
            failure = (
                recorded_failure(history, step) if journal.has_work else status_of(history, step).failure
            )
            found = _merged(found, self._from_work(step, failure))
        return list(found.values())

    def up_to(self, step: Step) -> list[Finding]:
        """Without what the work that began there reveals."""
        return list(self._up_to(step).values())

    def new_at(self, step: Step) -> list[Finding]:
        before = self._history.parent(step) or self._history.owner(step)
        known = self._up_to(before) if before else {}
        return [finding for key, finding in self._up_to(step).items() if key not in known]

    def _up_to(self, step: Step) -> Found:
        unseen = itertools.takewhile(
            lambda earlier: earlier.id not in self._settled, self._history.ancestors(step)
        )
        for earlier in reversed(list(unseen)):
            self._settled[earlier.id] = self._settle(earlier)
        return self._settled[step.id]

    def _settle(self, step: Step) -> Found:
        history, parent = self._history, self._history.parent(step)
        found = self._settled[parent.id] if parent else {}
        if history.snapshot(step).problem:
            return found
        faults = check_messages(history.snapshot(step).messages, complete=self._nothing_will_answer(step))
        present = {_key(fault) for fault in faults}
        answered_late = {fault.call_id for fault in faults if fault.code == "misplaced_tool_result"}
        found = {
            key: old
            for key, old in found.items()
            if key in present
            or old.where != "state"
            or not (
                step.source == "update"
                or (old.code == "unanswered_tool_call" and old.call_id in answered_late)
            )
        }
        if parent and step.source == "loop":
            found = _merged(found, self._from_work(parent, None))
        found = _merged(
            found, (self._placed_fault(fault, step) for fault in faults if _key(fault) not in found)
        )
        return _merged(
            found, (self._placed(new, step) for check in STEP_CHECKS for new in check(history, step))
        )

    def _nothing_will_answer(self, step: Step) -> bool:
        """Open calls are a fault once the run has ended, or a tool has handed control to another node."""
        history, upcoming = self._history, self._history.next(step)
        if not upcoming:
            return not step.namespace and not history.led_to(step)
        shape = history.shape_of(step)
        if shape is None or step.source != "loop" or any(shape.tools(node) for node in upcoming):
            return False
        records = history.journal.of(step.parent, TaskRecord)
        handed_off = any(task.goto and (task.from_child or shape.tools(task.node)) for task in records)
        return handed_off and bool(last_reply(history.snapshot(step).messages)[1])

    def _from_work(self, step: Step, failure: Failure | None) -> Iterator[Finding]:
        """What the tasks that ran from a step reveal: model input, subgraphs and errors."""
        history = self._history
        after = history.led_to(step) or step
        failed_inside = False
        for child in history.child_heads(step):
            yield from self._up_to(child).values()
            if not history.led_to(child):
                raised = failure is not None and _raised_in(history, step, child)
                failed_inside |= raised
                yield from self._from_work(child, failure if raised else None)
        waiting = {call["id"] for call in open_calls(history.snapshot(step).messages)}
        for call in history.journal.of(step.id, ModelCall):
            for fault in check_messages(history.journal.input_of(call), complete=True):
                if (
                    fault.code == "unanswered_tool_call"
                    and fault.call_id in waiting
                    and not history.snapshot(step).sends
                ):
                    yield self._placed_fault(fault, step)
                else:
                    seen = replace(
                        fault, message=f"In what the model saw: {fault.message}", where="model_input"
                    )
                    yield self._placed(replace(seen, node=call.node), after)
        if failure and not failed_inside:
            if "INVALID_CHAT_HISTORY" in failure.message:
                faults = check_messages(history.snapshot(step).messages, complete=True)
                yield from (self._placed_fault(fault, step) for fault in faults)
            for check in FAILURE_CHECKS:
                yield from (self._placed(new, step) for new in check(history, step, failure))

    def _placed_fault(self, fault: Finding, step: Step) -> Finding:
        """An unanswered call belongs to the step that answered its siblings and left it open."""
        if fault.code == "unanswered_tool_call":
            messages = self._history.snapshot(step).messages
            calls = [getattr(message, "tool_calls", ()) for message in messages]
            siblings = {
                c["id"] for reply in calls if any(c["id"] == fault.call_id for c in reply) for c in reply
            }
            if any(getattr(message, "tool_call_id", "") in siblings for message in messages):
                for earlier in self._history.ancestors(step):
                    if any(
                        getattr(m, "tool_call_id", "") in siblings
                        for m in added_messages(self._history, earlier)
                    ):
                        return self._placed(fault, earlier)
        return self._placed(fault, step)

    def _placed(self, finding: Finding, step: Step) -> Finding:
        """A check may name another step than the one that it was given, by its `checkpoint_id`."""
        history = self._history
        step = history.step(finding.checkpoint_id) if finding.checkpoint_id else step
        node = finding.node or ", ".join(dict.fromkeys(history.ran(step))) or None
        shape = history.shape_of(step)
        if finding.file is None and shape and node in shape.parts:
            finding = finding.located(shape.parts[node].source)
        return replace(finding, step=step.number, checkpoint_id=step.id, path=step.path, node=node)


def _raised_in(history: History, step: Step, child: Step) -> bool:
    """Whether the task that ran a subgraph failed, and was not merely cancelled by a sibling's failure."""
    return any(task.raised and task.hosts(child) for task in history.tasks(step))


def _key(finding: Finding) -> tuple[Any, ...]:
    """One fault is reported once, though it shows in the state, in model input and in subgraphs."""
    if finding.subject is not None:
        return finding.code, finding.subject
    if finding.call_id is not None:
        return finding.code, finding.call_id
    return finding.code, finding.message, finding.checkpoint_id if finding.where == "run" else None


def _merged(found: Found, new: Iterable[Finding]) -> Found:
    for finding in new:
        if _key(finding) not in found:
            found = {**found, _key(finding): finding}
    return found
