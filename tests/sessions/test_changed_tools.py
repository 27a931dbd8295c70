"""The Edit dialog gives a call another tool."""

import json

import pytest
from langchain_core.messages import AIMessage, AIMessageChunk
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.types import Command, Send
from support.tab import Tab

from loopscope.values.tool_calls import with_call_changed

CALL = {"name": "old", "args": {"a": 1}, "id": "c"}


def changing(tab, name, **more):
    call = tab.viewers.session.history.snapshot(tab.viewers.session.here).messages[1].tool_calls[0]["id"]
    return {"kind": "message", "index": 1, "tools": {call: name}, **{key: {call: more[key]} for key in more}}


def last_message(tab):
    session = tab.viewers.session
    return session.history.snapshot(session.here).messages[-1]


@pytest.mark.parametrize("engine", ["prebuilt", "explicit", "create_agent"])
def test_the_other_tool_runs(registry, begin, engine):
    tab = Tab(registry, begin(engine=engine, scenario="one_call"))
    tab.press("step")
    preview = lambda name: tab.send("preview", at=tab.step["id"], change=changing(tab, name))  # noqa: E731
    assert "needs a tool" in preview(" ")["error"]
    assert "has no tool wether" in preview("wether")["value"]["warnings"][0]
    tab.move("fork", change=changing(tab, "weather", args='{"city": "Oslo"}'))
    tab.press("step")
    assert (last_message(tab).name, last_message(tab).status) == ("weather", "success")


def test_a_call_that_is_sent_to_the_node_of_its_tool_goes_to_the_other_node(registry, begin):
    def model(state):
        return Command(update={"messages": AIMessage("", tool_calls=[CALL])}, goto=Send("old", CALL))

    builder = StateGraph(MessagesState).add_node(model).add_edge(START, "model")
    for node in ("old", "new"):
        builder.add_node(node, lambda call, node=node: {"messages": f"{node} got {call['name']}"})
    tab = Tab(registry, begin(builder.compile(), {"messages": ["Hi"]}))
    tab.press("step")
    assert "no node is named other" in tab.move("fork", change=changing(tab, "other"))["error"]
    tab.move("fork", change=changing(tab, "new"))
    tab.press("step")
    assert last_message(tab).text == "new got new"


def test_every_providers_copy_of_the_call_agrees():
    function = {"name": "old", "arguments": '{"a": 1}'}
    message = AIMessageChunk(
        [
            {"type": "tool_use", "id": "c", "name": "old", "input": {}, "partial_json": '{"a": 1}'},
            {"type": "function_call", "id": "item", "call_id": "c", **function},
            {"type": "tool_call", **CALL},
        ],
        additional_kwargs={"tool_calls": [{"id": "c", "function": function}], "function_call": function},
        tool_calls=[CALL],
    )
    changed = AIMessageChunk(**with_call_changed(dict(message), "c", {}, {"c": "new"}))
    assert "old" not in json.dumps(changed.model_dump())
    assert changed.tool_calls == [{**CALL, "name": "new", "type": "tool_call"}]
    assert changed.content[0]["input"] == {"a": 1}
