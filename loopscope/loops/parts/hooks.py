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

from loopscope.loops.parts.calls import latest_reply, pending_calls, refusal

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


def policy_hook(rules: Sequence[Mapping[str, str]]) -> Callable[[Any], dict[str, Any]]:
    def denies(rule: Mapping[str, str], call: Any) -> bool:
        if not fnmatchcase(call["name"], rule["tool"]):
            return False
        if not rule["argument"]:
            return True
        values = [value for name, value in call["args"].items() if name == rule["argument"]]
        return any(fnmatchcase(str(value).lower(), rule["value"].lower()) for value in values)

    def policy(state: Any) -> dict[str, Any]:
        """Answer each denied call with an error, so that its tool never runs. Other calls pass."""
        denied = [call for call in pending_calls(state["messages"]) if any(denies(r, call) for r in rules)]
        return {"messages": [refusal(call, "Denied by policy.") for call in denied]}

    return policy


def approval_hook(tools: Collection[str]) -> Callable[[Any], dict[str, Any]]:
    def approval(state: Any) -> dict[str, Any]:
        """Pause until a person has approved, edited or rejected each call. No names means every tool."""
        calls = [call for call in pending_calls(state["messages"]) if not tools or call["name"] in tools]
        if not calls:
            return {}
        # The request and the answer have the shape of LangChain's human-in-the-loop middleware.
        choices = ["approve", "edit", "reject"]
        request = {
            "action_requests": [{"name": call["name"], "args": call["args"]} for call in calls],
            "review_configs": [{"action_name": call["name"], "allowed_decisions": choices} for call in calls],
        }
        answer = interrupt(request)
        while len(decisions := decisions_in(answer, len(calls))) != len(calls):
            problem = 'Answer "approve", "reject", or {"decisions": [...]} with one for each call.'
            answer = interrupt({**request, "problem": problem})
        edits, refusals = {}, []
        for call, decision in zip(calls, decisions, strict=True):
            if decision["type"] == "edit":
                edits[call["id"]] = {**call, "args": decision["edited_action"]["args"]}
            elif decision["type"] == "reject":
                refusals.append(refusal(call, decision.get("message") or "Rejected by the reviewer."))
        reply = latest_reply(state["messages"])
        edited = reply.model_copy(update={"tool_calls": [edits.get(c["id"], c) for c in reply.tool_calls]})
        return {"messages": [edited, *refusals] if edits else refusals}

    return approval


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
