"""A breakpoint on a tool holds a call that was given that tool after the model had asked for another."""

import json

import pytest
from langchain_core.messages import AIMessage
from langchain_core.tools import tool
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode
from langgraph.types import interrupt
from support.fake_model import ask
from support.tab import Tab

TO_WEATHER = {"type": "edit", "edited_action": {"name": "weather", "args": {"city": "Oslo"}}}


def results(tab):
    session = tab.viewers.session
    return [one.name for one in session.history.snapshot(session.here).messages if one.type == "tool"]


@pytest.mark.parametrize("engine", ["prebuilt", "explicit", "create_agent"])
def test_an_approval_that_changes_the_tool_stops_once_at_its_breakpoint(registry, begin, engine):
    tab = Tab(registry, begin(engine=engine, scenario="one_call", post_model_hook="approval"))
    first = tab.step["id"]
    tab.break_at("tool", "weather")
    assert tab.press("continue")["reason"] == "interrupt"
    stop = tab.answer(0, json.dumps({"decisions": [TO_WEATHER]}))
    if stop["reason"] == "step":  # another node comes before the tools
        stop = tab.press("continue")
    assert (stop["reason"], stop["note"]) == ("breakpoint", "Breakpoint on a call to weather")
    assert results(tab) == []
    assert tab.press("continue")["reason"] == "finished"
    assert results(tab) == ["weather"]
    tab.shown = first
    assert tab.press("continue") == stop


def test_a_tool_that_is_chosen_inside_the_node_is_held_there(registry, begin):
    ran = []

    def named(name):
        return tool(name, description=name)(lambda: ran.append(name) or "done")

    tools = {name: named(name) for name in ("draft", "send")}

    def approving(request, handler):
        name = interrupt("Which tool?")
        return handler(request.override(tool_call={**request.tool_call, "name": name}, tool=tools[name]))

    reply = AIMessage("", tool_calls=[{"name": "draft", "args": {}, "id": "c"}])
    builder = StateGraph(MessagesState).add_node("model", lambda state: {"messages": reply})
    builder.add_node("tools", ToolNode([*tools.values()], wrap_tool_call=approving))
    tab = Tab(registry, begin(builder.add_edge(START, "model").add_edge("model", "tools").compile(), ask()))
    tab.break_at("tool", "send")
    tab.press("continue")
    assert tab.answer(0, "send")["reason"] == "breakpoint"
    assert ran == []
    assert tab.press("continue")["reason"] == "finished"
    assert ran == ["send"]
