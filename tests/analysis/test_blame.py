"""A call with no result is blamed on the step that left it open, and not on the one that shows it."""

import linecache
from contextlib import suppress

import pytest
from langchain_core.messages import AIMessage
from langchain_core.tools import tool
from support.chat_faults import alone, confirm, loop
from support.fake_model import FakeModel, ask, multiply
from support.foreign import read, their_saver, thread
from support.small_graphs import ENGINES, agent, remembering

from loopscope import Debugger
from loopscope.analysis.findings import Findings


@tool
def crash() -> str:
    """Look something up."""
    raise ConnectionError("The server is down")


def calling_on_request(name):
    return FakeModel(respond=lambda messages: [(name, {})] if messages[-1].text == "call" else "Done")


def after_two_turns(graph):
    with Debugger(remembering(graph)) as d:
        d.start(ask("call"))
        d.run()
        assert d.findings() == []
        d.send(ask("Hello?"))
        d.run()
        return d.findings()


def stored_after(graph, db, *texts):
    with their_saver(db) as saver:
        for text in texts:
            with suppress(ConnectionError, ValueError):
                graph.copy({"checkpointer": saver}).invoke(ask(text), thread())
    history = read(db)
    return Findings(history).at(history.head())


@pytest.mark.parametrize("engine", ENGINES)
def test_a_crashed_tool_is_blamed_and_not_the_next_input(engine, tmp_path):
    graph = agent(engine, calling_on_request("crash"), [crash])
    (live,) = after_two_turns(graph)
    (stored,) = stored_after(graph, str(tmp_path / "theirs.sqlite"), "call", "Hello?")
    for finding in (live, stored):
        assert (finding.code, finding.step, finding.node) == ("unanswered_tool_call", 1, "tools")
        assert ("The server is down" in finding.message, "handle_tool_errors" in finding.fix) == (True, True)
    assert "raise ConnectionError" in linecache.getline(__file__, live.line)


def test_a_crashed_tool_is_blamed_in_a_subgraph_that_keeps_its_messages():
    child = loop(calling_on_request("crash"), [crash]).builder.compile(checkpointer=True)
    (finding,) = after_two_turns(alone(child))
    assert (finding.path, finding.node, "The server is down" in finding.message) == (("work",), "tools", True)


def test_a_question_that_the_next_turn_drops_is_blamed():
    (finding,) = after_two_turns(loop(calling_on_request("confirm"), [confirm]))
    assert (finding.step, finding.node, "Command(resume" in finding.fix) == (1, "tools", True)


def one_id(messages):
    call = {"name": "multiply", "args": {"a": 6, "b": 7}, "id": "call_0"}
    return "Done" if messages[-1].type == "tool" else AIMessage("", tool_calls=[call], id=f"m{len(messages)}")


def test_a_reused_id_is_no_fault_while_each_use_is_answered(tmp_path):
    assert stored_after(loop(FakeModel(respond=one_id), [multiply]), str(tmp_path / "db"), "One", "Two") == []


def test_a_reused_id_is_blamed_on_the_use_that_got_no_result(tmp_path):
    """The router after a post_model_hook takes a call as answered if any result has its id."""
    graph = agent("v2", FakeModel(respond=one_id), post_model_hook=lambda state: None)
    with Debugger(remembering(graph)) as d:
        d.start(ask())
        d.run()
        assert d.findings() == []
        d.send(ask())
        d.run()
        (live,) = d.findings()
    (stored,) = stored_after(graph, str(tmp_path / "theirs.sqlite"), "One", "Two")
    for finding in (live, stored):
        assert (finding.step, finding.node, finding.message_id) == (8, "agent", "m5")
        assert "An earlier call had the same id" in finding.message
