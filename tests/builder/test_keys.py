"""An edit of a key changes no result."""

import pytest
from support.graph_designs import result, setter

from loopscope.designs.designs import to_graph
from loopscope.model.errors import LoopscopeError

BUDGET = {"name": "budget", "type": "int", "default": 5}
AGENT = {"name": "agent", "type": "agent", "task": "Go", "loop": {"state_keys": [BUDGET]}}


def with_nodes(drawer, *nodes, edges=("start>a", "a>agent", "agent>end"), **more):
    drawn = drawer(*edges, **more)
    drawn.editor.open(to_graph({**drawn.json, "nodes": list(nodes)}))
    return drawn


@pytest.mark.parametrize(
    ("name", "why"),
    [("n", "has a variable n"), ("item", "name of a fan-out's item"), ("budget", "has a key named budget")],
)
def test_a_key_cannot_get_a_name_that_means_something_else(drawer, name, why):
    edges = [{"from": "__start__", "each": "[1]", "to": "a"}]
    node = setter("a", limit="sum(n * limit for n in [item])")
    drawn = with_nodes(drawer, node, AGENT, edges=edges, state=[{"name": "limit", "type": "int"}])
    with pytest.raises(LoopscopeError, match=why):
        drawn.set("Name of key 1", name)


def test_a_key_can_get_the_name_of_a_variable_that_does_not_hide_it(drawer):
    node = setter("a", limit="sum(n for n in [limit]) + limit")
    drawn = with_nodes(drawer, node, AGENT, state=[{"name": "limit", "type": "int", "default": 3}])
    drawn.set("Name of key 1", "n")
    assert result(drawn.editor.design)["n"] == 6


def test_a_new_name_reaches_an_agent_that_shares_the_key(drawer):
    drawn = with_nodes(drawer, setter("a", budget="budget - 1"), AGENT, state=[BUDGET])
    drawn.set("Name of key 1", "cash")
    state = result(drawn.editor.design)
    assert (state["cash"], "budget" in state) == (4, False)


def test_a_routers_reply_keeps_its_field_when_a_key_of_that_name_is_renamed(drawer):
    router = {"from": "a", "routes": [{"to": "b"}], "replies": [{"structured": {"route": "b"}}]}
    drawn = drawer(router, nodes="ab", state=[{"name": "route"}])
    drawn.set("Name of key 1", "way")
    assert drawn.json["edges"] == [router]


def test_a_node_that_is_told_to_write_an_agents_key_writes_that_one(drawer):
    drawn = with_nodes(drawer, {"name": "a", "type": "set", "values": [{}]}, AGENT)
    drawn.select("a")
    drawn.do("set", field="nodes.0.values.0.key", value="budget")
    drawn.do("set", field="nodes.0.values.0.value", value="budget - 1")
    assert result(drawn.editor.design)["budget"] == 4


def test_an_agents_key_may_have_as_long_a_name_as_in_a_loop(drawer):
    drawn = with_nodes(drawer, setter("a"), AGENT)
    drawn.select("agent")
    drawn.set("Name of state key 1", "k" * 65)
    assert drawn.view["problems"] == []
    assert result(drawn.editor.design)["k" * 65] == 5


def test_a_new_name_reaches_an_agents_system_prompt(drawer):
    agent = {"name": "agent", "type": "agent", "loop": {"prompt": "Spend {budget}, not {other}."}}
    drawn = with_nodes(drawer, setter("a"), agent, state=[BUDGET])
    drawn.set("Name of key 1", "cash")
    assert drawn.editor.design.nodes[1].loop.prompt == "Spend {cash}, not {other}."
