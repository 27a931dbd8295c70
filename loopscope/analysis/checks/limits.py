"""Findings about a run that does not come to its end."""

from collections.abc import Iterator

from langchain_core.messages import AIMessage

from loopscope.analysis.finding import Finding, Kind
from loopscope.history.status import added_messages
from loopscope.history.thread import History
from loopscope.records.journal import Failure, ModelCall, TaskRecord
from loopscope.records.steps import Step
from loopscope.values.messages import one_line
from loopscope.values.plain import shorten

KINDS = {
    "out_of_steps": Kind("Raise recursion_limit, or make the loop end sooner."),
}
# The most steps that a built loop holds in reserve when it gives up on a tool round.
_RESERVE = 8


def replaced_reply(history: History, step: Step) -> Iterator[Finding]:
    """The prebuilt agent swaps a reply for an apology, under the same id, when few steps remain."""
    journal = history.journal
    for call in journal.of(step.parent, ModelCall) if history.ran(step) else ():
        left = [
            task.remaining_steps for task in journal.of(step.parent, TaskRecord) if task.node == call.node
        ]
        if call.reply is None or not left or left[-1] is None or left[-1] >= _RESERVE:
            continue
        raw = journal.message(call.reply)
        stored = next((m for m in added_messages(history, step) if m.id == raw.id), None)
        if not isinstance(raw, AIMessage) or not isinstance(stored, AIMessage) or stored.tool_calls:
            continue
        if stored.content != raw.content and (raw.tool_calls or left[-1] < 1):
            text = (
                f"With remaining_steps at {left[-1]}, {call.node} replaced the model's reply and "
                "raised no error. "
                f"The reply was: {shorten(one_line(raw), 200)}"
            )
            yield Finding("out_of_steps", text, node=call.node, message_id=stored.id)


def limit_reached(history: History, step: Step, failure: Failure) -> Iterator[Finding]:
    if failure.kind == "GraphRecursionError":
        waiting = ", ".join(dict.fromkeys(history.next(step)))
        rest = (
            f"with {waiting} still to run"
            if waiting
            else "just as the run ended: N nodes in a row need a limit of N+1"
        )
        yield Finding("out_of_steps", f"The recursion limit was reached {rest}.")


STEP_CHECKS = (replaced_reply,)
FAILURE_CHECKS = (limit_reached,)
