"""Gathers the findings along a branch, looking at each step once."""

import itertools
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

from langchain_core.messages import BaseMessage

from loopscope.analysis.blame import blamed
from loopscope.analysis.chat import GrowingLists, check_messages, last_reply, open_calls
from loopscope.analysis.checks import system
from loopscope.analysis.families import FAILURE_CHECKS, STEP_CHECKS, WORK_CHECKS
from loopscope.analysis.finding import Finding
from loopscope.analysis.work import Work
from loopscope.history.history import History
from loopscope.history.status import recorded_failure, status_of
from loopscope.model.journal import Failure
from loopscope.model.spans import ModelSpan, NodeSpan
from loopscope.model.steps import Step

Found = dict[tuple[Any, ...], Finding]


class Findings:
    def __init__(self, history: History) -> None:
        self._history = history
        self._settled: dict[str, Found] = {}
        self._lists = GrowingLists()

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
            found = _merged(found, self._from_work(step, failure, found))
        return list(found.values())

    def up_to(self, step: Step) -> list[Finding]:
        """Without what the work that began there reveals."""
        return list(self._up_to(step).values())

    def new_at(self, step: Step) -> list[Finding]:
        before = self._history.parent(step) or self._history.owner(step)
        known = self._up_to(before) if before else {}
        return [finding for finding in self._up_to(step).values() if _is_new(finding, known)]

    def _up_to(self, step: Step) -> Found:
        unseen = itertools.takewhile(
            lambda earlier: earlier.id not in self._settled, self._history.ancestors(step)
        )
        for earlier in reversed(list(unseen)):
            self._settled[earlier.id] = self._settle(earlier, self._settled.get(earlier.parent or "", {}))
        return self._settled[step.id]

    def _settle(self, step: Step, found: Found) -> Found:
        history, parent = self._history, self._history.parent(step)
        if history.snapshot(step).problem:
            return found
        messages = history.snapshot(step).messages
        faults = self._lists.check(step.namespace, messages, complete=self._nothing_will_answer(step))
        found = _still_there(found, faults, is_an_edit=step.source == "update")
        if parent and step.source == "loop":
            found = _merged(found, self._from_work(parent, None, found))
        found = _merged(found, self._in_state(step, faults, found))
        return _merged(
            found, (self._placed(new, step) for check in STEP_CHECKS for new in check(history, step))
        )

    def _nothing_will_answer(self, step: Step) -> bool:
        """Open calls are a fault once the run has ended, or a tool has handed control to another node."""
        history, upcoming = self._history, self._history.next(step)
        if not upcoming:
            return not (step.namespace or history.led_to(step) or history.snapshot(step).open_ends)
        shape = history.shape_of(step)
        if shape is None or step.source != "loop" or any(shape.tools(node) for node in upcoming):
            return False
        records = history.journal.of(step.parent, NodeSpan)
        handed_off = any(task.goto and (task.from_child or shape.tools(task.node)) for task in records)
        return handed_off and bool(last_reply(history.snapshot(step).messages)[1])

    def _from_work(self, step: Step, failure: Failure | None, known: Found) -> Iterator[Finding]:
        """What the tasks that ran from a step reveal: model calls, interrupts, subgraphs and errors."""
        history = self._history
        failed_inside = False
        for child in history.child_heads(step):
            inner = self._up_to(child)
            yield from inner.values()
            if not history.led_to(child):
                raised = failure is not None and _raised_in(history, step, child)
                failed_inside |= raised
                yield from self._from_work(child, failure if raised else None, inner)
        work = Work(history, step, history.led_to(step), None if failed_inside else failure)
        after = work.after or step
        late = list(system.stored_late(work))
        for call in work.calls:
            sent = history.journal.input_of(call)
            yield from self._in_model_input(work, call, sent, known)
            late += system.sent_late(work, call, sent)
        yield from (self._placed(system.traced(work, new), after) for new in late if _is_new(new, known))
        yield from (self._placed(new, after) for check in WORK_CHECKS for new in check(work))
        if work.failure:
            if "INVALID_CHAT_HISTORY" in work.failure.message:
                yield from self._in_state(
                    step, check_messages(history.snapshot(step).messages, complete=True), known
                )
            for check in FAILURE_CHECKS:
                yield from (self._placed(new, step) for new in check(history, step, work.failure))

    def _in_model_input(
        self, work: Work, call: ModelSpan, sent: list[BaseMessage], known: Found
    ) -> Iterator[Finding]:
        """A call that was still open in the state, and was sent so, is the state's fault."""
        for fault in self._lists.check((work.step.namespace, call.node), sent, complete=True):
            if not _is_new(fault, known):
                continue
            state = self._history.snapshot(work.step)
            waiting = {one["id"] for one in open_calls(state.messages)}
            if fault.code == "unanswered_tool_call" and fault.call_id in waiting and not state.sends:
                stored = check_messages(state.messages, complete=True)
                yield from self._in_state(work.step, (f for f in stored if f.call_id == fault.call_id), known)
            else:
                seen = replace(fault, message=f"In what the model saw: {fault.message}", where="model_input")
                yield self._placed(replace(seen, node=call.node), work.after or work.step)

    def _in_state(self, step: Step, faults: Iterable[Finding], known: Found) -> Iterator[Finding]:
        for fault in faults:
            if _is_new(fault, known):
                yield self._placed(blamed(self._history, fault, step), step)

    def _placed(self, finding: Finding, step: Step) -> Finding:
        """A check may name another step than the one that it was given, by its `checkpoint_id`."""
        history = self._history
        step = history.step(finding.checkpoint_id) if finding.checkpoint_id else step
        node = finding.node or ", ".join(dict.fromkeys(history.ran(step))) or None
        shape = history.shape_of(step)
        if finding.file is None and not finding.path and shape and node in shape.parts:
            finding = finding.located(shape.parts[node].source)
        path = finding.path or step.path
        return replace(finding, step=step.number, checkpoint_id=step.id, path=path, node=node)


def _still_there(found: Found, faults: list[Finding], *, is_an_edit: bool) -> Found:
    """An edit may mend a fault in the state, and a call that had no result may get a late one."""
    late = {fault.subject for fault in faults if fault.code == "misplaced_tool_result"}
    if not (is_an_edit or late):
        return found
    present = {_key(fault) for fault in faults}
    return {
        key: old
        for key, old in found.items()
        if key in present
        or old.where != "state"
        or not (is_an_edit or (old.code == "unanswered_tool_call" and old.subject in late))
    }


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


def _is_new(finding: Finding, known: Found) -> bool:
    """A note may turn out to be a fault."""
    old = known.get(_key(finding))
    return old is None or (old is not finding and (old.level, finding.level) == ("note", "fault"))


def _merged(found: Found, new: Iterable[Finding]) -> Found:
    """Steps share one dict for as long as nothing new is found."""
    merged = found
    for finding in new:
        if _is_new(finding, merged):
            merged = dict(found) if merged is found else merged
            merged[_key(finding)] = finding
    return merged
