"""Values keep their types when they are shown, edited and stored."""

import json
from collections import deque
from dataclasses import dataclass, field
from datetime import date, datetime, timedelta
from decimal import Decimal
from enum import Enum
from pathlib import Path
from typing import NamedTuple
from uuid import UUID
from zoneinfo import ZoneInfo

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from langchain_core.documents import Document
from pydantic import BaseModel

from loopscope import LoopscopeError
from loopscope.values.edits import with_edits
from loopscope.values.exact import Writer, read
from loopscope.values.objects import built
from loopscope.values.plain import plain, same, to_json

OSLO = ZoneInfo("Europe/Oslo")


class Tier(Enum):
    LOW = 1
    HIGH = 2


class Order(BaseModel):
    due: date
    count: int = 1


@dataclass(frozen=True)
class User:
    tier: Tier
    seen: list = field(default_factory=list)


class Point(NamedTuple):
    x: int
    y: int


def edited(value, old, new):
    assert old in to_json(value)
    return with_edits(value, json.loads(to_json(value).replace(old, new)))


@pytest.mark.parametrize(
    ("value", "old", "new", "expected"),
    [
        (
            Document("cat", metadata={"on": date(2026, 1, 2)}),
            "cat",
            "dog",
            Document("dog", metadata={"on": date(2026, 1, 2)}),
        ),
        (Order(due=date(2026, 1, 2)), "01-02", "01-03", Order(due=date(2026, 1, 3))),
        (User(Tier.LOW), "1", "2", User(Tier.HIGH)),
        (datetime(2026, 1, 2, 3, tzinfo=OSLO), "T03", "T04", datetime(2026, 1, 2, 4, tzinfo=OSLO)),
        (timedelta(days=1, hours=2), "2:00", "3:00", timedelta(days=1, hours=3)),
        (Decimal("1.10"), "1.10", "1.20", Decimal("1.20")),
        (UUID(int=1), "01", "02", UUID(int=2)),
        (Path("a/b"), "b", "c", Path("a/c")),
        (10**18 + 1, "01", "02", 10**18 + 2),
        (2.5, "2.5", "3", 3.0),
        ({1: 30}, "30}", '31, "2": 5}', {1: 31, 2: 5}),
        ({1: "a", "1": "b"}, '"a"', '"c"', {1: "c", "1": "b"}),
        ({1, 2}, "2", "3", {1, 3}),
        (Point(1, 2), "2", "3", Point(1, 3)),
        (np.array([1, 2], "float32"), "2.0", "3", np.array([1, 3], "float32")),
        (date(2026, 1, 2), '"2026-01-02"', "null", None),
    ],
    ids=lambda value: type(value).__name__,
)
def test_an_edit_inside_a_plain_list_or_dict_keeps_the_type(value, old, new, expected):
    assert repr(edited({"k": [value]}, old, new)) == repr({"k": [expected]})


def test_items_keep_their_types_when_others_are_removed_moved_or_added():
    order, document = Order(due=date(2026, 1, 2)), Document("cat")
    before = [order, "text", document]
    assert with_edits(before, [{**plain(document), "page_content": "dog"}, "text"]) == [
        Document("dog"),
        "text",
    ]
    assert with_edits(before, plain(before)[::-1]) == before[::-1]
    assert with_edits([document], [plain(document), {"page_content": "new"}]) == [document, Document("new")]


@pytest.mark.parametrize(
    ("value", "old", "new", "cause"),
    [
        (date(2026, 1, 2), "01-02", "13-02", "not a valid date"),
        (Order(due=date(2026, 1, 2)), "count", "cuont", "cuont: Extra inputs"),
        (User(Tier.LOW), "1", "7", "not a valid Tier"),
        (b"abc", "abc", "abd", "only as a description"),
        (np.array([1, 2]), "2", "2.5", "not a valid ndarray"),
    ],
)
def test_an_edit_that_does_not_fit_the_type_is_refused(value, old, new, cause):
    with pytest.raises(LoopscopeError, match=cause):
        edited([value], old, new)


def test_values_that_differ_are_not_shown_as_the_same():
    changed = np.zeros(1536)
    changed[10:1500] = 7
    assert not same(np.zeros(1536), changed)
    assert not same({"a": 1}, {"a": True})
    assert same({"a": float("nan"), "b": 1}, {"b": 1, "a": float("nan")})
    assert plain({1: "number", "1": "text"}) == {"1 (int)": "number", "1": "text"}


_KEYS = st.one_of(
    st.integers(),
    st.sampled_from(["a", "$loopscope", "value"]),
    st.dates(),
    st.sampled_from(Tier),
    st.uuids(),
)
_VALUES = st.recursive(
    _KEYS | st.none() | st.text() | st.binary() | st.floats(allow_nan=False) | st.decimals(allow_nan=False),
    lambda inner: st.one_of(
        st.lists(inner),
        st.tuples(inner, inner),
        st.frozensets(_KEYS, max_size=1),
        st.lists(inner).map(deque),
        st.dictionaries(_KEYS, inner),
        st.builds(User, st.sampled_from(Tier), st.lists(inner)),
        st.builds(Point, inner, inner),
        st.builds(Order),
    ),
    max_leaves=8,
)


@settings(derandomize=True, deadline=None, database=None)
@given(_VALUES)
def test_a_stored_value_comes_back_as_it_was(value):
    assert repr(
        built(read(json.loads(json.dumps(Writer().write(value))), with_classes=True), pytest.fail)
    ) == repr(value)


@settings(derandomize=True, deadline=None, database=None)
@given(_VALUES)
def test_a_value_that_is_not_edited_is_not_changed(value):
    assert with_edits([value, 1], [json.loads(to_json(value)), 2]) == [value, 2]
