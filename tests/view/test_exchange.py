import json
import threading
from dataclasses import make_dataclass
from datetime import date
from pathlib import Path
from typing import TypedDict

from langchain_core.messages import AIMessage
from langgraph.graph import START, MessagesState, StateGraph
from support.fake_model import scripted
from support.small_graphs import PATIENCE, wired

from loopscope.history.runs import find_run
from loopscope.view import sessions as registry
from loopscope.view.exchange import exchange
from loopscope.view.share import run_json


class Tab:
    """What the browser does, without a browser."""

    def __init__(self, sessions, session, name="tab"):
        self.sessions, self.watch, self.name = sessions, sessions.watch(session.id), name
        self.has, self.number, self.items = {"items": 0, "markup": 0, "entries": 0}, 0, []

    def send(self, do=None, **details):
        self.number += 1
        commands = [{"number": self.number, "do": do, **details}] if do else []
        self.size = 0
        while True:
            request = {"tab": self.name, "commands": commands, "received": [self.number - 1], **self.has}
            reply = exchange(self.sessions, self.watch, request)
            self.size += len(
                json.dumps([reply["items"], reply["markup"], reply["entries"], reply["drawing"]])
            )
            self.items += reply["items"]
            self.has = {key: self.has[key] + len(reply[key]) for key in ("items", "markup", "entries")} | {
                "drawing": (reply["drawing"] or {}).get("key", self.has.get("drawing"))
            }
            if not (reply["state"]["busy"] or reply["state"]["loading"]) and (
                not do or self.number in reply["results"]
            ):
                return reply["results"].get(self.number)


def talker(text="more"):
    builder = StateGraph(MessagesState).add_node("talk", lambda state: {"messages": [AIMessage(text)]})
    return builder.add_edge(START, "talk").add_edge("talk", "talk").compile()


def test_a_command_that_is_sent_twice_runs_once(sessions, begin):
    session = begin(talker(), {"messages": ["hi"]})
    request = {"tab": "t", "commands": [{"number": 1, "do": "step"}]}
    for _ in range(3):
        exchange(sessions, sessions.watch(session.id), request)
    session.queue.wait()
    assert session.here.number == 1


def test_a_step_that_is_stored_while_the_page_reads_keeps_its_model_call(begin, monkeypatch):
    running, reading, stored, read = (threading.Event() for _ in range(4))

    def ask(state):
        running.set()
        reading.wait(PATIENCE)
        return {"messages": [scripted("hello").invoke(state["messages"])]}

    session = begin(wired("START>ask", MessagesState, ask=ask).compile(), {"messages": ["hi"]})
    flush, place = session.run.recorder.flush, session.log.place

    def late_flush(*arguments):
        stored.set()
        read.wait(PATIENCE)
        flush(*arguments)

    def late_place(is_settled):
        reading.set()
        stored.wait(PATIENCE)
        place(is_settled)

    monkeypatch.setattr(session.run.recorder, "flush", late_flush)
    monkeypatch.setattr(session.log, "place", late_place)
    session.queue.submit(lambda: session.run.advance("step"), lambda outcome: None)
    assert running.wait(PATIENCE)
    session.catch_up()  # between the checkpoint and its records
    read.set()
    session.queue.wait()
    session.catch_up()
    assert [len(entry["calls"]) for entry in session.log.entries if "calls" in entry] == [0, 1]


def test_a_run_without_its_required_context_has_a_notice(begin):
    context = make_dataclass("Context", [("user", str)])
    builder = StateGraph(MessagesState, context).add_node("idle", lambda state: {}).add_edge(START, "idle")
    assert "context needs user" in begin(builder.compile(), {"messages": ["hi"]}).state()["notice"]
    assert begin(talker(), {"messages": ["hi"]}).state()["notice"] == ""


def test_bytes_for_a_step_do_not_grow_with_the_conversation(sessions, begin):
    sizes = []
    for length in (10, 1000):
        tab = Tab(sessions, begin(talker(), {"messages": ["hi"] * length}))
        tab.send("step")
        tab.send("step")
        sizes.append(tab.size)
    assert sizes[1] < sizes[0] * 1.1


def test_a_huge_message_is_folded_until_it_is_asked_for(sessions, begin):
    tab = Tab(sessions, begin(talker("x" * 1_000_000), {"messages": ["hi"]}))
    tab.send("step")
    assert tab.size < 20_000
    folded = next(number for number, item in enumerate(tab.items) if item.get("folded"))
    assert len(tab.send("unfold", item=folded)["value"]["raw"]["content"]) == 1_000_000


def test_an_edit_leaves_untouched_values_exactly_as_they_were(sessions, begin):
    class State(TypedDict):
        order: dict

    graph = StateGraph(State).add_node("node", lambda state: {}).add_edge(START, "node").compile()
    order = {"id": 1234567890123456789, "price": 2.0, "day": date(2020, 1, 2), 7: [1.0], "count": 1}
    session = begin(graph, {"order": order})
    typed = '{"id": "1234567890123456789", "price": 2, "day": "2020-01-02", "7": [1], "count": 5}'
    Tab(sessions, session).send(
        "fork", at=session.here.id, change={"kind": "state", "key": "order", "text": typed}
    )
    assert repr(session.run.stop.values["order"]) == repr({**order, "count": 5})


def test_a_second_tab_must_take_over_before_it_drives(sessions, begin):
    session = begin()
    first, second = Tab(sessions, session, "first"), Tab(sessions, session, "second")
    first.send("step")
    assert "Another tab" in second.send("step")["error"]
    second.send("take over")
    second.send("step")
    assert "Another tab" in first.send("step")["error"]
    assert session.here.number == 2


def test_an_idle_run_lets_go_of_its_thread_and_then_goes_on(sessions, begin, monkeypatch):
    before = set(threading.enumerate())
    session = begin()
    session.run.advance("step")
    held = [thread for thread in set(threading.enumerate()) - before if thread.name == "loopscope-run"]
    monkeypatch.setattr(registry, "IDLE_SECONDS", -1)
    sessions.tidy()
    held[0].join(10)
    assert not held[0].is_alive()
    assert session.run.advance("continue").reason == "finished"


def test_an_unwatched_run_is_kept_only_if_it_was_stepped(sessions, begin, monkeypatch):
    stepped, untouched = begin(), begin()
    stepped.run.advance("step")
    monkeypatch.setattr(registry, "UNWATCHED_SECONDS", -1)
    sessions.tidy()
    assert sessions.watch(stepped.id) is None
    assert find_run(sessions.database, stepped.info.thread_id)
    assert find_run(sessions.database, untouched.info.thread_id) is None


def test_a_shared_run_keeps_every_field_of_format_1(begin):
    session = begin()
    session.run.advance("continue")
    now = json.loads(run_json(session))
    released = json.loads((Path(__file__).parents[1] / "fixtures" / "shared-run-v1.json").read_text())
    assert now["format"] == released["format"]
    assert set(now) >= set(released)
    assert all(set(new) >= set(old) for new, old in zip(now["entries"], released["entries"], strict=True))
    assert [item["role"] for item in now["items"] if "role" in item][:2] == ["human", "ai"]
