import json

import pytest
from langchain_core.load import dumpd
from langchain_core.messages import AIMessage, HumanMessage, ToolMessage, messages_to_dict

from loopscope import LoopscopeError
from loopscope.analysis.saved import check_history

# A conversation in short: "?" is a question, a list is a reply's call ids, and a text is that call's result.
CONVERSATIONS = [
    (["?", ["a", "b"], "b", "a", []], []),
    (["?", ["a"], "a", ["a"], "a", []], []),
    (["?", ["a", "b"], "a", []], ["unanswered_tool_call"]),
    (["?", ["a"], "?"], ["unanswered_tool_call"]),
    (["a", [], "?"], ["orphan_tool_result"]),
    (["?", ["a"], "a", "a", []], ["duplicate_tool_result"]),
    (["?", ["a"], "?", "a", []], ["misplaced_tool_result"]),
    (["?", ["a", "a"], "a", "a", []], ["duplicate_tool_call_id"]),
]


def langchain(part):
    if isinstance(part, list):
        return AIMessage("", tool_calls=[{"name": "t", "args": {}, "id": id} for id in part])
    return HumanMessage("?") if part == "?" else ToolMessage("ok", tool_call_id=part)


def openai(part, arguments="{}"):
    if isinstance(part, list):
        calls = [
            {"id": id, "type": "function", "function": {"name": "t", "arguments": arguments}} for id in part
        ]
        return [{"role": "assistant", "content": None, "tool_calls": calls}]
    return [
        {"role": "user", "content": "?"}
        if part == "?"
        else {"role": "tool", "tool_call_id": part, "content": ""}
    ]


def responses(part):
    if isinstance(part, list) and part:
        calls = [{"type": "function_call", "call_id": id, "name": "t", "arguments": "{}"} for id in part]
        return [{"type": "reasoning", "summary": []}, *calls]
    return (
        openai(part)
        if part in ("?", [])
        else [{"type": "function_call_output", "call_id": part, "output": ""}]
    )


def anthropic(part):
    if isinstance(part, list):
        return [
            {
                "role": "assistant",
                "content": [{"type": "tool_use", "id": id, "name": "t", "input": {}} for id in part],
            }
        ]
    block = {"type": "text", "text": "?"} if part == "?" else {"type": "tool_result", "tool_use_id": part}
    return [{"role": "user", "content": [block]}]


FORMS = [
    openai,
    responses,
    anthropic,
    lambda part: (
        [{"type": "ai", "content": langchain(part).content_blocks}]
        if isinstance(part, list)
        else openai(part)
    ),
    lambda part: [dumpd(langchain(part))],
    lambda part: [langchain(part).model_dump()],
    lambda part: messages_to_dict([langchain(part)]),
]
WRAPPERS = [
    json.dumps,
    lambda items: json.dumps({"model": "m", "messages": items}, indent=2),
    lambda items: "\r\n".join(map(json.dumps, items)) + "\r\n\r\n",
]


def codes(text):
    return [finding.code for one in check_history(text, "file") for finding in one.findings]


@pytest.mark.parametrize(("parts", "expected"), CONVERSATIONS)
def test_a_history_gets_the_same_codes_in_every_form(parts, expected):
    for form in FORMS:
        items = [item for part in parts for item in form(part)]
        assert [codes(wrap(items)) for wrap in WRAPPERS] == [expected] * len(WRAPPERS)


def test_arguments_that_were_cut_off_are_invalid():
    assert codes(json.dumps([*openai(["a"], '{"city": "Os'), *openai("a")])) == ["invalid_tool_call"]
    reply = AIMessage("", invalid_tool_calls=[{"name": "t", "args": "{", "id": "a", "error": None}])
    assert codes(json.dumps([dumpd(reply), dumpd(langchain("a"))])) == ["invalid_tool_call"]


def test_each_request_body_of_a_json_lines_file_is_checked_alone():
    lines = [json.dumps({"messages": openai(part)}) for part in (["a"], "a")]
    checked = check_history("\n".join(lines), "file")
    assert [one.place(finding) for one in checked for finding in one.findings] == [
        "line 1, message 1",
        "line 2, message 1",
    ]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (" ", "is empty"),
        ('{"hello": 1}', "holds no messages"),
        ('[{"role": "tool", "content": "x"}]', "Item 1 .* lacks 'tool_call_id'"),
        ('[{"role": "robot"}]', "role is 'robot'"),
        ("[3]", "not an object"),
        ('{"role": "user"}\n{"role": ', "line 2"),
    ],
)
def test_a_file_that_is_no_history_says_why(text, expected):
    with pytest.raises(LoopscopeError, match=expected):
        check_history(text, "file")


@pytest.mark.parametrize("id", ["m1", None])
@pytest.mark.parametrize(
    "saved",
    [lambda m: [dumpd(m)], lambda m: messages_to_dict([m]), lambda m: [m.model_dump()]],
    ids=["dumpd", "messages_to_dict", "model_dump"],
)
def test_a_finding_names_the_files_own_message_id_or_none(saved, id):
    message = ToolMessage("ok", tool_call_id="a", id=id)
    (checked,) = check_history(json.dumps(saved(message)), "history.json")
    assert [finding.message_id for finding in checked.findings] == [id]
