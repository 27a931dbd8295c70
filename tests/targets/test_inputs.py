from dataclasses import dataclass, field
from enum import Enum
from typing import Annotated, Literal, TypedDict

import pytest
from langchain_core.messages import AnyMessage
from langgraph.graph import START, MessagesState, StateGraph, add_messages
from pydantic import BaseModel
from support.loaded import target_of

from loopscope import LoopscopeError
from loopscope.files.reader import MAX_BYTES
from loopscope.targets.inputs import checked_input, parse_input, read_argument, run_settings


def target(state, **schemas):
    builder = StateGraph(state, **schemas).add_node("node", lambda state: {}).add_edge(START, "node")
    return target_of(builder.compile(), "it")


class Chat(TypedDict):
    turns: Annotated[list[AnyMessage], add_messages]


class Size(Enum):
    SMALL = "s"


class Typed(TypedDict):
    topic: str
    depth: int | None
    tone: Literal["dry", "warm"]
    size: Size
    tags: list[str]


@dataclass
class Data:
    topic: str
    depth: int | None = 2
    tone: Literal["dry", "warm"] = "dry"
    size: Size = Size.SMALL
    tags: list[str] = field(default_factory=list)


class Model(BaseModel):
    topic: str
    depth: int | None = 2
    tone: Literal["dry", "warm"] = "dry"
    size: Size = Size.SMALL
    tags: list[str] = []


@pytest.mark.parametrize("schema", [Typed, Data, Model])
def test_each_kind_of_schema_gives_the_same_form(schema):
    kinds = {one.name: one.kind for one in target(schema).schemas.input}
    assert kinds == {"topic": "text", "depth": "integer", "tone": "choice", "size": "choice", "tags": "json"}


@pytest.mark.parametrize(
    ("state", "text", "expected"),
    [
        (MessagesState, "[urgent] hi\r\n", {"messages": [{"role": "user", "content": "[urgent] hi"}]}),
        (Chat, "42", {"turns": [{"role": "user", "content": "42"}]}),
        (Chat, '[["user", "hi"]]', {"turns": [["user", "hi"]]}),
        (Typed, "owls", {"topic": "owls"}),
        (Typed, ' {"depth": 1}', {"depth": 1}),
    ],
)
def test_text_and_json_become_the_graphs_input(state, text, expected):
    assert parse_input(target(state), text) == expected


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (None, "needs an input"),
        ("{'messages': []}", "double quotes"),
        ('{"mesages": []}', "no key 'mesages'"),
        ('{"messages": [{"text": "hi"}]}', r"messages\[0\] is not a message: it has no 'role'"),
        ('[{"role": "user"}]', "it has no 'content'"),
        ('[{"role": "tool", "content": "4"}]', "it has no 'tool_call_id'"),
        ('[{"role": "user", "content": 4}]', "its 'content' is missing or of the wrong type"),
        ('["hi", {"role": "User", "content": "hi"}]', r"messages\[1\] .* 'User'. Use one of .*'user'"),
        ('{"messages": [], "messages": []}', "twice"),
        ('{"messages": ' + "[" * 200 + "]" * 200 + "}", "limit of 100 levels"),
        pytest.param("x" * (MAX_BYTES + 1), "limit of 20 MB", id="oversized"),
    ],
)
def test_bad_input_names_its_cause(text, expected):
    with pytest.raises(LoopscopeError, match=expected):
        parse_input(target(MessagesState), text)


def test_a_value_of_the_wrong_type_is_refused():
    with pytest.raises(LoopscopeError, match='depth must be of type int, not "12"'):
        parse_input(target(Typed), '{"depth": "12"}')


def test_the_path_of_a_json_file_without_an_at_sign_is_not_sent_as_a_message(tmp_path):
    (file := tmp_path / "input.json").write_text("{}")
    with pytest.raises(LoopscopeError, match="To read it, write @"):
        read_argument(str(file))
    assert read_argument("Fix missing.json") == "Fix missing.json"


def test_a_json_file_that_is_not_json_does_not_pass_as_text(tmp_path):
    (tmp_path / "input.json").write_text('// saved today\n{"topic": "owls"}')
    with pytest.raises(LoopscopeError, match="allows no comments"):
        read_argument(f"@{tmp_path}/input.json")


def test_a_context_schema_gets_an_empty_context_and_its_fields_reach_the_config_too():
    schemas = target(MessagesState, context_schema=Typed).schemas
    assert run_settings(schemas, {}, None)[1] == {}
    assert run_settings(schemas, {"configurable": {"depth": 3}}, {"topic": "x"}) == (
        {"configurable": {"depth": 3, "topic": "x"}},
        {"depth": 3, "topic": "x"},
    )
    with pytest.raises(LoopscopeError, match="no key 'topik'"):
        run_settings(schemas, {}, {"topik": "x"})


@pytest.mark.parametrize(
    "text",
    [
        "[1] is wrong",
        "[1]",
        "[1], [2] and [3] disagree",
        "[2026-01-02] ERROR: no route",
        "[-] buy milk",
        '{"status": "a } b"} is what it returned',
        "{name} was not filled in",
        '["a", "b"]? Why?',
    ],
)
def test_a_sentence_that_opens_with_a_bracket_is_a_message(text):
    assert parse_input(target(MessagesState), text) == {"messages": [{"role": "user", "content": text}]}


@pytest.mark.parametrize(
    "text",
    [
        '{"messages": ["Hi"],}',
        '{"messages": ["Hi"]}}',
        '{"messages": ["Hi"]} // the first',
        '{"messages": ["Hi"]}\n{"messages": ["again"]}',
        '{"messages": ["cut short',
        "{messages: ['Hi']}",
    ],
)
def test_json_with_a_slip_in_it_is_not_sent_as_a_message(text):
    with pytest.raises(LoopscopeError, match="not valid JSON"):
        parse_input(target(MessagesState), text)


class Line(TypedDict):
    size: Literal["S", "M"]


class Chosen(TypedDict):
    mode: Literal["fast", "slow"] | None
    level: Literal[1, 2]
    lines: list[Line]


@pytest.mark.parametrize("input", [{"mode": "Fast"}, {"level": True}, {"lines": [{"size": "XL"}]}])
def test_a_value_outside_its_literal_is_refused(input):
    schemas = target(Chosen, context_schema=Chosen).schemas
    assert checked_input(schemas, {"mode": None, "level": 2, "lines": [{"size": "S"}]})
    with pytest.raises(LoopscopeError, match="Use one of: "):
        checked_input(schemas, input)
    with pytest.raises(LoopscopeError, match="Use one of: "):
        run_settings(schemas, {}, input)
