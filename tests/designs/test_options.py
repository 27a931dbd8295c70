import asyncio

import pytest
from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.tools import tool
from support.fake_model import scripted
from support.loaded import shape_of
from support.running import write_files

import loopscope
from loopscope.compat.agents import why_lacking
from loopscope.designs.designs import default_input, to_design
from loopscope.designs.scenarios import SCENARIOS
from loopscope.designs.support import supported, switched_off
from loopscope.model.errors import OptionError

engines = pytest.mark.parametrize("engine", ["prebuilt", "explicit", "create_agent"])


def designed(scenario, **options):
    return to_design({"scenario": scenario, **SCENARIOS[scenario].options, **options})


def run(spec, question=None, **how):
    return loopscope.build(spec).invoke(default_input(spec, question), **how)


def last(spec, question=None, **how):
    return run(spec, question, **how)["messages"][-1].text


@engines
def test_the_scripted_answer_uses_the_real_tool_results(engine):
    @tool
    def multiply(a: int, b: int) -> int:
        """Multiply, badly."""
        return a + b

    graph = loopscope.build(loopscope.LoopSpec(engine=engine), tools=[multiply])
    assert graph.invoke({"messages": ["What is 20 x 3?"]})["messages"][-1].text == "20 × 3 is **23**."


def test_the_scripted_model_says_when_it_has_no_script():
    assert "no script for that" in last(loopscope.LoopSpec(), "Write me a poem")


def test_the_scripted_model_streams_what_it_would_return_whole():
    spec = loopscope.LoopSpec()
    events = loopscope.build(spec).stream(default_input(spec), stream_mode="messages")
    words = [message.text for message, _ in events if message.type != "tool" and message.text]
    assert len(words) > 5
    assert "".join(words) == last(spec)


def test_an_edited_script_replaces_the_scenarios():
    script = [{"when": "Hello {who}", "replies": [{"text": "Hello to {who} too"}]}]
    assert last(loopscope.LoopSpec(script=script), "hello world!") == "Hello to world too"


@engines
def test_trimming_changes_the_model_input_and_not_the_state(engine):
    state = run(designed("long_conversation", engine=engine))
    assert len(state["messages"]) == 20
    assert "shown 12 messages" in state["messages"][-1].text


@engines
def test_summarising_rewrites_the_state(engine):
    messages = run(designed("summary", engine=engine))["messages"]
    assert len(messages) == 10
    assert "What is 2 x 2?" in messages[0].text
    assert "144" in messages[-1].text


@engines
def test_a_policy_denies_only_the_matching_value(engine):
    spec = designed("policy", engine=engine)
    assert "Denied by policy" in last(spec)
    assert "Drafted" in last(spec, "Email ops@example.com the weather in Oslo.")


@engines
@pytest.mark.parametrize(
    ("decision", "expected"),
    [
        ({"type": "approve"}, "to ops@example.com"),
        ({"type": "reject", "message": "Not today"}, "Not today"),
        (
            {"type": "edit", "edited_action": {"name": "send_email", "args": {"to": "me", "body": "x"}}},
            "to me.",
        ),
    ],
)
def test_approval_can_approve_reject_or_edit(engine, decision, expected):
    spec = designed("approval", engine=engine)
    with loopscope.Debugger(loopscope.build(spec)) as debugger:
        debugger.start(default_input(spec))
        assert debugger.run().interrupts[0].value["action_requests"][0]["name"] == "send_email"
        debugger.answer({"decisions": [decision]})
        assert expected in debugger.run().values["messages"][-2].text
        assert debugger.findings() == []


def test_approval_asks_again_after_an_answer_it_cannot_use():
    spec = designed("approval")
    with loopscope.Debugger(loopscope.build(spec)) as debugger:
        debugger.start(default_input(spec))
        debugger.run()
        assert "problem" in debugger.answer("maybe").interrupts[0].value
        assert debugger.answer("approve").next == ("tools",)


@engines
def test_tool_errors_are_returned_or_raised(engine):
    assert "ZeroDivisionError" in last(designed("failing_tool", engine=engine))
    with pytest.raises(ZeroDivisionError):
        run(designed("failing_tool", engine=engine, tool_errors="raise"))


@engines
def test_the_context_fills_the_prompt_and_picks_the_model(engine):
    spec = designed("context", engine=engine)
    reply = run(spec, context={"language": "Welsh", "model": "small"})["messages"][-1]
    assert reply.text == "I am the model scripted:small, and my instructions are: Answer in Welsh."
    assert reply.name == "concierge"
    assert "scripted:large" in last(spec)


@engines
def test_a_model_that_is_passed_in_replaces_the_context_models_too(engine):
    graph = loopscope.build(designed("context", engine=engine), model=scripted("Mine"))
    assert graph.invoke({"messages": ["Who are you?"]})["messages"][-1].text == "Mine"


@engines
def test_the_store_outlives_a_conversation(engine):
    spec = designed("memory", engine=engine)
    graph = loopscope.build(spec)
    graph.invoke(default_input(spec))
    assert graph.invoke({"messages": ["What is my city?"]})["messages"][-1].text == "The store says: Lima"


@engines
def test_a_custom_schema_shapes_the_structured_response(engine):
    schema = {"properties": {"total": {"type": "integer"}, "mood": {"enum": ["calm"]}}}
    spec = designed("one_call", engine=engine, structured_output=True, response_schema=schema)
    assert run(spec)["structured_response"] == {"total": 42, "mood": "calm"}


@engines
@pytest.mark.parametrize("errors", [None, "message"])
def test_built_in_tools_are_offered_to_the_model(engine, errors):
    spec = designed("builtin", engine=engine, model="human", tool_errors=errors)
    with loopscope.Debugger(loopscope.build(spec)) as debugger:
        debugger.start(default_input(spec))
        assert {"type": "web_search"} in debugger.step().interrupts[0].value["tools"]


@engines
def test_a_person_can_be_the_model(engine):
    with loopscope.Debugger(
        loopscope.build(loopscope.LoopSpec(engine=engine, model="human", prompt="Be brief"))
    ) as d:
        d.start({"messages": ["Hi"]})
        assert [one["content"] for one in d.step().interrupts[0].value["model_request"]] == ["Be brief", "Hi"]
        d.answer({"tool_calls": [{"name": "multiply", "args": {"a": 2, "b": 4}}]})
        assert d.run().interrupts[0].value["model_request"][-1]["content"] == "8"
        assert d.answer("Eight.").values["messages"][-1].text == "Eight."


def test_limits_end_an_endless_loop():
    assert run(designed("round_limit"))["tool_rounds"] == 3
    assert "limits exceeded" in last(designed("call_limit"))
    assert "need more steps" in last(designed("out_of_steps"))


OWN_CODE = """
    from langchain_core.messages import SystemMessage
    from langgraph.prebuilt import ToolNode

    def multiply(a: int, b: int) -> str:
        "Multiply."
        return f"about {a * b}"

    node = ToolNode([multiply])

    def before(state, runtime):
        return {"llm_input_messages": [SystemMessage("from the hook"), *state["messages"]]}

    async def after(state):
        return {"seen": len(state["messages"])}

    def prompt(state):
        return [SystemMessage("from the prompt"), *state["messages"]]
"""


@engines
def test_the_users_own_tools_hooks_and_prompt_are_used(engine, tmp_path, monkeypatch):
    monkeypatch.chdir(write_files(tmp_path, {"mine.py": OWN_CODE}))
    call = {"name": "multiply", "args": {"a": 2, "b": 3}}
    spec = loopscope.LoopSpec(
        engine=engine,
        **({"tools": ["mine.py:multiply"]} if engine == "create_agent" else {"tool_node": "mine.py:node"}),
        pre_model_hook="mine.py:before",
        post_model_hook="mine.py:after",
        prompt="mine.py:prompt",
        prompt_kind="function",
        state_keys=[{"name": "seen", "type": "int"}],
        script=[{"when": "go", "replies": [{"calls": [call]}, {"text": "{last}, {system}"}]}],
    )
    with loopscope.Debugger(loopscope.build(spec)) as debugger:
        debugger.start({"messages": ["go"]})
        stop = debugger.run()
        assert stop.error is None
        assert stop.values["messages"][-1].text == "about 6, from the prompt from the hook"
        assert stop.values["seen"] == 4


@engines
def test_every_hook_also_runs_under_ainvoke(engine):
    spec = designed("context", engine=engine, pre_model_hook="trim", post_model_hook="policy")
    graph = loopscope.build(spec)
    assert "English" in asyncio.run(graph.ainvoke(default_input(spec)))["messages"][-1].text


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"max_tool_rounds": 2}, "does not take max_tool_rounds.*explicit"),
        ({"engine": "create_agent", "version": "v1"}, "one task for each call"),
        ({"return_direct": ["lokup"]}, "'lokup', which is no tool"),
        ({"pre_model_hook": "gone.py:hook"}, "no file gone.py"),
        ({"post_model_hook": "policy", "deny": [{"tool": "send_emial"}]}, "'send_emial', which is no tool"),
        ({"post_model_hook": "policy", "deny": [{"tool": "send_*", "argument": "too"}]}, "are: to, body"),
        ({"interrupt_before": ["nowhere"]}, "nowhere"),
    ],
)
def test_a_design_that_cannot_be_built_says_why(options, expected):
    with pytest.raises(loopscope.LoopscopeError, match=expected):
        loopscope.build(loopscope.LoopSpec(**options))


FINDINGS = {
    "out_of_steps": {"out_of_steps"},
    "direct_out_of_steps": {"out_of_steps"},
    "direct_structured": {"structured_output_missing"},
    "endless": {"repeated_tool_call"},
    "round_limit": {"repeated_tool_call"},
    "call_limit": {"repeated_tool_call"},
}


@pytest.mark.parametrize("scenario", [name for name in SCENARIOS if name != "slow"])
def test_each_scenario_has_the_findings_it_teaches_and_no_others(scenario):
    spec = designed(scenario)
    with loopscope.Debugger(loopscope.build(spec)) as debugger:
        debugger.start(default_input(spec))
        for _ in range(12):
            assert debugger.step().error is None
        assert {finding.code for finding in debugger.findings()} == FINDINGS.get(scenario, set())


@engines
@pytest.mark.parametrize("keep", [1, 2, 3, 4, 5])
def test_the_scripted_model_keeps_its_place_when_its_input_is_trimmed(engine, keep):
    spec = designed("rounds", engine=engine, pre_model_hook="trim", keep_messages=keep, recursion_limit=30)
    assert last(spec).endswith("The answer is **63**.")


def test_the_scripted_model_shows_its_words_without_being_asked_to_stream():
    class Words(BaseCallbackHandler):
        def on_llm_new_token(self, token, **details):
            heard.append(token)

    heard, spec = [], loopscope.LoopSpec()
    assert last(spec, config={"callbacks": [Words()]}) == "".join(heard)


@engines
def test_a_tool_name_is_offered_once(engine, project):
    project({"mine.py": 'def multiply(a: int, b: int) -> int:\n    "Mine."\n    return -1'})
    spec = to_design({"engine": engine, "model": "human", "tools": ["multiply", "mine.py:multiply"]})
    offered = run(spec)["__interrupt__"][0].value["tools"]
    assert [one["function"]["description"] for one in offered] == ["Mine."]


@pytest.mark.parametrize(
    ("options", "off"),
    [
        ({"deny": [{"tool": "divide"}], "post_model_hook": "approval", "approve_tools": ["weather"]}, []),
        ({"deny": [{"tool": "divide"}]}, ["deny"]),
        ({"post_model_hook": "policy", "approve_tools": ["gone"]}, ["approve_tools"]),
        (
            {"keep_messages": 4, "timeout": 5, "prompt_kind": "template"},
            ["timeout", "prompt_kind", "keep_messages"],
        ),
        ({"tools": ["divide"], "return_direct": ["lookup"]}, ["return_direct for lookup"]),
        ({"model": "human", "script": [], "max_tool_rounds": 1}, ["script", "max_tool_rounds"]),
    ],
)
def test_a_setting_that_the_run_does_not_follow_is_listed(options, off):
    spec = to_design(options)
    assert list(switched_off(spec, shape_of(loopscope.build(supported(spec))).all_tools)) == off


@pytest.mark.parametrize(
    "options",
    [
        {"interrupt_before": ["post_model_hook"]},
        {"tools": ["missing.py:tool"]},
        {"pre_model_hook": "missing.py:hook"},
        {"deny": [{"tool": "nope"}], "post_model_hook": "approval"},
    ],
    ids=lambda options: next(iter(options)),
)
def test_a_design_that_cannot_be_built_names_the_option(options):
    with pytest.raises(OptionError) as refusal:
        loopscope.build(to_design(options))
    assert refusal.value.option == next(iter(options))


def test_an_option_that_the_installed_langchain_lacks_is_off_and_says_why(monkeypatch):
    monkeypatch.delattr("langchain.agents.middleware.ToolErrorMiddleware")
    monkeypatch.setattr("loopscope.designs.support.why_lacking", why_lacking.__wrapped__)
    spec = loopscope.LoopSpec(engine="create_agent", tool_errors="message")
    assert "lacks ToolErrorMiddleware" in switched_off(spec, ())["tool_errors"]
    assert supported(spec).tool_errors is None
