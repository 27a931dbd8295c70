"""A server's JSON, given the types that a state declares."""

import datetime as dt
from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Decimal
from enum import Enum
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple, NotRequired, TypedDict
from uuid import UUID

import pytest
from langchain_core.documents import Document
from langchain_core.messages import AIMessage, AnyMessage, ToolMessage
from pydantic import BaseModel

from loopscope.runtime.rebuild.restorer import Restorer


class Line(BaseModel):
    due: dt.date
    count: int = 1


@dataclass
class Box:
    lines: list[Line]


class Point(NamedTuple):
    x: Decimal


class Kept(TypedDict):
    when: NotRequired[dt.datetime]


class Colour(Enum):
    RED = "red"


DAY, LINE = dt.date(2026, 3, 1), {"due": "2026-03-01", "count": 2}


@pytest.mark.parametrize(
    ("hint", "given", "expected"),
    [
        (dt.date, [2026, 3, 1], DAY),
        (dt.timedelta, [1, 30, 0], dt.timedelta(1, 30)),
        (Path, ["a", "b"], Path("a/b")),
        (UUID, "0" * 32, UUID(int=0)),
        (bytes, "aGk=", b"hi"),
        (Colour | None, "red", Colour.RED),
        (dict[int, set[str]], {"1": ["a"]}, {1: {"a"}}),
        (tuple[int, Decimal], [1, "2.5"], (1, Decimal("2.5"))),
        (Point, {"x": "1"}, Point(Decimal(1))),
        (Kept, {"when": "2026-03-01T00:00:00"}, {"when": dt.datetime(2026, 3, 1)}),
        (Annotated[Sequence[Box], sum], [{"lines": [LINE]}], [Box([Line(due=DAY, count=2)])]),
        (list[Line], LINE, Line(due=DAY, count=2)),
        (str | Line | list[str], LINE, Line(due=DAY, count=2)),
        (
            list[AnyMessage],
            [AIMessage("Hi", id="1").model_dump(), ["ai", "Ho"]],
            [AIMessage("Hi", id="1"), ["ai", "Ho"]],
        ),
        (list, [{"role": "ai", "content": "Hi"}], [{"role": "ai", "content": "Hi"}]),
        (Any, [AIMessage("Hi", id="1").model_dump()], [AIMessage("Hi", id="1")]),
        (list[str], ["a"], ["a"]),
        (float | None, None, None),
        # What a node wrote against its declaration may be the very fault that is looked for.
        (int, "5", "5"),
        (Literal["a"], "b", "b"),
    ],
)
def test_a_value_gets_its_declared_type(hint, given, expected):
    restored = (restorer := Restorer()).restored(given, hint, "key")
    assert (repr(restored), restorer.doubts) == (repr(expected), {})


@pytest.mark.parametrize(
    ("hint", "given", "place", "doubt"),
    [
        (dict[str, Any], {"a": LINE}, "key[…]", "has no declared type"),
        (Any, [1, 2], "key", "has no declared type"),
        (list, [[]], "key[…]", "has no declared type"),
        (Annotated[float, min], None, "key", "is None, which is also how"),
        (list[int | float], [1.5, None], "key[…]", "is None, which is also how"),
        (
            list[AnyMessage],
            [AIMessage("", additional_kwargs={"parsed": LINE}).model_dump()],
            'key[…].additional_kwargs["parsed"]',
            "has no declared type",
        ),
        (
            list[AnyMessage],
            [{"role": "tool", "content": "", "tool_call_id": "1", "artifact": LINE}],
            "key[…].artifact",
            "has no declared type",
        ),
        (Line, {"count": 2}, "key", "does not fit its declared Line"),
        (Line, {**LINE, "old": 1}, "key", "and today's Line differ in the fields old"),
        (
            Box,
            {"lines": [{"due": "2026-03-01"}]},
            "key.lines[…]",
            "and today's Line differ in the fields count",
        ),
        (str | dt.date, "2026-03-01", "key", "fits several of its declared types"),
    ],
)
def test_what_may_not_be_as_it_was_is_named(hint, given, place, doubt):
    (restorer := Restorer()).restored(given, hint, "key")
    assert [(where, said[: len(doubt)]) for where, said in restorer.doubts.items()] == [(place, doubt)]


def test_a_document_of_no_declared_type_comes_back():
    assert Restorer().restored([Document("Hi").model_dump()], list, "key") == [Document("Hi")]


def test_the_documents_in_an_artifact_come_back_and_the_artifact_is_named():
    message = ToolMessage(
        "", tool_call_id="1", artifact=[Document("Hi", metadata={"page": 1}), {"type": "Document"}]
    )
    assert (restorer := Restorer()).restored([message.model_dump()], list, "key") == [message]
    assert list(restorer.doubts) == ["key[…].artifact"]
