"""A failure stays as a branch of its own beside its fix, and what is said of it stays true."""

import json

import pytest
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.types import interrupt
from support.fake_model import ask
from support.mail_graphs import mailing
from support.tab import Tab

from loopscope.debugger.commands import Reload
from loopscope.history.branches import branch_ends, branch_of
from loopscope.history.status import status_of
from loopscope.sessions.share import run_data
from loopscope.stores.own.summaries import save_status

EDIT = {"kind": "message", "index": 0, "content": "Other"}


def outcomes(session):
    history = session.history
    return {branch_of(history, end).name: status_of(history, end).reason for end in branch_ends(history)}


def only(node):
    return StateGraph(MessagesState).add_node("work", node).add_edge(START, "work").compile()


def test_an_edit_of_a_failed_step_is_a_branch_and_the_failure_can_still_be_retried(registry, begin):
    sent = []
    session = begin(mailing(sent, "flaky"), ask())
    tab = Tab(registry, session)
    failed = tab.press("continue")["at"]
    tab.move("fork", change=EDIT)
    assert tab.step["forks"]
    tab.press("continue")
    assert outcomes(session) == {"original": "error", "edit at step 1": "finished"}

    tab.home()
    assert tab.press("continue", toward=failed)["at"] == failed
    assert tab.press("step", toward=failed)["reason"] == "error"
    assert len(sent) == 2
    tab.move("retry", confirmed=True)
    assert not tab.step["forks"]
    assert outcomes(session) == {"original": "finished", "edit at step 1": "finished"}


def test_an_edit_of_a_last_step_that_has_not_run_carries_its_branch_on(registry, begin):
    session = begin(only(lambda state: None), ask())
    tab = Tab(registry, session)
    tab.move("fork", change=EDIT)
    tab.press("continue")
    assert outcomes(session) == {"original": "finished"}


def test_a_repair_says_how_each_call_ended(registry, begin):
    session = begin(mailing([], "flaky"), ask())
    tab = Tab(registry, session)
    tab.press("continue")
    said = [one.model_dump() for one in session.history.snapshot(session.here).messages]
    unknown = {"type": "ai", "content": "", "tool_calls": [{"name": "ask", "args": {}, "id": "u"}]}
    text = json.dumps([*said, unknown, {"role": "user", "content": "Well?"}])
    tab.move("fork", change={"kind": "state", "key": "messages", "text": text})
    tab.move("fork", change={"kind": "repair"})
    assert [one.text for one in session.history.snapshot(session.here).messages if one.type == "tool"] == [
        "This call ran, but its result is missing.",
        "This call failed: ValueError: no line",
        "This call has no result.",
    ]


def test_that_a_retry_failed_is_not_said_of_new_code(registry, begin):
    session = begin(only(lambda state: 1 / 0), ask())
    tab = Tab(registry, session)
    tab.press("step")
    assert tab.move("retry")["note"] == "It ran again, and failed."
    session.run.do(Reload(lambda: session.loaded.graph))
    tab.settle()
    assert (tab.state["place"]["reason"], tab.state["place"]["note"]) == ("error", "")


@pytest.mark.parametrize(
    ("answer", "name"), [("no", '"no"'), ('{"decisions": [{"type": "reject", "message": "No"}]}', "reject")]
)
def test_a_branch_that_an_answer_made_is_named_for_it(registry, begin, answer, name):
    tab = Tab(registry, begin(only(lambda state: interrupt("Sure?") and None), ask()))
    asking = tab.press("step")["at"]
    tab.answer(0, "yes")
    tab.shown = asking
    tab.answer(0, answer)
    names = [step["branch"] for step in tab.steps.values() if "branch" in step]
    assert names == ["original", f"answer {name} at step 0"]


def test_a_shared_run_says_that_it_was_cut_off(begin):
    session = begin()
    assert run_data(session)["notice"] == ""
    save_status(session.history.database, session.info.thread_id, "running")  # as a killed server leaves it
    assert "cut off" in run_data(session)["notice"]
