"""The graphs of the tests that fork and answer.

Workers import this too, where there may be nothing but LangGraph.
"""

import operator
from dataclasses import dataclass
from typing import Annotated

from langgraph.func import entrypoint
from langgraph.graph import END, START
from langgraph.runtime import Runtime
from langgraph.types import Command, Send, interrupt
from pydantic import BaseModel
from support.fake_model import SIX_SEVENS, scripted
from support.small_graphs import Log, agent, nested, wired
from typing_extensions import TypedDict


def two_calls(engine, answer):
    return agent(engine, scripted([SIX_SEVENS, SIX_SEVENS], answer))


def copying_hook():
    return agent(
        "v2", scripted("Heard {}"), pre_model_hook=lambda state: {"llm_input_messages": state["messages"]}
    )


def goto_and_send():
    jump = Command(goto=["c", Send("d", {"log": []})], update={"log": ["a"]})
    return wired("START>a b c d", a=lambda state: jump).compile()


def parallel_routers():
    builder = wired("even odd", work=lambda number: {"log": [str(number)]})
    builder.add_conditional_edges(START, lambda state: [Send("work", 1), Send("work", 2)])
    builder.add_conditional_edges(
        "work", lambda state: END if state["value"] else "odd" if state["log"][-1] == "1" else "even"
    )
    return builder.compile()


@dataclass
class Limits:
    most: int


def routed_by_context():
    def route(state, runtime: Runtime[Limits]):
        return "b" if state["value"] > runtime.context.most else "c"

    builder = wired("START>a b c").add_conditional_edges("a", route)
    builder.context_schema = Limits
    return builder.compile()


def limited_calls():
    from langchain.agents.middleware import ModelCallLimitMiddleware

    return agent("create_agent", scripted([SIX_SEVENS]), middleware=[ModelCallLimitMiddleware(run_limit=2)])


class Point(BaseModel):
    x: int


class Typed(TypedDict, total=False):
    point: Point
    best: Annotated[int | None, lambda old, new: max(old, new)]
    messages: Annotated[list, operator.add]


def typed():
    return wired("START>a", Typed, a=lambda state: {"best": state["point"].x}).compile()


def twice_nested(effects, is_async):
    return wired("START>top", top=nested(effects, is_async)).compile()


def asks(*questions, is_async=False):
    def node(state):
        return {"log": [f"{question}={interrupt(question)}" for question in questions]}

    async def async_node(state):
        return node(state)

    return async_node if is_async else node


def asking(*questions, is_async=False):
    """q asks them all, and b follows."""
    return wired("START>q>b", q=asks(*questions, is_async=is_async)).compile()


def asking_side_by_side(names):
    return wired(
        " ".join(f"START>{name}" for name in names), **{name: asks(name) for name in names}
    ).compile()


def asking_inside(effects=None, is_async=False):
    return nested(effects, is_async, y=lambda state: {"value": interrupt("how many?")})


def asking_twice_inside(effects):
    child = wired("START>approve>charge>q", Log, effects, approve=asks("charge?"), q=asks("receipt?"))
    return wired("START>sub", sub=child.compile()).compile()


def asking_entrypoint():
    return entrypoint()(lambda input: interrupt("sure?"))


def counting_calls(effects):
    return wired("START>a", a=lambda state: effects.append("a") or {"value": len(effects)}).compile()
