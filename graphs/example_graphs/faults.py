"""Graphs with the mistakes that people really make. Each gives a finding."""

from typing import Any, Literal, TypedDict

from langchain.agents import create_agent
from langchain.agents.middleware import ModelRequest, wrap_model_call
from langchain.tools import ToolRuntime, tool
from langchain_core.messages import AIMessage, ToolMessage
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.types import Command

from .toy_model import ToyModel


@tool
def track(order: str) -> str:
    """Find an order."""
    return f"{order} is on its way."


@tool
def transfer_to_billing(runtime: ToolRuntime) -> Command[Any]:
    """Hand the conversation to billing."""
    # The mistake: this leaves the agent at once, and takes no result for the reply's other call along.
    done = ToolMessage("Transferred.", tool_call_id=runtime.tool_call_id)
    return Command(
        goto="billing", graph=Command.PARENT, update={"messages": [*runtime.state["messages"], done]}
    )


def billing(state: MessagesState) -> dict[str, Any]:
    return {"messages": [AIMessage("Billing here. Your refund is on its way.")]}


asks_both = ToyModel(plan=lambda _: [("track", {"order": "A-1"}), ("transfer_to_billing", {})])
handoff = (
    StateGraph(MessagesState)
    .add_node("support", create_agent(asks_both, [track, transfer_to_billing]), destinations=("billing",))
    .add_node(billing)
    .add_edge(START, "support")
    .compile()
)


@wrap_model_call
def last_two(request: ModelRequest, handler: Any) -> Any:
    # The mistake: a slice can start at a result whose call it has cut off.
    return handler(request.override(messages=request.messages[-2:]))


tracks_two = ToyModel(plan=lambda _: [("track", {"order": "A-1"}), ("track", {"order": "A-2"})])
trimming = create_agent(tracks_two, [track], middleware=[last_two])


class Ticket(TypedDict, total=False):
    ticket: str
    owner: str


def by_subject(state: Ticket) -> str:
    return "triage" if "invoice" in state["ticket"] else "archive"


def triage(state: Ticket) -> Command[Literal["accounts"]]:
    return Command(goto="accounts")


routing = (
    StateGraph(Ticket)
    .add_node("read", lambda state: {"ticket": state["ticket"].strip()})
    .add_node(triage)
    .add_node("accounts", lambda state: {"owner": "accounts"})
    .add_node("archive", lambda state: {"owner": "nobody"})
    .add_edge(START, "read")
    .add_conditional_edges("read", by_subject)  # the first mistake: no path map
    .add_edge("triage", "archive")  # the second: the goto does not replace this edge, so both write `owner`
    .compile()
)
