"""What Loopscope finds in a run, and that it finds nothing in a sound one."""

import random
from typing import Annotated, Literal

import pytest
from langchain.agents.middleware import HumanInTheLoopMiddleware
from langchain.agents.structured_output import ToolStrategy
from langchain_core.messages import AIMessage, HumanMessage, ToolMessage
from langchain_core.tools import InjectedToolCallId, tool
from langgraph.graph import MessagesState
from langgraph.prebuilt import InjectedState
from langgraph.types import Command
from pydantic import BaseModel
from support.fake_model import LOOKUP, SIX_SEVENS, FakeModel, ask, lookup, multiply, scripted
from support.foreign import read, record
from support.loaded import shape_of
from support.parity_cases import CASES
from support.small_graphs import ENGINES, agent, chain, remembering, texts, walk, wired

from loopscope import Debugger
from loopscope.analysis.chat import check_messages
from loopscope.analysis.findings import Findings
from loopscope.model.spans import ModelSpan
from loopscope.values.repair import repaired

engines = pytest.mark.parametrize("engine", ENGINES)
prebuilt = pytest.mark.parametrize("engine", ["v1", "v2"])


class Answer(BaseModel):
    """The final answer."""

    number: int


def found(graph, *inputs, config=None):
    with Debugger(remembering(graph)) as d:
        d.start(inputs[0] if inputs else ask(), config)
        d.run()
        for input in inputs[1:]:
            d.send(input)
            d.run()
        return d.findings()


def codes(findings):
    return [finding.code for finding in findings]


def calling(*ids, **fields):
    return AIMessage("", tool_calls=[{"name": "multiply", "args": {}, "id": id} for id in ids], **fields)


def result(id):
    return ToolMessage("42", tool_call_id=id)


@pytest.mark.parametrize(
    "name",
    [
        *(
            f"{engine}_{name}"
            for engine in ENGINES
            for name in ("two_calls", "async_tool", "agents_in_tools")
        ),
        *("uneven_join", "deferred", "subgraphs_three_deep", "functional_api", "wrapping_middleware"),
    ],
)
def test_a_sound_run_has_no_finding_at_any_step(name):
    case = CASES[name]([])
    with Debugger(case.graph) as d:
        stops = [d.start(case.input)]
        while stops[-1].reason != "finished":
            assert d.findings() == []
            stops.append(d.step_into())
        assert [d.goto(stop.checkpoint_id) and d.findings() for stop in stops] == [[]] * len(stops)


def test_a_call_that_waits_for_approval_is_no_fault():
    with Debugger(agent("create_agent", middleware=[HumanInTheLoopMiddleware({"multiply": True})])) as d:
        d.start(ask())
        assert (d.run().reason, d.findings()) == ("interrupt", [])


@engines
def test_the_same_question_in_each_turn_is_no_repetition(engine):
    assert found(agent(engine), ask(), ask(), ask(), ask()) == []


def test_an_apology_that_the_model_wrote_itself_is_no_fault():
    model = scripted("Sorry, need more steps to process this request.")
    assert found(agent("v2", model), config={"recursion_limit": 2}) == []


@pytest.mark.parametrize("helper_calls_a_model", [True, False])
@engines
def test_a_hand_off_that_leaves_a_second_call_open(engine, helper_calls_a_model):
    @tool
    def hand_off(state: Annotated[dict, InjectedState], id: Annotated[str, InjectedToolCallId]) -> Command:
        """Pass the conversation on."""
        update = {"messages": [*state["messages"], ToolMessage("Passed on", tool_call_id=id)]}
        return Command(graph=Command.PARENT, goto="helper", update=update)

    front = agent(engine, scripted([("hand_off", {}), SIX_SEVENS]), [hand_off, multiply])
    helper = agent(engine, scripted("Hello")) if helper_calls_a_model else lambda state: None
    nodes = {"front": (front, {"destinations": ("helper",)}), "helper": helper}
    with Debugger(wired("START>front", MessagesState, **nodes).compile()) as d:
        d.start(ask())
        stop = d.step()
        (finding,) = d.findings()
        assert (finding.code, finding.call_id) == ("unanswered_tool_call", "multiply-1-1")
        assert (finding.step, finding.node, finding.message_id) == (1, "front", stop.values["messages"][1].id)
        d.run()
        assert d.findings() == [finding]


@prebuilt
def test_trimming_that_cuts_a_call_from_its_result(engine):
    hook = lambda state: {"llm_input_messages": state["messages"][-2:]}  # noqa: E731
    model = FakeModel(respond=lambda messages: "ok" if messages[-1].type == "tool" else [SIX_SEVENS] * 2)
    findings = found(agent(engine, model, pre_model_hook=hook))
    assert [(f.code, f.where, f.node) for f in findings] == [
        ("orphan_tool_result", "model_input", "agent")
    ] * 2


@prebuilt
def test_an_apology_in_place_of_a_reply_is_out_of_steps(engine):
    model = FakeModel(respond=lambda messages: [("multiply", {"a": len(messages), "b": 2})])
    (finding,) = found(agent(engine, model), config={"recursion_limit": 6})
    assert (finding.code, finding.node, finding.step) == ("out_of_steps", "agent", 5)
    assert "multiply(a=5, b=2)" in finding.message


@prebuilt
def test_a_direct_tool_that_never_runs_is_out_of_steps(engine):
    (finding,) = found(agent(engine, scripted([LOOKUP]), [lookup]), config={"recursion_limit": 2})
    assert (finding.code, 'lookup(key="k")' in finding.message) == ("out_of_steps", True)


@pytest.mark.parametrize(("limit", "words"), [(2, "with c still to run"), (3, "need a limit of N+1")])
def test_the_recursion_error_is_out_of_steps(limit, words):
    (finding,) = found(chain(), {"log": []}, config={"recursion_limit": limit})
    assert (finding.code, words in finding.message) == ("out_of_steps", True)


def test_the_recursion_error_of_a_subgraph_is_reported_once():
    case = CASES["recursion_limit_in_a_subgraph"]([])
    finding, cycle = found(case.graph, case.input, config=case.config)
    assert (finding.code, finding.path) == ("out_of_steps", ("sub",))
    assert (cycle.code, cycle.path) == ("cycle_without_progress", ("sub",))
    assert "with spin still to run" in finding.message


def structured(engine, model):
    response_format = ToolStrategy(Answer) if engine == "create_agent" else Answer
    return agent(engine, model, [multiply, lookup], response_format=response_format)


def direct_on_request(engine):
    def respond(messages):
        if messages[-1].text == "direct":
            return [LOOKUP]
        return [("Answer", {"number": 1})] if engine == "create_agent" else "It is 1, probably"

    return structured(
        engine, FakeModel(respond=respond, formatted={} if engine == "create_agent" else {"number": 1})
    )


@engines
def test_return_direct_skips_structured_output(engine):
    assert found(direct_on_request(engine), ask(), ask()) == []
    (finding,) = found(direct_on_request(engine), ask("direct"))
    assert (finding.code, "lookup is return_direct" in finding.message) == ("structured_output_missing", True)


@prebuilt
def test_an_earlier_turns_structured_response_is_stale(engine):
    assert codes(found(direct_on_request(engine), ask(), ask("direct"))) == ["stale_structured_response"]


def test_create_agent_clears_an_earlier_turns_structured_response():
    findings = found(direct_on_request("create_agent"), ask(), ask("direct"))
    assert codes(findings) == ["structured_output_missing"]


def test_the_formatting_call_is_a_step_of_its_own_with_both_outputs(tmp_path):
    path = str(tmp_path / "runs.sqlite")
    with Debugger(direct_on_request("v2"), path) as d:
        d.start(ask())
        assert d.step().next == ("generate_structured_response",)
        journal = read(path, d.step().thread_id).journal
    text, formatted = (journal.message(r.output) for r in journal.records if isinstance(r, ModelSpan))
    assert (text.text, formatted.tool_calls[0]["args"]) == ("It is 1, probably", {"number": 1})


def test_a_goto_beside_a_fixed_edge():
    def jump(state) -> Command[Literal["c"]]:
        return Command(goto="c")

    (finding,) = found(wired("START>a>b c", a=jump).compile(), {"log": []})
    assert (finding.code, finding.node, finding.step) == ("goto_and_edge", "a", 1)
    assert found(wired("START>a c", a=jump).compile(), {"log": []}) == []


@pytest.mark.parametrize(("path_map", "expected"), [(None, ["undeclared_edge"]), (["a", "b"], [])])
def test_a_router_with_no_path_map_is_reported_once_per_edge(path_map, expected):
    builder = wired("START>a b").add_conditional_edges("a", lambda state: "b", path_map)
    assert codes(found(builder.compile(), {"log": []}, {"log": []})) == expected
    kinds = {edge.kind for edge in shape_of(builder.compile()).edges if edge.source == "a"}
    assert kinds == {"conditional" if path_map else "unknown"}


@engines
def test_the_same_call_round_after_round_is_reported_once(engine):
    assert found(agent(engine, scripted(*[[SIX_SEVENS]] * 2, "done"))) == []
    (finding,) = found(agent(engine, scripted(*[[SIX_SEVENS]] * 6, "done")))
    assert (finding.code, finding.step) == ("repeated_tool_call", 5)


@pytest.mark.parametrize("inside", [False, True], ids=["root", "subgraph"])
def test_conflicting_writes_name_both_writers(inside):
    graph = CASES["conflicting_writes"]([]).graph
    (finding,) = found(wired("START>sub", sub=graph).compile() if inside else graph, {"log": []})
    assert (finding.code, finding.node) == ("conflicting_writes", "a, b")


BROKEN_CALL = {"name": "multiply", "args": '{"a": ', "id": "1", "error": None}
FAULTS = {
    "unanswered_tool_call": [calling("1", "2"), result("1"), HumanMessage("Well?")],
    "orphan_tool_result": [result("1")],
    "duplicate_tool_result": [calling("1"), result("1"), result("1")],
    "misplaced_tool_result": [calling("1"), HumanMessage("Well?"), result("1")],
    "duplicate_tool_call_id": [calling("1", "1"), result("1"), result("1")],
    "invalid_tool_call": [calling(invalid_tool_calls=[BROKEN_CALL])],
}


def writing(code):
    fault = lambda state: {"messages": [message.model_copy() for message in FAULTS[code]]}  # noqa: E731
    return wired("START>first>bad>last", MessagesState, first=lambda s: None, bad=fault, last=lambda s: None)


@pytest.mark.parametrize("code", FAULTS)
def test_a_fault_in_the_state_names_its_node_and_a_repair_clears_it(code):
    with Debugger(writing(code).compile()) as d:
        d.start(ask())
        end = d.run()
        (finding,) = d.findings()
        assert (finding.code, finding.step, finding.node, finding.where) == (code, 2, "bad", "state")
        assert finding.message_id in [message.id for message in end.values["messages"]]
        d.edit_state({"messages": repaired(end.values["messages"], complete=True)})
        assert d.findings() == []
        d.goto(end.checkpoint_id)
        assert d.findings() == [finding]


@pytest.mark.parametrize("code", FAULTS)
def test_a_fault_is_found_in_another_programs_database(code, tmp_path):
    record(path := str(tmp_path / "theirs.sqlite"), writing(code).compile(), ask())
    history = read(path)
    assert [(f.code, f.node) for f in Findings(history).at(history.head())] == [(code, "bad")]


@prebuilt
def test_invalid_chat_history_is_explained_and_a_repair_lets_the_run_go_on(engine):
    with Debugger(agent(engine, scripted("ok"))) as d:
        d.start({"messages": [HumanMessage("Hi"), calling("1")]})
        stop = d.run()
        assert ("INVALID_CHAT_HISTORY" in str(stop.error), codes(d.findings())) == (
            True,
            ["unanswered_tool_call"],
        )
        d.edit_state({"messages": repaired(stop.values["messages"], complete=True)})
        assert (texts(walk(d.run)[-1])[-1], d.findings()) == ("ok", [])


def test_invalid_chat_history_inside_a_tool_blames_only_the_inner_call():
    @tool
    def consult() -> str:
        """Ask the expert."""
        return str(agent().invoke({"messages": [HumanMessage("Hi"), calling("1")]}))

    (finding,) = found(agent("v2", scripted([("consult", {})]), [consult]))
    assert (finding.code, finding.call_id, finding.path) == ("unanswered_tool_call", "1", ("tools",))


def test_invalid_chat_history_is_explained_in_another_programs_database(tmp_path):
    with pytest.raises(ValueError, match="INVALID_CHAT_HISTORY"):
        record(path := str(tmp_path / "theirs.sqlite"), agent(), {"messages": [calling("1")]})
    history = read(path)
    assert codes(Findings(history).at(history.head())) == ["unanswered_tool_call"]


def test_a_run_that_ends_on_an_open_call_is_at_fault_until_it_is_edited():
    graph = wired("START>a", MessagesState, a=lambda state: {"messages": [calling("1")]}).compile()
    with Debugger(graph) as d:
        d.start(ask())
        end = d.run()
        assert codes(d.findings()) == ["unanswered_tool_call"]
        d.delete_message(end.values["messages"][-1].id)
        assert d.findings() == []


def test_a_repair_of_any_history_is_sound_and_leaves_a_sound_one_alone():
    chance = random.Random(0)
    for _ in range(500):
        makers = [
            lambda: HumanMessage("Hi"),
            lambda: calling(*chance.choices("123", k=chance.randint(0, 3))),
            lambda: calling(*chance.choices("123", k=chance.randint(0, 1)), invalid_tool_calls=[BROKEN_CALL]),
            *[lambda: result(chance.choice("123"))] * 3,
        ]
        messages = [chance.choice(makers)() for _ in range(chance.randint(0, 7))]
        for complete in (True, False):
            mended = repaired(messages, complete=complete)
            assert check_messages(mended, complete=complete) == [], messages
            assert repaired(mended, complete=complete) == mended
            assert [m for m in mended if m.type == "human"] == [m for m in messages if m.type == "human"]


def test_the_prebuilt_agents_v1_post_hook_bug_is_named(tmp_path):
    path = str(tmp_path / "runs.sqlite")
    with Debugger(agent("v1", post_model_hook=lambda state: None), path) as d:
        d.start(ask())
        stop = d.run()
    assert (
        "bug in create_react_agent"
        in read(path, stop.thread_id).journal.last_failure(stop.checkpoint_id).hint
    )
