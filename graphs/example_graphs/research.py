"""Map and reduce: one async subgraph for each topic, and a report when all have finished."""

import asyncio
import operator
from typing import Annotated, TypedDict

from langgraph.graph import END, START, StateGraph
from langgraph.types import Send


class Notes(TypedDict):
    notes: Annotated[list[str], operator.add]


class Study(Notes):
    topic: str
    pages: int


class Request(TypedDict):
    topics: list[str]


class Research(Request, Notes):
    report: str


async def search(state: Study) -> dict[str, int]:
    """Pretend to search, taking a little longer for a longer topic."""
    await asyncio.sleep(len(state["topic"]) / 200)
    return {"pages": len(state["topic"])}


async def condense(state: Study) -> Notes:
    """Turn what was found into one note."""
    return {"notes": [f"{state['topic']}: {state['pages']} pages"]}


def plan(state: Research) -> Request:
    """Drop repeated topics."""
    return {"topics": list(dict.fromkeys(state["topics"]))}


def one_study_each(state: Research) -> list[Send]:
    return [Send("study", {"topic": topic}) for topic in state["topics"]]


def report(state: Research) -> dict[str, str]:
    """Put the notes in order."""
    return {"report": "\n".join(sorted(state["notes"]))}


study = StateGraph(Study, output_schema=Notes).add_sequence([search, condense]).add_edge(START, "search")

builder = StateGraph(Research, input_schema=Request)
builder.add_node(plan).add_node("study", study.compile()).add_node(report)
builder.add_edge(START, "plan")
builder.add_conditional_edges("plan", one_study_each, ["study"])
builder.add_edge("study", "report")
builder.add_edge("report", END)
graph = builder.compile()
