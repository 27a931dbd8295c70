"""Findings about a model's reply: it was cut off, it is empty, or it calls a tool that does not exist."""

import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from langchain_core.messages import AIMessage, ToolMessage

from loopscope.analysis.chat import last_reply
from loopscope.analysis.finding import Finding, Kind
from loopscope.analysis.mentions import nearest
from loopscope.analysis.offers import offer_to
from loopscope.analysis.overflow import largest_parts
from loopscope.analysis.stop_reasons import Cause, StopReason, stop_reason
from loopscope.analysis.work import Work
from loopscope.model.spans import ModelSpan
from loopscope.values.messages import call_text
from loopscope.values.plain import shorten

KINDS = {
    "reply_cut_off": Kind("Raise the model's limit on output tokens, or ask for a shorter reply."),
    "empty_reply": Kind(
        "Check for an empty reply and call the model again, or the loop takes it as the answer."
    ),
    "unknown_tool": Kind("Make the prompt name the tools exactly as they are offered, or offer this one."),
}
_ENDINGS: dict[Cause, str] = {
    "limit": "hit the token limit",
    "context": "filled the context window",
    "time": "ran out of time",
    "filter": "was stopped by the provider's filter",
    "malformed": "was stopped because the provider could not use what the model wrote",
    "signature": "was stopped because the request lacks a thought signature",
    "failed": "was not finished by the provider",
}
_FIXES: dict[Cause, str] = {
    "context": "Trim or summarise the messages, so that the reply has room.",
    "time": "Give the model more time, or lower its reasoning effort.",
    "filter": "Check the stop reason, and then tell the user or reword the request.",
    "malformed": (
        "The provider dropped what the model wrote. Call the model again on this stop reason, "
        "and simplify the tools' schemas if it keeps coming."
    ),
    "signature": (
        "Send the model's earlier replies back whole, with their additional_kwargs and content blocks. "
        "Do not make them anew from their text and calls."
    ),
    "failed": "Check the stop reason before you use the reply, and call the model again.",
    "schema": "Discard such a reply, run none of its calls, and send the request again.",
}
_RAN_OUT = ("limit", "context", "time")  # an empty reply is then cut off, and not merely empty
_THOUGHTS = ("reasoning", "thinking", "redacted_thinking", "reasoning_content")
_OTHER_ANSWERS = ("function_call", "tool_calls", "audio", "parsed", "tool_outputs")
# What ToolNode answers, which is all that another program's database shows of the tools.
_NOT_A_TOOL = re.compile(r"Error: (.*) is not a valid tool, try one of \[(.*)\]\.")
_MOST_LISTED = 8


def faulty_replies(work: Work) -> Iterator[Finding]:
    recorded = set()
    for call in work.calls:
        if reply := work.reply_to(call):
            recorded.add(reply.id)
            for found in _of_a_reply(reply):
                yield _as_handled(work, call, replace(_with_its_request(work, call, found), node=call.node))
        elif (call.error or "").startswith("LengthFinishReasonError"):  # OpenAI's client raises this itself
            text = "The reply hit the token limit (finish_reason=length), so it could not be parsed."
            yield _as_handled(work, call, Finding("reply_cut_off", text, node=call.node))
    for message in work.added:
        # One that a node wrote itself has no metadata, and may well be empty.
        if isinstance(message, AIMessage) and message.response_metadata and message.id not in recorded:
            yield from _of_a_reply(message)


def _with_its_request(work: Work, call: ModelSpan, found: Finding) -> Finding:
    if found.own_fix != _FIXES["context"]:
        return found
    return replace(found, message=f"{found.message} {largest_parts(work.history.journal, call)}")


def _as_handled(work: Work, call: ModelSpan, found: Finding) -> Finding:
    if work.was_tried_again(call):
        return replace(found, message=f"{found.message} {call.node} asked again.", own_level="note")
    if work.comes_back_to(call):
        return replace(found, message=f"{found.message} {call.node} runs again.", own_level="note")
    return (
        replace(found, own_level="note") if call.count("output") == 1 and _is_a_label(work, call) else found
    )


def _is_a_label(work: Work, call: ModelSpan) -> bool:
    """A limit of one token is a way to make a model choose."""
    reply = work.reply_to(call)
    return bool(reply and reply.text.strip())


def _of_a_reply(reply: AIMessage) -> Iterator[Finding]:
    reason, is_empty = stop_reason(reply), _is_empty(reply)
    cause: Cause = reason.cause if reason else "other"
    about: dict[str, Any] = {"message_id": reply.id, "subject": reply.id, "own_fix": _FIXES.get(cause)}
    if reason and cause == "schema":
        text = f"The provider says that the reply does not fit its schema ({reason}), though it may parse."
        yield Finding("invalid_structured_output", text, fails_a_replay=False, **about)
    elif reason and cause in _ENDINGS and (cause in _RAN_OUT or not is_empty):
        cut = replace(_cut_off(reply, reason, is_empty=is_empty), fails_a_replay=False)
        yield replace(cut, **{k: v for k, v in about.items() if v})
    elif is_empty and not (reason and reason.is_a_pause):
        text = f"The reply has no text and no tool calls. The provider gave {reason or 'no stop reason'}."
        if refusal := _refusal(reply):
            text += f" The model refused: {shorten(refusal, 200)}"
            about["own_fix"] = _FIXES["filter"]
        yield Finding("empty_reply", text, **about)


def _cut_off(reply: AIMessage, reason: StopReason, *, is_empty: bool) -> Finding:
    text = f"The reply {_ENDINGS[reason.cause]} ({reason})"
    if is_empty:
        fix = "Raise the model's limit on output tokens, or lower its reasoning effort: reasoning counts too."
        return Finding("reply_cut_off", f"{text} before any text or call.", own_fix=fix)
    if reply.invalid_tool_calls:
        broken = reply.invalid_tool_calls[-1]
        text += f" inside the arguments of {broken['name']}, which cannot be parsed."
        return Finding("reply_cut_off", text, call_id=broken["id"])
    if reply.tool_calls:
        call = reply.tool_calls[-1]
        text += (
            f" in its call to {call['name']}. Arguments that are cut off still parse, "
            f"so the tool gets what was left: {shorten(call_text(call), 160)}"
        )
        fix = "Raise the model's limit on output tokens, and run no tool for a reply with this stop reason."
        return Finding("reply_cut_off", text, call_id=call["id"], own_fix=fix)
    ending = "…" * (len(reply.text) > 60) + reply.text[-60:]
    return Finding("reply_cut_off", f"{text}. It ends: “{ending}”." if ending else f"{text}.")


def _is_empty(reply: AIMessage) -> bool:
    if reply.tool_calls or reply.invalid_tool_calls or any(map(reply.additional_kwargs.get, _OTHER_ANSWERS)):
        return False
    return not any(
        map(_says_something, reply.content if isinstance(reply.content, list) else [reply.content])
    )


def _says_something(block: Any) -> bool:
    if not isinstance(block, dict):
        return bool(str(block).strip())
    if block.get("type") in ("text", "output_text"):
        return bool(str(block.get("text") or "").strip())
    return block.get("type") not in (*_THOUGHTS, "refusal")


def _refusal(reply: AIMessage) -> str:
    blocks = [block for block in reply.content if isinstance(block, dict) and block.get("type") == "refusal"]
    return str(next((one["refusal"] for one in (reply.additional_kwargs, *blocks) if one.get("refusal")), ""))


def unknown_tools(work: Work) -> Iterator[Finding]:
    for call in work.calls:
        reply = work.reply_to(call)
        offer = offer_to(work.history.journal, call) if reply and reply.tool_calls else None
        for wanted in reply.tool_calls if reply and offer and offer.is_whole else ():
            if reply and offer and wanted["name"] not in offer.tools:
                found = replace(_unknown(reply, wanted, list(offer.tools)), node=call.node)
                if work.shape and wanted["name"] in work.shape.all_tools:
                    text = f"The model called {wanted['name']!r}. The graph has it, but did not offer it."
                    fix = "Bind the tool to the model, or refuse the call: hiding a tool does not stop it."
                    found = replace(found, message=text, own_fix=fix, own_level="note")
                yield found
    for result in work.added:
        if isinstance(result, ToolMessage) and (refused := _NOT_A_TOOL.fullmatch(result.text)):
            yield from _refused(work, result, list(filter(None, refused[2].split(", "))))


def _refused(work: Work, result: ToolMessage, known: list[str]) -> Iterator[Finding]:
    """It belongs to the step that made the call. Where the call was recorded, it is known already."""
    history = work.history
    added = (one for one in work.added if isinstance(one, AIMessage))
    for reply in filter(None, [last_reply(history.snapshot(work.step).messages)[0], *added]):
        for call in (call for call in reply.tool_calls if call["id"] == result.tool_call_id):
            found, step = _unknown(reply, call, known, "the tools node lacks"), work.step
            while (before := history.parent(step)) and reply in history.snapshot(before).messages[-20:]:
                step = before
            if _was_offered(work, step.parent, call["name"]):
                text = f"The model called {call['name']!r}. It was offered, but the tools node lacks it."
                found = replace(found, message=text, own_fix="Give the ToolNode every tool that is bound.")
            yield found if reply in work.added else replace(found, checkpoint_id=step.id)
            return


def _was_offered(work: Work, checkpoint_id: str | None, name: str) -> bool:
    journal = work.history.journal
    offers = (offer_to(journal, call) for call in journal.of(checkpoint_id, ModelSpan))
    return any(offer and name in offer.tools for offer in offers)


def _unknown(reply: AIMessage, call: Any, known: list[str], how: str = "it was not offered") -> Finding:
    name = call["name"]
    containing = [
        one for one in known if name and (name.lower() in one.lower() or one.lower() in name.lower())
    ]
    meant = nearest(name, containing) or next(iter(containing), None) or nearest(name, known)
    listed = ", ".join(known[:_MOST_LISTED]) + ", …" * (len(known) > _MOST_LISTED)
    text = f"The model called {name!r}, which {how}. " + (
        f"The nearest is {meant!r}." if meant else f"It has {listed or 'no tools'}."
    )
    fix = f"Make the prompt say {meant!r}, or rename the tool to {name!r}." if meant else None
    subject = f"{call['id']} {reply.id}"
    return Finding(
        "unknown_tool", text, message_id=reply.id, call_id=call["id"], own_fix=fix, subject=subject
    )


WORK_CHECKS = (faulty_replies, unknown_tools)
