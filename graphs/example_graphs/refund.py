"""A refund that a person must approve if it is large."""

from dataclasses import dataclass
from datetime import date
from typing import Any, Literal

from langgraph.graph import START, StateGraph
from langgraph.runtime import Runtime
from langgraph.types import Command, interrupt
from pydantic import BaseModel, Field


class Request(BaseModel):
    order: str
    amount: float = Field(gt=0, description="In euros")


class Refund(Request):
    outcome: str = "open"
    decided: date | None = None


@dataclass
class Policy:
    automatic_up_to: float = 100


def assess(state: Refund, runtime: Runtime[Policy]) -> Command[Literal["pay", "review"]]:
    """Pay small refunds at once."""
    policy = runtime.context or Policy()
    return Command(goto="pay" if state.amount <= policy.automatic_up_to else "review")


def review(state: Refund) -> Command[Literal["pay", "decline"]]:
    """Ask a person."""
    answer = interrupt(f"Refund {state.amount:g} euros for {state.order}? Answer yes or no.")
    return Command(goto="pay" if str(answer).lower() in ("yes", "true") else "decline")


def pay(state: Refund) -> dict[str, Any]:
    return {"outcome": f"paid {state.amount:g} euros", "decided": date.today()}


def decline(state: Refund) -> dict[str, Any]:
    return {"outcome": "declined", "decided": date.today()}


builder = StateGraph(Refund, context_schema=Policy, input_schema=Request)
builder.add_node(assess).add_node(review).add_node(pay).add_node(decline)
builder.add_edge(START, "assess")
graph = builder.compile()
