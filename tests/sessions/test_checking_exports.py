"""Check reads what Loopscope itself writes."""

import json

from langchain_core.messages import AIMessage
from langgraph.graph import MessagesState
from support.fake_model import SIX_SEVENS, FakeModel, ask
from support.running import cli
from support.small_graphs import agent, delegating, wired

from loopscope.analysis.saved import all_clear, check_history
from loopscope.debugger.commands import Advance
from loopscope.sessions.share import run_json


def checked(session, control="continue"):
    session.run.do(Advance(control))
    return check_history(run_json(session).decode(), "run.json")


def places(conversations):
    return [(finding.code, one.place(finding)) for one in conversations for finding in one.findings]


def test_a_sound_run_has_no_fault_even_while_a_call_waits(begin):
    session = begin(delegating(), ask())
    assert all_clear(checked(session, "step"))
    assert all_clear(checked(session))


def test_a_fault_in_the_state_is_found(begin):
    reply = AIMessage("", tool_calls=[{"name": "multiply", "args": {}, "id": "a"}])
    graph = wired("START>a", MessagesState, a=lambda state: {"messages": [reply]}).compile()
    assert places(checked(begin(graph, ask()))) == [("unanswered_tool_call", "step 1, message 2")]


def test_a_fault_in_what_a_model_was_sent_is_found(begin):
    model = FakeModel(respond=lambda messages: "Done" if messages[-1].type == "tool" else [SIX_SEVENS])
    graph = agent("v2", model, pre_model_hook=lambda state: {"llm_input_messages": state["messages"][-1:]})
    assert places(checked(begin(graph, ask()))) == [
        ("orphan_tool_result", "the input of agent at step 5, message 1")
    ]


def test_what_run_prints_as_json_is_read(tmp_path):
    (design := tmp_path / "design.json").write_text(json.dumps({"format": 1}))
    (printed := tmp_path / "run.jsonl").write_text(cli("run", design, "--json").out)
    assert cli("check", printed).out == "No faults in 5 messages.\n"
