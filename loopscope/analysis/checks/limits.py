"""Findings about a run that does not come to its end."""

from collections.abc import Iterator

from langchain_core.messages import AIMessage

from loopscope.analysis.cycles import ROUNDS, Cycle, cycle_at
from loopscope.analysis.finding import Finding, Kind
from loopscope.history.history import History
from loopscope.history.status import added_messages
from loopscope.model.journal import Failure
from loopscope.model.spans import ModelSpan, NodeSpan
from loopscope.model.steps import Step
from loopscope.values.messages import one_line
from loopscope.values.plain import shorten

KINDS = {
    "out_of_steps": Kind("Raise recursion_limit, or make the loop end sooner."),
    "cycle_without_progress": Kind(
        "Give the loop a way out: have a node write what its router looks at, or count the rounds and stop."
    ),
}
# The most steps that a built loop holds in reserve when it gives up on a tool round.
_RESERVE = 8
_ROUNDS_WITH_IDS = 10  # before that, a model may have been asked for a few things of one kind
_FIX_FOR_CALLS = (
    "Make the tool's result say that the work is done, or that it had been done before. "
    "Or limit the number of tool rounds."
)
_FIX_FOR_REPLIES = (
    "Have the one who hands over see the answer and end the turn, or count the rounds in the state and stop."
)


def replaced_reply(history: History, step: Step) -> Iterator[Finding]:
    """The prebuilt agent swaps a reply for an apology, under the same id, when few steps remain."""
    journal = history.journal
    for call in journal.of(step.parent, ModelSpan) if history.ran(step) else ():
        left = [task.remaining_steps for task in journal.of(step.parent, NodeSpan) if task.node == call.node]
        if call.output is None or not left or left[-1] is None or left[-1] >= _RESERVE:
            continue
        raw = journal.message(call.output)
        stored = next((m for m in added_messages(history, step) if m.id == raw.id), None)
        if not isinstance(raw, AIMessage) or not isinstance(stored, AIMessage) or stored.tool_calls:
            continue
        if stored.content != raw.content and (raw.tool_calls or left[-1] < 1):
            text = (
                f"With remaining_steps at {left[-1]}, {call.node} replaced the model's reply and "
                "raised no error. "
                f"The reply was: {shorten(one_line(raw), 200)}"
            )
            fix = _instead_of_a_higher_limit(cycle := cycle_at(history, history.step(call.checkpoint_id)))
            yield Finding("out_of_steps", text, node=call.node, message_id=stored.id, own_fix=fix)
            if cycle and cycle.differs_by_ids:
                yield _cycle_finding(history, step, cycle, is_a_fault=True)


def limit_reached(history: History, step: Step, failure: Failure) -> Iterator[Finding]:
    if failure.kind == "GraphRecursionError":
        waiting = ", ".join(dict.fromkeys(history.next(step)))
        rest = (
            f"with {waiting} still to run"
            if waiting
            else "just as the run ended: N nodes in a row need a limit of N+1"
        )
        cycle = cycle_at(history, step) if waiting else None
        fix = _instead_of_a_higher_limit(cycle)
        yield Finding("out_of_steps", f"The recursion limit was reached {rest}.", own_fix=fix)
        if cycle and not cycle.is_one_call_repeated:
            yield _cycle_finding(history, step, cycle, is_a_fault=True)


def _instead_of_a_higher_limit(cycle: Cycle | None) -> str | None:
    if cycle is None:
        return None
    return (
        f"Make the loop end. Its last {cycle.rounds} rounds did the same, so more steps are unlikely to help."
    )


def going_round(history: History, step: Step) -> Iterator[Finding]:
    """A loop may wait for something outside the state and say so. Only an equal exchange is a fault yet."""
    cycle = cycle_at(history, step)
    if not (cycle and cycle.rounds in (ROUNDS, _ROUNDS_WITH_IDS) and history.next(step)):
        return
    if cycle.differs_by_ids and cycle.replies:
        yield _cycle_finding(history, step, cycle, is_a_fault=cycle.rounds == _ROUNDS_WITH_IDS)
    elif cycle.rounds == ROUNDS and (cycle.is_idle or cycle.replies) and not cycle.is_one_call_repeated:
        yield _cycle_finding(history, step, cycle, is_a_fault=len(cycle.replies) > 1)


def _cycle_finding(history: History, step: Step, cycle: Cycle, *, is_a_fault: bool) -> Finding:
    *others, last = cycle.nodes
    who = f"{', '.join(others)} and {last} have" if others else f"{last} has"
    how = (
        "with the same messages"
        if cycle.replies
        else "with no change to the state"
        if cycle.is_idle
        else "with the same writes"
    )
    but = ", apart from an id or a time that is new in each round" * cycle.differs_by_ids
    fix = _FIX_FOR_REPLIES if cycle.replies and others else None
    shape = history.shape_of(step)
    routers = [
        one for node in cycle.nodes if shape and node in shape.parts for one in shape.parts[node].routers
    ]
    source = next((one.source for one in routers if one.source and not one.source.in_library), None)
    return Finding(
        "cycle_without_progress",
        f"{who} gone round {cycle.rounds} times {how}{but}.",
        node=", ".join(cycle.nodes),
        own_fix=_FIX_FOR_CALLS if cycle.differs_by_ids and cycle.replies and all(cycle.replies) else fix,
        own_level=None if is_a_fault else "note",
        subject=repr((step.path, sorted(cycle.nodes))),
        fails_a_replay=not cycle.differs_by_ids,
    ).located(source)


STEP_CHECKS = (going_round, replaced_reply)
FAILURE_CHECKS = (limit_reached,)
