"""Hooks that run before and after the model."""

from collections.abc import Callable, Collection, Mapping, Sequence
from fnmatch import fnmatchcase
from typing import Any

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import (
    BaseMessage,
    HumanMessage,
    RemoveMessage,
    SystemMessage,
    ToolMessage,
    get_buffer_string,
)
from langgraph.graph.message import REMOVE_ALL_MESSAGES
from langgraph.types import interrupt

from loopscope.runtime.parts.calls import latest_reply, pending_calls, refusal, with_calls_replaced

SUMMARY_PROMPT = "Summarize this conversation in a few sentences.\n\n{messages}"


def recent_messages(messages: Sequence[BaseMessage], keep: int) -> list[BaseMessage]:
    """The last `keep` messages, never starting at a tool result and never without the question."""
    start = max(len(messages) - keep, 0)
    questions = [index for index, message in enumerate(messages) if isinstance(message, HumanMessage)]
    pinned = [messages[index] for index in questions[-1:] if index < start]
    speakers = [index for index, message in enumerate(messages) if not isinstance(message, ToolMessage)]
    later = [index for index in speakers if index >= start + len(pinned)]
    # If the newest round alone is longer than `keep`, all of it stays.
    start = later[0] if later else speakers[-1] if speakers else start
    return [*(message for message in pinned if message is not messages[start]), *messages[start:]]


def trim_hook(keep: int) -> Callable[[Any], dict[str, Any]]:
    def trim(state: Any) -> dict[str, Any]:
        """Show the model only the recent messages. The stored conversation stays whole."""
        return {"llm_input_messages": recent_messages(state["messages"], keep)}

    return trim


def summarize_hook(model: BaseChatModel, keep: int) -> Callable[[Any], dict[str, Any]]:
    def summarize(state: Any) -> dict[str, Any]:
        """Once the conversation is too long, replace its older half with a summary."""
        messages = state["messages"]
        recent = recent_messages(messages, max(keep // 2, 1))
        older = [message for message in messages if message not in recent]
        if len(messages) <= keep or not older:
            return {"llm_input_messages": messages}
        summary = model.invoke(SUMMARY_PROMPT.format(messages=get_buffer_string(older))).text
        kept = [SystemMessage(f"Summary of the conversation so far: {summary}"), *recent]
        return {"messages": [RemoveMessage(REMOVE_ALL_MESSAGES), *kept], "llm_input_messages": kept}

    return summarize


def is_denied(call: Any, rules: Sequence[Mapping[str, str]]) -> bool:
    def denies(rule: Mapping[str, str]) -> bool:
        if not fnmatchcase(call["name"], rule["tool"]):
            return False
        if not rule["argument"]:
            return True
        values = [value for name, value in call["args"].items() if name == rule["argument"]]
        return any(fnmatchcase(str(value).lower(), rule["value"].lower()) for value in values)

    return any(map(denies, rules))


def denial(call: Any) -> ToolMessage:
    return refusal(call, "Denied by policy.")


def policy_hook(rules: Sequence[Mapping[str, str]]) -> Callable[[Any], dict[str, Any]]:
    def policy(state: Any) -> dict[str, Any]:
        """Answer each denied call with an error, so that its tool never runs. Other calls pass."""
        calls = pending_calls(state["messages"])
        return {"messages": [denial(call) for call in calls if is_denied(call, rules)]}

    return policy


def approval_hook(
    tools: Collection[str], deny: Sequence[Mapping[str, str]] = ()
) -> Callable[[Any], dict[str, Any]]:
    def approval(state: Any) -> dict[str, Any]:
        """Deny first, then pause until a person has approved, edited or rejected each call that needs it."""
        calls = pending_calls(state["messages"])
        refusals = [denial(call) for call in calls if is_denied(call, deny)]
        asked = [call for call in calls if (not tools or call["name"] in tools) and not is_denied(call, deny)]
        edits = {}
        for call, decision in zip(asked, review(asked), strict=True):
            if decision["type"] == "reject":
                refusals.append(refusal(call, decision.get("message") or "Rejected by the reviewer."))
            elif decision["type"] == "edit":
                action = decision["edited_action"]
                edited = {**call, "name": action.get("name") or call["name"], "args": action["args"]}
                edits[call["id"]] = edited
                if is_denied(edited, deny):
                    refusals.append(denial(edited))
        changed = [with_calls_replaced(latest_reply(state["messages"]), edits)] if edits else []
        return {"messages": [*changed, *refusals]} if changed or refusals else {}

    return approval


def review(calls: Sequence[Any]) -> list[dict[str, Any]]:
    """A person's decision on each call, asked for as LangChain's human-in-the-loop middleware asks."""
    if not calls:
        return []
    choices = ["approve", "edit", "reject"]
    request = {
        "action_requests": [{"name": call["name"], "args": call["args"]} for call in calls],
        "review_configs": [{"action_name": call["name"], "allowed_decisions": choices} for call in calls],
    }
    answer = interrupt(request)
    while len(decisions := decisions_in(answer, len(calls))) != len(calls):
        problem = 'Answer "approve", "reject", or {"decisions": [...]} with one for each call.'
        answer = interrupt({**request, "problem": problem})
    return decisions


def decisions_in(answer: Any, count: int) -> list[dict[str, Any]]:
    match answer:
        case "approve" | "reject":
            return [{"type": answer}] * count
        case {"decisions": [*decisions]}:
            return [decision for decision in decisions if is_decision(decision)]
    return []


def is_decision(decision: Any) -> bool:
    match decision:
        case {"type": "approve" | "reject"} | {"type": "edit", "edited_action": {"args": dict()}}:
            return True
    return False
