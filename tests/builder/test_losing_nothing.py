"""An edit takes away only what it is aimed at."""

import json
import random
import re
from itertools import count

import pytest

import loopscope
from loopscope.builder.forms.edges import EDGE_KINDS
from loopscope.designs.designs import to_design
from loopscope.designs.graph.presets import GRAPH_PRESETS
from loopscope.model.errors import LoopscopeError

NAMES = "abcdef"


def typed_in(part):
    """Each text that stands for something typed is a word of its own."""
    return set(re.findall(r"typed_\d+", json.dumps(part)))


def random_design(rng):
    numbers, ends = count(), [*NAMES, "__end__"]

    def typed():
        return f"typed_{next(numbers)}"

    def edge(source):
        one, two, three = rng.sample(ends, 3)
        routes = [{"to": to, "description": typed()} for to in (one, two)]
        return rng.choice(
            [
                *[{"from": source, "to": one}] * 3,
                {"from": source, "cases": [{"when": typed(), "to": to} for to in (one, two)], "else": three},
                {"from": source, "routes": routes, "prompt": typed()},
                {"from": source, "router": f"own.py:{typed()}", "targets": [one, two]},
                {"from": source, "each": typed(), "as": typed(), "to": one, "else": two},
                {"from": rng.sample(NAMES, 3), "to": one},
            ]
        )

    kinds = [{"type": "question", "prompt": "%s"}, {"type": "agent", "task": "%s"}]
    nodes = [{"name": name, **json.loads(json.dumps(rng.choice(kinds)) % typed())} for name in NAMES]
    return {"kind": "graph", "nodes": nodes, "edges": [edge(name) for name in ("__start__", *NAMES)]}


def edit_at_random(drawn, rng):
    """Gives what was typed into the part that the edit is aimed at."""
    design, names = drawn.json, [node["name"] for node in drawn.view["nodes"]]
    node, arrow = (
        rng.choice(design.get("nodes") or [{"name": "a"}]),
        rng.choice(sorted(drawn.arrows) or ["a>b"]),
    )
    how = rng.choice(["conditions", "model", "parallel", "instead"])
    match rng.choice(["delete", "delete", "cut", "add", "connect", "redirect", "rename", "kind"]):
        case "delete" if "nodes" in design:
            drawn.delete(node["name"])
            return typed_in(node)
        case "cut":
            drawn.select(arrow)
            draft = drawn.editor.draft()
            cut = draft.between(*draft.selected_arrow().ends)
            drawn.do("delete")
            alone = [
                one for one in cut if all(other in cut for other in draft.arrows if other.edge == one.edge)
            ]
            return typed_in(
                [one.label for one in cut if one.place[0:1] in [("cases",), ("routes",)]]
            ) | typed_in([draft.edges[one.edge] for one in alone])
        case "add":
            drawn.add("set", rng.choice([arrow, rng.choice(names)]))
        case "connect":
            drawn.do("connect", source=rng.choice(names), target=rng.choice(names), how=how)
        case "redirect":
            drawn.select(arrow)
            drawn.do("redirect", **drawn.view["selected"], to=rng.choice(names))
        case "rename":
            drawn.do("rename", node=node["name"], name=node["name"] + "x")
        case "kind":
            drawn.select(arrow)
            kind = drawn.control("Kind")["value"]
            drawn.set("Kind", rng.choice(list(EDGE_KINDS)))
            drawn.set("Kind", kind)
    return set()


@pytest.mark.parametrize("seed", range(12))
def test_all_that_was_typed_elsewhere_stays_and_undo_restores_the_rest(drawer, seed):
    rng, drawn = random.Random(seed), drawer()
    drawn.editor.open(loopscope.GraphSpec(**random_design(rng)))
    for _ in range(25):
        before, depth, aimed_at = drawn.json, len(drawn.editor.versions.past), set()
        try:
            aimed_at = edit_at_random(drawn, rng)
        except LoopscopeError:
            assert drawn.json == before
        after, steps = drawn.json, len(drawn.editor.versions.past) - depth
        assert typed_in(before) - typed_in(after) <= aimed_at
        for move, expected in (("undo", before), ("redo", after)):
            for _ in range(steps):
                drawn.do(move)
            assert drawn.json == expected


def test_a_node_with_several_ways_in_leaves_its_router_unfinished_and_another_can_take_its_place(drawer):
    drawn = drawer()
    drawn.set("Supervisor with two agents")
    edges = drawn.json["edges"]
    drawn.delete("supervisor")
    assert drawn.json["edges"] == edges
    assert {"source": "supervisor", "target": "supervisor_router"} in [
        one["part"] for one in drawn.view["problems"]
    ]
    drawn.select("supervisor")
    drawn.set("Set")
    assert (drawn.json["edges"], drawn.view["problems"]) == (edges, [])


@pytest.mark.parametrize(
    ("title", "node", "before"),
    [
        ("Router", "classify", "__start__"),
        ("Map-reduce", "plan", "clear"),
        ("Draft and review", "count", "review"),
    ],
)
def test_a_router_goes_to_the_one_node_before(drawer, title, node, before):
    drawn = drawer()
    drawn.set(title)
    (router,) = [edge for edge in GRAPH_PRESETS[title]["edges"] if edge["from"] == node]
    drawn.delete(node)
    assert {**router, "from": before} in drawn.json["edges"]
    assert drawn.view["problems"] == []


@pytest.mark.parametrize("deleted", "abcd")
def test_the_target_of_a_join_still_runs_once(drawer, deleted):
    edges = ["start>a", "a>b", "b>c", "start>d", {"from": ["c", "d"], "to": "e"}, "e>end"]
    drawn = drawer(*edges, nodes="abcde")
    drawn.delete(deleted)
    updates = loopscope.build(drawn.editor.design).stream({"messages": []}, stream_mode="updates")
    ran = [name for update in updates for name in update]
    assert (sorted(ran), ran[-1]) == (sorted(set("abcde") - {deleted}), "e")


def test_a_router_is_not_deleted_by_way_of_an_arrow_that_it_needs(drawer):
    drawn = drawer({"from": "a", "routes": [{"to": "b"}]}, {"from": "b", "cases": [{"to": "a"}]}, nodes="ab")
    for arrow, why in (("a>a_router", "delete a_router"), ("b>?", "needs this arrow")):
        with pytest.raises(LoopscopeError, match=why):
            drawn.delete(arrow)


def test_conditions_that_are_set_aside_follow_a_renamed_node_and_key(drawer):
    edge = {"from": "a", "cases": [{"when": "count > 1", "to": "b"}], "else": "c"}
    drawn = drawer(edge, nodes="abc", state=[{"name": "count", "type": "int"}])
    drawn.select("a>b")
    drawn.set("Kind", "fixed")
    drawn.select("b")
    drawn.set("Name", "later")
    drawn.select(None)
    drawn.do("set", field="state.0.name", value="tries")
    drawn.select("a>later")
    drawn.set("Kind", "conditions")
    assert drawn.json["edges"] == [{**edge, "cases": [{"when": "tries > 1", "to": "later"}]}]


def test_an_agents_prompt_sends_the_same_text_after_a_key_is_renamed(drawer):
    agent = {"name": "a", "type": "agent", "loop": {"prompt": "{lang} {{lang}} {{other}}"}}
    drawn = drawer("start>a", state=[{"name": "lang"}])
    drawn.editor.open(to_design({**drawn.json, "nodes": [agent]}))
    drawn.do("set", field="state.0.name", value="tongue")
    assert drawn.json["nodes"][0]["loop"]["prompt"] == "{tongue} {lang} {{other}}"
