"""Small graphs that many tests share, and ways to drive them.

Workers import this too, where there may be nothing but LangGraph.
"""

import operator
from collections.abc import Callable
from typing import TYPE_CHECKING, Annotated, Any, TypedDict

from langchain_core.tools import tool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, StateGraph
from langgraph.prebuilt import create_react_agent
from support.fake_model import SIX_SEVENS, ask, multiply, scripted

if TYPE_CHECKING:
    from loopscope import Debugger, Stop

ENGINES = ("v1", "v2", "create_agent")
PATIENCE = 30  # seconds; reached only when a test is about to fail


class Log(TypedDict, total=False):
    log: Annotated[list[str], operator.add]
    value: int


class Inner(TypedDict, total=False):
    """Shares only `value` with Log: a shared key with a reducer would be added to itself."""

    inner: Annotated[list[str], operator.add]
    value: int


def logs(name: str, effects: list[str] | None = None, *, is_async: bool = False, key: str = "log") -> Any:
    def node(state: Any) -> dict[str, Any]:
        if effects is not None:
            effects.append(name)
        return {key: [name]}

    async def async_node(state: Any) -> dict[str, Any]:
        return node(state)

    return async_node if is_async else node


def wired(edges: str, state: Any = Log, effects: Any = None, is_async: bool = False, **nodes: Any) -> Any:
    """A builder from paths such as "START>a>b a+b>c". A node that is not given logs its name.

    A node may be given as (function, options for add_node).
    """
    builder = StateGraph(state)
    paths = [path.split(">") for path in edges.split()]
    named = [name for path in paths for part in path for name in part.split("+")]
    for name in dict.fromkeys([*named, *nodes]):
        if name != "START":
            default = logs(name, effects, is_async=is_async, key="inner" if state is Inner else "log")
            given = nodes.get(name)
            node, options = given if isinstance(given, tuple) else (given, {})
            builder.add_node(name, node or default, **options)
    for path in paths:
        for source, target in zip(path, path[1:]):  # noqa: RUF007
            builder.add_edge(source.split("+") if "+" in source else source.replace("START", START), target)
    return builder


def chain(effects: Any = None, is_async: bool = False, **options: Any) -> Any:
    return wired("START>a>b>c", Log, effects, is_async).compile(**options)


def nested(effects: Any = None, is_async: bool = False, y: Any = None, **options: Any) -> Any:
    """a > sub(x > y) > b. y doubles `value`."""
    child = wired("START>x>y", Inner, effects, is_async, y=y or (lambda state: {"value": state["value"] * 2}))
    return wired("START>a>sub>b", Log, effects, sub=child.compile(**options)).compile()


def agent(engine: str = "v2", model: Any = None, tools: Any = (multiply,), **options: Any) -> Any:
    model = model or scripted([SIX_SEVENS], "It is {}")
    if engine == "create_agent":
        from langchain.agents import create_agent

        return create_agent(model, list(tools), **options)
    return create_react_agent(model, list(tools), version=engine, **options)


def remembering(graph: Any) -> Any:
    """For a conversation, which would otherwise get the note `no_checkpointer`."""
    return graph.copy({"checkpointer": InMemorySaver()})


def delegating(engine: str = "v2", questions: tuple[str, ...] = ("one",), is_async: bool = False) -> Any:
    """An agent whose tool runs another agent, once for each question."""
    expert = agent(engine, name="expert")

    def consult(question: str) -> str:
        """Ask the expert."""
        return expert.invoke(ask(question))["messages"][-1].text

    async def consult_async(question: str) -> str:
        """Ask the expert."""
        return (await expert.ainvoke(ask(question)))["messages"][-1].text

    model = scripted([("consult", {"question": question}) for question in questions], "Expert: {}")
    return agent(engine, model, [tool("consult")(consult_async if is_async else consult)])


def walk(command: Callable[[], "Stop"]) -> list["Stop"]:
    """Repeat a command until the run ends, fails or asks a question."""
    stops = [command()]
    while stops[-1].reason in ("step", "breakpoint", "step_cap"):
        assert len(stops) < 1000, "the run does not end"
        stops.append(command())
    return stops


def run_to(debugger: "Debugger", node: str) -> "Stop":
    """Step, into subgraphs too, until the node is next."""
    while node not in (stop := debugger.step_into()).next:
        assert stop.reason == "step", stop
    return stop


def texts(stop: "Stop") -> list[str]:
    return [message.text for message in stop.values["messages"]]
