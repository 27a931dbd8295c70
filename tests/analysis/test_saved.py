import json
from typing import Annotated, get_args, get_origin, get_type_hints

import pytest
from anthropic.types.beta import BetaContentBlockParam
from google.genai.types import Content, Part
from langchain_core.load import dumpd
from langchain_core.messages import AIMessage, HumanMessage, ToolMessage, messages_to_dict
from openai.types.responses import ResponseInputItem
from support.running import cli

from loopscope import LoopscopeError
from loopscope.analysis.saved import all_clear, check_history, not_understood

# A conversation in short: "?" is a question, a list is a reply's call ids, and a text is that call's result.
CONVERSATIONS = [
    (["?", ["a", "b"], "b", "a", []], []),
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


def bedrock(part):
    if isinstance(part, list):
        calls = [{"toolUse": {"toolUseId": id, "name": "t", "input": {}}} for id in part]
        return [{"role": "assistant", "content": [{"text": "Well"}, *calls]}]
    block = {"text": "?"} if part == "?" else {"toolResult": {"toolUseId": part, "content": []}}
    return [{"role": "user", "content": [block, {"cachePoint": {"type": "default"}}]}]


def gemini(part, with_ids=True):
    def named(id):
        return {"id": id, "name": "t"} if with_ids else {"name": id}

    if isinstance(part, list):
        return [{"role": "model", "parts": [{"text": "Well"}, *({"functionCall": named(id)} for id in part)]}]
    inner = {"text": "?"} if part == "?" else {"functionResponse": {**named(part), "response": {}}}
    return [{"role": "user", "parts": [inner]}]


FORMS = [
    bedrock,
    gemini,
    lambda part: [Content.model_validate(one).model_dump() for one in gemini(part)],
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


def written(parts, form):
    """Results that follow each other share a message, in the forms that ask for that."""
    items = []
    for before, part in zip(["?", *parts], parts, strict=False):
        new = form(part)
        are_results = all(isinstance(one, str) and one != "?" for one in (before, part))
        if are_results and (form is bedrock or "parts" in new[0]):
            key = "content" if form is bedrock else "parts"
            items[-1][key] += new[0][key]
        else:
            items += new
    return items


@pytest.mark.parametrize(("parts", "expected"), CONVERSATIONS)
def test_a_history_gets_the_same_codes_in_every_form(parts, expected):
    for form in FORMS:
        items = written(parts, form)
        assert [codes(wrap(items)) for wrap in WRAPPERS] == [expected] * len(WRAPPERS)


def test_only_anthropic_refuses_an_id_that_an_earlier_reply_used():
    for form in FORMS:
        items = written(["?", ["a"], "a", ["a"], "a", []], form)
        assert codes(json.dumps(items)) == ["duplicate_tool_call_id"] * (form is anthropic)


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
        ('{"format": 1, "kind": "recording", "messages": {}}', "is a recording"),
        ('{"format": 1, "entries": [3], "items": []}', "damaged"),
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


@pytest.mark.parametrize(("parts", "expected"), CONVERSATIONS[:-1])
def test_geminis_calls_without_ids_pair_by_name(parts, expected):
    contents = written(parts, lambda part: gemini(part, with_ids=False))
    assert codes(json.dumps({"contents": contents})) == expected


def members(union):
    if get_origin(union) is Annotated:
        return members(get_args(union)[0])
    return [one for inner in get_args(union) for one in members(inner)] if get_origin(union) else [union]


def types_in(union):
    """Its members are Pydantic models or TypedDicts."""
    hints = (
        one.model_fields["type"].annotation if hasattr(one, "model_fields") else get_type_hints(one)["type"]
        for one in members(union)
    )
    return {name for hint in hints for name in literals(hint)}


def literals(hint):
    return [hint] if isinstance(hint, str) else [one for inner in get_args(hint) for one in literals(inner)]


def test_every_type_that_the_providers_sdks_list_is_understood():
    filled = {"id": "a", "call_id": "a", "tool_use_id": "a", "approval_request_id": "a", "name": "t"}
    items = [
        {"type": kind, "arguments": "{}", **filled} for kind in types_in(ResponseInputItem) - {"message"}
    ]
    items += [
        {"role": "user" if kind == "tool_result" else "assistant", "content": [{"type": kind, **filled}]}
        for kind in types_in(BetaContentBlockParam)
    ]
    items += [
        {"role": "user" if field == "function_response" else "model", "parts": [{field: filled}]}
        for field in Part.model_fields
    ]
    assert len(items) > 70
    assert not_understood(check_history(json.dumps([[item] for item in items]), "file"), "file") is None


@pytest.mark.parametrize("kind", ["custom_tool", "computer", "local_shell", "shell", "apply_patch"])
def test_each_call_type_of_responses_needs_its_output(kind):
    call, output = ({"type": f"{kind}_{end}", "call_id": "a"} for end in ("call", "call_output"))
    assert [codes(json.dumps(items)) for items in ([call, output], [call], [output])] == [
        [],
        ["unanswered_tool_call"],
        ["orphan_tool_result"],
    ]


OUTPUT, CALL = responses("a")[0], responses(["b"])[1]
SEARCH = {"role": "assistant", "content": [{"type": "server_tool_use", "id": "s", "name": "web_search"}]}
FOUND = {"role": "assistant", "content": [{"type": "web_search_tool_result", "tool_use_id": "s"}]}


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ({"previous_response_id": "r", "input": [OUTPUT]}, "lacks the stored call of 1 result"),
        ({"conversation": {"id": "c"}, "input": [OUTPUT]}, "lacks the stored call of 1 result"),
        ({"cachedContent": "c", "contents": gemini("a")}, "lacks the stored call of 1 result"),
        ({"input": [{"type": "item_reference", "id": "fc_1"}, OUTPUT]}, "lacks the stored call"),
        ({"input": [CALL, {"type": "item_reference", "id": "fco_1"}]}, "its 1 reference to stored items"),
        ({"previous_response_id": "r", "input": []}, "No faults in 0 messages"),
        (
            {"input": "Hello", "tools": [{"parameters": {"properties": {"call_id": {"type": "string"}}}}]},
            "1 message.",
        ),
    ],
)
def test_a_request_that_goes_on_from_what_is_stored_is_sound_as_far_as_it_shows(body, expected):
    assert expected in all_clear(check_history(json.dumps(body), "file"))


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ({"previous_response_id": None, "input": [OUTPUT]}, ["orphan_tool_result"]),
        ({"previous_response_id": "r", "input": [OUTPUT, OUTPUT]}, ["duplicate_tool_result"]),
        ({"previous_response_id": "r", "input": [OUTPUT, CALL]}, ["unanswered_tool_call"]),
        ([*openai(["a"], {"x": 1}), *openai("a")], ["invalid_tool_call"]),
        ([*anthropic(["a"]), *anthropic(["b"]), *anthropic("a"), *anthropic("b")], []),
        ([*gemini(["a", "b"]), *gemini("a"), *gemini("b")], ["misplaced_tool_result"]),
        ([*bedrock(["a", "b"]), *bedrock("a"), *bedrock("b")], ["misplaced_tool_result"]),
        ([*bedrock(["a", "b"]), *bedrock("a"), *bedrock("?"), *bedrock("b")], ["misplaced_tool_result"]),
        ([SEARCH, FOUND], []),
        ([FOUND], ["orphan_tool_result"]),
        ([*openai(["a"]), *openai([]), *openai("a")], ["misplaced_tool_result"]),
        ([dumpd(AIMessage(anthropic(["a"])[0]["content"]))], ["unanswered_tool_call"]),
    ],
)
def test_each_providers_own_rules_hold(body, expected):
    assert codes(json.dumps(body)) == expected


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ([{"role": "assistant", "content": [{"type": "tool-call"}]}], "a block of type 'tool-call'"),
        ([{"role": "assistant", "content": [{"new": {}}]}], "a block with the key 'new'"),
        ([{"role": "model", "parts": [{"new": {}}]}], "a part with the key 'new'"),
        ([{"type": "new_call", "call_id": "a"}], "an item of type 'new_call'"),
        ([{"role": "assistant", "toolCalls": [{}]}], "the field 'toolCalls'"),
        ([{"type": "assistant", "message": anthropic(["a"])[0]}], "the field 'message'"),
        ([{**gemini(["a"])[0], "role": "user"}], "a tool call that is not in a reply"),
        ([{**anthropic("a")[0], "role": "assistant"}], "a tool result that is in a reply"),
        ([*gemini(["a"]), {**gemini("a")[0], "role": "model"}], "a tool result that is in a reply"),
        ([*anthropic(["a"]), *openai("a")], "a tool message where its call takes a tool_result block"),
        ([*openai(["a"]), *anthropic("a")], "a tool_result block where its call takes a tool message"),
        ([CALL, *openai("b")], "a tool message where its call takes a function_call_output"),
        ([{"type": "custom_tool_call", "call_id": "a"}, OUTPUT], "takes a custom_tool_call_output"),
        ({"input": "Hello", "chat_history": openai(["a"])}, "the field 'chat_history'"),
        ({"body": {"messages": openai("?"), "earlier": bedrock("a")}}, "the field 'earlier'"),
    ],
)
def test_a_file_that_is_not_understood_whole_is_not_called_sound(body, expected, tmp_path):
    (file := tmp_path / "history.json").write_text(json.dumps(body))
    result = cli("check", file)
    assert (result.status, result.out, expected in result.err) == (2, "", True)


@pytest.mark.parametrize(
    "items",
    [
        [*anthropic(["a"]), dumpd(langchain("a"))],
        [dumpd(AIMessage(anthropic(["a"])[0]["content"])), *openai("a")],
        [dumpd(langchain(["a"])), *anthropic("a")],
        [{**openai(["a"])[0], **anthropic(["a"])[0]}, *openai("a")],
        [{"role": "assistant", "content": [CALL]}, *openai("b")],
    ],
)
def test_a_history_that_langchain_converts_may_mix_forms(items):
    assert all_clear(check_history(json.dumps(items), "file")) == "No faults in 2 messages."
