"""The graphs that the tests' Agent Server serves. It imports this where there is nothing but LangGraph."""

import asyncio
import datetime
import operator
import os
import time
from dataclasses import dataclass
from decimal import Decimal
from typing import Annotated, Any, TypedDict

from langchain_core.documents import Document
from langchain_core.messages import AIMessage, RemoveMessage, ToolMessage
from langgraph.func import entrypoint, task
from langgraph.graph import END, START, MessagesState, StateGraph
from langgraph.types import Command, Overwrite, Send, interrupt
from pydantic import BaseModel
from support.small_graphs import Inner, agent, delegating, nested, wired


def fails(state):
    raise ValueError("boom")


async def fails_later(state):
    await asyncio.sleep(0.2)  # so that the task beside it has finished
    raise ValueError("boom")


def asks(state):
    return {"log": [f"told {interrupt('Sure?')}"]}


finished = delegating()
parallel = delegating(questions=("one", "two"))
failed = wired("START>a>b", b=fails).compile()
asking = wired("START>a>b", b=asks).compile()
calculator = agent()
doubling = nested()
remembering = nested(checkpointer=True)
asking_inside = nested(y=lambda state: {"value": interrupt("How many?")})
failing_inside = nested(y=fails)
twice_nested = wired("START>outer", outer=nested()).compile()
joining = wired("START>a>a2 START>b a2+b>c>d").compile()
deferring = wired("START>a>a2>c START>b>c", c=(None, {"defer": True})).compile()
jumping = wired("START>a c>d", a=lambda state: Command(update={"log": ["a"]}, goto="c"), b=None).compile()

_fanning = wired("START>plan work>gather", work=lambda sent: {"log": [f"work {sent['item']}"]})
_fanning.add_conditional_edges("plan", lambda state: [Send("work", {"item": n}) for n in range(3)], ["work"])
fanning = _fanning.compile()

_sending = wired(
    "START>plan",
    plan=lambda state: Command(goto=[Send("work", {"item": 7})]),
    work=lambda sent: {"log": [f"work {sent['item']} {interrupt('Go?')}"]},
)
sending = _sending.compile()


class Count(TypedDict):
    n: int
    until: int


_counting = StateGraph(Count).add_node("add", lambda state: {"n": state["n"] + 1}).add_edge(START, "add")
_counting.add_conditional_edges("add", lambda state: "add" if state["n"] < state["until"] else END)
counting = _counting.compile()


class Order(BaseModel):
    total: Decimal
    due: datetime.date


@dataclass
class Customer:
    name: str


class Typed(TypedDict, total=False):
    order: Order
    customers: Annotated[list[Customer], operator.add]
    stock: dict[int, str]
    anything: Any
    log: Annotated[list[str], operator.add]


def _take(state):
    order = Order(total=Decimal("12.5"), due=datetime.date(2026, 3, 1))
    return {"order": order, "customers": [Customer("Ada")], "stock": {1: "bolt"}, "anything": order}


def _bill(state):
    told = f"{state['order'].due.year} {state['customers'][0].name} {state['stock'][1]}"
    return {"log": [told]}


typed = wired("START>take>bill", Typed, take=_take, bill=_bill).compile()


def _forget_the_result(state):
    return {"messages": [AIMessage("", tool_calls=[{"name": "refund", "args": {}, "id": "call-1"}])]}


def _retrieve(state):
    return {"messages": [ToolMessage("Found", tool_call_id="call-1", artifact=[Document("Bolts")])]}


def _cite(state):
    return {"messages": [AIMessage(state["messages"][-1].artifact[0].page_content)]}


_citing = wired("START>agent>tools", MessagesState, agent=_forget_the_result, tools=_retrieve, cite=_cite)
_citing.add_conditional_edges(
    "tools", lambda state: "cite" if state["messages"][-1].artifact[0].page_content else END
)
citing = _citing.compile()
forgetful = wired("START>agent", MessagesState, agent=_forget_the_result).compile()


async def _wait_for_the_file(state):
    while not await asyncio.to_thread(os.path.exists, state["log"][0]):
        await asyncio.sleep(0.05)
    return {"value": 1}


waiting = wired("START>a>wait>b", wait=_wait_for_the_file).compile()


@task
def _double(n):
    return n * 2


@entrypoint()
def functional(given):
    return {"doubled": _double(given["n"]).result()}


_helper = wired("START>x", Inner).compile()
calling = wired("START>a", a=lambda state: {"log": _helper.invoke({})["inner"] + _helper.invoke({})["inner"]})
calling = calling.compile()

asking_at_a_join = wired("START>a START>b a+b>c", c=asks).compile()
half_failing = wired("START>a START>b", b=fails_later).compile()

_never_joining = wired("START>a START>pick a+b>c")
_never_joining.add_conditional_edges("pick", lambda state: END, ["b", END])
never_joining = _never_joining.compile()


def _forget(state):
    return {"messages": [RemoveMessage(state["messages"][0].id), ("ai", "Forgotten")]}


def _start_over(state):
    return [Command(update={"messages": Overwrite([AIMessage("Anew", id="anew")])})]


rewriting = wired("START>forget>anew", MessagesState, forget=_forget, anew=_start_over).compile()


def _sometimes_consult(state):
    """The server cannot tell that it runs a graph."""
    if state["n"] % 25 == 10:
        time.sleep(0.5 * (state["n"] == 10))
        _HELPERS[0].invoke({})
    return {"n": state["n"] + 1}


_HELPERS = [_helper]
_consulting = StateGraph(Count).add_node("add", _sometimes_consult).add_edge(START, "add")
_consulting.add_conditional_edges("add", lambda state: "add" if state["n"] < state["until"] else END)
consulting = _consulting.compile()


def named(name):
    return globals()[name]


NAMES = [name for name, one in dict(globals()).items() if hasattr(one, "get_state") and name[0] != "_"]
