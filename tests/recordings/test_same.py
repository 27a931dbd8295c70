"""An unchanged graph replays as the same, whatever it does and however it makes its calls."""

import asyncio
import itertools
import operator
import random
import time
import uuid
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta
from typing import Annotated, Any

import pytest
from langchain.agents import create_agent
from langchain_core.language_models import FakeListLLM
from langchain_core.messages import AIMessageChunk, ToolMessage
from langchain_core.runnables import RunnableParallel
from langchain_core.tools import BaseTool, InjectedToolCallId, ToolException, tool
from langgraph.cache.memory import InMemoryCache
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.types import CachePolicy, Command, RetryPolicy, Send, interrupt
from pydantic import BaseModel
from support.agent_packages import supervisor
from support.fake_model import SIX_SEVENS, FakeModel, ask, multiply, scripted
from support.parity_cases import CASES
from support.replayed_graphs import delegating_agent
from support.replays import difference, finish, recorded, saved
from support.runtimes import debugger_in
from support.small_graphs import agent

import loopscope


class State(MessagesState):
    out: Annotated[list, operator.add]


def one_node(work, **options):
    return StateGraph(State).add_node("work", work, **options).add_edge(START, "work").compile()


@pytest.fixture
def made():
    return []


@pytest.fixture
def model(made):
    """No two of its replies are the same, and they end in any order."""
    numbers = itertools.count()

    def respond(messages):
        made.append(number := next(numbers))
        time.sleep(random.Random(number).random() / 200)
        return f"reply {number}"

    return FakeModel(respond=respond)


def replays_without_calls(graph, path, made, input=None, times=2, **options):
    recorded(graph, path, input or ask(), **options)
    before = list(made)
    assert [difference(path, graph) for _ in range(times)] == [None] * times
    assert before
    assert made == before


def test_a_handoff_that_returns_the_conversation_does_not_double_it(path):
    graph = supervisor()
    recorded(graph, path, {"messages": [("user", "What is 6 x 7?")] * 2})
    assert difference(path, graph) is None


@pytest.mark.parametrize("name", CASES)
def test_every_parity_case(name, path):
    case = CASES[name]([])
    recorded(case.graph, path, case.input, config=case.config, context=case.context)
    fresh = CASES[name]([]).graph
    if fresh.cache:  # its router waits until that holds something, and a replay has a cache of its own
        fresh.cache.set({(("any",), "key"): (1, None)})
    assert difference(path, fresh) is None


class Verdict(BaseModel):
    score: int


def in_a_pool(model):
    with ThreadPoolExecutor() as pool:
        return [reply.text for reply in pool.map(model.invoke, ["q"] * 4)]


def stops_reading(model):
    return next(iter(model.stream("q"))).text


def streams_chunks(model):
    chunks = list(model.stream("q"))
    assert all(isinstance(chunk, AIMessageChunk) for chunk in chunks)
    return sum(chunks[1:], chunks[0]).text


SYNC_WAYS = {
    "invoke": lambda model: [model.invoke("q").text, model.invoke("q").text],
    "stream": streams_chunks,
    "part of a stream": stops_reading,
    "events": lambda model: model.stream_events("q", version="v3").output.text,
    "batch": lambda model: [reply.text for reply in model.batch(["q"] * 5)],
    "generate": lambda model: [
        one[0].text for one in model.generate([[ToolMessage("q", tool_call_id="1")]] * 2).generations
    ],
    "parallel": lambda model: {
        key: one.text for key, one in RunnableParallel(a=model, b=model).invoke("q").items()
    },
    "thread pool": in_a_pool,
    "own callbacks": lambda model: model.invoke("q", {"callbacks": []}).text,
    "no cache": lambda model: model.model_copy(update={"cache": False}).invoke("q").text,
}


@pytest.mark.filterwarnings("ignore:The method .* is in beta")
@pytest.mark.parametrize("way", SYNC_WAYS)
def test_a_model_is_served_however_it_is_called(way, model, made, path):
    replays_without_calls(one_node(lambda state: {"out": [SYNC_WAYS[way](model)]}), path, made, times=3)


async def gathered(model):
    chain = (lambda text: text) | model
    return [reply.text for reply in await asyncio.gather(*(chain.ainvoke("q") for _ in range(5)))]


async def streamed(model):
    return "".join([chunk.text async for chunk in model.astream("q")])


async def batched(model):
    return [reply.text for reply in await model.abatch(["q"] * 5)]


async def on_a_thread(model):
    return (await asyncio.to_thread(model.invoke, "q")).text


@pytest.mark.parametrize("way", [gathered, streamed, batched, on_a_thread])
def test_a_model_is_served_in_async_code(way, model, made, path):
    async def work(state):
        return {"out": [await way(model)]}

    replays_without_calls(one_node(work), path, made, times=3)


def test_structured_output_and_a_model_that_completes_text(path):
    llm, judge = FakeListLLM(responses=["a", "b", "c", "d"]), scripted(formatted={"score": 3})
    graph = one_node(
        lambda _: {"out": [llm.batch(["x", "y"]), judge.with_structured_output(Verdict).invoke("q")]}
    )
    recorded(graph, path, ask())
    judge.formatted = {"score": 0}
    assert (difference(path, graph), llm.i) == (None, 2)


def test_parallel_tasks_with_equal_requests_each_get_their_own_reply(model, made, path):
    builder = StateGraph(State).add_node("work", lambda state: {"out": [model.invoke("q").text]})
    graph = builder.add_conditional_edges(START, lambda state: [Send("work", {})] * 6).compile()
    replays_without_calls(graph, path, made, times=5)


def test_a_model_that_wraps_another_is_served_as_a_whole(model, made, path):
    outer = FakeModel(respond=lambda messages: model.invoke(messages).text.upper())
    replays_without_calls(one_node(lambda state: {"out": [outer.invoke("q").text]}), path, made)


class Busy(Exception):
    def __init__(self, *, status_code):
        super().__init__(f"Busy: {status_code}")
        self.status_code = status_code


def test_an_error_is_raised_again_for_fallbacks_and_retries(made, path):
    def respond(messages):
        made.append("call")
        if len(made) < 4:
            raise Busy(status_code=429)
        return "At last"

    def work(state):
        try:
            model.invoke("first")
        except Busy as error:
            return {"out": [error.status_code, model.invoke("second").text]}
        return {"out": [model.invoke("second").text]}

    model = FakeModel(respond=respond)
    graph = one_node(work, retry_policy=RetryPolicy(initial_interval=0.001, jitter=False, retry_on=Busy))
    replays_without_calls(graph, path, made)


def test_a_call_that_timed_out_times_out_again(made, path):
    @tool
    async def slow() -> str:
        """Never ends in time."""
        made.append("slow")
        await asyncio.sleep(30)

    async def work(state):
        try:
            return {"out": [await asyncio.wait_for(slow.ainvoke({}), 0.2)]}
        except TimeoutError:
            return {"out": ["late"]}

    replays_without_calls(one_node(work), path, made, times=1)


def tools_that_note(made, model):
    @tool(response_format="content_and_artifact")
    def search(query: str):
        """Searches."""
        made.append("search")
        return "2 hits", {"rows": [(1, date(2024, 1, 2))], "best": Verdict(score=2)}

    @tool
    def remember(query: str, id: Annotated[str, InjectedToolCallId]):
        """Writes to the state."""
        made.append("remember")
        return Command(update={"out": [query], "messages": [ToolMessage("Noted", tool_call_id=id)]})

    @tool
    def summarise(query: str):
        """Calls a model itself."""
        return model.invoke(query).text

    @tool
    def pay(query: str):
        """Asks twice."""
        answers = [interrupt("Pay?"), interrupt("Sure?")]
        made.append("pay")
        return str(answers)

    @tool
    def crash(query: str):
        """Fails."""
        made.append("crash")
        raise KeyError(query)

    class Counter(BaseTool):
        name: str = "count"
        description: str = "Fails, and handles that itself."
        handle_tool_error: Any = True

        def _run(self, query: str):
            made.append("count")
            raise ToolException("No")

    return [search, remember, summarise, pay, crash, Counter()]


@pytest.mark.parametrize("is_async", [False, True])
@pytest.mark.parametrize("names", ["search remember summarise count", "pay pay", "crash"])
def test_tools_are_served_with_all_that_they_gave(names, is_async, model, made, path):
    calls = [*((name, {"query": "q"}) for name in names.split()), ("multiply", {"a": "not a number"})]
    inner = create_agent(
        scripted(calls, "Done"), [*tools_that_note(made, model), multiply], state_schema=State
    )

    async def call(state):
        return await inner.ainvoke(state)

    replays_without_calls(one_node(call) if is_async else inner, path, made, answers=["a", "b", "c", "d"])


def test_a_tool_that_runs_a_graph_runs_and_its_calls_are_served(model, made, path):
    ran = []

    @tool
    def delegate(task: str) -> str:
        """Hands a task on."""
        ran.append(task)
        return create_agent(model).invoke(ask("Work"))["messages"][-1].text

    graph = agent("v1", scripted([("delegate", {"task": "a"})] * 3, "{}"), [delegate])
    replays_without_calls(graph, path, made, times=4)
    assert len(ran) == 15


def test_live_tools_really_run_and_models_are_still_served(model, made, path):
    graph = create_agent(
        scripted([("search", {"query": "q"}), ("summarise", {"query": "q"})], "{}"),
        tools_that_note(made, model),
    )
    recorded(graph, path, ask())
    made.clear()
    loopscope.replay(path, graph, tools="live")
    assert made == ["search"]


def test_ids_and_the_clock_are_served(made, path):
    model = FakeModel(respond=lambda messages: made.append(1) or messages[0].text.split()[0])

    def work(state):
        ticket, now = str(uuid.uuid4()), datetime.now(UTC)
        assert model.invoke(f"{ticket} at {datetime.now():%Y-%m-%d %H:%M:%S}").text == ticket
        clocks = [
            now,
            now + timedelta(days=30),
            time.time(),
            time.time_ns(),
            now.isoformat(),
            f"{now:%H:%M:%S.%f}",
        ]
        return {"out": [uuid.uuid4(), uuid.uuid4().hex, repr(object()), {"b", "a", "c"}, *clocks]}

    replays_without_calls(one_node(work), path, made)


@dataclass
class Order:
    number: int


def test_turns_edits_answers_and_a_retry_are_played_again(model, made, path):
    failures = [OSError("The disk was full")]

    def work(state):
        said = model.invoke(state["messages"]).text
        if failures:
            raise failures.pop()
        return {"out": [state["out"][0].number, interrupt({"check": said}).score], "messages": [said]}

    graph = one_node(work)
    with loopscope.Debugger(graph) as debugger:
        first = debugger.start({**ask(), "out": [Order(7)]})
        assert [debugger.step().reason for _ in range(2)] == ["error", "interrupt"]
        debugger.answer(Verdict(score=1))
        stop = debugger.send(ask("Again"))
        debugger.edit_message(first.values["messages"][0].id, "Edited")
        debugger.step()
        assert debugger.answer(Verdict(score=2)).values["out"][1:] == [7, 1, 7, 2]
        saved(debugger, path)
        debugger.goto(stop.checkpoint_id)
        debugger.step()
        other = saved(debugger, path.with_name("waiting.json"))
    before = list(made)
    assert (difference(path, graph), difference(other, graph), made) == (None, None, before)


def test_an_edit_inside_a_subgraph_is_played_again(path):
    graph = one_node(agent("v2", scripted([SIX_SEVENS], "{}"), [multiply]))
    with loopscope.Debugger(graph) as debugger:
        debugger.start(ask())
        debugger.step_into()
        asked = debugger.step().values["messages"][-1]
        debugger.edit_message(asked.id, tool_args={asked.tool_calls[0]["id"]: {"a": 2, "b": 5}})
        assert debugger.run().values["messages"][-1].text == "10"
        saved(debugger, path)
    assert difference(path, graph) is None


@pytest.mark.parametrize("runtime", ["oldest", "newest"])
def test_in_a_worker_on_other_releases(runtime, shared_workers, path):
    with debugger_in(runtime, shared_workers, delegating_agent) as debugger:
        assert finish(debugger, ask(), answers=["yes"]).reason == "finished"
        assert difference(saved(debugger, path), debugger) is None


def test_a_replay_neither_reads_nor_fills_the_cache_of_the_graph(model, path, made):
    builder = StateGraph(State).add_edge(START, "work")
    policy = CachePolicy(key_func=lambda state: "same")
    builder.add_node("work", lambda state: {"out": [model.invoke("Hi").text]}, cache_policy=policy)
    graph = builder.compile(cache=InMemoryCache())
    replays_without_calls(graph, path, made)
    graph.clear_cache()
    assert difference(path, graph) is None
    assert graph.invoke(ask())["out"] == ["reply 1"]
