import random

import pytest

from loopscope.builder.arrows import draft_topology
from loopscope.builder.forms.edges import EDGE_KINDS
from loopscope.designs.designs import design_json, from_link, parse_design, to_link
from loopscope.model.errors import LoopscopeError
from loopscope.sessions.drawing import drawing_of

CASES = {"from": "a", "cases": [{"when": "n > 1", "to": "b"}, {"when": "n > 0", "to": "c"}], "else": "d"}
ROUTES = {"from": "a", "routes": [{"to": "b"}, {"to": "c"}], "replies": [{"text": "b"}]}
FUNCTION = {"from": "a", "router": "own.py:pick", "targets": ["b", "c"]}
FAN_OUT = {"from": "a", "each": "topics", "to": "b", "else": "c"}
JOIN = {"from": ["a", "c"], "to": "b"}


def test_clicks_on_the_palette_make_a_chain(drawer):
    drawn = drawer()
    drawn.add("model")
    drawn.add("agent", "model")
    drawn.add("agent", "end")
    assert drawn.arrows == {"start>model", "model>agent", "agent>agent_2", "agent_2>end"}
    assert drawn.view["selected"] == {"node": "agent_2"}
    assert drawn.view["problems"] == []


@pytest.mark.parametrize("edge", ["a>b", CASES, ROUTES, FUNCTION, FAN_OUT, JOIN])
def test_a_node_goes_into_any_arrow_and_changes_no_other(drawer, edge):
    for arrow in drawer(edge, nodes="abcd").arrows:
        drawn = drawer(edge, nodes="abcd")
        others, (source, target) = drawn.arrows - {arrow}, arrow.split(">")
        drawn.add("set", arrow)
        arrows = {one.replace("set_router", "a_router") for one in drawn.arrows}
        assert arrows == others | {f"{source}>set", f"set>{target}"}


@pytest.mark.parametrize(
    ("how", "edges"),
    [
        ("conditions", [{"from": "a", "cases": [{"to": "c"}], "else": "b"}]),
        ("model", [{"from": "a", "routes": [{"to": "b"}, {"to": "c"}]}]),
        ("parallel", [{"from": "a", "to": "b"}, {"from": "a", "to": "c"}]),
        ("instead", [{"from": "a", "to": "c"}]),
    ],
)
def test_a_second_edge_from_a_node_is_made_in_the_way_that_was_chosen(drawer, how, edges):
    drawn = drawer("a>b", nodes="abc")
    assert how in [way["value"] for node in drawn.view["nodes"] for way in node["ways"]]
    drawn.connect("a>c", how)
    assert drawn.json["edges"] == edges
    assert drawn.view["selected"]["target"] == "c"


def test_an_edge_from_a_router_is_its_next_branch_and_asks_for_its_condition(drawer):
    drawn = drawer(CASES, nodes="abcd")
    assert drawn.connect("a>end") == drawn.control("Condition 3")["id"]
    assert drawn.json["edges"] == [{**CASES, "cases": [*CASES["cases"], {"to": "__end__"}]}]


def test_a_loose_end_is_drawn_and_is_the_first_to_be_connected(drawer):
    drawn = drawer({**CASES, "else": ""}, nodes="abcd")
    assert "a>?" in drawn.arrows
    drawn.connect("a>d")
    assert drawn.json["edges"] == [CASES]


@pytest.mark.parametrize("edge", ["a>b", CASES, ROUTES, FUNCTION, FAN_OUT, JOIN])
def test_a_new_name_reaches_every_edge(drawer, edge):
    drawn = drawer(edge, nodes="abcd")
    before = design_json(drawn.editor.design)
    for name in "ab":
        drawn.do("rename", node=name, name=name * 2)
    assert design_json(drawn.editor.design) == before.replace('"a"', '"aa"').replace('"b"', '"bb"')


def test_a_deleted_node_is_bridged(drawer):
    drawn = drawer(CASES, "b>end", nodes="abcd")
    drawn.delete("b")
    assert drawn.arrows == {"a>end", "a>c", "a>d"}


def test_a_router_keeps_the_condition_of_a_deleted_target_and_a_node_can_take_its_place(drawer):
    drawn = drawer(CASES, nodes="abcd")
    drawn.delete("b")
    assert drawn.json["edges"] == [CASES]
    assert {"source": "a", "target": "b"} in [problem["part"] for problem in drawn.view["problems"]]
    drawn.select("b")
    drawn.set("Agent")
    assert {"name": "b", "type": "agent"} in drawn.json["nodes"]


@pytest.mark.parametrize("edge", [CASES, ROUTES, FUNCTION, JOIN])
def test_deleting_one_arrow_keeps_the_others(drawer, edge):
    for arrow in drawer(edge, nodes="abcd").arrows - {"a>a_router"}:
        drawn = drawer(edge, nodes="abcd")
        others = drawn.arrows - {arrow}
        drawn.delete(arrow)
        assert drawn.arrows == others | ({"a>?"} if edge is CASES and arrow == "a>d" else set())


def test_the_node_of_a_model_router_stands_for_its_edge(drawer):
    drawn = drawer(ROUTES, nodes="abc")
    drawn.select("a_router")
    assert (drawn.control("Kind")["value"], drawn.view["selected"]) == ("model", {"node": "a_router"})
    drawn.do("delete")
    assert drawn.arrows == set()


@pytest.mark.parametrize("kind", EDGE_KINDS)
@pytest.mark.parametrize("edge", ["a>b", CASES, ROUTES, FUNCTION, FAN_OUT, JOIN])
def test_another_kind_of_edge_loses_no_connection(drawer, edge, kind):
    def connections():
        return {one.replace("a_router>", "a>") for one in drawn.arrows} - {"a>a_router", "a>?"}

    drawn = drawer(edge, nodes="abcd")
    before = connections()
    drawn.select(min(drawn.arrows))
    drawn.set("Kind", kind)
    assert (drawn.control("Kind")["value"], connections()) == (kind, before)


def test_a_join_takes_in_the_other_edges_to_its_target(drawer):
    drawn = drawer("a>b", "c>b", nodes="abc")
    drawn.select("a>b")
    drawn.set("Kind", "join")
    assert drawn.json["edges"] == [JOIN]


@pytest.mark.parametrize(
    ("what", "fields", "why"),
    [
        ("rename", {"node": "a", "name": "b"}, "named b already"),
        ("rename", {"node": "a", "name": ""}, "needs a name"),
        ("rename", {"node": "a", "name": "x" * 99}, "64 characters"),
        ("rename", {"node": "__start__", "name": "x"}, "Only a node that you added"),
        ("connect", {"source": "a", "target": "b"}, "connected already"),
        ("connect", {"source": "a", "target": "__start__"}, "must lead to a node"),
        ("connect", {"source": "gone", "target": "b"}, "no node named gone"),
        ("add", {"type": "set", "into": {"source": "b", "target": "a"}}, "no edge from b to a"),
        ("set", {"field": "nodes.0.name", "value": "x"}, "no longer shown"),
        ("set", {"field": "question", "value": "Use sk-" + "a1B2" * 12}, "key or password"),
        ("set", {"field": "recursion_limit", "value": "many"}, "must be a number"),
    ],
)
def test_a_refused_edit_says_why_and_changes_nothing(drawer, what, fields, why):
    drawn = drawer("a>b", nodes="ab")
    before = drawn.view
    with pytest.raises(LoopscopeError, match=why):
        drawn.do(what, **fields)
    assert drawn.view == before


def test_two_nodes_of_one_name_from_a_file_can_be_told_apart(drawer):
    drawn = drawer("start>a", "a>end", nodes="aa")
    drawn.do("rename", node="a", name="b")
    assert ([node["name"] for node in drawn.json["nodes"]], drawn.arrows) == (
        ["b", "a"],
        {"start>a", "a>end"},
    )


def edit_at_random(drawn, pick):
    view = drawn.view
    names, arrows = [node["name"] for node in view["nodes"]], sorted(drawn.arrows)
    part, type = pick(names + arrows), pick(view["types"])["value"]
    how = pick(["conditions", "model", "parallel", "instead"])
    controls = [one for one in drawn.controls() if not one["items"] and "preset" not in one["id"]]
    match pick(["add", "branch", "connect", "connect", "redirect", "delete", "select", "set", "set", "set"]):
        case "add":
            drawn.add(type, pick([part, None]))
        case "branch":
            drawn.do("add", type=type, after=pick(names), how=how)
        case "connect":
            drawn.do("connect", source=pick(names), target=pick(names), how=how)
        case "redirect" if arrows:
            drawn.select(pick(arrows))
            drawn.do("redirect", **drawn.view["selected"], to=pick(names))
        case "delete":
            drawn.delete(part)
        case "select":
            drawn.select(part)
        case "set":
            control = pick(controls)
            value = pick([one["value"] for one in control["options"]] or ["", "2", "n", "{", "[1]", "a b"])
            value = {"chips": pick([[value], []]), "toggle": not control["value"]}.get(control["kind"], value)
            drawn.do("set", field=control["id"], value=value)


@pytest.mark.parametrize("seed", range(6))
def test_whatever_is_done_the_design_draws_saves_and_can_be_undone(drawer, seed):
    drawn, pick = drawer(), random.Random(seed).choice
    designs = [drawn.editor.design]
    for _ in range(80):
        try:
            edit_at_random(drawn, pick)
        except LoopscopeError:
            assert drawn.editor.design == designs[-1]
        designs += [drawn.editor.design] * (drawn.editor.design != designs[-1])
    last = designs[-1]
    assert len(designs) > 20
    assert parse_design(design_json(last), "It") == from_link(to_link(last)) == last
    assert drawing_of(draft_topology(last))["problem"] is None
    for design in reversed(designs[:-1]):
        drawn.do("undo")
        assert drawn.editor.design == design
    assert not drawn.view["can_undo"]
    for _ in designs:
        drawn.do("redo")
    assert drawn.editor.design == last


@pytest.mark.parametrize(
    ("what", "fields", "route"),
    [
        ("add", {"type": "set", "into": {"source": "a_router", "target": "b"}}, "set"),
        ("redirect", {"source": "a_router", "target": "b", "to": "d"}, "d"),
        ("rename", {"node": "b", "name": "e"}, "e"),
    ],
)
def test_a_scripted_reply_follows_its_route(drawer, what, fields, route):
    drawn = drawer(ROUTES, nodes="abcd")
    drawn.do(what, **fields)
    assert drawn.json["edges"][0]["routes"][0]["to"] == route
    assert drawn.json["edges"][0]["replies"] == [{"text": route}]


def test_a_node_in_a_join_with_no_target_is_connected(drawer):
    drawn = drawer({"from": ["a", "b"]}, nodes="ab")
    drawn.add("set", "a>?")
    assert drawn.arrows == {"a>set", "set>?", "b>?"}


def test_a_design_that_came_with_secrets_can_be_edited_and_takes_no_more(drawer):
    key = "ghp_" + "a1B2" * 9
    drawn = drawer(nodes="a", question=f"Use {key}", name=key)
    drawn.do("set", field="question", value="Hello")
    with pytest.raises(LoopscopeError, match="key or password"):
        drawn.do("set", field="question", value=f"Try {key}")
    assert drawn.json["question"] == "Hello"
