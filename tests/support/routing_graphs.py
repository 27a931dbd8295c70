"""Graphs whose routers call a tool, which notes each call in the file that the state names."""

from pathlib import Path
from typing import Any, TypedDict

from langchain_core.tools import tool
from langgraph.graph import START, StateGraph
from langgraph.types import Send


class State(TypedDict):
    x: Any
    out: list


@tool
def choose(notes: str, wanted: str) -> str:
    """Choose a route."""
    with Path(notes).open("a") as file:
        file.write(f"{wanted}\n")
    return wanted


def _route(state):
    return _target(choose.invoke(state["x"]))


async def _route_async(state):
    return _target(await choose.ainvoke(state["x"]))


def _target(name):
    return Send("b", {"x": "sent"}) if name == "send" else name


def _graph(route):
    builder = StateGraph(State).add_node("first", lambda state: {})
    builder.add_node("a", lambda state: {"out": ["a"]}).add_node("b", lambda state: {"out": [state["x"]]})
    builder.add_conditional_edges(START, route, ["first"])
    return builder.add_conditional_edges("first", route, ["first", "a", "b"]).compile()


def plain():
    return _graph(_route)


def asynchronous():
    return _graph(_route_async)
