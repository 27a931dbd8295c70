"""The names of branches, and the mark of a tried reply."""

import json

from support.tab import Tab

from loopscope.history.branches import branch_of, tried_on
from loopscope.sessions.session import Preferences
from loopscope.sessions.share import run_json


def names(steps):
    return [step["branch"] for step in steps if "branch" in step]


def test_branches_are_named_for_what_made_them_and_keep_the_names_that_they_are_given(registry, begin):
    session = begin(scenario="one_call")
    tab = Tab(registry, session)
    tab.press("continue")
    start, end = next(iter(tab.steps)), tab.step["id"]
    tab.move("rerun", at=start)
    tab.move("rerun", at=start)
    tab.move("fork", at=start, change={"kind": "message", "index": 0, "content": "Hello"})
    tab.move("send", at=end, text="One")
    tab.move("send", at=end, text="Two")
    made = ["original", "rerun of step 0", "rerun of step 0 #2", "edit at step 0", "new turn after step 3"]
    assert names(tab.steps.values()) == made

    rename = lambda name, at=tab.step["id"]: tab.send("name branch", at=at, name=name)  # noqa: E731
    assert "Another branch is called original" in rename("original")["error"]
    assert "Shorten it" in rename("x" * 61)["error"]
    rename("first try")
    rename("  second\ntry ")
    rename("gone", start)
    rename("", start)
    made[-1] = "second try"
    assert names(tab.steps.values()) == made

    registry.close(session)
    session = registry.open(session.info.thread_id, Preferences())
    assert names(json.loads(run_json(session))["entries"]) == made
    assert branch_of(session.history, session.history.head()).name == "second try"


def test_a_tried_reply_marks_its_branch_and_those_that_build_on_it(registry, begin):
    session = begin(scenario="one_call")
    tab = Tab(registry, session)
    start, question = tab.step["id"], "What is 2 x 3?"
    tab.press("continue")
    reply = tab.send("sample", at=start, call=0, edits={"text 0": question})["value"]
    tab.move("use reply", at=start, sample=reply["id"])
    first, history = tab.steps[tab.step["parent"]], session.history
    assert first["branch"] == "tried reply at step 0"
    assert [change["tried"] for change in first["tried"][0]["changes"]] == [question]
    tab.press("continue")
    assert history.snapshot(history.head()).messages[2].text == "6"

    tab.move("rerun", at=tab.step["parent"])
    assert tried_on(history, history.head())
    tab.move("rerun", at=first["id"])
    assert not tried_on(history, history.head())

    registry.close(session)
    tab = Tab(registry, registry.open(session.info.thread_id, Preferences()))
    assert tab.steps[first["id"]]["tried"] == first["tried"]
