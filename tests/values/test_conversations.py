"""A checkpoint has the bytes that LangGraph's serializer gives it, however its messages have changed."""

from dataclasses import dataclass

import pytest
from langchain_core.messages import AIMessage, ChatMessage, HumanMessage, ToolMessage
from langgraph.checkpoint.serde.jsonplus import JsonPlusSerializer

from loopscope.runtime.conversations import Conversations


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


@pytest.mark.parametrize("change", CHANGES)
def test_a_change_in_place_is_stored(change):
    serializer, conversations = JsonPlusSerializer(), Conversations()
    messages = [
        HumanMessage("Hi"),
        AIMessage("", tool_calls=[{"name": "look", "args": {"a": 1, "b": [1]}, "id": "1"}]),
        ToolMessage("Seen.", tool_call_id="1", artifact=Artifact(1)),
        Noted("Hi"),
        ChatMessage("Hi", role="critic"),
        HumanMessage("Hi"),
    ]
    checkpoint = {"id": "1", "channel_values": {"messages": messages, "empty": [], "count": 1}}
    for _ in range(2):
        ready = conversations.ready_to_serialise(checkpoint)
        assert serializer.dumps_typed(ready) == serializer.dumps_typed(checkpoint)
        CHANGES[change](messages)


def test_an_unchanged_message_is_serialised_once():
    conversations, checkpoint = Conversations(), {"channel_values": {"messages": [HumanMessage("Hi")]}}
    first, second = (conversations.ready_to_serialise(checkpoint)["channel_values"] for _ in range(2))
    assert first["messages"][0] is second["messages"][0] is not checkpoint["channel_values"]["messages"][0]
