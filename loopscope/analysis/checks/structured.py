"""A reply that does not fit the schema that it was asked for.

LangChain checks only a Pydantic model or a dataclass. With a TypedDict or a JSON Schema any object passes.
"""

import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from langchain_core.messages import AIMessage, ToolMessage
from langchain_core.utils.json import parse_json_markdown

from loopscope.analysis.checks.agents import STRUCTURED_KEY
from loopscope.analysis.finding import Finding, Kind
from loopscope.analysis.misfits import Misfit, misfit
from loopscope.analysis.offers import offer_to, schema_asked
from loopscope.analysis.work import Work
from loopscope.model.spans import ModelSpan
from loopscope.values.plain import shorten, to_json

KINDS = {
    "invalid_structured_output": Kind(
        "Describe each field in the schema, and use the provider's strict mode or call the model again "
        "with the error. Only a Pydantic model is checked for you: a TypedDict or a JSON Schema is not."
    ),
}
_FORMATTING_NODE = "generate_structured_response"  # of create_react_agent, and of the explicit engine
_PARSER_ERRORS = re.compile(
    r"OutputParserException|StructuredOutputValidationError|MultipleStructuredOutputs"
)
_PYDANTICS = re.compile(r"\d+ validation errors? for (\w+)")
_TOOL_STRATEGYS = re.compile(
    r"Failed to parse structured output for tool|returned multiple structured responses"
)
_FOR_A_RETRY = (
    "Describe each field in the schema, or make it optional. Each retry costs a model call and a step."
)


def invalid_replies(work: Work) -> Iterator[Finding]:
    failure = work.failure
    last = {call.node: call for call in work.calls}
    for call in work.calls:
        has_failed = failure and last[call.node] is call and call.node in work.failed
        error = call.error or (failure.summary if failure and has_failed else "")
        if found := _of_a_call(work, call, error):
            yield replace(found, own_level="note") if work.was_tried_again(call) else found
    if failure and not work.calls:  # another program's database keeps only the error
        is_formatting = _FORMATTING_NODE in work.failed and _PYDANTICS.search(failure.summary)
        if is_formatting or _PARSER_ERRORS.match(failure.summary):
            yield _found(
                work, ", ".join(work.failed), "The reply", _brief(failure.message), "The step failed."
            )


def _of_a_call(work: Work, call: ModelSpan, error: str) -> Finding | None:
    journal, reply = work.history.journal, work.reply_to(call)
    schema = schema_asked(journal, call)
    if schema is None and not error and call.node != _FORMATTING_NODE:
        return None
    tools = offer.tools if (offer := offer_to(journal, call)) else {}
    refused = _PYDANTICS.search(error)
    named = (schema or {}).get("title") or (refused and refused[1])
    is_the_only = len(tools) == 1 and call.node == _FORMATTING_NODE
    tool = named if named in tools else next(iter(tools)) if is_the_only else None
    schema = schema or tools.get(tool or "")
    is_refused = _PARSER_ERRORS.match(error) or (refused and schema and refused[1] == (tool or named))
    returned, wrong = _answer(reply, tool, schema) if reply else ("The reply", None)
    if is_refused:
        problem = wrong.text if wrong else _brief(error)
        found = _found(
            work, call.node, returned, problem, "" if call.error and work.after else "The step failed."
        )
    elif wrong:
        found = _found(
            work, call.node, returned, wrong.text, "" if work.failure else "The run went on with it."
        )
        found = found if wrong.is_certain else replace(found, own_level="note")
    else:
        return None
    return replace(found, message_id=reply.id if reply else None)


def _answer(reply: AIMessage, tool: str | None, schema: Any) -> tuple[str, Misfit | None]:
    """What the model returned, in words, and what is wrong with it."""
    for call in reply.tool_calls:
        if call["name"] == tool:
            return _returned(call["args"]), misfit(call["args"], schema)
    for broken in reply.invalid_tool_calls:
        if broken["name"] == tool:
            return _returned(broken["args"]), Misfit("it is not JSON")
    if reply.tool_calls or schema is None or not reply.text.strip():  # not the answer yet, or an empty reply
        return "The reply", None
    if tool:
        return _returned(reply.text), Misfit(f"it is text, and not a call to {tool}")
    try:
        value = parse_json_markdown(reply.text)
    except (ValueError, RecursionError):
        return _returned(reply.text), Misfit("it is not JSON")
    return _returned(value), misfit(value, schema)


def of_a_tool_strategy(work: Work) -> Iterator[Finding]:
    """create_agent's model node answers the call itself: with the response, or with an error to retry on."""
    results = {one.tool_call_id: one for one in work.added if isinstance(one, ToolMessage)}
    if not results or work.after is None or work.history.ran(work.after) != ("model",):
        return
    for reply in (one for one in work.added if isinstance(one, AIMessage)):
        for call in (call for call in reply.tool_calls if call["id"] in results):
            if found := _of_an_answered_call(work, work.after, call, results[str(call["id"])].text):
                yield replace(found, message_id=reply.id, call_id=call["id"])
                break


def _of_an_answered_call(work: Work, after: Any, call: Any, result: str) -> Finding | None:
    history = work.history
    offers = filter(None, (offer_to(history.journal, one) for one in work.calls))
    wrong = misfit(call["args"], next((offer.tools.get(call["name"]) for offer in offers), None))
    is_written = any(STRUCTURED_KEY in task.keys for task in history.tasks(work.step))
    response = history.snapshot(after).values.get(STRUCTURED_KEY) if is_written else None
    if response is not None:
        if wrong is None or response != call["args"]:  # a class has made something else of it
            return None
        found = _found(work, "model", _returned(call["args"]), wrong.text, "The run went on with it.")
        return found if wrong.is_certain else replace(found, own_level="note")
    if not (_TOOL_STRATEGYS.search(result) or (work.shape and work.shape.wants_structured_response)):
        return None
    problem = wrong.text if wrong else _brief(result)
    found = _found(work, "model", _returned(call["args"]), problem, "The model was told to try again.")
    return replace(found, own_fix=_FOR_A_RETRY, own_level="note" if history.next(after) else None)


def _found(work: Work, node: str, returned: str, problem: str, then: str) -> Finding:
    text = f"{returned} does not fit its schema: {problem}. {then}".strip()
    return Finding("invalid_structured_output", text, node=node, subject=f"{work.step.path} {node} {problem}")


def _returned(value: Any) -> str:
    return f"The reply {shorten(to_json(value), 160)}"


def _brief(error: str) -> str:
    """Pydantic's message, without the input, the links and the wrapping of other errors."""
    if quoted := re.fullmatch(r"\w+\((['\"])(.*)\1\)", error, re.DOTALL):  # a saver keeps the repr
        error = quoted[2].replace("\\n", "\n").replace("\\'", "'")
    error = re.sub(r"\[type=.*\]|For (further information|troubleshooting),? visit:? \S+", "", error)
    if found := _PYDANTICS.search(error):
        error = error[found.end() :].replace("\n  ", ": ", 1)
    return shorten(" ".join(error.removesuffix("Please fix your mistakes.").split()), 200).strip(" .")


WORK_CHECKS = (invalid_replies, of_a_tool_strategy)
