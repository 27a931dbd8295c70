"""A fork inside one sub-agent pays neither for those beside it nor for its own earlier calls."""

import json
import uuid
from contextlib import closing
from datetime import datetime

import httpx
import pytest
from langchain.agents import create_agent
from langchain.agents.middleware import dynamic_prompt
from langchain_core.tools import tool
from langgraph.store.memory import InMemoryStore
from support.fake_model import FakeModel, ask
from support.outside_graphs import EFFECTS, TOKEN, Server, State, count_words, really, write_file
from support.replays import chain, difference, saved

import loopscope
from loopscope.analysis.cost import cost_table, totals
from loopscope.debugger import commands
from loopscope.model.edits import ChangeMessage, SetValues
from loopscope.model.spans import ModelSpan, ToolSpan


def researcher(messages):
    name = messages[1].text.split()[0]
    really(f"{name} {len(messages) // 2}")
    return [("write_file", {"name": name})] if len(messages) == 2 else f"{name}: {messages[-1].text}"


@tool
def delegate(name: str) -> str:
    """Has a sub-agent write a file."""
    result = SUB_AGENT.invoke({"messages": [f"{name} {uuid.uuid4()} {count_words.invoke(name)}"]})
    return f"{result['messages'][-1].text} {list(result['files'])}"


@dynamic_prompt
def with_the_time(request):
    return f"It is {datetime.now()}."


SUB_AGENT = create_agent(
    FakeModel(respond=researcher), [write_file], middleware=[with_the_time], state_schema=State
)


@pytest.fixture
def debugger():
    def lead(messages):
        calls = [("delegate", {"name": name}) for name in ("east", "west")]
        return calls if len(messages) == 1 else " | ".join(one.text for one in messages[2:])

    with loopscope.Debugger(create_agent(FakeModel(respond=lead), [delegate], store=InMemoryStore())) as one:
        one.start(ask())
        assert (
            one.run().values["messages"][-1].text == "east: Wrote east ['east'] | west: Wrote west ['west']"
        )
        EFFECTS.clear()
        yield one


def before_the_last_call(debugger, name="west"):
    history = debugger._run.history
    steps = (step for step in history.order if step.namespace and history.next(step) == ("model",))
    return [step for step in steps if history.snapshot(step).messages[0].text.startswith(name)][-1]


def test_a_rerun_makes_only_the_calls_from_its_step_on(debugger):
    step, run = before_the_last_call(debugger), debugger._run
    assert not any("finished already" in one for one in run.do(commands.Preview(None, step.id)).warnings)
    run.do(commands.Rerun(step.id))
    assert (
        debugger.run().values["messages"][-1].text == "east: Wrote east ['east'] | west: Wrote west ['west']"
    )
    assert EFFECTS == ["west 2"]
    table = cost_table(run.history, run.here)
    served = table[table["served"]]
    assert (sorted(served["kind"]), served["usd"].sum()) == (["model call"] * 3 + ["tool call"] * 4, 0)
    assert totals(run.history, run.here, table)["model calls"] == "6 (3 served)"


def test_an_edit_inside_a_sub_agent_that_has_returned(debugger, tmp_path):
    result = debugger.goto(before_the_last_call(debugger).id).values["messages"][-1]
    debugger.edit_message(result.id, "Edited")
    assert EFFECTS == []
    assert debugger.run().values["messages"][-1].text == "east: Wrote east ['east'] | west: Edited ['west']"
    assert EFFECTS == ["west 2"]
    assert difference(saved(debugger, tmp_path / "run.json"), debugger) is None


def test_a_sub_agent_that_has_returned_is_edited_again_and_again(debugger, tmp_path):
    first = next(
        one
        for one in debugger._run.history.branch(before_the_last_call(debugger))
        if one.number == 0 and one.namespace
    )
    debugger.edit_message(debugger.goto(first.id).values["messages"][0].id, "north")
    debugger.run()
    for text in ("Once", "Twice", "Thrice"):
        EFFECTS.clear()
        result = debugger.goto(before_the_last_call(debugger, "north").id).values["messages"][-1]
        debugger.edit_message(result.id, text)
        assert (
            debugger.run().values["messages"][-1].text
            == f"east: Wrote east ['east'] | north: {text} ['north']"
        )
        assert EFFECTS == ["north 2"]
    assert difference(saved(debugger, tmp_path / "run.json"), debugger) is None


def test_an_edit_that_a_fork_leaves_behind_is_named(debugger):
    debugger.edit_message(
        debugger.goto(before_the_last_call(debugger).id).values["messages"][-1].id, "Edited"
    )
    debugger.run()

    def left_behind(edit, name):
        plan = debugger._run.do(commands.Preview(edit, before_the_last_call(debugger, name).id))
        return sum("stays on the old branch" in one for one in plan.warnings)

    edit = ChangeMessage(debugger.goto(before_the_last_call(debugger).id).values["messages"][0].id, "Other")
    assert (left_behind(edit, "west"), left_behind(None, "west")) == (0, 1)
    assert left_behind(SetValues({"files": {}}), "east") == 1


def test_the_sub_agents_beside_an_early_edit_are_served_to_their_end(debugger):
    history = debugger._run.history
    first = next(
        one for one in history.branch(before_the_last_call(debugger)) if one.number == 0 and one.namespace
    )
    debugger.edit_message(debugger.goto(first.id).values["messages"][0].id, "north")
    assert debugger.run().values["messages"][-1].text.endswith("| north: Wrote north ['north']")
    assert EFFECTS == ["north 1", "write", "north 2"]


def test_an_edit_calls_nothing_if_the_sub_agent_does_not_come_back(debugger, monkeypatch):
    result = debugger.goto(before_the_last_call(debugger).id).values["messages"][-1]
    monkeypatch.setattr(uuid, "uuid4", uuid.uuid1)
    with pytest.raises(loopscope.LoopscopeError, match="Nothing was edited"):
        debugger.edit_message(result.id, "Edited")
    assert EFFECTS == []


def test_a_tried_reply_keeps_the_files_of_the_calls_that_are_served(debugger):
    reply = json.dumps({"type": "ai", "content": "Tried"})
    debugger._run.do(commands.UseReply(before_the_last_call(debugger).id, 0, reply, "{}", confirmed=True))
    assert debugger.run().values["messages"][-1].text == "east: Wrote east ['east'] | Tried ['west']"
    assert EFFECTS == []


def test_nothing_is_served_after_the_step_of_the_fork(debugger):
    run = debugger._run
    run.do(commands.Rerun(before_the_last_call(debugger).id))
    debugger.run()
    known = max(run.history.journal.spans)
    debugger.send(ask("Again"))
    debugger.run()
    later = [span for id, span in run.history.journal.spans.items() if id > known]
    assert [span.served for span in later if isinstance(span, ModelSpan | ToolSpan)] == [False]


def test_a_reply_whose_secret_was_not_kept_is_asked_for_again():
    with closing(Server()) as server:
        inner = chain(
            login=lambda state: {"x": httpx.get(f"{server.url}/login").json()["access_token"]},
            use=lambda state: {"out": [state["x"]]},
        )
        with loopscope.Debugger(chain(work=inner)) as debugger:
            debugger.start(ask())
            debugger.step_into()
            before_use = debugger.step()
            debugger.run()
            debugger._run.do(commands.Rerun(before_use.checkpoint_id))
            assert debugger.run().values["out"] == [TOKEN]
