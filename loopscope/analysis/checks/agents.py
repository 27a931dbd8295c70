"""Findings about an agent's loop: its repeated calls and its structured response."""

from collections.abc import Iterator

from langchain_core.messages import AIMessage

from loopscope.analysis.chat import last_reply, repeated_calls
from loopscope.analysis.finding import Finding, Kind
from loopscope.history.history import History
from loopscope.history.status import added_messages
from loopscope.model.steps import Step

KINDS = {
    "repeated_tool_call": Kind(
        "Make the tool's result tell the model what to do next, or limit the number of tool rounds."
    ),
    "structured_output_missing": Kind(
        "Let the run reach the formatting step, or treat the structured response as optional."
    ),
    "stale_structured_response": Kind("Clear structured_response at the start of each turn."),
}
STRUCTURED_KEY = "structured_response"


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


STEP_CHECKS = (repetition, structured_response)
