import json
from pathlib import Path
from urllib.parse import parse_qsl

import pytest

import loopscope
from loopscope.designs.designs import (
    design_json,
    for_scenario,
    from_link,
    parse_design,
    risks,
    to_design,
    to_link,
)
from loopscope.designs.scenarios import PRESETS, SCENARIOS
from loopscope.designs.schema_fields import fields_of, schema_of
from loopscope.designs.spec import DEFAULT_SCHEMA

FIXTURES = Path(__file__).parents[1] / "fixtures"


@pytest.mark.parametrize(
    "options",
    [*PRESETS.values(), *(one.options for one in SCENARIOS.values()), {"prompt": "null", "name": "[1] & é"}],
)
def test_a_design_survives_its_file_and_its_link(options):
    spec = to_design(options)
    assert parse_design(design_json(spec), "design.json") == spec
    assert from_link(to_link(spec)) == spec


def test_a_format_1_design_and_link_open_whole():
    text = (FIXTURES / "design-v1.json").read_text(encoding="utf-8")
    spec = parse_design(text, "design-v1.json")
    assert {name: spec.model_dump(mode="json")[name] for name in json.loads(text)} == json.loads(text)
    assert from_link(dict(parse_qsl((FIXTURES / "link-v1.txt").read_text().strip()))) == spec
    assert "weather_tool" in loopscope.build(spec).nodes


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"engine": "react"}, "engine: Input should be 'prebuilt'"),
        ({"enigne": "explicit"}, "enigne: there is no such field"),
        ({"format": 2}, "newer Loopscope"),
        ({"pre_model_hook": "trimm"}, "pre_model_hook: must be trim, summarize, or file.py:name"),
        ({"state_keys": [{"name": "class"}]}, "state_keys.0.name"),
        ({"state_keys": [{"name": "n", "type": "int", "default": "1"}]}, "must be a int"),
        ({"response_schema": {"properties": {"a": {"type": "text"}}}}, "response_schema: is not JSON Schema"),
        ({"base_url": "http://me:hunter2@localhost"}, "base_url: must be an http"),
        (
            {"builtin_tools": [{"type": "mcp", "headers": {"Authorization": "x"}}]},
            "builtin_tools: holds a key",
        ),
        ({"context_keys": [{"name": "api_key", "default": "x"}]}, "context_keys: holds a key"),
        ({"response_schema": {"properties": {"a": {"default": float("nan")}}}}, "such as NaN"),
        ({"prompt": "\ud800"}, "prompt"),
        ({"script": [{"when": "{a}{b}", "replies": [{}]}]}, "script.0.when"),
    ],
)
def test_an_invalid_design_names_the_field(options, expected):
    with pytest.raises(loopscope.LoopscopeError, match=expected):
        to_design(options)


def test_a_scenarios_options_replace_another_scenarios_and_keep_the_users_own():
    mine = {"scenario": "mixed_batch", "prompt": "Mine", "engine": "explicit"}
    left_over = to_design({**mine, "recursion_limit": 6, "pre_model_hook": "trim"})
    assert for_scenario(left_over) == to_design({**mine, "return_direct": ["lookup"]})


def test_ordinary_words_and_addresses_are_not_taken_for_keys(monkeypatch):
    monkeypatch.setenv("SORT_KEY", "timestamp")
    prompt = "Give a timestamp from http://localhost:8000/users?email=a@example.com"
    assert to_design({"prompt": prompt}).prompt == prompt


def test_a_design_refuses_to_hold_a_key(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-very-private")
    with pytest.raises(loopscope.LoopscopeError, match="prompt: holds a key") as refusal:
        to_design({"prompt": "Use sk-very-private"})
    assert "sk-very" not in str(refusal.value)


@pytest.mark.parametrize(
    "options",
    [
        {"tools": ["a.py:b"]},
        {"tool_node": "a.py:b"},
        {"pre_model_hook": "a.py:b"},
        {"post_model_hook": "a.py:b"},
        {"prompt": "a.py:b", "prompt_kind": "function"},
        {"base_url": "http://localhost:1"},
    ],
)
def test_files_and_base_urls_need_consent(options):
    assert len(risks(to_design(options))) == 1
    assert risks(to_design({"prompt": "a.py:b"})) == []


def test_a_field_table_round_trips_and_is_not_offered_where_it_would_lose_something():
    assert schema_of(fields_of(DEFAULT_SCHEMA), DEFAULT_SCHEMA) == DEFAULT_SCHEMA
    assert fields_of({"properties": {"mood": {"type": "string", "enum": ["calm"]}}}) is None
