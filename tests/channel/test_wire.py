import sys
from dataclasses import dataclass
from datetime import date

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from loopscope.channel.wire import decode, encode
from loopscope.model.commands import OpenStream, Start, UseGraph
from loopscope.model.storage import Address
from loopscope.values.objects import built

_LEAVES = st.none() | st.integers() | st.floats(allow_nan=False) | st.text() | st.binary() | st.dates()
_KEYS = st.sampled_from(["$loopscope", "value", "class", 1])
_VALUES = st.recursive(
    _LEAVES | st.just("record"),
    lambda inner: st.lists(inner) | st.tuples(inner) | st.dictionaries(_KEYS, inner),
    max_leaves=8,
)


def carrying(value):
    return OpenStream(1, 0, Start(Address("t")), {}, None, 25, False, input=value)


@settings(derandomize=True, max_examples=150, deadline=None)
@given(_VALUES)
def test_a_value_crosses_as_it_was_whatever_it_looks_like(value):
    assert decode(encode(carrying(value))) == carrying(value)


@dataclass
class Parcel:
    due: date


def test_an_object_arrives_as_a_stand_in_and_a_live_field_does_not_arrive():
    parcel = Parcel(date(2030, 1, 2))
    arrived = decode(encode(carrying(parcel))).input
    assert (arrived, built(arrived)) == ({"due": parcel.due}, parcel)
    assert decode(encode(UseGraph(parcel))).compiled is None


def test_a_class_that_the_other_side_names_is_not_imported():
    Parcel.__module__, ours = "this", Parcel.__module__
    try:
        arrived = decode(encode(Parcel(None)))
    finally:
        Parcel.__module__ = ours
    assert (arrived.class_name, "this" in sys.modules) == ("this:Parcel", False)
    with pytest.raises(KeyError):
        decode(encode(Address("t")).replace(b'"Address"', b'"Popen"  '))
