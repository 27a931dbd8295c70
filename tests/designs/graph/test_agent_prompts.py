"""An agent's system prompt is filled in from the graph's state, as a model node's is."""

import runpy

import pytest
from support.graph_designs import END, START, TRAIL, design, marker, path, result

import loopscope
from loopscope.designs.code import module_source
from loopscope.designs.designs import default_input
from loopscope.designs.graph.problems import problems_of

LANG = {"name": "lang", "default": "Norwegian {who}"}
ECHO = [{"when": "{any}", "replies": [{"text": "{system}"}]}]
LOOPS = [
    {},
    {"engine": "explicit", "state_type": "pydantic"},
    {"engine": "create_agent"},
    {"pre_model_hook": "summarize"},
]


def agent(prompt, loop=None, **more):
    return {
        "name": "agent",
        "type": "agent",
        "loop": {"prompt": prompt, "script": ECHO, **(loop or {})},
        **more,
    }


@pytest.mark.parametrize("more", [{}, {"task": "Go"}], ids=["shared", "task"])
@pytest.mark.parametrize("loop", LOOPS, ids=str)
def test_it_is_filled_and_the_agent_hands_back_no_more_than_before(loop, more, tmp_path):
    spec = design([marker("a"), agent("In {lang}, after {trail}.", loop, **more)], state=[LANG, TRAIL])
    with loopscope.Debugger(loopscope.build(spec)) as debugger:
        debugger.start(default_input(spec))
        state = debugger.run().values
        assert debugger.findings() == []
    assert (state["messages"][-1].text, state["trail"]) == ("In Norwegian {who}, after a.", ["a"])
    (tmp_path / "agent.py").write_text(module_source(spec))
    exported = runpy.run_path(str(tmp_path / "agent.py"))["graph"].invoke(default_input(spec))
    assert (exported["messages"][-1].text, set(exported)) == (state["messages"][-1].text, set(state))


def test_what_is_no_key_stays_as_text_with_a_warning_and_a_template_reads_the_context_too():
    loop = {"prompt_kind": "template", "context_keys": [{"name": "who", "default": "Sam"}]}
    spec = design([agent('{who}: {lang} {{lang}} {other} {{other}} {"a": 1}', loop)], state=[LANG])
    assert result(spec)["messages"][-1].text == 'Sam: Norwegian {who} {lang} {other} {{other}} {"a": 1}'
    assert [(one.text[:7], one.blocks) for one in problems_of(spec)] == [("{other}", False)]


def test_it_can_name_a_fan_outs_item():
    edges = [{"from": START, "each": "['x', 'y']", "to": "agent"}, *path("agent", END)]
    spec = design([agent("On {item}", key="trail")], edges, [TRAIL])
    assert (result(spec)["trail"], problems_of(spec)) == (["On x", "On y"], [])


@pytest.mark.parametrize("loop", LOOPS[:3], ids=str)
def test_a_stored_loop_that_lacks_the_filled_prompt_sends_it_as_typed(loop):
    """As in a run that an earlier release left paused inside the agent."""
    (_, inner), *_ = loopscope.build(design([agent("In {lang}.", loop)], state=[LANG])).get_subgraphs()
    question = {"messages": [("user", "Hi")]}
    assert inner.invoke(question)["messages"][-1].text == "In {lang}."
