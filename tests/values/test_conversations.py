"""A checkpoint has the bytes that LangGraph's serializer gives it, however its messages have changed."""

from dataclasses import dataclass

import pytest
from langchain_core.messages import AIMessage, ChatMessage, HumanMessage, ToolMessage
from langgraph.checkpoint.serde.jsonplus import JsonPlusSerializer
from support.small_graphs import chain
from support.stored import Sent

from loopscope.model.commands import Start
from loopscope.model.storage import Address, Blob
from loopscope.runtime.stream.saver import StreamSaver


@dataclass
class Artifact:
    count: int


class Noted(HumanMessage):
    note: str = ""


CHANGES = {
    "nothing": lambda messages: None,
    "a text": lambda messages: setattr(messages[0], "content", "Other"),
    "an id": lambda messages: setattr(messages[0], "id", "given"),
    "an extra field": lambda messages: setattr(messages[0], "extra", 1),
    "an argument": lambda messages: messages[1].tool_calls[0]["args"].update(a=2),
    "1 to True": lambda messages: messages[1].tool_calls[0]["args"].update(a=True),
    "1 to 1.0": lambda messages: messages[1].tool_calls[0]["args"].update(a=1.0),
    "a list to a set": lambda messages: messages[1].tool_calls[0]["args"].update(b={1}),
    "an object in it": lambda messages: setattr(messages[2].artifact, "count", 2),
    "a subclass's field": lambda messages: setattr(messages[3], "note", "new"),
    "the order": lambda messages: messages.reverse(),
    "an item that is no message": lambda messages: messages.insert(0, ("user", "Hi")),
}


def saver(sent):
    return StreamSaver(None, chain(), None, Start(Address("t")), sent.values.splitter)


def conversation():
    return [
        HumanMessage("Hi"),
        AIMessage("", tool_calls=[{"name": "look", "args": {"a": 1, "b": [1]}, "id": "1"}]),
        ToolMessage("Seen.", tool_call_id="1", artifact=Artifact(1)),
        Noted("Hi"),
        ChatMessage("Hi", role="critic"),
        HumanMessage("Hi"),
    ]


def only_plain_ones(messages):
    """Such a conversation is checked as a whole."""
    messages[2:5] = [ToolMessage("Seen.", tool_call_id="1", artifact={}), HumanMessage("Hi")]
    return messages


@pytest.mark.parametrize("change", CHANGES)
@pytest.mark.parametrize("plain", [False, True])
def test_a_change_in_place_is_stored_whether_the_run_is_stepped_or_attached(change, plain):
    serializer, packer = JsonPlusSerializer(), Sent()
    stepped = saver(packer)
    messages = only_plain_ones(conversation()) if plain and change != "an object in it" else conversation()
    checkpoint = {"id": "1", "channel_values": {"messages": messages, "empty": [], "count": 1}}
    for _ in range(2):
        assert packer.whole(stepped.checkpoint_blob(checkpoint)) == Blob(*serializer.dumps_typed(checkpoint))
        assert packer.checkpoint(checkpoint) == Sent().checkpoint(checkpoint)
        CHANGES[change](messages)


@pytest.mark.parametrize("change", [name for name in CHANGES if name != "an item that is no message"])
def test_a_change_in_place_is_in_the_next_model_input(change):
    messages, sent = conversation(), Sent()
    sent.request(messages)
    CHANGES[change](messages)
    assert sent.request(messages) == Sent().request(messages)


def test_a_message_is_the_same_value_in_the_state_in_a_write_and_in_a_request():
    sent, messages = Sent(is_a_programs=False), [HumanMessage("Hi")]
    sent.request(messages)
    before, stepped = list(sent.parts), saver(sent)
    stepped.checkpoint_blob({"channel_values": {"messages": messages}})
    stepped.write_blob(messages)
    assert sent.parts == before
