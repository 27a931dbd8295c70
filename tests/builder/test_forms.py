from typing import get_args

import pytest

from loopscope.builder.forms.edges import EDGE_KINDS
from loopscope.designs.designs import to_graph
from loopscope.designs.graph import spec
from loopscope.designs.graph.presets import GRAPH_PRESETS
from loopscope.model.errors import LoopscopeError


def with_node(drawer, **node):
    drawn = drawer("start>a", "a>end")
    drawn.editor.open(to_graph({**drawn.json, "nodes": [{"name": "a", **node}]}))
    drawn.select("a")
    return drawn


def fields_shown(drawn, prefix):
    ids = [one["id"] for one in drawn.controls()]
    return {id.removeprefix(prefix).split(".")[0] for id in ids if id.startswith(prefix)}


def fields_of(model):
    return {field.alias or name for name, field in model.model_fields.items()}


@pytest.mark.parametrize("model", get_args(spec.Node))
def test_every_field_of_a_node_has_a_control(drawer, model):
    (type,) = get_args(model.model_fields["type"].annotation)
    called = [{"output": one, "base_url": "http://localhost:1"} for one in ("key", "fields")]
    drawings = [with_node(drawer, type=type, **more) for more in (called if type == "model" else [{}])]
    shown = {name for drawn in drawings for name in fields_shown(drawn, "nodes.0.")}
    assert fields_of(model) - shown == {"type"}
    assert type in [one["value"] for one in drawings[0].view["types"]]


def test_every_field_of_every_kind_of_edge_has_a_control(drawer):
    seen = set()
    for kind in EDGE_KINDS:
        drawn = drawer("a>b", nodes="ab")
        drawn.select("a>b")
        drawn.set("Kind", kind)
        if kind == "model":
            drawn.do("set", field="edges.0.model", value="openai:m")
            drawn.do("set", field="edges.0.base_url", value="http://localhost:1")
            drawn.do("set", field="edges.0.model", value="")
        seen.add(model := type(drawn.editor.design.edges[0]))
        assert fields_of(model) <= fields_shown(drawn, "edges.0.")
    assert seen == set(get_args(spec.Edge))


def test_a_key_that_a_node_is_told_to_write_joins_the_state(drawer):
    drawn = with_node(drawer, type="question")
    drawn.set("The answer goes to", "verdict")
    assert drawn.json["state"] == [{"name": "verdict"}]


@pytest.mark.parametrize(
    ("value", "type"),
    [
        ("n + 1", "int"),
        ("n + '!'", "str"),
        ("n + [1]", "list"),
        ("len(messages) / 2", "float"),
        ("n +", "str"),
    ],
)
def test_a_new_key_takes_the_type_of_its_expression(drawer, value, type):
    drawn = with_node(drawer, type="set")
    assert drawn.set("Add a value") in [one["id"] for one in drawn.controls()]  # where the cursor goes
    drawn.set("Key of value 1", "n")
    drawn.set("Expression of value 1", value)
    assert drawn.editor.design.state[0].type == type


def test_a_key_that_was_given_a_type_keeps_it_and_can_be_reset_past_its_reducer(drawer):
    drawn = with_node(drawer, type="set", values=[{"key": "key"}])
    drawn.set("Add a key")
    drawn.set("Type of key 1", "float")
    drawn.set("Reducer of key 1", "add")
    drawn.set("Expression of value 1", "0")
    drawn.set("Value 1 resets its key", True)
    assert drawn.json["state"] == [{"name": "key", "type": "float", "reducer": "add"}]
    assert drawn.json["nodes"][0]["values"] == [{"key": "key", "value": "0", "overwrite": True}]


def test_a_default_is_read_as_its_type(drawer):
    drawn = drawer()
    drawn.set("Add a key")
    drawn.set("Default of key 1", "3")
    assert drawn.json["state"] == [{"name": "key", "default": "3"}]
    drawn.set("Type of key 1", "int")
    assert drawn.json["state"] == [{"name": "key", "type": "int", "default": 3}]
    drawn.set("Type of key 1", "list")
    assert drawn.control("Default of key 1")["problems"]


@pytest.mark.parametrize("title", GRAPH_PRESETS)
def test_a_preset_is_still_whole_after_each_of_its_keys_is_renamed(drawer, title):
    drawn = drawer()
    drawn.set(title)
    assert drawn.editor.design == to_graph(GRAPH_PRESETS[title])
    for number, key in enumerate(drawn.editor.design.state, 1):
        drawn.set(f"Name of key {number}", f"new_{key.name}")
    assert drawn.view["problems"] == []


@pytest.mark.parametrize("name", ["", "True", "state", "messages", "two words", "n" * 65])
def test_a_key_cannot_get_a_name_that_its_conditions_would_lose(drawer, name):
    drawn = drawer()
    drawn.set("Router")
    with pytest.raises(LoopscopeError, match="name"):
        drawn.set("Name of key 1", name)
    assert drawn.editor.design == to_graph(GRAPH_PRESETS["Router"])


def test_a_problem_is_on_its_arrow_and_under_its_field(drawer):
    router = {
        "from": "a",
        "cases": [{"when": "True", "to": "a"}, {"when": "scor > 1", "to": "b"}],
        "else": "b",
    }
    drawn = drawer("start>a", router, "b>end", nodes="ab")
    drawn.select("a>a")
    (card,) = [one for one in drawn.controls() if one["id"] == drawn.view["card"]]
    assert card["items"][0]["label"] == "Condition 1"
    (problem,) = drawn.control("Condition 2")["problems"]
    assert "scor" in problem["text"]
    assert {"source": "a", "target": "b", "problems": [problem]} in drawn.view["arrows"]
