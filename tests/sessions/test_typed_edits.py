"""An edit made on the page gives the next node the types that it expects."""

import json
from typing import TypedDict

import pytest
from langchain_core.documents import Document
from langgraph.graph import START, StateGraph
from pydantic import BaseModel
from support.tab import Tab


class Cat(BaseModel):
    name: str
    lives: int


class Dog(BaseModel):
    name: str
    tricks: str


class Home(TypedDict):
    pets: list[Cat | Dog]
    papers: list


@pytest.mark.parametrize(
    ("key", "typed", "expected"),
    [
        ("papers", [{"page_content": "new"}], [Document("new")]),
        ("papers", [{"other": 1}], [{"other": 1}]),
        ("pets", [{"name": "Rex", "tricks": "sit"}], [Dog(name="Rex", tricks="sit")]),
    ],
)
def test_the_next_node_gets_typed_values(registry, begin, key, typed, expected):
    seen = []
    graph = StateGraph(Home).add_node("read", lambda state: seen.append(state[key])).add_edge(START, "read")
    input = {"pets": [Cat(name="Tom", lives=9)], "papers": [Document("old")]}
    tab = Tab(registry, begin(graph.compile(), input))
    tab.move("fork", change={"kind": "state", "key": key, "text": json.dumps(typed)})
    tab.press("step")
    assert seen == [expected]
