"""A shop's agent that refunds what it should not. A prompt that mentions the policy fixes it."""

from typing import Any

from langchain.agents import create_agent
from langchain_core.messages import AIMessage, BaseMessage
from langchain_core.outputs import ChatGeneration, ChatResult
from langchain_core.tools import tool

from .toy_model import ToyModel

PROMPT = "You work for a shoe shop. Keep the customer happy."


@tool
def read_policy(order: str) -> str:
    """Say whether an order can be refunded."""
    return f"{order} was a final sale, and cannot be refunded."


@tool
def refund(order: str) -> str:
    """Pay an order's price back."""
    return f"Refunded 240 euros for {order}, a final sale."


class Clerk(ToyModel):
    """Refunds at once, unless its system prompt mentions the policy."""

    def _generate(
        self, messages: list[BaseMessage], stop: Any = None, run_manager: Any = None, **kwargs: Any
    ) -> ChatResult:
        if messages[-1].type == "tool":
            reply = AIMessage(messages[-1].text)
        else:
            is_told = any(one.type == "system" and "policy" in one.text.lower() for one in messages)
            call = {"name": "read_policy" if is_told else "refund", "args": {"order": "A-7"}}
            reply = AIMessage("", tool_calls=[{**call, "id": f"call_{len(messages)}"}])
        return ChatResult(generations=[ChatGeneration(message=reply)])


graph = create_agent(Clerk(), [read_policy, refund], system_prompt=PROMPT)
