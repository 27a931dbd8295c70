"""Graphs with mistakes that raise no error: each run ends, with the wrong state."""

import operator
from typing import Annotated, Any, Literal, TypedDict

from langgraph.graph import END, START, StateGraph
from langgraph.types import Command


class Order(TypedDict, total=False):
    items: list[str]
    total: int
    log: Annotated[list[str], operator.add]


def price(state: Order) -> dict[str, Any]:
    return {"totals": 4 * len(state["items"]), "log": ["priced"]}  # the first mistake: no such key


def with_a_gift(state: Order) -> str:
    state["items"].append("gift")  # the second: a router changes the state
    return "pack"


def dispatch(state: Order) -> Command[Any]:
    return Command(goto="shipp")  # the fourth: no such node


# The third: it shares `log`, so it hands back what it was given.
packing = StateGraph(Order).add_node("wrap", lambda state: {"log": ["wrapped"]}).add_edge(START, "wrap")
state = (
    StateGraph(Order)
    .add_node(price)
    .add_node("pack", packing.compile())
    .add_node(dispatch, destinations=("ship",))
    .add_node("ship", lambda state: {"log": ["shipped"]})
    .add_edge(START, "price")
    .add_conditional_edges("price", with_a_gift, ["pack"])
    .add_edge("pack", "dispatch")
    .compile()
)


class Payment(TypedDict, total=False):
    method: Literal["card", "cash"]
    log: Annotated[list[str], operator.add]


def receipt(state: Payment) -> dict[str, Any]:
    return {"log": ["receipt sent"]}


join = (
    StateGraph(Payment)
    .add_node("card", lambda state: {"log": ["paid by card"]})
    .add_node("cash", lambda state: {"log": ["paid in cash"]})
    .add_node(receipt)
    .add_node("remind", lambda state: {"log": ["reminded"]})  # nothing leads here
    .add_conditional_edges(START, lambda state: state["method"], ["card", "cash"])
    .add_edge(["card", "cash"], "receipt")  # the mistake: this waits for both, and only one runs
    .add_edge("receipt", END)
    .add_edge("remind", END)
    .compile()
)
