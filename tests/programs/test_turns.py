"""The turns of a program's runs, and what a run's summary keeps of them."""

import os
import sys
from pathlib import Path

import pytest
from support.programs import recorded
from support.running import cli, write_files
from support.spans import Shown, listed

from loopscope.queries.runs import runs_at

PROGRAM = """
    import asyncio, contextlib, os, threading, time
    from langchain_core.messages import AIMessage
    from langgraph.checkpoint.memory import InMemorySaver
    from langgraph.graph import START, MessagesState, StateGraph
    from support.fake_model import ask, scripted

    usage = {"input_tokens": 10, "output_tokens": 2, "total_tokens": 12}
    model = scripted(AIMessage("Hi", usage_metadata=usage, response_metadata={"model_name": "gpt-4o"}))

    def talk(state):
        reply = model.invoke(state["messages"])
        if state["messages"][-1].text == "fail":
            raise ValueError("refused")
        if state["messages"][-1].text == "late":
            time.sleep(0.2)  # so that it hears whatever Loopscope says once its thread has loaded
        if state["messages"][-1].text == "hang":
            time.sleep(0.5)
            os._exit(0)
        return {"messages": reply}

    class Slow(InMemorySaver):
        seconds = 0
        def get_tuple(self, config):
            time.sleep(self.seconds)
            return super().get_tuple(config)

    graph = StateGraph(MessagesState).add_node(talk).add_edge(START, "talk").compile(saver := Slow())
    def thread(id): return {"configurable": {"thread_id": id}}

    with contextlib.suppress(ValueError):
        graph.invoke(ask("fail"), thread("recovered"))
    graph.invoke(ask("again"), thread("recovered"))

    list(graph.stream(ask("sync"), thread("streamed"), stream_mode=["messages", "updates"]))
    async def read():
        async for _ in graph.astream(ask("async"), thread("streamed"), stream_mode="values"): pass
    asyncio.run(read())

    graph.invoke(ask("quick"), thread("slow"))
    saver.seconds = 1.2
    graph.invoke(ask("late"), thread("slow"))

    saverless = StateGraph(MessagesState).add_node(talk).add_edge(START, "talk").compile()
    saverless.invoke(ask("alone"), thread("saverless"))

    def press_ctrl_c(state): raise KeyboardInterrupt
    with contextlib.suppress(KeyboardInterrupt):
        StateGraph(MessagesState).add_node(press_ctrl_c).add_edge(START, "press_ctrl_c").compile().invoke(
            ask("stop"), thread("stopped")
        )

    class Locked(InMemorySaver):
        async def aget_tuple(self, config): await asyncio.sleep(60)
    locked = StateGraph(MessagesState).add_node(talk).add_edge(START, "talk").compile(Locked())
    with contextlib.suppress(TimeoutError):
        asyncio.run(asyncio.wait_for(locked.ainvoke(ask("in vain"), thread("given up")), 0.2))

    saver.seconds = 60
    threading.Thread(target=graph.invoke, args=(ask("never"), thread("stuck")), daemon=True).start()
    time.sleep(0.1)
    saver.seconds = 0
    graph.invoke(ask("hang"), thread("killed"))
"""


@pytest.fixture(scope="module")
def db(tmp_path_factory):
    folder = write_files(tmp_path_factory.mktemp("turns"), {"main.py": PROGRAM})
    environment = {**os.environ, "PYTHONPATH": str(Path(__file__).parents[1])}
    done = recorded(folder / "runs.sqlite", sys.executable, folder / "main.py", env=environment)
    assert done.returncode == 0, done.stderr
    return folder / "runs.sqlite"


@pytest.mark.slow
def test_a_failed_turn_keeps_its_run_faulty_and_its_calls_in_the_cost(db):
    run = Shown(db, "recovered")
    assert [(turn["status"], turn["error"]) for turn in run.of("turn")] == [
        ("error", "ValueError: refused"),
        ("ok", None),
    ]
    summary = run.summary
    assert (summary["status"], summary["faulty"], summary["turns"], summary["answer"]) == (
        "ok",
        True,
        2,
        "Hi",
    )
    assert (summary["tokens"]["input"], summary["cost"]) == (
        20,
        pytest.approx(2 * run.of("model")[0]["cost"]),
    )
    assert {row["program_thread_id"] for row in listed(db, "--faulty")} == {
        "recovered",
        "stuck",
        "killed",
        "stopped",
        "given up",
    }


def test_a_turn_shows_its_checkpointer_and_what_its_thread_loaded(db):
    first, second = (Shown(db, "recovered").detail("turn", position=n)["input"] for n in (0, 1))
    assert (first["checkpointer"], first["thread_id"], first["loaded"]) == ("Slow", "recovered", None)
    assert [message["content"] for message in second["loaded"]["messages"]] == ["fail"]


def test_a_turn_shows_what_was_streamed_to_its_caller(db):
    tokens, values = (Shown(db, "streamed").detail("turn", position=n)["output"]["streamed"] for n in (0, 1))
    assert [(one["mode"], one.get("node"), one.get("text")) for one in tokens] == [
        ("messages", "talk", "Hi"),
        ("updates", None, None),
    ]
    assert [len(one["data"]["messages"]) for one in values] == [3, 4]
    assert Shown(db, "slow").detail("turn")["output"]["streamed"] is None


def test_a_call_that_hangs_on_its_checkpointer_is_listed_and_one_that_was_only_slow_is_no_run_of_its_own(db):
    [turn] = Shown(db, "stuck").spans
    assert (turn["status"], turn["note"]) == ("cut_off", "waits for Slow to load the thread")
    assert [row["turns"] for row in listed(db) if row["program_thread_id"] == "slow"] == [2]


def test_a_node_that_never_ended_is_in_the_tree_with_the_call_that_it_made(db):
    run = Shown(db, "killed")
    assert [(span["kind"], span["status"]) for span in run.spans] == [
        ("turn", "cut_off"),
        ("node", "cut_off"),
        ("model", "ok"),
    ]


def test_a_programs_own_thread_id_finds_its_run_in_every_command(db, tmp_path):
    assert "step 1  talk" in cli("inspect", db, "--thread", "slow").out
    assert cli("record", "slow", "--db", db, "-o", tmp_path / "slow.json").status == 0
    assert [row["program_thread_id"] for row in listed(db, "--search", "RECOVER")] == ["recovered"]


def test_a_thread_id_finds_its_run_without_a_checkpointer_too(db):
    assert Shown(db, "saverless").summary["first_input"] == "alone"


def test_ctrl_c_cuts_a_run_off(db):
    assert {(span["status"], span["error"]) for span in Shown(db, "stopped").spans} == {
        ("cut_off", "KeyboardInterrupt")
    }


def test_a_call_that_was_given_up_before_its_thread_loaded_says_so(db):
    run = Shown(db, "given up")
    [turn] = run.spans
    assert (turn["note"], run.summary["first_input"]) == ("never got its thread from Locked", "in vain")
    assert turn["seconds"] > 0.1
    assert "has no steps" in cli("inspect", db, "--thread", "given up").err


DELETING = """
    import subprocess, sys, time
    from langgraph.checkpoint.memory import InMemorySaver
    from langgraph.graph import START, MessagesState, StateGraph

    builder = StateGraph(MessagesState).add_node("a", lambda _: {}).add_edge(START, "a")
    graph = builder.compile(InMemorySaver())
    config = {"configurable": {"thread_id": "t"}}
    graph.invoke({"messages": ["one"]}, config)
    delete = [sys.executable, "-m", "loopscope", "delete", "t", "--db", sys.argv[1]]
    while subprocess.run(delete, capture_output=True).returncode:  # until the turn is stored
        time.sleep(0.05)
    graph.invoke({"messages": ["two"]}, config)
"""


@pytest.mark.slow
def test_a_thread_whose_run_was_deleted_goes_on_as_a_new_and_whole_run(tmp_path):
    db = write_files(tmp_path, {"main.py": DELETING}) / "runs.sqlite"
    assert recorded(db, sys.executable, tmp_path / "main.py", db).returncode == 0
    turn = Shown(db, "t").detail("turn", position=-1)
    assert [one["content"] for one in turn["input"]["loaded"]["messages"]] == ["one"]
    assert "decoded" not in cli("inspect", db, "--thread", "t").out


MEASURING = """
    import time
    from langgraph.graph import START, MessagesState, StateGraph

    graph = StateGraph(MessagesState).add_node("a", lambda _: {}).add_edge(START, "a").compile()
    began = time.time()
    graph.invoke({"messages": ["one"]})
    print(began, time.time())
"""


@pytest.mark.slow
def test_a_turn_ends_when_the_program_says_and_not_when_the_host_hears_of_it(tmp_path):
    db = write_files(tmp_path, {"main.py": MEASURING}) / "runs.sqlite"
    began, ended = map(float, recorded(db, sys.executable, tmp_path / "main.py").stdout.split())
    with runs_at(str(db)) as runs:
        [run] = runs.listed()
    assert began < run.active <= ended
    assert 0 < run.outcome.seconds <= ended - began
    assert run.outcome.last_input == "one"
