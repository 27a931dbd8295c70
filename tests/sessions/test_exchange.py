import json
import threading
from dataclasses import make_dataclass
from datetime import date
from pathlib import Path
from typing import TypedDict

import pytest
from langchain_core.messages import AIMessage
from langgraph.graph import START, MessagesState, StateGraph
from support.fake_model import scripted
from support.small_graphs import PATIENCE, wired
from support.tab import Tab

from loopscope.analysis.formats.runs import shared as conversations_in
from loopscope.debugger.commands import Advance
from loopscope.debugger.timings import Timings
from loopscope.sessions import registry as registry_module
from loopscope.sessions.share import run_json
from loopscope.stores.own.runs import find_run


def talker(text="more"):
    builder = StateGraph(MessagesState).add_node("talk", lambda state: {"messages": [AIMessage(text)]})
    return builder.add_edge(START, "talk").add_edge("talk", "talk").compile()


def test_a_command_that_is_sent_twice_runs_once(registry, begin):
    tab = Tab(registry, session := begin(talker(), {"messages": ["hi"]}))
    numbered = tab.numbered(tab.control("step"))
    tab.result_of(numbered)
    for _ in range(3):
        tab.exchange([numbered])
    assert session.here.number == 1


def test_a_step_is_not_shown_before_its_model_call_is_stored(registry, begin, monkeypatch):
    stored, read = threading.Event(), threading.Event()
    ask = lambda state: {"messages": [scripted("hello").invoke(state["messages"])]}  # noqa: E731
    tab = Tab(registry, begin(wired("START>ask>b", MessagesState, ask=ask).compile(), {"messages": ["hi"]}))
    flush = Timings.file

    def late_flush(*arguments):
        stored.set()
        read.wait(PATIENCE)
        flush(*arguments)

    monkeypatch.setattr(Timings, "file", late_flush)
    numbered = tab.numbered(tab.control("step"))
    tab.exchange([numbered])
    assert stored.wait(PATIENCE)
    tab.exchange()  # between the checkpoint and its records
    assert (len(tab.steps), tab.state["busy"]) == (1, True)
    read.set()
    tab.result_of(numbered)
    assert [len(step["calls"]) for step in tab.steps.values()] == [0, 1]


def test_a_run_without_its_required_context_has_a_notice(begin):
    context = make_dataclass("Context", [("user", str)])
    builder = StateGraph(MessagesState, context).add_node("idle", lambda state: {}).add_edge(START, "idle")
    assert "context needs user" in begin(builder.compile(), {"messages": ["hi"]}).state().notice
    assert begin(talker(), {"messages": ["hi"]}).state().notice == ""


def test_bytes_for_a_step_do_not_grow_with_the_conversation(registry, begin):
    sizes = []
    for length in (10, 1000):
        tab = Tab(registry, begin(talker(), {"messages": ["hi"] * length}))
        tab.press("step")
        tab.press("step")
        sizes.append(tab.size)
    assert sizes[1] < sizes[0] * 1.1


def test_a_huge_message_is_folded_until_it_is_asked_for(registry, begin):
    tab = Tab(registry, begin(talker("x" * 1_000_000), {"messages": ["hi"]}))
    tab.press("step")
    assert tab.size < 20_000
    folded = next(number for number, item in enumerate(tab.items) if item.get("folded"))
    assert len(tab.send("unfold", items=[folded])["value"][0]["raw"]["content"]) == 1_000_000


def test_an_edit_leaves_untouched_values_exactly_as_they_were(registry, begin):
    class State(TypedDict):
        order: dict

    graph = StateGraph(State).add_node("node", lambda state: {}).add_edge(START, "node").compile()
    order = {"id": 1234567890123456789, "price": 2.0, "day": date(2020, 1, 2), 7: [1.0], "count": 1}
    session = begin(graph, {"order": order})
    typed = '{"id": "1234567890123456789", "price": 2, "day": "2020-01-02", "7": [1], "count": 5}'
    Tab(registry, session).move("fork", change={"kind": "state", "key": "order", "text": typed})
    assert repr(session.run.state.stop.values["order"]) == repr({**order, "count": 5})


def test_a_second_tab_must_take_over_before_it_drives(registry, begin):
    session = begin()
    first, second = Tab(registry, session, "first"), Tab(registry, session, "second")
    first.press("step")
    assert second.press("step")["note"] == ""  # over what the first has run
    assert "Another tab" in second.press("step")["note"]
    assert "Another tab" in second.send("breakpoint", kind="before", target="tools")["error"]
    second.send("take over")
    second.press("step")
    assert "Another tab" in first.press("continue")["note"]
    assert session.here.number == 2


def test_an_idle_run_lets_go_of_its_thread_and_then_goes_on(registry, begin, monkeypatch):
    before = set(threading.enumerate())
    session = begin()
    session.run.do(Advance("step"))
    held = [thread for thread in set(threading.enumerate()) - before if thread.name == "loopscope-run"]
    monkeypatch.setattr(registry_module, "IDLE_SECONDS", -1)
    registry.tidy()
    held[0].join(10)
    assert not held[0].is_alive()
    assert session.run.do(Advance("continue")).reason == "finished"


def test_an_unwatched_run_is_kept_only_if_it_was_stepped(registry, begin, monkeypatch):
    stepped, untouched = begin(), begin()
    stepped.run.do(Advance("step"))
    monkeypatch.setattr(registry_module, "UNWATCHED_SECONDS", -1)
    registry.tidy()
    assert registry.viewers_of(stepped.id) is None
    assert find_run(registry.runs.database, stepped.info.thread_id)
    assert find_run(registry.runs.database, untouched.info.thread_id) is None


@pytest.mark.parametrize("version", [1, 2])
def test_a_shared_run_keeps_every_field_of_each_format(begin, version):
    session = begin()
    session.run.do(Advance("continue"))
    now = json.loads(run_json(session))
    released = json.loads(
        (Path(__file__).parents[1] / "fixtures" / f"shared-run-v{version}.json").read_text()
    )
    assert (released["format"], now["format"]) == (version, 2)
    assert conversations_in(released, "the file") and len(now["spans"]) >= len(released.get("spans", ()))
    assert set(now) >= set(released)
    assert all(set(new) >= set(old) for new, old in zip(now["entries"], released["entries"], strict=True))
    assert [item["role"] for item in now["items"] if "role" in item][:2] == ["human", "ai"]
