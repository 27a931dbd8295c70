import json
from pathlib import Path
from urllib.parse import parse_qsl

import pytest
from support.graph_designs import END, START, design, setter, texts
from support.random_designs import random_design
from support.replays import finish

import loopscope
from loopscope.designs.designs import (
    default_input,
    design_json,
    from_link,
    parse_design,
    risks,
    to_design,
    to_link,
)

FIXTURES = Path(__file__).parents[2] / "fixtures"
URL = "http://127.0.0.1:1"


@pytest.mark.filterwarnings("ignore:One process cannot keep two projects apart")
def test_a_format_1_graph_and_its_link_open_whole_and_run(project):
    text = (FIXTURES / "graph-design-v1.json").read_text(encoding="utf-8")
    spec = parse_design(text, "graph-design-v1.json")
    assert json.loads(design_json(spec)) == json.loads(text)
    assert from_link(dict(parse_qsl((FIXTURES / "graph-link-v1.txt").read_text().strip()))) == spec
    project({"own.py": 'note = lambda state: {"notes": "own"}\ndef finish(state): return "__end__"'})
    with loopscope.Debugger(loopscope.build(spec)) as debugger:
        values = finish(debugger, default_input(spec), answers=["yes"]).values
    assert (values["notes"], values["score"], values["approved"]) == (["On a", "On b", "own"], 5, True)
    assert (values["answer"], texts(values)[-1]) == ("6 × 7 is **42**.", "42")


def test_random_designs_survive_their_files_and_links():
    for spec in map(random_design, range(10)):
        assert parse_design(design_json(spec), "design.json") == spec == from_link(to_link(spec))


def test_a_loop_may_say_that_it_is_one():
    loop = to_design({"engine": "explicit"})
    assert (
        to_design({"kind": "loop", "engine": "explicit"})
        == loop
        == from_link({"kind": "loop", **to_link(loop)})
    )


def test_a_graph_with_no_kind_is_not_taken_for_an_empty_loop():
    with pytest.raises(loopscope.LoopscopeError, match='add "kind": "graph"'):
        from_link({"nodes": "[]"})


DEEP = json.loads("[" * 30 + "]" * 30)


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"format": 2}, "newer Loopscope"),
        ({"kind": "Graph"}, "kind: Input should be 'graph'"),
        ({"nodes": [{"name": "a"}]}, "nodes.0: needs a type, which is one of agent, model"),
        ({"nodes": [{"name": "a", "type": "model", "promt": ""}]}, "nodes.0.promt: there is no such field"),
        ({"nodes": [{"name": "a", "type": "agent", "loop": {"engine": "x"}}]}, "nodes.0.loop.engine"),
        ({"edges": [{"to": "a"}]}, "edges.0.from: Field required"),
        ({"edges": ["a -> b"]}, "edges.0: Input should be"),
        ({"state": [{"name": "a", "reducer": "sum"}]}, "state.0.reducer"),
        ({"state": [{"name": "api_key", "default": "x"}]}, "state: holds a key"),
        ({"state": [{"name": "a", "default": DEEP}]}, "nested more than 20 levels"),
        (
            {"edges": [{"from": "a", "routes": [], "replies": [{"structured": {"a": DEEP}}]}]},
            "nested more than 20",
        ),
        ({"nodes": [setter("a")] * 201}, "at most 200"),
        ({"edges": [{"from": "a"}] * 601}, "at most 600"),
        ({"nodes": [setter("a", n="1" * 1001)]}, "at most 1000"),
    ],
)
def test_an_invalid_graph_names_the_field(options, expected):
    with pytest.raises(loopscope.LoopscopeError, match=expected):
        to_design({"kind": "graph", **options})


@pytest.mark.parametrize(
    ("node", "edge"),
    [
        ({"type": "function", "function": "a.py:b"}, {}),
        ({"type": "tools", "tools": ["a.py:b"]}, {}),
        ({"type": "agent", "loop": {"pre_model_hook": "a.py:b"}}, {}),
        ({"type": "agent", "loop": {"engine": "create_agent", "tool_node": "a.py:b"}}, {}),
        ({"type": "set"}, {"router": "a.py:b"}),
        ({"type": "model", "base_url": URL}, {}),
        ({"type": "agent", "loop": {"base_url": URL}}, {}),
        ({"type": "set"}, {"routes": [{"to": END}], "base_url": URL}),
    ],
)
def test_files_and_base_urls_need_consent_even_in_an_unfinished_graph(node, edge):
    (risk,) = risks(design([{"name": "a", **node}], [{"from": START, **edge}]))
    assert risk in ("import and run a.py:b", f"send your prompts and key to {URL}")


def test_a_text_that_looks_like_a_file_needs_none():
    assert risks(design([{"name": "a", "type": "model", "prompt": "a.py:b"}])) == []
