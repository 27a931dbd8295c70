import pytest
from support.graph_designs import END, START, TRAIL, design, marker, path, result, setter

import loopscope

pytestmark = pytest.mark.filterwarnings("ignore:One process cannot keep two projects apart")
N = {"name": "n", "type": "int"}


def marking(names, edges, state=(), deferred=""):
    return design([marker(name, defer=name in deferred) for name in names], edges, [TRAIL, *state])


@pytest.mark.parametrize(("n", "trail"), [(9, ["a"]), (2, ["b"]), (0, [])])
def test_the_first_condition_that_holds_wins_and_else_takes_the_rest(n, trail):
    cases = [{"when": "n > 5", "to": "a"}, {"when": "n > 1", "to": "b"}]
    edges = [{"from": START, "cases": cases, "else": END}, *path("a", END), *path("b", END)]
    assert result(marking("ab", edges, [N]), n=n)["trail"] == trail


def test_a_loop_goes_on_while_its_condition_holds():
    edges = [*path(START, "a"), {"from": "a", "cases": [{"when": "len(trail) < 3", "to": "a"}], "else": END}]
    assert result(marking("a", edges))["trail"] == list("aaa")


@pytest.mark.parametrize(("question", "trail"), [("A bill", ["a"]), ("Hello", [])])
def test_a_model_picks_a_route_in_a_step_of_its_own(question, trail):
    routes = [{"to": "a", "description": "About money"}, {"to": END}]
    router = {"from": START, "routes": routes, "replies": [{"when": "bill", "text": "a"}, {"text": END}]}
    with loopscope.Debugger(loopscope.build(marking("a", [router, *path("a", END)]))) as debugger:
        assert debugger.start({"messages": [question]}).next == ("router",)
        assert debugger.run().values["trail"] == trail


def test_a_route_that_the_model_makes_up_fails_the_step():
    router = {"from": START, "routes": [{"to": "a"}], "replies": [{"text": "b"}]}
    with pytest.raises(ValueError, match="gave 'b' for route, which must be a"):
        result(marking("a", [router, *path("a", END)]))


ROUTERS = """
    from typing import TypedDict

    class Theirs(TypedDict):
        trail: list
        other: int

    def plain(state: Theirs):
        return ["a", "b"]

    async def later(state):
        return "b"

    def with_runtime(state, config, runtime):
        return "a" if runtime.context is None and config["metadata"] else "b"
"""


@pytest.mark.parametrize(
    ("name", "trail"), [("plain", ["a", "b"]), ("later", ["b"]), ("with_runtime", ["a"])]
)
def test_the_users_router_is_called_as_langgraph_calls_one(project, name, trail):
    project({f"{name}_router.py": ROUTERS})
    router = {"from": START, "router": f"{name}_router.py:{name}", "targets": ["a", "b"]}
    graph = loopscope.build(marking("ab", [router, *path("a", END), *path("b", END)]))
    assert "other" not in graph.channels
    with loopscope.Debugger(graph) as debugger:
        debugger.start({"messages": []})
        assert debugger.run().values["trail"] == trail


@pytest.mark.parametrize(("items", "trail"), [([1, 2], [11, 12, "after"]), ([], ["after"])])
def test_a_fan_out_gives_each_task_the_state_and_its_item(items, trail):
    fan_out = {"from": START, "each": "numbers", "as": "number", "to": "work", "else": "after"}
    nodes = [setter("work", trail="number + n"), marker("after")]
    spec = design(
        nodes, [fan_out, *path("work", "after", END)], [TRAIL, N, {"name": "numbers", "type": "list"}]
    )
    state = result(spec, numbers=items, n=10)
    assert state["trail"] == trail
    assert "number" not in state


@pytest.mark.parametrize(
    ("into_d", "deferred", "trail"),
    [
        ([*path("b", "d"), *path("c", "d")], "", "acbdd"),
        ([{"from": ["b", "c"], "to": "d"}], "", "acbd"),
        ([*path("b", "d"), *path("c", "d")], "d", "acbd"),
    ],
)
def test_a_join_or_a_deferred_node_waits_for_the_longer_branch(into_d, deferred, trail):
    edges = [*path(START, "a", "b"), *path(START, "c"), *into_d, *path("d", END)]
    assert result(marking("abcd", edges, deferred=deferred))["trail"] == list(trail)
