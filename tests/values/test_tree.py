"""A value is split into parts, and comes back as it was."""

import json

import ormsgpack
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from langchain_core.messages import HumanMessage
from langgraph.checkpoint.serde.jsonplus import JsonPlusSerializer
from langgraph.types import Send
from support.stored import Sent, noise

from loopscope.model.storage import Blob
from loopscope.values.tree import LONGEST_SEARCH, text_in

SERIALIZER = JsonPlusSerializer()
texts = st.text(max_size=5) | st.builds(
    lambda text, times: text * times, st.text(max_size=3), st.integers(0, 9000)
)
leaves = (
    st.none() | st.booleans() | st.integers(-(2**63), 2**63) | st.floats() | st.binary() | texts | st.dates()
)
values = st.recursive(
    leaves | st.builds(HumanMessage, texts) | st.integers(0, 1200).map(lambda n: list(range(n))),
    lambda inner: (
        st.lists(inner, max_size=40)
        | st.dictionaries(st.text(max_size=3) | st.integers(0, 99), inner, max_size=40)
        | st.builds(Send, st.just("node"), inner)
    ),
    max_leaves=60,
)


@settings(derandomize=True, deadline=None, max_examples=150)
@given(values)
def test_a_value_comes_back_with_the_bytes_that_langgraph_gave_it(value):
    blob = Blob(*SERIALIZER.dumps_typed(value))
    assert Sent().whole(blob) == blob


@pytest.mark.parametrize("blob", [Blob("pickle", b"\x80"), Blob("msgpack", b"\xc1 no msgpack")])
def test_what_cannot_be_split_is_kept_whole(blob):
    assert Sent().whole(blob) == blob


@pytest.mark.parametrize("data", [10**30, "half a pair \ud800", [float("inf")]])
def test_json_that_msgpack_cannot_hold_is_kept(data):
    journal = Sent().journal
    assert journal.body(journal.store(json.dumps(data))) == json.dumps(data)


GROWING = {
    "a list": lambda n: [noise(300 + k) for k in range(n)],
    "a dict": lambda n: {f"/{k}.md": {"content": noise(300 + k)} for k in range(n)},
    "a list in a dict in a Send": lambda n: Send("a", {"in": {"items": [noise(300 + k) for k in range(n)]}}),
    "a text": lambda n: "".join(noise(2000 + k) for k in range(n)),
}


@pytest.mark.parametrize("grown", GROWING.values(), ids=GROWING)
def test_a_value_that_grows_at_each_step_takes_about_the_room_of_its_last_form(grown):
    sent = Sent()
    for n in range(150):
        sent.values.shown(grown(n))
    assert sum(map(len, sent.parts)) < 4 * len(SERIALIZER.dumps_typed(grown(150))[1])


def test_a_phrase_is_whole_in_some_part_wherever_a_long_text_is_cut():
    sent, text = Sent(), noise(30_000)
    sent.values.shown(text)
    pieces = list(map(text_in, sent.parts))
    phrases = (text[start : start + LONGEST_SEARCH] for start in range(0, len(text), 37))
    assert all(any(phrase in piece for piece in pieces) for phrase in phrases)


def test_a_messages_text_can_be_searched_and_the_names_of_its_class_and_fields_cannot():
    sent = Sent()
    sent.values.message(HumanMessage("Where is it?", id="1", additional_kwargs={"order": 48213}))
    assert sorted(text_in(sent.parts[0]).split("\n")) == ["1", "48213", "Where is it?", "human", "order"]
    assert text_in(ormsgpack.packb(ormsgpack.Ext(3, b"\xc1"))) == ""


def test_a_value_nested_as_deeply_as_langgraph_allows_comes_back():
    value = "x" * 300
    for _ in range(250):
        value = [value]
    blob = Sent().blob({"deep": value, "messages": [HumanMessage("Hi")]})
    whole = SERIALIZER.loads_typed((blob.kind, blob.data))
    assert (whole["deep"] == value, whole["messages"][0].text) == (True, "Hi")
