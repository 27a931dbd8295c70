"""Policy and approval, alone and together."""

import asyncio

import pytest
from langchain_core.messages import AIMessage
from langchain_core.tools import tool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command
from support.fake_model import ask, scripted
from support.foreign import thread

import loopscope
from loopscope.designs.designs import to_design

engines = pytest.mark.parametrize("engine", ["prebuilt", "explicit", "create_agent"])
DENY = [{"tool": "pay", "argument": "to", "value": "eve*"}]


class Loop:
    def __init__(self, engine, reply, **options):
        self.ran = []

        @tool
        def pay(to: str) -> str:
            """Pay."""
            self.ran.append(("pay", to))
            return "paid"

        @tool
        def thank(to: str) -> str:
            """Thank."""
            self.ran.append(("thank", to))
            return "thanked"

        spec = to_design({"engine": engine, "post_model_hook": "approval", "deny": DENY, **options})
        self.graph = loopscope.build(spec, scripted(reply, "Done"), [pay, thank])
        self.graph.checkpointer = InMemorySaver()
        self.state = self.graph.invoke(ask(), thread())

    @property
    def asked(self):
        return [
            call["args"]["to"]
            for one in self.state.get("__interrupt__", ())
            for call in one.value["action_requests"]
        ]

    @property
    def results(self):
        return sorted(
            message.text.split("\n")[-1] for message in self.state["messages"] if message.type == "tool"
        )

    def decide(self, decision, invoke=None):
        self.state = (invoke or self.graph.invoke)(Command(resume={"decisions": [decision]}), thread())


def edit(name, to):
    return {"type": "edit", "edited_action": {"name": name, "args": {"to": to}}}


@engines
def test_denied_calls_are_refused_first_and_the_rest_are_asked_about(engine):
    loop = Loop(engine, [("pay", {"to": "eve"}), ("pay", {"to": "bob"})])
    assert (loop.asked, loop.ran) == (["bob"], [])
    loop.decide({"type": "approve"})
    assert (loop.ran, loop.results) == ([("pay", "bob")], ["Denied by policy.", "paid"])


@engines
@pytest.mark.parametrize("approve_tools", [[], ["thank"]])
def test_with_every_call_denied_nothing_is_asked(engine, approve_tools):
    loop = Loop(engine, [("pay", {"to": "eve"})], approve_tools=approve_tools)
    assert (loop.asked, loop.ran, loop.state["messages"][-1].text) == ([], [], "Done")


@engines
@pytest.mark.parametrize("is_async", [False, True])
def test_an_edit_cannot_make_a_denied_call(engine, is_async):
    loop = Loop(engine, [("thank", {"to": "eve"})])
    loop.decide(edit("pay", "eve"), is_async and (lambda *given: asyncio.run(loop.graph.ainvoke(*given))))
    assert (loop.ran, loop.results) == ([], ["Denied by policy."])


@engines
def test_an_edit_can_change_the_tool(engine):
    loop = Loop(engine, [("pay", {"to": "bob"})])
    loop.decide(edit("thank", "ann"))
    assert (loop.ran, loop.results) == ([("thank", "ann")], ["thanked"])


@pytest.mark.parametrize("engine", ["prebuilt", "explicit"])
def test_an_edit_reaches_the_providers_own_copies_of_the_call(engine):
    blocks = [
        {"type": "text", "text": "Paying."},
        {
            "type": "tool_use",
            "id": "c",
            "name": "pay",
            "input": {"to": "bob"},
            "partial_json": '{"to": "bob"}',
        },
        {"type": "function_call", "id": "fc", "call_id": "c", "name": "pay", "arguments": '{"to": "bob"}'},
    ]
    calls, raw = [{"id": "c", "name": "pay", "args": {"to": "bob"}}], {"tool_calls": [{"id": "c"}]}
    loop = Loop(engine, AIMessage(blocks, tool_calls=calls, additional_kwargs=raw))
    loop.decide(edit("thank", "ann"))
    reply = loop.state["messages"][1]
    assert reply.content == [
        blocks[0],
        {"type": "tool_use", "id": "c", "name": "thank", "input": {"to": "ann"}},
        {**blocks[2], "name": "thank", "arguments": '{"to": "ann"}'},
    ]
    assert reply.additional_kwargs == {}


def test_a_call_over_the_limit_is_not_asked_about_and_gets_one_result():
    loop = Loop("create_agent", [("pay", {"to": "ann"}), ("pay", {"to": "bob"})], tool_call_limit=1)
    assert loop.asked == ["ann"]
    loop.decide({"type": "reject"})
    assert (loop.ran, len(loop.results)) == ([], 2)
