"""Copying another program's thread to step on."""

from dataclasses import dataclass

import pytest
from langgraph.graph import START, StateGraph
from support.fake_model import ask
from support.foreign import read, record, their_saver
from support.loaded import design_target, target_of
from support.small_graphs import Log, agent, chain, wired

import loopscope
from loopscope.debugger.commands import Advance
from loopscope.sessions.fit import fit_of, settings_of
from loopscope.sessions.session import Preferences


@dataclass
class Context:
    region: str


def billing():
    def bill(state, config, runtime):
        return {"log": [f"{config['configurable']['tenant']} in {runtime.context.region}"]}

    return StateGraph(Log, Context).add_node(bill).add_edge(START, "bill").compile()


def test_a_copy_gets_the_threads_settings_and_asks_for_its_context(registry, db, tmp_path):
    theirs = db.replace("runs.sqlite", "theirs.sqlite")
    config = {
        "configurable": {"thread_id": "t", "tenant": "acme", "seats": 3, "openai_key": "made-up-0123456789"}
    }
    with their_saver(theirs) as saver:
        billing().copy({"checkpointer": saver}).invoke({"log": []}, config, interrupt_before=["bill"])
    source, target = read(theirs), target_of(billing(), "billing")
    settings = settings_of(source)
    assert (settings.config, settings.withheld) == (
        {"configurable": {"tenant": "acme", "seats": 3}},
        ("openai_key",),
    )
    with pytest.raises(loopscope.LoopscopeError, match="needs region"):
        registry.adopt(source, target, Preferences(), settings.config, None)
    copy = registry.adopt(source, target, Preferences(), settings.config, {"region": "eu"})
    assert copy.run.do(Advance("continue")).values == {"log": ["acme in eu"]}


def test_a_run_of_loopscopes_own_brings_its_whole_context(tmp_path):
    with loopscope.Debugger(billing(), tmp_path / "other.sqlite") as d:
        d.start({"log": []}, {"configurable": {"thread_id": "t", "ids": [1]}}, {"region": "eu"})
    settings = settings_of(read(str(tmp_path / "other.sqlite")))
    assert (settings.config, settings.context) == ({"configurable": {"ids": [1]}}, {"region": "eu"})


def test_the_scripted_demo_fits_only_its_own_threads(tmp_path):
    theirs, demo = str(tmp_path / "theirs.sqlite"), design_target(loopscope.LoopSpec())
    record(theirs, agent("v2"), ask())
    record(theirs, loopscope.build(demo.design), ask(), thread_id="demo")
    assert "scripted model did not write" in fit_of(read(theirs), demo).refusal
    assert not fit_of(read(theirs, "demo"), demo).refusal


def test_a_graph_that_differs_is_used_only_when_the_user_insists(registry, tmp_path):
    theirs = str(tmp_path / "theirs.sqlite")
    record(theirs, chain(), {"log": []})
    arguments = (read(theirs), target_of(wired("START>a>b").compile(), "shorter"), Preferences(), {}, None)
    with pytest.raises(loopscope.LoopscopeError, match="ran c, which shorter lacks"):
        registry.adopt(*arguments)
    assert "ran c" in registry.adopt(*arguments, anyway=True).notice


def test_other_tools_or_another_state_are_noticed(tmp_path):
    theirs = str(tmp_path / "theirs.sqlite")
    record(theirs, agent("v2"), ask())
    other_tools = design_target(loopscope.LoopSpec(model="human", tools=["weather"]))
    assert "called multiply" in fit_of(read(theirs), other_tools).doubts[0]
    other_state = target_of(wired("START>agent>tools").compile(), "other")
    assert "state has messages" in fit_of(read(theirs), other_state).refusal
