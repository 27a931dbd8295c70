"""How a program's state is serialised."""

import enum
import json
import math
import threading
import uuid
from collections import OrderedDict
from dataclasses import dataclass
from datetime import date
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from langchain_core.messages import AIMessage, HumanMessage, ToolMessage
from langgraph.types import Send
from pydantic import BaseModel, SecretStr
from support.fake_model import scripted
from support.stored import Sent

from loopscope.privacy.marks import STAND_IN
from loopscope.stores.decoders import DisplayDecoder
from loopscope.values.exact import Writer, to_text


def stored(packer, **values):
    blob = packer.checkpoint({"channel_values": values})
    return DisplayDecoder().loads_typed((blob.kind, blob.data))["channel_values"]


def test_a_message_that_is_changed_in_place_or_replaced_is_stored_as_it_then_is():
    packer, messages = (
        Sent(),
        [HumanMessage("one"), AIMessage("two", additional_kwargs={"tags": []})],
    )
    for change in (
        lambda: None,
        lambda: messages.append(HumanMessage("three")),
        lambda: messages[1].additional_kwargs["tags"].append("late"),
        lambda: setattr(messages[0], "content", "changed"),
        lambda: messages.pop(0),
        messages.clear,
    ):
        change()
        assert stored(packer, messages=messages) == {"messages": messages}


def test_only_what_cannot_be_serialised_becomes_a_placeholder():
    class Parts(BaseModel):
        model: object
        key: SecretStr
        size: int

    circle = [1]
    circle.append(circle)
    values = stored(
        Sent(),
        parts=Parts(model=scripted("hi"), key="abc", size=2),
        mixed={"lock": threading.Lock(), "huge": 10**30, "day": date(2026, 1, 2)},
        messages=[ToolMessage("done", tool_call_id="1", artifact=circle)],
    )
    assert values["parts"] == {
        "model": "<not stored: FakeModel>",
        "key": STAND_IN,
        "size": 2,
    }
    assert values["mixed"] == {
        "lock": "<not stored: lock>",
        "huge": "<not stored: int>",
        "day": date(2026, 1, 2),
    }
    assert (values["messages"][0].content, values["messages"][0].artifact) == (
        "done",
        [1, "<not stored: list>"],
    )


@pytest.mark.parametrize(
    "inner",
    [
        1.5,
        10**30,
        (1, 2),
        {1: 2},
        b"x",
        bytearray(b"x"),
        math.inf,
        "Ängel \ud800",
        uuid.UUID(int=1),
        {"$loopscope": 1},
        OrderedDict(a=1),
        date(2026, 1, 2),
        enum.IntEnum("E", "A").A,
    ],
    ids=repr,
)
def test_an_exact_value_and_its_text_are_what_the_writer_does(inner):
    value = {"a": [inner]}
    sent = Sent()
    assert sent.journal.body(sent.values.exact(value)) == to_text(value) == json.dumps(Writer().write(value))


def test_objects_that_all_refer_to_each_other_are_stored_in_bounded_size():
    @dataclass(eq=False, repr=False)
    class Peer:
        others: list

    peers = [Peer([]) for _ in range(12)]
    for peer in peers:
        peer.others += [other for other in peers if other is not peer]
    assert len(Sent().blob(peers[0]).data) < 1_000_000
    assert len(stored(Sent(), peer=peers[0])["peer"]["others"]) == 11


def test_the_name_of_a_cache_key_is_not_masked(monkeypatch):
    monkeypatch.setenv("CACHE_KEY", "conversation_history")
    assert stored(Sent(), conversation_history=1) == {"conversation_history": 1}


@pytest.mark.parametrize("variable", ["OUTPUT_KEY", "SOME_API_KEY"])
def test_no_name_in_a_checkpoint_is_taken_for_a_key(monkeypatch, variable):
    name = f"structured_response_{variable.lower()}"
    monkeypatch.setenv(variable, name)
    checkpoint = {"channel_values": {name: {name: 1}, "said": name}, "updated_channels": [name]}
    blob = Sent().checkpoint(checkpoint)
    checkpoint["channel_values"]["said"] = STAND_IN if variable == "SOME_API_KEY" else name
    assert DisplayDecoder().loads_typed((blob.kind, blob.data)) == checkpoint


def test_a_key_is_taken_out_wherever_a_value_holds_it(monkeypatch):
    @dataclass
    class Account:
        header: str
        opened: date

    def values(key):
        return {
            "message": [ToolMessage(f"Use {key}.", tool_call_id="1", artifact={key: {key}})],
            "bytes": b"\xff" + key.encode(),
            "send": Send("node", {"text": key}),
        }

    monkeypatch.setenv("SOME_API_KEY", key := "wherever-0123456789")
    found = stored(Sent(), **values(key), account=Account(key, date(2026, 1, 2)), path=Path(key))
    others = {"account": {"header": STAND_IN, "opened": date(2026, 1, 2)}, "path": Path(STAND_IN)}
    assert found == values(STAND_IN) | others


def test_a_key_that_a_node_replaces_is_masked_before_and_after(monkeypatch):
    old, new = "first-0123456789", "second-0123456789"
    monkeypatch.setenv("SOME_API_KEY", old)
    packer = Sent()
    assert stored(packer, text=old) == {"text": STAND_IN}
    monkeypatch.setenv("SOME_API_KEY", new)
    for call in (packer, Sent()):  # a later call on the thread has the old one in its state
        assert stored(call, keys=[old, new]) == {"keys": [STAND_IN, STAND_IN]}
        assert call.journal.item(call.values.exact([old, new])) == [STAND_IN, STAND_IN]


@settings(derandomize=True, deadline=None)
@given(st.lists(st.lists(st.integers(0, 3), max_size=5), max_size=6))
def test_each_model_input_is_what_was_sent_whatever_came_before_it(inputs):
    sent, messages = Sent(), [HumanMessage(str(number)) for number in range(4)]
    requests = [sent.request([messages[number] for number in one]) for one in inputs]
    assert [[int(message["content"]) for message in request] for request in requests] == inputs
