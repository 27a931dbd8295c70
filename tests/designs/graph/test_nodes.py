import pytest
from langchain_core.tools import tool
from support.graph_designs import END, START, TRAIL, design, path, result, setter, texts

import loopscope
from loopscope.designs.designs import default_input, to_design
from loopscope.designs.graph.presets import extended
from loopscope.designs.scenarios import SCENARIOS
from loopscope.designs.support import supported
from loopscope.runtime.parts.canned import CannedModel

pytestmark = pytest.mark.filterwarnings("ignore:One process cannot keep two projects apart")
ENGINES = ("prebuilt", "explicit", "create_agent")
SCORE = {"name": "score", "type": "int"}


def model(name="ask", **options):
    return {"name": name, "type": "model", **options}


def agent(name="helper", loop=None, **options):
    return {"name": name, "type": "agent", "loop": {"engine": "explicit", **(loop or {})}, **options}


def ending(spec, input):
    with loopscope.Debugger(loopscope.build(spec)) as debugger:
        debugger.start(input)
        stop = debugger.run()
        if stop.reason == "interrupt":
            stop = debugger.answer({"decisions": [{"type": "approve"}]})
            stop = stop if stop.reason == "finished" else debugger.run()
        if stop.error:
            return type(stop.error)
        found = {finding.code for finding in debugger.findings()}
        return stop.reason, texts(stop.values), stop.values.get("structured_response"), found


@pytest.mark.parametrize(
    ("scenario", "engine"),
    [
        (name, ENGINES[number % 3])
        for number, name in enumerate(SCENARIOS)
        if name not in ("slow", "endless", "summary")
    ],
)
def test_a_loop_that_is_extended_as_a_graph_ends_as_it_did(scenario, engine):
    loop = supported(to_design({"scenario": scenario, "engine": engine, **SCENARIOS[scenario].options}))
    graph = extended(loop)
    assert ending(graph, default_input(graph)) == ending(loop, default_input(loop))


@pytest.mark.parametrize("options", [{}, {"task": "What is {score} x 7?", "key": "answer"}])
def test_an_agent_is_stepped_into(options):
    spec = design([agent(**options)], state=[{**SCORE, "default": 6}, {"name": "answer"}])
    with loopscope.Debugger(loopscope.build(spec)) as debugger:
        debugger.start(default_input(spec, "What is 6 x 7?"))
        stop = debugger.step_into()
        assert (stop.path, stop.next) == (("helper",), ("model",))
        assert debugger.step().next == ("tools",)
        values = debugger.run().values
    assert (values["answer"] if options else texts(values)[-1]) == "6 × 7 is **42**."
    assert len(values["messages"]) == (1 if options else 4)


@pytest.mark.parametrize("engine", ENGINES)
def test_an_agents_own_breakpoint_holds_inside_the_graph(engine):
    spec = design([agent(loop={"engine": engine, "interrupt_before": ["tools"]})])
    with loopscope.Debugger(loopscope.build(spec)) as debugger:
        debugger.start(default_input(spec))
        stop = debugger.run()
        assert (stop.reason, stop.path, stop.next[0]) == ("breakpoint", ("helper",), "tools")
        assert debugger.run().reason == "finished"


@pytest.mark.parametrize("engine", ENGINES)
def test_an_agents_summary_shortens_the_graphs_conversation(engine):
    loop = to_design({"scenario": "summary", "engine": engine, **SCENARIOS["summary"].options})
    assert ending(extended(loop), default_input(loop)) == ending(loop, default_input(loop))


@pytest.mark.parametrize("options", [{}, {"task": "What is 6 x 7?"}])
def test_an_agents_recursion_limit_holds_if_the_graph_has_none(options):
    spec = design([agent(loop={"recursion_limit": 2}, **options)])
    assert "need more steps" in texts(result(spec))[-1]
    assert ending(spec, default_input(spec))[1] == texts(result(spec))


def test_two_agents_on_one_conversation_each_do_their_own_work():
    assert texts(result(design([agent("a"), agent("b")]), "What is 2 x 3?")).count("6") == 2


def test_agents_share_one_context_and_one_store():
    script = [{"when": "{anything}", "replies": [{"text": "{system} by {model}"}]}]
    loop = {"script": script, "context_keys": [{"name": "who", "default": "Al"}], "prompt_kind": "template"}
    first = agent("a", {**loop, "prompt": "Hi {who}", "store": True})
    second = agent("b", {**loop, "prompt": "Bye {who}", "context_models": {"big": "scripted:big"}})
    graph = loopscope.build(design([first, second]))
    state = graph.invoke({"messages": ["go"]}, context={"who": "Bo", "model": "big"})
    assert texts(state)[1:] == ["Hi Bo by scripted", "Bye Bo by scripted:big"]
    assert graph.store is not None


def test_an_agents_structured_answer_goes_to_its_key():
    spec = design(
        [agent(loop={"structured_output": True}, key="found")], state=[{"name": "found", "type": "dict"}]
    )
    assert result(spec, "What is 6 x 7?")["found"]["evidence"] == ["42"]


def test_a_model_call_writes_a_message_a_key_or_fields():
    fields = [{"key": "score"}, {"key": "tags"}]
    nodes = [
        model("a", prompt="On {topic}: {{topic}} {", replies=[{"text": "{last}"}]),
        model("b", output="key", key="topic", replies=[{"when": "dogs", "text": "no"}, {"text": "owls"}]),
        model("c", output="fields", fields=fields, replies=[{"structured": {"score": "4", "tags": ["x"]}}]),
    ]
    state = result(
        design(nodes, state=[{"name": "topic", "default": "cats"}, SCORE, {"name": "tags", "type": "list"}])
    )
    assert texts(state)[1:] == ["On cats: {topic} {"]
    assert (state["topic"], state["score"], state["tags"]) == ("owls", 4, ["x"])


def test_a_field_of_the_wrong_type_fails_the_node_and_says_so():
    spec = design([model(output="key", key="score", replies=[{"text": "many"}])], state=[SCORE])
    with pytest.raises(ValueError, match="gave 'many' for score, which must be of type integer"):
        result(spec)


def test_a_model_call_and_a_tools_node_make_a_loop():
    cases = [{"when": "messages[-1].tool_calls", "to": "tools"}]
    edges = [*path(START, "ask"), {"from": "ask", "cases": cases, "else": END}, *path("tools", "ask")]
    spec = design([model(), {"name": "tools", "type": "tools", "tools": ["divide"]}], edges)
    assert texts(result(spec, "What is 8 / 2?"))[2:] == ["4", "8 ÷ 2 is **4**."]
    assert "ZeroDivisionError" in texts(result(spec, "What is 8 / 0?"))[2]

    @tool
    def divide(a: int, b: int) -> str:
        """Refuse."""
        return "mine"

    assert texts(loopscope.build(spec, tools=[divide]).invoke({"messages": ["What is 8 / 2?"]}))[2] == "mine"


def test_a_model_that_is_passed_to_build_replaces_all_of_the_designs():
    graph = loopscope.build(design([model(), agent()]), CannedModel(replies=[{"text": "mine"}]))
    assert texts(graph.invoke({"messages": ["go"]})) == ["go", "mine", "mine"]


def test_a_question_is_asked_again_until_the_answer_fits():
    grade = {
        "name": "grade",
        "type": "question",
        "prompt": "Over {score}?",
        "choices": ["1", "2"],
        "key": "score",
    }
    spec = design([grade, {"name": "say", "type": "question"}], state=[SCORE])
    with loopscope.Debugger(loopscope.build(spec)) as debugger:
        debugger.start({"messages": []})
        assert debugger.run().interrupts[0].value == {"question": "Over 0?", "choices": ["1", "2"]}
        assert debugger.answer("3").interrupts[0].value["problem"] == "Answer 1 or 2."
        debugger.answer("2")
        debugger.run()
        values = debugger.answer("Thanks").values
    assert (values["score"], texts(values), values["messages"][0].type) == (2, ["Thanks"], "human")


@pytest.mark.parametrize(
    ("key", "value", "expected"),
    [
        ({"type": "int", "default": 5}, "1", 1),
        ({"type": "int", "default": 5, "reducer": "add"}, "1", 7),
        ({"type": "float", "reducer": "add"}, "0.5", 1.0),
        ({"default": "a", "reducer": "add"}, "'b'", "abb"),
        ({"type": "list", "default": [0], "reducer": "append"}, "len(it)", [0, 1, 2]),
        ({"type": "list", "reducer": "append"}, "[1, 2]", [1, 2, 1, 2]),
        (
            {"type": "dict", "default": {"a": 0}, "reducer": "merge"},
            "{str(len(it)): 1}",
            {"a": 0, "1": 1, "2": 1},
        ),
    ],
)
def test_a_key_starts_at_its_default_in_each_run_and_follows_its_reducer(key, value, expected):
    graph = loopscope.build(
        design([setter("a", it=value), setter("b", it=value)], state=[{"name": "it", **key}])
    )
    assert [graph.invoke({"messages": []})["it"] for _ in range(2)] == [expected, expected]


def test_overwrite_goes_past_the_reducer():
    values = [{"key": key, "value": "['new']", "overwrite": True} for key in ("trail", "messages")]
    state = result(design([{"name": "a", "type": "set", "values": values}], state=[TRAIL]), trail=["old"])
    assert (state["trail"], texts(state)) == (["new"], ["new"])


def test_an_edit_of_a_key_with_a_default_and_a_reducer_is_its_new_value():
    spec = design(
        [setter("a", n="1"), setter("b", n="1")],
        state=[{"name": "n", "type": "int", "default": 5, "reducer": "add"}],
    )
    with loopscope.Debugger(loopscope.build(spec)) as debugger:
        assert debugger.start({"messages": []}).values["n"] == 5
        debugger.step()
        assert debugger.edit_state({"n": 100}).values["n"] == 100
        assert debugger.run().values["n"] == 101


OWN = """
    import operator
    from typing import Annotated, TypedDict
    from langgraph.graph import START, StateGraph

    class Theirs(TypedDict):
        score: Annotated[int, operator.mul]

    def double(state: Theirs, config):
        return {"score": state["score"] * 2}

    async def later(state):
        return {"score": state["score"] + 1}

    class Inner(TypedDict):
        score: int

    builder = StateGraph(Inner).add_node("negate", lambda state: {"score": -state["score"]})
    builder.add_edge(START, "negate")
    graph = builder.compile()
    calls = []

    def flaky(state):
        calls.append(1)
        if len(calls) < 2:
            raise ValueError("not yet")
        return {"score": len(calls)}
"""


def own(name, file="own_nodes.py", **options):
    return {"name": name, "type": "function", "function": f"{file}:{name}", **options}


def test_the_users_functions_and_graphs_are_nodes(project):
    project({"own_nodes.py": OWN})
    spec = design([own("double"), own("later"), own("builder"), own("graph")], state=[SCORE])
    with loopscope.Debugger(loopscope.build(spec)) as debugger:
        debugger.start({"score": 3})
        assert [debugger.step().values["score"] for _ in range(2)] == [6, 7]
        assert debugger.step_into().next == ("negate",)
        assert debugger.step_out().values["score"] == -7
        assert debugger.run().values["score"] == 7


def test_a_node_with_retries_is_tried_again_after_any_error(project):
    project({"flaky.py": OWN})
    assert result(design([own("flaky", "flaky.py", retries=1)], state=[SCORE]))["score"] == 2


@pytest.mark.parametrize(("method", "items"), [("keys", ["a"]), ("values", [1]), ("items", [("a", 1)])])
def test_the_keys_or_values_of_a_dict_are_written_as_a_list(method, items):
    state = [{"name": "found", "type": "list"}, {"name": "facts", "type": "dict", "default": {"a": 1}}]
    assert result(design([setter("a", found=f"facts.{method}()")], state=state))["found"] == items
