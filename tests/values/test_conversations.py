"""A checkpoint has the bytes that LangGraph's serializer gives it, however its messages have changed."""

from dataclasses import dataclass

import pytest
from langchain_core.messages import AIMessage, ChatMessage, HumanMessage, ToolMessage
from langgraph.checkpoint.serde.jsonplus import JsonPlusSerializer
from support.small_graphs import chain

from loopscope.records.ranges import unpack
from loopscope.runtime.attaching.packing import Packer
from loopscope.runtime.recording.items import Items
from loopscope.runtime.saver import HostSaver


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


def saver():
    return HostSaver(None, chain())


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
    serializer, conversations, packer = JsonPlusSerializer(), saver(), Packer()
    messages = only_plain_ones(conversation()) if plain and change != "an object in it" else conversation()
    checkpoint = {"id": "1", "channel_values": {"messages": messages, "empty": [], "count": 1}}
    for _ in range(2):
        ready = conversations.with_messages_packed(checkpoint)
        assert serializer.dumps_typed(ready) == serializer.dumps_typed(checkpoint)
        assert packer.checkpoint(checkpoint) == Packer().checkpoint(checkpoint)
        CHANGES[change](messages)


@pytest.mark.parametrize("change", [name for name in CHANGES if name != "an item that is no message"])
def test_a_change_in_place_is_in_the_next_model_input(change):
    def input_of(items, sent):
        numbers = unpack(items.of_messages(messages))
        return [sent[number].body for number in numbers]

    messages, sent, afresh = conversation(), [], []
    input_of(items := Items(sent.append), sent)
    CHANGES[change](messages)
    assert input_of(items, sent) == input_of(Items(afresh.append), afresh)


def test_an_unchanged_message_is_serialised_once():
    conversations, checkpoint = saver(), {"channel_values": {"messages": [HumanMessage("Hi")]}}
    first, second = (conversations.with_messages_packed(checkpoint)["channel_values"] for _ in range(2))
    assert first["messages"][0] is second["messages"][0] is not checkpoint["channel_values"]["messages"][0]
