"""Findings about what a run did, as opposed to what its messages say. Each is one function in a table."""

from collections import defaultdict
from collections.abc import Iterator

from langchain_core.messages import AIMessage

from loopscope.analysis.chat import last_reply, repeated_calls
from loopscope.analysis.finding import Finding
from loopscope.history.routes import routes_into
from loopscope.history.status import added_messages
from loopscope.history.thread import History
from loopscope.records.channels import END
from loopscope.records.journal import Failure, ModelCall, TaskRecord
from loopscope.records.steps import Step
from loopscope.values.messages import one_line
from loopscope.values.plain import shorten

STRUCTURED_KEY = "structured_response"
# The most steps that a built loop holds in reserve when it gives up on a tool round.
_RESERVE = 8


def route_findings(history: History, step: Step) -> Iterator[Finding]:
    routes, shape = routes_into(history, step), history.shape_of(step)
    for route in routes:
        if route.kind == "goto":
            edges = [r.target for r in routes if r.task_id == route.task_id and r.kind == "edge"]
            gotos = {r.target for r in routes if r.task_id == route.task_id and r.kind == "goto"}
            if also := [target for target in edges if target not in gotos]:
                text = (
                    f"{route.source} returned Command(goto={route.target!r}), "
                    f"and its fixed edge to {', '.join(also)} was followed too."
                )
                yield Finding("goto_and_edge", text, node=route.source)
        known = shape is not None and route.source in shape.parts and route.target in shape.nodes
        if shape and known and route.target != END and not shape.declares(route.source, route.target):
            text = (
                f"{route.source} went to {route.target}, an edge that the graph does not declare, "
                "so its own drawing lacks it."
            )
            yield Finding("undeclared_edge", text, node=route.source)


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


def repetition(history: History, step: Step) -> Iterator[Finding]:
    if history.ran(step) and any(isinstance(message, AIMessage) for message in added_messages(history, step)):
        yield from repeated_calls(history.snapshot(step).messages)


def structured_response(history: History, step: Step) -> Iterator[Finding]:
    shape = history.shape_of(step)
    if history.next(step) or step.source != "loop" or history.led_to(step):
        return
    state = history.snapshot(step)
    if state.values.get(STRUCTURED_KEY) is None:
        if shape and shape.wants_structured_response:
            yield Finding(
                "structured_output_missing",
                f"The run ended with no structured response. {_cause(history, step)}",
            )
    elif _is_from_an_earlier_turn(history, step):
        text = f"structured_response still holds an earlier turn's answer. {_cause(history, step)}"
        yield Finding("stale_structured_response", text)


def _is_from_an_earlier_turn(history: History, step: Step) -> bool:
    for later in history.ancestors(step):
        parent = history.parent(later)
        if later.source == "input" or parent is None:
            return parent is not None
        if later.source == "update":
            if history.snapshot(parent).values.get(STRUCTURED_KEY) != history.snapshot(later).values.get(
                STRUCTURED_KEY
            ):
                return False
        elif later.source == "loop":
            tasks = history.tasks(parent)
            if not tasks or any(STRUCTURED_KEY in task.keys for task in tasks):
                return False
    return False


def _cause(history: History, step: Step) -> str:
    shape, (reply, _) = history.shape_of(step), last_reply(history.snapshot(step).messages)
    direct = (
        [call["name"] for call in reply.tool_calls if call["name"] in shape.direct_tools]
        if reply and shape
        else []
    )
    if direct:
        return f"{direct[0]} is return_direct, which ends the loop before the answer is formatted."
    return (
        f"The last node was {', '.join(dict.fromkeys(history.ran(step)))}, "
        "and nothing in this turn produced one."
    )


STEP_CHECKS = (route_findings, replaced_reply, repetition, structured_response)


def failure_findings(history: History, step: Step, failure: Failure) -> Iterator[Finding]:
    if failure.kind == "GraphRecursionError":
        waiting = ", ".join(dict.fromkeys(history.next(step)))
        rest = (
            f"with {waiting} still to run"
            if waiting
            else "just as the run ended: N nodes in a row need a limit of N+1"
        )
        yield Finding("out_of_steps", f"The recursion limit was reached {rest}.")
    shape = history.shape_of(step)
    if failure.kind == "InvalidUpdateError" and shape:
        writers = defaultdict(list)
        for task in history.tasks(step):
            for key in task.keys:
                writers[key].append(task.node)
        for key, nodes in writers.items():
            if len(nodes) > 1 and key in shape.keys_of_kind("last"):
                text = (
                    f"{' and '.join(nodes)} wrote {key!r} in the same step, "
                    "and it has no reducer to combine them."
                )
                yield Finding("conflicting_writes", text, node=", ".join(dict.fromkeys(nodes)))
