"""What the page's commands do off the straight path, spoken through its protocol."""

import asyncio
import json
import sqlite3
import threading
import time
from contextlib import closing
from typing import Annotated, TypedDict

import pytest
from langgraph.channels import DeltaChannel
from langgraph.func import entrypoint, task
from langgraph.types import interrupt
from support.loaded import design_target, target_of
from support.small_graphs import PATIENCE, Inner, Log, chain, nested, wired
from support.stored import has_stored_writes
from support.tab import Tab

from loopscope.debugger.commands import Goto, Release
from loopscope.designs.designs import default_input, to_design
from loopscope.sessions.registry import Registry
from loopscope.sessions.session import Preferences
from loopscope.sources.own_runs import OwnRuns
from loopscope.stores.own.deletion import delete_run
from loopscope.stores.own.runs import find_run
from loopscope.targets.loader import Loader

EDIT = {"kind": "state", "key": "value", "text": "5"}


@pytest.fixture
def open_tab(registry, begin):
    return lambda graph=None, input=None, **options: Tab(
        registry, begin(graph, input or (graph and {"value": 1}), **options)
    )


def values(tab):
    return tab.viewers.session.run.state.stop.values


def fails_once(effects):
    def flaky(state):
        effects.append("flaky")
        if effects.count("flaky") == 1:
            raise ValueError("first try")

    return flaky


def fails_once_after_a(effects, get_tab):
    """LangGraph can lose the result of a node that ends just after one beside it has failed."""

    def flaky(state):
        while not has_stored_writes(get_tab().viewers.session.history.database, "a"):
            time.sleep(0.01)
        fails_once(effects)(state)

    return flaky


def form(state):
    return {"log": [interrupt("Name?"), interrupt("Age?")]}


def test_continue_stops_at_a_tool_breakpoint_again_after_back_and_home(open_tab):
    tab = open_tab(scenario="policy")
    tab.break_at("tool", "send_email")
    first, steps = tab.press("continue"), len(tab.steps)
    for move in (tab.back, tab.home):
        move()
        assert (tab.press("continue"), len(tab.steps)) == (first, steps)
    assert first["note"] == "Breakpoint on a call to send_email"


@pytest.mark.parametrize("is_async", [False, True])
def test_out_from_an_earlier_step_of_a_subgraph_runs_only_what_is_left(open_tab, is_async):
    effects = []
    tab = open_tab(wired("START>sub>last", sub=chain(effects, is_async)).compile())
    for verb in ("into", "step", "step"):
        tab.press(verb)
    tab.back()
    tab.press("out")
    assert (tab.step["next"], effects) == (["last"], ["a", "b", "c"])


def test_step_follows_the_branch_that_is_shown(open_tab):
    tab = open_tab(chain())
    tab.press("step")
    old = tab.press("continue")["at"]
    tab.home()
    new = tab.move("fork", change=EDIT)["at"]
    for toward, reached in [(old, "loop"), (new, "update"), (None, "update")]:
        tab.home()
        tab.press("step", toward=toward)
        assert tab.step["source"] == reached


@pytest.mark.parametrize("do", ["control", "rerun", "fork", "send", "answer", "retry"])
def test_a_command_for_a_state_that_has_passed_does_nothing(open_tab, do):
    effects = []
    last = {"answer": lambda state: interrupt("ok?") and None, "retry": lambda state: 1 / 0}.get(do)
    tab = open_tab(wired("START>a>b", Log, effects, b=last).compile())
    tab.press("continue" if do in ("send", "answer", "retry") else "step")
    details = {"control": {"verb": "step"}, "fork": {"change": EDIT}, "send": {"text": '{"value": 2}'}}
    command = tab.answering(0, "yes") if do == "answer" else tab.aimed(do, **details.get(do, {}))
    assert "at" in tab.follow(command)
    before = (list(effects), len(tab.steps), tab.state["revision"])
    tab.follow(command)
    assert (effects, len(tab.steps), tab.state["revision"]) == before


@pytest.mark.parametrize(
    ("command", "complaint"),
    [
        ({"do": "explode"}, "explode"),
        ({"do": "breakpoint", "kind": "sideways", "target": "a"}, "kind"),
        ({"do": "breakpoint", "kind": "before", "target": "nope"}, "no node 'nope'"),
        ({"do": "breakpoint", "kind": "finding", "target": "nope"}, "no finding 'nope'"),
        ({"do": "breakpoint", "kind": "tool", "target": " ", "anyway": True}, "needs the name of a tool"),
        ({"do": "breakpoint", "kind": "tool", "target": "send_emial"}, "Did you mean send_email?"),
        ({"do": "breakpoint", "kind": "tool", "target": "charge"}, "Its tools are: divide"),
        ({"do": "control", "verb": "step"}, "revision"),
        ({"do": "control", "verb": "step", "revision": 1, "at": "nope"}, "no checkpoint"),
        ({"do": "pause", "now": True}, "now"),
        ({"do": "unfold", "items": [99]}, "not folded"),
    ],
)
def test_a_bad_command_is_refused_alone(open_tab, command, complaint):
    tab = open_tab()
    assert complaint in tab.send(**command)["error"]
    assert (tab.press("step")["reason"], tab.state["breakpoints"]) == ("step", [])


def test_a_tool_that_is_not_known_yet_can_be_a_breakpoint_anyway(open_tab):
    tab = open_tab()
    assert tab.send("breakpoint", kind="tool", target="charge")["code"] == "unknown_tool"
    tab.send("breakpoint", kind="tool", target="charge", anyway=True)
    assert tab.send("breakpoint", kind="tool", target="charge", when="True") == {"value": None}


def test_a_breakpoint_after_a_node_says_so(open_tab):
    tab = open_tab(chain())
    tab.break_at("after", "a")
    assert tab.press("continue")["after"] == "a"


def test_a_breakpoint_that_is_set_while_a_node_runs_holds_and_looking_back_does_not_wait(open_tab):
    effects, go = [], threading.Event()
    tab = open_tab(
        wired("START>a>slow>b>c", Log, effects, slow=lambda s: {"value": go.wait(PATIENCE)}).compile()
    )
    going = tab.numbered(tab.control("continue"))
    tab.exchange([going])
    tab.until(lambda: [task["node"] for task in tab.state["running"]] == ["slow"])
    tab.break_at("before", "c")
    tab.home()
    assert "already going" in tab.press("continue")["note"]
    go.set()
    assert (tab.result_of(going)["value"]["reason"], effects) == ("breakpoint", ["a", "b"])


def test_a_step_that_was_edited_still_has_its_node_to_run(open_tab):
    tab = open_tab(wired("START>a>b").compile())
    old = tab.press("step")["at"]
    tab.move("fork", change=EDIT)
    reloaded = Tab(tab.registry, tab.viewers.session)
    assert [(one.steps[old]["next"], one.steps[old]["done"]) for one in (tab, reloaded)] == [(["b"], [])] * 2


@pytest.mark.parametrize("inside", [False, True], ids=["root", "subgraph"])
def test_retry_on_a_step_with_an_edit_branch_runs_only_the_failed_node(open_tab, inside):
    effects = []
    flaky = fails_once_after_a(effects, lambda: tab)
    graph = wired("START>a START>flaky a+flaky>c", Log, effects, flaky=flaky).compile()
    tab = open_tab(wired("START>sub", sub=graph).compile() if inside else graph)
    tab.press("continue")
    failed = tab.press("into")["at"] if inside else tab.step["id"]
    tab.move("fork", change=EDIT)
    tab.shown = failed
    tab.move("retry")
    assert (tab.step["parent"], tab.step["next"], sorted(effects)) == (failed, ["c"], ["a", "flaky", "flaky"])


@pytest.mark.parametrize("inside", [False, True], ids=["root", "subgraph"])
def test_a_retry_asks_before_it_runs_a_node_that_the_failure_cancelled(open_tab, inside):
    effects, charged = [], asyncio.Event()

    async def charge(state):
        effects.append("charge")
        if not charged.is_set():
            charged.set()
            await asyncio.sleep(PATIENCE)

    async def flaky(state):
        await charged.wait()
        fails_once(effects)(state)

    graph = wired("START>charge START>flaky", charge=charge, flaky=flaky).compile()
    tab = open_tab(wired("START>sub", sub=graph).compile() if inside else graph)
    assert tab.press("continue")["reason"] == "error"
    (warning,) = tab.move("retry")["warnings"]
    assert warning.startswith("charge had begun when a node beside it failed")
    assert effects == ["charge", "flaky"]
    assert (tab.move("retry", confirmed=True)["reason"], effects.count("charge")) == ("finished", 2)


def test_a_retry_that_stops_at_a_breakpoint_shows_the_step_as_paused(open_tab):
    effects = []
    child = wired("START>flaky", flaky=fails_once(effects)).compile()
    tab = open_tab(wired("START>sub", sub=child).compile())
    tab.press("continue")
    tab.break_at("before", "flaky", "sub")
    assert (tab.move("retry")["reason"], tab.step["status"], effects) == ("breakpoint", "step", ["flaky"])
    assert (tab.press("continue")["reason"], effects) == ("finished", ["flaky", "flaky"])


def test_a_retry_asks_before_it_runs_a_node_whose_result_was_lost(open_tab):
    effects = []
    flaky = fails_once_after_a(effects, lambda: tab)
    tab = open_tab(wired("START>a START>flaky", Log, effects, flaky=flaky).compile())
    tab.press("continue")
    history = tab.viewers.session.history
    lost = [task.id for task in history.tasks(history.head()) if task.node == "a"]
    history.own.forget_results(history.head(), lost)  # as when it ends while LangGraph shuts its workers down
    assert tab.move("retry")["warnings"][0].startswith("a had begun")
    assert sorted(effects) == ["a", "flaky"]


def test_a_retry_that_must_run_finished_nodes_again_asks_first(open_tab):
    class State(TypedDict, total=False):
        value: int
        log: Annotated[list, DeltaChannel(lambda old, writes: [*old, *(one for w in writes for one in w)])]

    effects = []
    flaky = fails_once_after_a(effects, lambda: tab)
    tab = open_tab(wired("START>a START>flaky", State, effects, flaky=flaky).compile())
    failed = tab.press("continue")["at"]
    tab.move("fork", change=EDIT)
    tab.shown = failed
    assert "a finished already" in tab.move("retry")["warnings"][0]
    assert len(effects) == 2
    assert (tab.move("retry", confirmed=True)["reason"], values(tab)["log"]) == ("finished", ["a"])


@pytest.mark.parametrize("where", ["root", "edit", "subgraph"])
def test_a_rerun_keeps_the_step_numbers(open_tab, where):
    seen = []
    graph = wired(
        "START>a>b>c", b=lambda state, config: seen.append(config["metadata"]["langgraph_step"])
    ).compile()
    tab = open_tab(wired("START>sub", sub=graph).compile() if where == "subgraph" else graph)
    tab.press("into")
    if where != "root":
        tab.move("fork", change=EDIT) if where == "edit" else tab.press("step")
    tab.press("step")
    number = tab.step["number"]
    for _ in range(2):
        tab.back()
        tab.move("rerun")
        assert (tab.step["number"], tab.steps[tab.step["parent"]]["source"]) == (number, "fork")
    assert seen == [number] * 3


@pytest.mark.parametrize("inside", [False, True], ids=["root", "subgraph"])
def test_each_answer_stays_under_its_own_question_and_either_can_be_changed(db, inside):
    graph = wired("START>form>b", form=form).compile()
    graph = wired("START>sub>last", sub=graph).compile() if inside else graph
    registry = Registry(OwnRuns(db))
    tab = Tab(registry, registry.start(target_of(graph), Preferences(), {"value": 1}, {}, None))
    asked = tab.press("continue")["at"]
    tab.answer(0, "Ann")
    assert tab.questions() == [("Name?", "Ann"), ("Age?", None)]
    tab.answer(1, "30")
    tab.shown = asked
    assert tab.questions() == [("Name?", "Ann"), ("Age?", 30)]
    tab.answer(1, "31", confirmed=True)
    assert values(tab)["log"][:2] == ["Ann", 31]
    tab.shown = asked
    tab.answer(0, "Bob", confirmed=True)
    assert tab.questions() == [("Name?", "Bob"), ("Age?", None)]
    tab.answer(1, "40")
    assert values(tab)["log"][:2] == ["Bob", 40]
    registry.close_all()


def test_the_questions_of_an_entrypoints_tasks_are_told_apart(open_tab):
    asking = task(name="asking")(lambda question: interrupt(question))
    tab = open_tab(entrypoint()(lambda input: [asking("Name?").result(), asking("Age?").result()]), "go")
    asked = tab.press("continue")["at"]
    tab.answer(0, "Ann")
    tab.answer(1, "30")
    tab.shown = asked
    assert tab.questions() == [("Name?", "Ann"), ("Age?", 30)]
    assert "@task calls that finished" in tab.answer(1, "31")["warnings"][0]
    tab.answer(1, "31", confirmed=True)
    assert values(tab) == ["Ann", 31]


def test_a_new_answer_inside_a_subgraph_that_has_returned_warns_before_anything_runs(open_tab):
    effects = []
    tab = open_tab(nested(effects, y=lambda state: {"value": interrupt("How many?")}))
    asked = tab.press("continue")["at"]
    tab.answer(0, "5")
    tab.shown = asked
    assert "restart the whole subgraph in sub" in tab.answer(0, "6")["warnings"][0]
    assert effects == ["a", "x"]
    tab.answer(0, "6", confirmed=True)
    assert (values(tab)["value"], effects) == (6, ["a", "x", "x"])


def test_a_subgraph_that_waits_can_be_entered_and_its_answer_pauses_inside(open_tab):
    effects = []
    child = wired("START>x>q>y", Inner, effects, q=lambda state: {"value": interrupt("How many?")}).compile()
    tab = open_tab(wired("START>sub", sub=child).compile())
    for verb in ("continue", "into", "step", "step"):
        tab.press(verb)
    assert (tab.step["path"], tab.questions()) == (["sub"], [("How many?", None)])
    tab.answer(0, "5")
    assert (tab.step["next"], tab.steps[tab.step["owner"]]["status"]) == (["y"], "step")
    tab.back()
    tab.answer(0, "6")  # the subgraph is still open, so it need not start over
    assert (tab.step["next"], values(tab)["value"], effects) == (["y"], 6, ["x"])


def test_a_new_answer_that_is_not_asked_for_again_is_not_used_and_says_so(open_tab):
    questions = iter(["Pay 5?", "Pay 5?", "Pay 500?"])
    tab = open_tab(wired("START>q>b", q=lambda state: {"log": [interrupt(next(questions))]}).compile())
    tab.press("step")
    tab.answer(0, "no")
    tab.back()
    assert "not used" in tab.answer(0, "yes")["note"]
    assert tab.questions() == [("Pay 500?", None)]


def test_a_message_is_not_sent_into_a_run_that_has_not_finished(open_tab):
    tab = open_tab()
    assert "has not finished" in tab.move("send", text="Hello")["error"]


@pytest.mark.parametrize("from_the_root", [False, True])
def test_a_resume_that_runs_a_subgraphs_caller_again_asks_first(open_tab, from_the_root):
    effects, child = [], chain()
    tab = open_tab(
        wired("START>outer", outer=lambda state: effects.append("outer") or child.invoke(state)).compile()
    )
    tab.press("into")
    tab.viewers.session.run.do(Release())
    if from_the_root:
        tab.home()
    assert "outer runs again up to where it calls it" in tab.press("continue")["warnings"][0]
    assert effects == ["outer"]
    assert (tab.press("continue", confirmed=True)["reason"], effects) == ("finished", ["outer"] * 2)


def test_a_node_that_was_cut_off_by_a_stopped_server_is_not_run_again_unasked(db, monkeypatch):
    effects = []

    async def slow(state):
        effects.append("slow")
        await asyncio.sleep(PATIENCE if len(effects) == 1 else 0)

    target, before, after = (
        target_of(wired("START>slow", slow=slow).compile()),
        Registry(OwnRuns(db)),
        Registry(OwnRuns(db)),
    )
    monkeypatch.setattr(Loader, "origin_of", lambda *_: target)
    tab = Tab(before, before.start(target, Preferences(), {"value": 1}, {}, None))
    tab.exchange([tab.numbered(tab.control("step"))])
    tab.until(lambda: effects)
    before.close_all()
    tab = Tab(after, after.open(tab.viewers.session.info.thread_id, Preferences()))
    for _ in range(2):
        assert "slow may have begun" in tab.press("step")["warnings"][0]
    assert (tab.press("step", confirmed=True)["reason"], effects) == ("finished", ["slow"] * 2)
    after.close_all()


def test_a_locked_database_is_named_as_what_a_step_waits_for(open_tab, tmp_path):
    tab = open_tab(chain())
    with closing(sqlite3.connect(tmp_path / "runs.sqlite")) as other:
        other.execute("BEGIN IMMEDIATE")
        tab.exchange([stepping := tab.numbered(tab.control("step"))])
        tab.until(lambda: tab.state["waiting_for"] == "the database")
    assert tab.result_of(stepping)["value"]["reason"] == "step"


def test_step_does_not_retry_and_a_retry_that_fails_says_that_it_ran(open_tab):
    effects = []
    tab = open_tab(wired("START>a", a=lambda state: effects.append("a") or 1 / 0).compile())
    tab.press("step")
    assert ("Retry runs" in tab.press("step")["note"], effects) == (True, ["a"])
    assert (tab.move("retry")["note"], effects) == ("It ran again, and failed.", ["a", "a"])


def test_a_turn_that_begins_at_a_breakpoint_says_so(open_tab):
    tab = open_tab()
    tab.press("continue")
    tab.break_at("before", "agent")
    assert tab.move("send", text="Again")["note"] == "Breakpoint before agent"


@pytest.fixture
def two_servers(db, monkeypatch):
    effects = []
    target = target_of(nested(effects))
    monkeypatch.setattr(Loader, "origin_of", lambda *_: target)
    one, other = Registry(OwnRuns(db)), Registry(OwnRuns(db))
    first = Tab(one, one.start(target, Preferences(), {"value": 1}, {}, None))
    yield first, Tab(other, other.open(first.viewers.session.info.thread_id, Preferences())), effects
    one.close_all()
    other.close_all()


def test_a_second_server_follows_the_run_and_goes_on_from_where_it_is(two_servers):
    first, second, effects = two_servers
    first.break_at("before", "b")
    for verb in ("step", "into", "step"):
        first.press(verb)
    second.until(lambda: second.step["id"] == first.step["id"])
    assert second.state["breakpoints"] == first.state["breakpoints"]
    assert "Another Loopscope is driving" in second.press("step")["error"]
    assert "Another Loopscope is driving" in second.send("breakpoint", kind="after", target="b")["error"]
    first.registry.close_all()
    second.settle()
    assert (second.press("continue")["reason"], effects) == ("breakpoint", ["a", "x"])


def test_a_second_server_that_has_not_caught_up_runs_nothing(two_servers):
    first, second, effects = two_servers
    first.press("step")
    first.registry.close_all()
    assert ("moved on" in second.press("continue")["note"], effects) == (True, ["a"])


def test_a_server_does_not_discard_a_run_that_another_has_stepped(two_servers):
    first, second, _ = two_servers
    first.press("step")
    first.registry.close_all()
    second.registry.close(second.viewers.session)
    assert find_run(second.registry.runs.database, second.viewers.session.info.thread_id)


def test_a_run_that_another_server_has_deleted_is_not_stepped(two_servers):
    first, second, effects = two_servers
    first.registry.close_all()
    delete_run(first.registry.runs.database, first.viewers.session.info.thread_id)
    assert ("was deleted" in second.press("step")["error"], effects) == (True, [])


def test_a_run_that_was_never_stepped_outlives_a_restart_with_its_breakpoints(db):
    before, design = Registry(OwnRuns(db)), to_design({})
    tab = Tab(before, before.start(design_target(design), Preferences(), default_input(design), {}, None))
    tab.send("breakpoint", kind="before", target="tools", when="len(messages) > 1")
    before.close_all()
    after = Registry(OwnRuns(db))
    again = Tab(after, after.open(tab.viewers.session.info.thread_id, Preferences()))
    assert json.dumps(again.state["breakpoints"]) == json.dumps(tab.state["breakpoints"]) != "[]"
    assert again.press("continue")["reason"] == "breakpoint"
    after.close_all()


def test_a_breakpoint_within_a_step_is_met_again_after_back_and_is_not_passed_by_a_double_click(open_tab):
    effects = []
    tab = open_tab(nested(effects, checkpointer=False))
    tab.break_at("before", "x", "sub")
    first = tab.press("continue")
    tab.back()
    assert tab.press("continue") == first
    assert (tab.press("continue", ahead=True)["reason"], effects) == ("breakpoint", ["a"])
    assert (tab.press("continue")["reason"], effects) == ("finished", ["a", "x", "b"])


def test_a_server_lets_go_of_a_run_soon_after_its_page_is_closed(two_servers, monkeypatch):
    first, second, effects = two_servers
    first.press("step")
    monkeypatch.setattr("loopscope.sessions.viewers._LEASE_SECONDS", -1)
    first.registry.tidy()
    second.settle()
    assert "Another Loopscope" in second.press("step")["error"]
    first.viewers.leave(first.name)
    first.registry.tidy()
    first.viewers.session.run.do(Goto(first.step["id"]))  # comes after the release
    second.settle()
    assert (second.press("step")["reason"], effects) == ("step", ["a", "x"])
