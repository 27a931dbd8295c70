import random

import pytest
from langgraph.errors import InvalidUpdateError
from support.graph_designs import END, START, TRAIL, design, marker, path, result, setter

import loopscope
from loopscope.designs import code
from loopscope.designs.designs import design_json, from_link, parse_design, to_link
from loopscope.designs.graph.problems import DesignProblems, problems_of

N = {"name": "n", "type": "int"}
A, B, C = (setter(name, n="1") for name in "abc")
THROUGH_A = path(START, "a", END)


def from_a(**edge):
    return design([A], [*path(START, "a"), {"from": "a", **edge}], [N])


def only(**node):
    return design([{"name": "a", **node}], state=[N])


def with_key(**key):
    return design([setter("a")], state=[key])


UNFINISHED = [
    (design([], []), "node", START, (), "Nothing runs first"),
    (design([A, B], [*THROUGH_A, *path("b", END)], [N]), "node", "b", (), "no way in"),
    (design([A], path(START, "a"), [N]), "node", "a", (), "no way out"),
    (design([A, A], THROUGH_A, [N]), "node", "a", ("name",), "Two nodes"),
    (design([setter("a:b")]), "node", "a:b", ("name",), "no | or :"),
    (design([setter("__error__")]), "node", "__error__", ("name",), "keeps this name"),
    (design([A]), "node", "a", ("values", 0, "key"), "no key n"),
    (only(type="model", prompt="On {topic}"), "node", "a", ("prompt",), "no key topic"),
    (only(type="model", output="key"), "node", "a", ("key",), "Choose the key"),
    (only(type="model", output="fields"), "node", "a", ("fields",), "no fields"),
    (only(type="tools", tools=[]), "node", "a", ("tools",), "no tools"),
    (only(type="question", key="n", choices=["x"]), "node", "a", ("choices", 0), "not of type int"),
    (only(type="function", function="os.system"), "node", "a", ("function",), "file.py:name"),
    (
        only(type="agent", loop={"state_keys": [{"name": "n"}]}),
        "node",
        "a",
        ("loop", "state_keys"),
        "of type str",
    ),
    (from_a(to="gone"), "edge", 1, ("to",), "gone, which is no node"),
    (
        from_a(cases=[{"when": "m > 1", "to": END}], otherwise=END),
        "edge",
        1,
        ("cases", 0, "when"),
        "no key m",
    ),
    (
        from_a(cases=[{"when": "n >", "to": END}], otherwise=END),
        "edge",
        1,
        ("cases", 0, "when"),
        "not a Python",
    ),
    (from_a(cases=[{"when": "n", "to": END}]), "edge", 1, ("else",), "when no condition holds"),
    (from_a(routes=[]), "edge", 1, ("routes",), "no routes"),
    (from_a(router="", targets=[END]), "edge", 1, ("router",), "file.py:name"),
    (from_a(each="[1]", to=END), "edge", 1, ("to",), "cannot send items to the end"),
    (
        design([setter("a")], [{"from": START, "each": "n", "to": "a"}, *path("a", END)], [N]),
        "edge",
        0,
        ("each",),
        "needs a list",
    ),
    (design([A], [*THROUGH_A, {"from": ["a", "gone"], "to": END}], [N]), "edge", 2, ("from",), "gone"),
    (
        design([A], [{"from": START, "each": "[1, 2]", "to": "a"}, *path("a", END)], [N]),
        "node",
        "a",
        (),
        "Each task",
    ),
    (with_key(name='a"]'), "key", 'a"]', ("name",), "Python name"),
    (with_key(name="n", type="int", default="1"), "key", "n", ("default",), "not of type int"),
    (with_key(name="n", type="float", default=10**400), "key", "n", ("default",), "too large"),
    (with_key(name="n", reducer="merge"), "key", "n", ("reducer",), "of type dict"),
]


@pytest.mark.parametrize(("spec", "part", "at", "field", "words"), UNFINISHED)
def test_a_problem_is_on_its_part_and_the_design_still_saves_whole(spec, part, at, field, words):
    (problem,) = [one for one in problems_of(spec) if one.blocks]
    assert (problem.part, problem.at, problem.field) == (part, at, field)
    assert words in problem.text
    assert parse_design(design_json(spec), "design.json") == spec == from_link(to_link(spec))
    with pytest.raises(DesignProblems) as refusal:
        loopscope.build(spec)
    assert problem.sentence(spec) in str(refusal.value)


def test_branches_that_exclude_each_other_may_write_one_key():
    router = {"from": START, "cases": [{"when": "n", "to": "a"}], "else": "b"}
    assert problems_of(design([A, B], [router, *path("a", END), *path("b", END)], [N])) == []


def test_writers_that_only_may_meet_are_a_warning():
    router = {"from": START, "cases": [{"when": "n", "to": "a"}], "else": END}
    spec = design([A, B], [router, *path("a", END), *path(START, "b", END)], [N])
    assert [(one.at, one.blocks) for one in problems_of(spec)] == [("a", False), ("b", False)]
    assert result(spec)["n"] == 1


@pytest.mark.parametrize("value", ["text + 1", "int(text < 3)", "int(n == '1')", "text"])
def test_a_mix_of_types_is_a_warning(value):
    (problem,) = problems_of(design([setter("a", n=value)], state=[N, {"name": "text"}]))
    assert (problem.field, problem.blocks) == (("values", 0, "value"), False)
    assert "str" in problem.text


def test_two_nodes_cannot_overwrite_a_key_in_one_step():
    nodes = [{**setter(x), "values": [{"key": "trail", "value": "[]", "overwrite": True}]} for x in "ab"]
    found = problems_of(design(nodes, [*THROUGH_A, *path(START, "b", END)], [TRAIL]))
    assert [(one.at, one.blocks, "overwrite" in one.text) for one in found] == [(x, True, True) for x in "ab"]


def test_a_loop_with_no_end_is_a_warning():
    (problem,) = problems_of(design([marker("a")], path(START, "a", "a"), [TRAIL]))
    assert "recursion limit" in problem.text
    assert not problem.blocks


def test_an_agents_option_that_works_otherwise_in_a_graph_is_a_warning():
    agent = {"name": "a", "type": "agent", "loop": {"recursion_limit": 5, "pre_model_hook": "summarize"}}
    assert [one.field for one in problems_of(design([agent], recursion_limit=9))] == [
        ("loop", "recursion_limit")
    ]
    beside = problems_of(design([agent, B], [*THROUGH_A, *path(START, "b", END)], [N]))
    assert (beside[-1].field, beside[-1].blocks) == (("loop", "pre_model_hook"), False)


def test_parallel_writers_are_found_where_langgraph_refuses_them(monkeypatch):
    monkeypatch.setattr(code, "check_buildable", lambda spec: None)
    chance, names, verdicts = random.Random(0), "abcdef", []
    for _ in range(40):
        writers, deferred = chance.sample(names, 2), chance.sample(names, chance.randrange(3))
        nodes = [{**(setter(x, n="1") if x in writers else setter(x)), "defer": x in deferred} for x in names]
        edges = [{"from": chance.choice([START, *names[:i]]), "to": x} for i, x in enumerate(names)]
        spec = design(nodes, [*edges, *({"from": x, "to": END} for x in names)], [N])
        try:
            is_refused = not result(spec)
        except InvalidUpdateError:
            is_refused = True
        assert {one.at for one in problems_of(spec)} == (set(writers) if is_refused else set()), spec
        verdicts.append(is_refused)
    assert 4 < sum(verdicts) < 36


@pytest.mark.filterwarnings("ignore:One process cannot keep two projects apart")
@pytest.mark.parametrize(
    ("spec", "at", "field", "words"),
    [
        (only(type="function", function="absent.py:f"), "a", ("function",), "absent.py"),
        (only(type="function", function="values.py:three"), "a", ("function",), "of type int"),
        (from_a(router="values.py:nothing", targets=[END]), 1, ("router",), "nothing"),
        (only(type="agent", loop={"interrupt_before": ["tols"]}), "a", ("loop", "interrupt_before"), "tols"),
        (only(type="agent", loop={"return_direct": ["wether"]}), "a", ("loop", "return_direct"), "wether"),
    ],
)
def test_what_only_building_can_find_is_put_on_its_part_too(project, spec, at, field, words):
    project({"values.py": "three = 3"})
    with pytest.raises(DesignProblems) as refusal:
        loopscope.build(spec)
    (problem,) = refusal.value.problems
    assert (problem.at, problem.field) == (at, field)
    assert words in problem.text


def agent_with(name, **key):
    return {"name": name, "type": "agent", "task": "Go", "loop": {"state_keys": [{"name": "n", **key}]}}


def test_a_default_that_another_agents_overrides_is_a_warning():
    spec = design([agent_with("a", type="int", default=5), agent_with("b", type="int", default=9)])
    assert [(one.at, one.field, one.blocks) for one in problems_of(spec)] == [
        ("b", ("loop", "state_keys"), False)
    ]
    assert result(spec)["n"] == 5


def test_an_agents_default_that_no_float_can_hold_is_a_problem():
    (problem,) = problems_of(design([agent_with("a", type="float", default=10**400)]))
    assert problem.blocks
    assert "too large" in problem.text


def test_deferring_the_target_of_a_fan_out_is_a_warning():
    edges = [{"from": START, "each": "[1]", "to": "c"}, *path(START, "a", "b", END), *path("c", END)]
    spec = design([marker("a"), marker("b"), marker("c", defer=True)], edges, [TRAIL])
    assert [(one.at, one.field, one.blocks) for one in problems_of(spec)] == [("c", ("defer",), False)]
    assert result(spec)["trail"] == ["a", "c", "b"]


def test_an_invisible_character_in_an_f_string_is_a_problem_and_no_crash():
    (problem,) = problems_of(design([setter("a", n="int(f\"{'\xa0'.join([])}\" > 3)")], state=[N]))
    assert problem.field == ("values", 0, "value")


EITHER = {"from": "a", "cases": [{"when": "True", "to": "b"}], "else": "c"}


@pytest.mark.parametrize(
    ("edges", "fires"),
    [
        ([EITHER], False),
        ([{"from": "a", "routes": [{"to": "b"}, {"to": "c"}]}], False),
        ([{"from": "a", "each": "[1]", "to": "b", "else": "c"}], False),
        ([EITHER, *path("b", "c")], True),
        ([EITHER, *path("a", "c")], True),
        ([{**EITHER, "cases": [{"when": "'b' not in trail", "to": "b"}]}, *path("b", "a")], True),
        ([*path("a", "b"), *path("a", "c")], True),
    ],
)
def test_a_join_over_routes_that_exclude_each_other_has_a_warning(edges, fires):
    around = [*path(START, "a"), {"from": ["b", "c"], "to": "d"}, *path("d", END)]
    spec = design(list(map(marker, "abcd")), [*around, *edges], [TRAIL])
    warned = [(one.at, one.blocks) for one in problems_of(spec) if "never runs" in one.text]
    assert ("d" in result(spec)["trail"], warned) == (fires, [] if fires else [(1, False)])
