"""Finds what parted a tool call from its result. An open call shows only once something else is said."""

from dataclasses import replace
from itertools import pairwise, takewhile
from typing import Any

from langchain_core.messages import BaseMessage

from loopscope.analysis.chat import open_calls
from loopscope.analysis.finding import Finding
from loopscope.history.history import History
from loopscope.model.journal import Failure
from loopscope.model.spans import NodeSpan
from loopscope.model.steps import Step
from loopscope.values.plain import shorten

_AFTER_A_CRASH = (
    "Retry the failed step before the next turn, or turn a tool's exception into a result: "
    "ToolNode(handle_tool_errors=True), or a wrap_tool_call middleware."
)
_AFTER_A_QUESTION = "Answer a waiting run with Command(resume=...). Any other input drops the question."
_AFTER_A_STOP = (
    "Finish a stopped run with invoke(None, config), or answer its open calls, before the next turn."
)
_FOR_A_REUSED_ID = (
    "Give each tool call its own id: a router takes a call as answered if any result has its id."
)
_FOR_A_HANDOFF = (
    "Command.PARENT passes up only its own update. Put the AI message that made the call into it too, "
    "before the tool message."
)


def blamed(history: History, fault: Finding, step: Step) -> Finding:
    """For a fault in the state at a step."""
    if fault.code == "orphan_tool_result":
        return _left_in_a_subgraph(history, fault, step)
    return _left_open(history, fault, step) if fault.code == "unanswered_tool_call" else fault


def _left_in_a_subgraph(history: History, fault: Finding, step: Step) -> Finding:
    """A subgraph that is left by a command to its parent stops with the call still open."""
    before = history.parent(step)
    for child in history.child_heads(before) if before and step.source == "loop" else ():
        calls = open_calls(history.snapshot(child).messages)
        if history.next(child) and any(call["id"] == fault.call_id for call in calls):
            text = f"{fault.message} The call stayed in the subgraph of {child.path[len(step.path)]}."
            return replace(fault, message=text, own_fix=_FOR_A_HANDOFF)
    return fault


def _left_open(history: History, fault: Finding, step: Step) -> Finding:
    messages, index = history.snapshot(step).messages, fault.message_index or 0
    reply = messages[index]
    ancestors = history.ancestors(step)
    since = list(takewhile(lambda one: _after(history, one, reply, index) is not None, ancestors))[::-1]
    for earlier, later in pairwise(since):
        if found := _cut_short(history, fault, earlier, later):
            return found
    siblings = {call["id"] for call in getattr(reply, "tool_calls", ())}
    for earlier in since:
        results = takewhile(lambda one: one.type != "ai", _after(history, earlier, reply, index) or ())
        if any(getattr(result, "tool_call_id", None) in siblings for result in results):
            return replace(fault, checkpoint_id=earlier.id)
    if any(getattr(one, "tool_call_id", None) == fault.call_id for one in messages[:index]):
        text = f"{fault.message} An earlier call had the same id, and the result with that id is its own."
        return replace(fault, message=text, checkpoint_id=since[0].id, own_fix=_FOR_A_REUSED_ID)
    return fault


def _after(history: History, step: Step, reply: BaseMessage, index: int) -> list[BaseMessage] | None:
    """The messages after a reply, or None if the step does not have it."""
    messages = history.snapshot(step).messages
    if reply.id is None:
        return messages[index + 1 :] if messages[index : index + 1] == [reply] else None
    found = (n for n in reversed(range(len(messages))) if messages[n].id == reply.id)
    return next((messages[n + 1 :] for n in found), None)


def _cut_short(history: History, fault: Finding, step: Step, later: Step) -> Finding | None:
    """The work from a step did not come to its end, and the branch went on without it."""

    def because(what: str, fix: str, nodes: list[str], at: Step = step, **place: Any) -> Finding:
        node = ", ".join(dict.fromkeys(nodes))
        text = f"{fault.message} {node} {what}."
        return replace(fault, message=text, own_fix=fix, node=node, checkpoint_id=at.id, **place)

    tasks, journal = history.tasks(step), history.journal
    if later.source == "loop":
        handled = [task.node for task in tasks if task.handled]
        fix = "Let the error handler add a tool message for each open call."
        return because("failed, and its error handler added none", fix, handled, later) if handled else None
    if later.source == "fork":
        return None
    raised = {task.node: f"{task.error}" for task in tasks if task.raised}
    failed = [*raised] or [one.node for one in journal.of(step.id, NodeSpan)[-1:] if one.status == "error"]
    then = "the next turn began without it" if later.source == "input" else "the state was then edited"
    if failed:
        failure = next(reversed(journal.of(step.id, Failure)), None)
        error = failure.summary if failure else next(iter(raised.values()), "an exception")
        own = [frame for frame in failure.frames if frame["user"]] if failure else []
        place = {"file": own[-1]["file"], "line": own[-1]["line"]} if own else {}
        return because(
            f"failed with {shorten(error, 160).rstrip('.')}, and {then}", _AFTER_A_CRASH, failed, **place
        )
    if later.source != "input" or not history.next(step):
        return None
    if asking := [task.node for task in tasks if task.interrupts and not task.finished]:
        return because(f"was waiting for an answer, and {then}", _AFTER_A_QUESTION, asking)
    return because(f"had yet to run, and {then}", _AFTER_A_STOP, list(history.next(step)))
