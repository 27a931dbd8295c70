"""A checkout that charges twice. Answer its question, then read the findings."""

from typing import Any

from langchain.tools import tool
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, tools_condition
from langgraph.types import interrupt

from .toy_model import ToyModel


@tool
def charge(euros: int) -> str:
    """Take the money."""
    return f"Charged {euros} euros."


@tool
def confirm_address() -> str:
    """Ask where the order goes."""
    return f"It goes to {interrupt('Where shall we send it?')}."


tools = [charge, confirm_address]
model = ToyModel(plan=lambda _: [("charge", {"euros": 80}), ("confirm_address", {})]).bind_tools(tools)


def assistant(state: MessagesState) -> dict[str, Any]:
    return {"messages": [model.invoke(state["messages"])]}


graph = (
    StateGraph(MessagesState)
    .add_node(assistant)
    .add_node("tools", ToolNode(tools))
    .add_edge(START, "assistant")
    # The mistake: both calls share one task, and the answer to the question runs all of it again.
    .add_conditional_edges("assistant", tools_condition)
    .add_edge("tools", "assistant")
    .compile()
)
