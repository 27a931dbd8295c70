"""Streams and text models, when they are served and when `--update` calls them."""

import asyncio
import socket

import pytest
from langchain_core.language_models import LLM
from langchain_core.messages import AIMessageChunk
from langchain_core.outputs import ChatGenerationChunk, GenerationChunk
from langgraph.graph import START, MessagesState, StateGraph
from support.fake_model import FakeModel, scripted
from support.replays import difference, recorded

from loopscope import Debugger, LoopscopeError
from loopscope.recordings import reader
from loopscope.recordings.replay import playing
from loopscope.recordings.update import updated

ELSEWHERE = "provider.invalid"  # a name that is reserved, and is refused before it is looked up


class State(MessagesState):
    value: object


def graph_of(work):
    return StateGraph(State).add_node("work", work).add_edge(START, "work").compile()


def value_after_updating(path, graph):
    with playing(reader.load(path), Debugger(graph)._graph, live_tools=False) as player:
        return updated(player, print)[0].steps[-1].state["value"]


def reading_a_stream(model, prompt, is_async, between=lambda: None):
    def work(state):
        return {"value": "".join(between() or chunk.text for chunk in model.stream(prompt))}

    async def awork(state):
        return {"value": "".join([between() or chunk.text async for chunk in model.astream(prompt)])}

    return graph_of(awork if is_async else work)


@pytest.mark.parametrize("is_async", [False, True])
def test_only_the_model_is_online_while_its_stream_is_read(is_async, tmp_path, monkeypatch):
    def connect():
        socket.create_connection((ELSEWHERE, 443))

    model = scripted("{}!")
    path = recorded(reading_a_stream(model, "old", is_async), tmp_path / "run.json", {"messages": []})
    assert value_after_updating(path, reading_a_stream(model, "new", is_async)) == "new!"
    with pytest.raises(LoopscopeError, match=f"{ELSEWHERE}:443"):
        value_after_updating(path, reading_a_stream(model, "new", is_async, connect))


class Completing(LLM):
    _llm_type = "completing"

    def _call(self, prompt, stop=None, **options):
        return f"sync {prompt}"

    async def _acall(self, prompt, stop=None, **options):
        await asyncio.sleep(0)
        return f"async {prompt}"


def test_an_async_text_model_is_called_as_such(tmp_path):
    def asking(*prompts):
        async def work(state):
            return {"value": await Completing().abatch(list(prompts))}

        return graph_of(work)

    path = recorded(asking("a", "b"), tmp_path / "run.json", {"messages": []})
    assert difference(path, asking("a", "b")) is None
    assert value_after_updating(path, asking("a", "c")) == ["async a", "async c"]


class CutOff(FakeModel):
    def _stream(self, *given, **named):
        yield from (ChatGenerationChunk(message=AIMessageChunk(text)) for text in self.respond([]))
        raise TimeoutError("cut")


class CutOffText(Completing):
    def _stream(self, *given, **named):
        yield GenerationChunk(text="part")
        raise TimeoutError("cut")


class Stalling(FakeModel):
    async def _astream(self, *given, **named):
        yield ChatGenerationChunk(message=AIMessageChunk("part"))
        await asyncio.Event().wait()


@pytest.mark.parametrize("is_async", [False, True])
@pytest.mark.parametrize(
    ("model", "value"),
    [
        (CutOff(respond=lambda _: ["pa", "rt"]), "part, cut"),
        (CutOff(respond=lambda _: []), ", cut"),
        (CutOffText(), "part, cut"),
    ],
)
def test_what_came_before_a_streams_error_comes_again(model, value, is_async, tmp_path):
    def work(state):
        text = ""
        try:
            for chunk in model.stream("Hi"):
                text += getattr(chunk, "text", chunk)
        except TimeoutError as error:
            return {"value": f"{text}, {error}"}

    async def awork(state):
        text = ""
        try:
            async for chunk in model.astream("Hi"):
                text += getattr(chunk, "text", chunk)
        except TimeoutError as error:
            return {"value": f"{text}, {error}"}

    graph = graph_of(awork if is_async else work)
    path = recorded(graph, tmp_path / "run.json", {"messages": []})
    assert (reader.load(path).steps[-1].state["value"], difference(path, graph)) == (value, None)


def test_so_does_what_came_before_the_nodes_own_timeout(tmp_path):
    async def work(state):
        text = ""
        try:
            async with asyncio.timeout(None) as limit:
                async for chunk in Stalling(respond=str).astream("Hi"):
                    text += chunk.text
                    limit.reschedule(0)
        except TimeoutError:
            return {"value": text}

    path = recorded(graph_of(work), tmp_path / "run.json", {"messages": []})
    assert (reader.load(path).steps[-1].state["value"], difference(path, graph_of(work))) == ("part", None)
