"""The size of a request by its parts."""

import json

from langchain_core.messages import AIMessage, HumanMessage, SystemMessage, ToolMessage
from support.fake_model import ask, scripted
from support.small_graphs import agent, wired

from loopscope.analysis.request_parts import request_parts
from loopscope.debugger.commands import Advance, Begin
from loopscope.debugger.run import Run
from loopscope.drivers.in_process import use_graph
from loopscope.model.spans import ModelSpan
from loopscope.stores.locations import open_database
from loopscope.stores.own.runs import RunInfo

IMAGE = {"type": "image_url", "image_url": {"url": "data:image/png;base64," + "A" * 5000}}


def sizes(graph, input):
    run = Run(use_graph(graph), open_database(None), RunInfo("t", "name"))
    run.do(Begin(input))
    run.do(Advance("continue"))
    journal = run.history.journal
    calls = [span for span in journal.spans.values() if isinstance(span, ModelSpan)]
    return [{part.label: part.size for part in request_parts(journal, call)} for call in calls]


def sending(*requests):
    def node(state):
        for messages in requests:
            scripted("ok").invoke(messages)

    return sizes(wired("START>a", a=node).compile(), {"value": 1})


def test_an_agents_requests_grow_by_its_calls_and_their_results():
    first, second = sizes(agent(prompt="Be brief."), ask("6 x 7?"))
    assert first.pop("tool schemas") == second.pop("tool schemas") > 100
    assert first == {"system prompt": 9, "history": 6}
    call = 'multiply({"a": 6, "b": 7})'
    assert second == {"system prompt": 9, "history": 6 + len(call), "results of multiply": 2}


def test_an_image_is_a_part_of_its_own_and_a_result_with_no_name_belongs_to_its_call():
    call = {"name": "plot", "args": {}, "id": "1"}
    messages = [
        HumanMessage([{"type": "text", "text": "Draw"}, IMAGE]),
        AIMessage([{"type": "tool_use", "id": "1", "name": "plot", "input": {}}], tool_calls=[call]),
        ToolMessage(["done", IMAGE], tool_call_id="1"),
        ToolMessage("stray", tool_call_id="2"),
    ]
    assert sending(messages) == [
        {
            "history": len("Drawplot({})"),
            "tool results": 5,
            "results of plot": 4,
            "images and files": 2 * len(json.dumps(IMAGE)),
        }
    ]


def test_long_requests_that_share_their_start_are_each_measured_whole():
    messages = [SystemMessage("rules"), *(HumanMessage(f"{n:03}") for n in range(600))]
    assert sending(*(messages[:n] for n in (17, 18, 300, 601))) == [
        {"system prompt": 5, "history": 3 * n} for n in (16, 17, 299, 600)
    ]
