"""Graphs that a careless debugger would run differently. Each takes a list to note its side effects in.

Workers import this too, where there may be nothing but LangGraph.
"""

import asyncio
import operator
import random
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Annotated, Any, TypedDict

from langchain_core.messages import BaseMessage
from langchain_core.tools import BaseTool, tool
from langgraph import channels
from langgraph.cache.memory import InMemoryCache
from langgraph.channels import EphemeralValue, UntrackedValue
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.errors import GraphRecursionError, InvalidUpdateError
from langgraph.func import entrypoint, task
from langgraph.graph import END, START, StateGraph
from langgraph.managed import IsLastStep, RemainingSteps
from langgraph.runtime import Runtime
from langgraph.store.memory import InMemoryStore
from langgraph.types import CachePolicy, Command, RetryPolicy, Send
from pydantic import BaseModel, ValidationError
from support.fake_model import LOOKUP, SIX_SEVENS, ask, lookup, multiply, scripted
from support.small_graphs import ENGINES, Inner, Log, agent, chain, delegating, logs, nested, wired

from loopscope.values.messages import signature
from loopscope.values.plain import plain


@dataclass
class Case:
    graph: Any
    input: Any = field(default_factory=lambda: {"log": [], "value": 1})
    config: Any = None
    context: Any = None
    is_async: bool = False
    raises: type | None = None
    needs_saver: bool = False


CASES: dict[str, Callable[[list[Any]], Case]] = {}


def case(build: Any) -> Any:
    CASES[build.__name__] = build
    return build


def sync_and_async(build: Any) -> Any:
    CASES[build.__name__] = partial(build, is_async=False)
    CASES[build.__name__ + "_async"] = partial(build, is_async=True)
    return build


def fails(state: Any) -> None:
    raise ValueError("boom")


# Shapes


@sync_and_async
def send_fan_out(effects, is_async):
    builder = wired("START>a work>b", Log, effects, is_async, work=lambda n: {"log": [f"work {n}"]})
    builder.add_conditional_edges("a", lambda state: [Send("work", n) for n in range(12)])
    return Case(builder.compile(), is_async=is_async)


@sync_and_async
def uneven_join(effects, is_async):
    return Case(wired("START>a>b>c START>d c+d>e", Log, effects, is_async).compile(), is_async=is_async)


@case
def deferred(effects):
    return Case(wired("START>a>b>c>z a>z", Log, effects, z=(None, {"defer": True})).compile())


@case
def goto_with_sends(effects):
    jump = Command(goto=["b", Send("c", {})], update={"log": ["a"]})
    return Case(wired("START>a b c", Log, effects, a=lambda state: jump).compile())


@sync_and_async
def goto_parent(effects, is_async):
    leave = Command(graph=Command.PARENT, goto="c", update={"log": ["left"]})
    child = wired("START>x>y>z", Inner, effects, is_async, y=lambda state: leave).compile()
    return Case(wired("START>sub c", Log, effects, sub=child).compile(), is_async=is_async)


@sync_and_async
def subgraph(effects, is_async):
    return Case(nested(effects, is_async), is_async=is_async)


@sync_and_async
def subgraph_without_checkpoints(effects, is_async):
    return Case(nested(effects, is_async, checkpointer=False), is_async=is_async)


@case
def subgraph_that_remembers(effects):
    return Case(nested(effects, checkpointer=True), needs_saver=True)


@sync_and_async
def subgraphs_three_deep(effects, is_async):
    return Case(
        wired("START>top>end", Log, effects, top=nested(effects, is_async)).compile(), is_async=is_async
    )


@sync_and_async
def parallel_subgraphs(effects, is_async):
    builder = wired("sub>b", Log, effects, sub=chain(effects, is_async))
    builder.add_conditional_edges(START, lambda state: [Send("sub", {"log": [str(n)]}) for n in range(3)])
    return Case(builder.compile(), is_async=is_async)


@sync_and_async
def one_task_at_a_time(effects, is_async):
    graph = parallel_subgraphs(effects, is_async).graph
    return Case(graph, config={"max_concurrency": 1}, is_async=is_async)


@case
def subgraph_called_twice(effects):
    child = chain(effects)
    return Case(wired("START>twice", twice=lambda state: child.invoke(child.invoke(state))).compile())


@case
def subgraph_with_its_own_thread(effects):
    child = chain(effects)
    own = {"configurable": {"thread_id": "own"}}
    return Case(wired("START>call>b", Log, effects, call=lambda state: child.invoke(state, own)).compile())


# Limits and failures


class Counting(Log):
    remaining_steps: RemainingSteps
    is_last_step: IsLastStep


def counting_down(effects):
    def spin(state: Counting):
        effects.append((state["remaining_steps"], state["is_last_step"]))
        return {"log": ["spin"]}

    return wired("START>spin>spin", Counting, spin=spin).compile()


@case
def recursion_limit(effects):
    return Case(counting_down(effects), config={"recursion_limit": 5}, raises=GraphRecursionError)


@sync_and_async
def limit_met_on_the_last_step(effects, is_async):
    limit = {"recursion_limit": 3}
    return Case(chain(effects, is_async), config=limit, is_async=is_async, raises=GraphRecursionError)


@case
def recursion_limit_in_a_subgraph(effects):
    graph = wired("START>sub", sub=counting_down(effects)).compile()
    return Case(graph, config={"recursion_limit": 4}, raises=GraphRecursionError)


@sync_and_async
def error_in_a_subgraph(effects, is_async):
    return Case(nested(effects, is_async, y=fails), is_async=is_async, raises=ValueError)


@case
def error_in_a_router(effects):
    return Case(wired("START>a", Log, effects).add_conditional_edges("a", fails).compile(), raises=ValueError)


@case
def conflicting_writes(effects):
    graph = wired("START>a START>b", a=lambda state: {"value": 1}, b=lambda state: {"value": 2}).compile()
    return Case(graph, raises=InvalidUpdateError)


@case
def retry_policy(effects):
    def flaky(state):
        effects.append("try")
        if len(effects) < 3:
            raise ConnectionError

    policy = RetryPolicy(initial_interval=0.001, jitter=False)
    return Case(wired("START>a>b", a=(flaky, {"retry_policy": policy})).compile())


@case
def error_handler(effects):
    handler = {"error_handler": lambda state: Command(goto="b", update={"log": ["handled"]})}
    return Case(wired("START>a>c b", Log, effects, a=(fails, handler)).compile())


@case
def cached_node(effects):
    builder = wired(
        "START>a>b", Log, effects, a=(None, {"cache_policy": CachePolicy(key_func=lambda _: "k")})
    )
    cache = InMemoryCache()

    def again(state):
        while not any(cache._cache.values()):  # LangGraph fills it in the background
            time.sleep(0.001)
        return "a" if len(state["log"]) < 3 else END

    return Case(builder.add_conditional_edges("b", again).compile(cache=cache))


# State


def _extended(old, new):
    return [*old, *(item for items in new for item in items)]


# Where LangGraph has no DeltaChannel, the other channels of this state are still tried.
_DELTAS = channels.DeltaChannel(_extended) if hasattr(channels, "DeltaChannel") else operator.add


class Unusual(TypedDict, total=False):
    scratch: Annotated[int, UntrackedValue]
    once: Annotated[str, EphemeralValue]
    deltas: Annotated[list, _DELTAS]
    pair: tuple
    seen: Annotated[list, operator.add]


@case
def unusual_channels(effects):
    def look(state):
        seen = (state.get("scratch"), state.get("once"), state.get("pair"))
        return {"scratch": state.get("scratch", 0) + 1, "pair": (1, 2), "deltas": ["d"], "seen": [seen]}

    return Case(wired("START>a>b>c", Unusual, a=look, b=look, c=look).compile(), {"once": "only"})


class Checked(BaseModel):
    count: int


@case
def pydantic_state(effects):
    return Case(wired("START>a", Checked, a=lambda state: {"count": state.count + 1}).compile(), {"count": 1})


@case
def input_that_the_schema_refuses(effects):
    return Case(pydantic_state(effects).graph, {"count": "many"}, raises=ValidationError)


@case
def state_that_is_one_value(effects):
    builder = StateGraph(Annotated[list, operator.add]).add_node("a", lambda state: ["a"])
    return Case(builder.add_edge(START, "a").compile(), ["start"])


@case
def change_in_place(effects):
    return Case(wired("START>a>b>c", Log, effects, b=lambda state: state["log"].append("sly")).compile())


@dataclass
class Settings:
    user: str


@case
def context_config_and_store(effects):
    def write(state, runtime: Runtime[Settings], config):
        runtime.store.put(("users",), runtime.context.user, {"tone": config["configurable"]["tone"]})

    def read(state, runtime: Runtime[Settings]):
        return {"log": [runtime.store.get(("users",), runtime.context.user).value["tone"]]}

    builder = StateGraph(Log, context_schema=Settings).add_sequence([write, read]).add_edge(START, "write")
    config = {"configurable": {"tone": "dry"}}
    return Case(builder.compile(store=InMemoryStore()), config=config, context={"user": "ada"})


@case
def functional_api(effects):
    @task
    def double(number):
        effects.append(str(number))
        return number * 2

    child = chain(effects)

    @entrypoint()
    def flow(count):
        return [future.result() for future in map(double, range(count))] + child.invoke({"log": []})["log"]

    return Case(flow, 3)


@case
def functional_api_async(effects):
    @task
    async def double(number):
        effects.append(str(number))
        return number * 2

    @entrypoint()
    async def flow(count):
        return entrypoint.final(value=await asyncio.gather(*map(double, range(count))), save="kept")

    return Case(flow, 3, is_async=True)


@case
def entrypoint_as_a_node(effects):
    flow = functional_api(effects).graph
    return Case(wired("START>a>b", a=lambda state: {"log": [str(flow.invoke(2))]}).compile())


@case
def async_router(effects):
    async def route(state):
        return "b"

    return Case(wired("START>a b", Log, effects).add_conditional_edges("a", route).compile(), is_async=True)


# Agents


@tool("multiply")
async def multiply_later(a: int, b: int) -> int:
    """Multiply two numbers."""
    return a * b


class AsyncOnly(BaseTool):
    name: str = "multiply"
    description: str = "Multiply two numbers."

    def _run(self, a: int, b: int) -> int:
        raise NotImplementedError("async only")

    async def _arun(self, a: int, b: int) -> int:
        return a * b


def _agent_cases(engine: str) -> dict[str, Callable[[Any], Case]]:
    both = scripted([SIX_SEVENS, LOOKUP], "done")
    return {
        "two_calls": lambda _: Case(agent(engine, both, [multiply, lookup]), ask()),
        "async_tool": lambda _: Case(agent(engine, tools=[multiply_later]), ask(), is_async=True),
        "async_tool_class": lambda _: Case(agent(engine, tools=[AsyncOnly()]), ask(), is_async=True),
        "agents_in_tools": lambda _: Case(delegating(engine, ("one", "two")), ask()),
        "agents_in_async_tools": lambda _: Case(
            delegating(engine, ("one", "two"), True), ask(), is_async=True
        ),
        "out_of_steps": lambda _: Case(
            agent(engine, scripted([SIX_SEVENS])),
            ask(),
            {"recursion_limit": 6},
            raises=GraphRecursionError if engine == "create_agent" else None,
        ),
    }


CASES |= {f"{engine}_{name}": build for engine in ENGINES for name, build in _agent_cases(engine).items()}


@case
def call_limit_middleware(effects):
    from langchain.agents.middleware import ModelCallLimitMiddleware, ToolCallLimitMiddleware

    limits = [ToolCallLimitMiddleware(run_limit=1), ModelCallLimitMiddleware(run_limit=3)]
    return Case(agent("create_agent", scripted([SIX_SEVENS]), middleware=limits), ask())


@sync_and_async
def wrapping_middleware(effects, is_async):
    from langchain.agents.middleware import wrap_model_call, wrap_tool_call

    def note(request, handler):
        effects.append(type(request).__name__)
        return handler(request)

    async def note_later(request, handler):
        return await note(request, handler)

    hook = note_later if is_async else note
    middleware = [wrap_model_call(name="Model")(hook), wrap_tool_call(name="Tool")(hook)]
    return Case(agent("create_agent", middleware=middleware), ask(), is_async=is_async)


# The faults that these cases are built to have. Every other case is sound.

_FAULTS = {
    "recursion_limit": {"out_of_steps", "cycle_without_progress"},
    "limit_met_on_the_last_step": {"out_of_steps"},
    "conflicting_writes": {"conflicting_writes"},
    "change_in_place": {"changed_in_place"},
    "out_of_steps": {"out_of_steps", "repeated_tool_call"},
    "call_limit_middleware": {"repeated_tool_call"},
}


def unexpected_faults(name: Any, findings: Any, effects: Any = ()) -> list[str]:
    """A random graph is sound but for its limit, and for a join whose node it never runs."""
    if isinstance(name, str):
        allowed = {code for part, codes in _FAULTS.items() if part in name for code in codes}
    else:
        allowed = {"out_of_steps", "cycle_without_progress", "join_never_fired"}
    faults = [one for one in findings if one.level == "fault"]
    return [
        f"{name}: {one.code}: {one.message}"
        for one in faults
        if one.code not in allowed or (one.code == "join_never_fired" and one.node in effects)
    ]


# Random graphs, and what a plain run gives


def random_graph(seed: int, effects: list[str]) -> Case:
    """Routes mostly lead forward, and depend on the state only, so a run repeats exactly."""
    chance = random.Random(seed)
    names = [f"n{index}" for index in range(chance.randint(3, 7))]
    is_async, nodes, edges, routers = chance.random() < 0.3, {}, ["START>n0"], {}
    for index, name in enumerate(names):
        later = names[index + 1 :] or [END]
        kind = chance.choice(["edge", "fan", "router", "send", "goto", "subgraph", "join", "cycle"])
        first, second = chance.choice(later), later[0]
        node = logs(name, effects, is_async=is_async)
        if kind == "goto":
            node = lambda state, n=name, to=second: Command(goto=to, update={"log": [n]})  # noqa: E731
        elif kind == "subgraph":
            node = wired("START>x>y x>z", Inner, effects, is_async).compile()
        elif kind == "router":
            routers[name] = lambda state, ends=(first, second): ends[len(state["log"]) % 2]
        elif kind == "cycle":
            back = chance.choice(names[: index + 1])
            routers[name] = lambda state, back=back, on=second: back if len(state["log"]) < 9 else on
        elif kind == "send" and second != END:
            routers[name] = lambda state, to=second: [Send(to, {"log": state["log"]})] * 2
        if second != END and kind in ("edge", "fan", "subgraph", "join"):
            edges.append(f"{name}>{second}")
            if kind == "fan" and first != second:
                edges.append(f"{name}>{first}")
            if kind == "join" and index:
                edges.append(f"{names[index - 1]}+{name}>{first}")
        nodes[name] = (node, {"defer": index > 0 and chance.random() < 0.2})
    builder = wired(" ".join(edges), Log, **nodes)
    for name, router in routers.items():
        builder.add_conditional_edges(name, router)
    return Case(builder.compile(), config={"recursion_limit": chance.choice([5, 9, 40])}, is_async=is_async)


def comparable(value: Any) -> Any:
    """Message ids are random. Everything else must match, a tuple's being a tuple included."""
    if isinstance(value, BaseMessage):
        return signature(value)
    if isinstance(value, dict):
        return {key: comparable(item) for key, item in value.items()}
    return [comparable(item) for item in value] if isinstance(value, list) else value


def failure(error: BaseException) -> tuple[type, str]:
    return type(error), str(error)


def invoked(case: Case) -> Any:
    graph, options = case.graph, {"config": case.config, "context": case.context}
    if case.needs_saver:
        graph = graph.copy({"checkpointer": InMemorySaver()})
        options["config"] = {"configurable": {"thread_id": "plain"}}
    try:
        if case.is_async:
            return comparable(asyncio.run(graph.ainvoke(case.input, **options)))
        return comparable(graph.invoke(case.input, **options))
    except Exception as error:
        return failure(error)


def named(name, effects):
    """A case by its name, or a random one by its seed."""
    return CASES[name](effects) if isinstance(name, str) else random_graph(name, effects)


def graph_of(name, effects):
    return named(name, effects).graph


def graph_after_a_plain_run(name, effects, ending):
    """For a worker, whose LangGraph may differ from the test's: notes how `invoke` ends there."""
    case = named(name, effects)
    result = invoked(case)
    ending.append(f"{result[0].__name__}: {result[1]}" if isinstance(result, tuple) else plain(result))
    return case.graph
