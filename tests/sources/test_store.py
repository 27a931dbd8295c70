"""Our own store: its size, its search, deleting, and what it says after a kill."""

import operator
import os
import random
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Annotated

import pytest
from langchain_core.messages import RemoveMessage
from langchain_core.tools import tool
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.graph import END, START, MessagesState, StateGraph
from langgraph.types import Send
from support.fake_model import ask, scripted
from support.foreign import execute, is_postgres, read
from support.parity_cases import CASES
from support.running import cli
from support.small_graphs import PATIENCE, agent, chain, delegating, wired
from support.spans import Shown, listed
from support.stored import everything_in, noise

from loopscope import Debugger
from loopscope.debugger.commands import NameBranch
from loopscope.history.history import History
from loopscope.stores.locations import open_database


def run(db, graph, given, name=None):
    with Debugger(graph, db) as debugger:
        debugger.start(given, {"configurable": {"thread_id": name}})
        return debugger.run().thread_id


def found(db, text):
    return [row["thread_id"] for row in listed(db, f"--search={text}")]


class Files(MessagesState):
    files: Annotated[dict, operator.or_]


def writing(count):
    def write(state):
        n = len(state["files"])
        return {"files": {f"/{n}.md": noise(3000 + n)}, "messages": [("ai", noise(2000 + n))]}

    builder = StateGraph(Files).add_node(write).add_edge(START, "write")
    return builder.add_conditional_edges(
        "write", lambda s: END if len(s["files"]) == count else "write"
    ).compile()


def test_a_runs_size_grows_with_its_text_and_a_second_run_shares_what_is_the_same(db):
    for name, count in (("short", 20), ("long", 80), ("again", 80)):
        run(db, writing(count), ask(), name)
    sizes = dict(execute(db, "SELECT thread_id, size FROM loopscope_summaries"))
    assert sizes["short"] + sizes["long"] < 80 * 5000 * 2
    assert sizes["again"] < sizes["long"] * 0.6


def test_search_finds_any_text_of_a_run_as_it_was_typed(db):
    @tool
    def fetch() -> str:
        """Fetches."""
        print("cache is cold")
        return noise(7990) + 'Zürich 50%_off "quoted" it\'s a\\b 東京' + noise(9000)

    def fails(state):
        raise ValueError("quota exhausted")

    run(db, agent(model=scripted([("fetch", {})], "Done"), tools=[fetch]), ask("Where to?"), "tools")
    run(db, wired("START>a>b", b=fails).compile(), {"log": [], "value": {"order": 48213}}, "failed")
    texts = [
        "ZU\u0308RICH",
        "üric",
        "50%_off",
        '"quoted"',
        "it's a\\b",
        "東京",
        "where to",
        "cache is cold",
        "fetch",
    ]
    assert {text: found(db, text) for text in texts} == {text: ["tools"] for text in texts}
    assert found(db, "quota exh") == found(db, "48213") == found(db, "FAIL") == ["failed"]
    assert (
        found(db, "50%Xoff")
        == found(db, "cold is cache")
        == found(db, "a OR b")
        == found(db, "tool_calls")
        == []
    )
    assert "at most 200 characters" in cli("inspect", db, "--search", "x" * 201).err


def test_runs_are_listed_last_active_first(db):
    for name in ("old", "new", "old"):
        run(db, chain(), {"log": []}, name)
    assert [(row["thread_id"], row["turns"]) for row in listed(db)] == [("old", 2), ("new", 1)]
    assert len(listed(db, "--limit", "1")) == 1


def size_of(db):
    if is_postgres(db):
        return execute(db, "SELECT pg_total_relation_size('loopscope_parts')")[0][0]
    return sum(file.stat().st_size for file in Path(db).parent.glob("runs.sqlite*") if file.is_file())


def test_deleting_gives_the_room_back_and_keeps_what_other_runs_share(db):
    run(db, writing(2), ask("Keep this"), "kept")
    before = size_of(db)
    run(db, writing(100), ask("Forget Quokkaville"), "gone")
    assert size_of(db) > before + 400_000
    assert cli("delete", "go", "--db", db).out.startswith("Deleted 1 run ")
    assert size_of(db) < before + 50_000
    assert (found(db, noise(3001)[:30]), found(db, "Quokkaville")) == (["kept"], [])
    history = read(db, "kept")
    assert history.snapshot(history.head()).values["files"]["/1.md"] == noise(3001)
    assert is_postgres(db) or b"uokkaville" not in everything_in(Path(db).parent)


def test_delete_takes_an_age_and_deletes_nothing_if_a_name_is_wrong(db):
    for name in ("run-1", "run-2"):
        run(db, chain(), {"log": []}, name)
    refusals = [
        cli("delete", *words, "--db", db)
        for words in ((), ("run-1", "nothing"), ("run",), ("run-1", "--older-than", "1"))
    ]
    assert [done.status for done in refusals] == [2] * 4
    assert "Several runs start with 'run'" in refusals[2].err
    execute(db, "UPDATE loopscope_summaries SET active = active - 3 * 86400 WHERE thread_id = 'run-1'")
    assert cli("delete", "--older-than", "2.5", "--db", db).status == 0
    assert [row["thread_id"] for row in listed(db)] == ["run-2"]


def test_a_fault_is_stored_and_a_run_that_was_only_left_paused_has_none(db):
    case = agent(model=scripted([("multiply", {"a": 1, "b": 1})]))
    with Debugger(case, db) as debugger:
        debugger.start(ask("loops"))
        for _ in range(7):
            debugger.step()
        debugger.start(ask("paused"))
        debugger.step()
    assert [(row["status"], row["faulty"]) for row in listed(db)] == [("waiting", False), ("waiting", True)]
    looping = Shown(db, listed(db)[1]["thread_id"])
    assert [finding["code"] for finding in looping.summary["findings"]] == ["repeated_tool_call"]


HANGING = """
import sys, time
from langchain_core.tools import tool
from support.fake_model import ask, scripted
from support.small_graphs import agent
from loopscope import Debugger

@tool
def wait() -> str:
    "Waits."
    time.sleep(600)

debugger = Debugger(agent(model=scripted([("wait", {})]), tools=[wait]), sys.argv[1])
debugger.start(ask(), {"configurable": {"thread_id": "t"}})
debugger.run()
"""


def test_a_call_that_hangs_is_running_and_after_a_kill_is_cut_off(db):
    open_database(db).release()
    environment = {**os.environ, "PYTHONPATH": str(Path(__file__).parents[1])}
    with subprocess.Popen([sys.executable, "-c", HANGING, db], env=environment) as process:
        try:
            deadline = time.monotonic() + PATIENCE * 3
            while not (listed(db) and Shown(db).of("tool")) and time.monotonic() < deadline:
                time.sleep(0.05)
            live = Shown(db)
            assert (live.summary["status"], live.summary["faulty"]) == ("running", False)
            assert [(span["status"], span["seconds"]) for span in live.of("tool")] == [("running", None)]
            assert cli("delete", "t", "--db", db).status == 2
        finally:
            process.send_signal(signal.SIGKILL)
    while Shown(db).summary["status"] == "running" and time.monotonic() < deadline:
        time.sleep(0.05)  # Postgres learns of the kill a moment later
    assert [span["status"] for span in Shown(db).spans if span["kind"] in ("turn", "tool")] == ["cut_off"] * 2
    with Debugger(
        agent(model=scripted("Done"), tools=[tool("wait", description="Waits.")(lambda: "")]), db
    ) as debugger:
        stop = debugger.open("t")
        debugger._run.do(NameBranch(stop.checkpoint_id, "it takes the lock"))
        assert [row["status"] for row in listed(db, "--faulty")] == ["cut_off"]
        assert debugger.run().reason == "finished"
    after = Shown(db)
    assert [turn["status"] for turn in after.of("turn")] == ["cut_off", "ok"]
    assert (after.summary["status"], after.summary["faulty"], after.summary["turns"]) == ("ok", True, 1)


def test_a_key_that_is_stored_as_deltas_is_read_without_its_graph(db):
    case = CASES["unusual_channels"]([])
    history = read(db, run(db, case.graph, case.input))
    assert history.snapshot(history.head()).values["deltas"] == ["d", "d", "d"]


def test_a_reader_with_nothing_new_asks_once_and_is_given_no_rows(db, monkeypatch):
    history = History(database := open_database(db, read_only=False), run(db, writing(5), ask()))
    history.refresh()
    answers, query = [], database.query
    monkeypatch.setattr(database, "query", lambda *given: answers.append(query(*given)) or answers[-1])
    history.refresh()
    assert answers == [[]]


def test_own_runs_are_listed_and_shown_without_importing_langgraph(tmp_path):
    run(db := tmp_path / "runs.sqlite", delegating(), ask())
    script = (
        "import sys; from loopscope.cli import main; db = sys.argv[1]\n"
        "for words in ('inspect --search 42', 'show last', 'show last --span 3', 'delete last'):\n"
        "    assert main([*words.split(), '--db', db]) == 0\n"
        "assert not {'langgraph', 'langchain_core', 'pydantic'} & sys.modules.keys()"
    )
    subprocess.run([sys.executable, "-c", script, db], check=True, capture_output=True)


def test_a_span_is_cut_unless_it_is_asked_for_in_full(tmp_path):
    run(db := tmp_path / "runs.sqlite", agent(), ask(text := noise(9000)))
    id = Shown(db).of("model")[0]["id"]
    cut, whole = (cli("show", "last", "--db", db, "--span", id, *more).out for more in ((), ("--full",)))
    assert (text in cut, "7,000 characters cut" in cut, text in whole) == (False, True, True)
    assert "has no span '999'" in cli("show", "last", "--db", db, "--span", "999").err


def test_steps_as_text_name_each_sub_agent_and_show_removed_messages(tmp_path):
    run(db := tmp_path / "runs.sqlite", delegating(), ask())
    assert "step 1  tools (expert) > agent" in cli("inspect", db, "--thread", "last").out
    trim = lambda state: {"messages": RemoveMessage(state["messages"][0].id)}  # noqa: E731
    run(db, wired("START>trim", MessagesState, trim=trim).compile(), {"messages": ["Old", "New"]})
    assert "  removed human: Old\n" in cli("inspect", db, "--thread", "last").out


@pytest.mark.parametrize("words", [("inspect",), ("show", "last"), ("delete", "last")])
def test_with_no_runs_yet_nothing_is_created(words, home):
    done = cli(*words)
    assert (done.status, done.out, list(home.iterdir())) == (0 if words == ("inspect",) else 2, "", [])


@pytest.mark.slow
def test_a_key_that_a_stepped_run_holds_is_hidden_by_a_process_that_never_knew_it(tmp_path):
    key, db = "ZZ" + noise(12).encode().hex(), tmp_path / "runs.sqlite"

    def quote(state, config):
        return {"messages": [f"{noise(7990)} Call the CRM with {config['configurable']['access_token']}"]}

    with Debugger(
        StateGraph(MessagesState).add_node(quote).add_edge(START, "quote").compile(), db
    ) as debugger:
        debugger.start(ask(), {"configurable": {"access_token": key}})
        debugger.run()
    said = ""
    for words in (
        ["show", "last", "--span", "2", "--full"],
        ["record", "last", "-o", "run.json"],
        ["record", "last", "-o", "out.sqlite"],
    ):
        command = [sys.executable, "-m", "loopscope", *words, "--db", db]
        said += subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True).stdout
    assert "Call the CRM with ***" in said
    assert key.encode() not in (tmp_path / "run.json").read_bytes() + (tmp_path / "out.sqlite").read_bytes()


def test_a_send_is_exported_with_its_messages(tmp_path):
    builder = StateGraph(MessagesState).add_node("a", lambda _: {}).add_node("b", lambda _: {})
    builder.add_edge(START, "a").add_conditional_edges("a", lambda state: Send("b", state), ["b"])
    with Debugger(builder.compile(), db := tmp_path / "runs.sqlite") as debugger:
        debugger.start(ask("Hello"), config := {"configurable": {"thread_id": "t"}})
        debugger.step()
    assert cli("record", "t", "--db", db, "-o", tmp_path / "out.sqlite").status == 0
    with SqliteSaver.from_conn_string(str(tmp_path / "out.sqlite")) as saver:
        [send] = saver.get(config)["channel_values"]["__pregel_tasks"]
    assert [message.text for message in send.arg["messages"]] == ["Hello"]


def test_a_text_with_too_many_trigrams_for_one_entry_of_the_index_is_stored_and_found(db):
    text = "".join(map(chr, random.Random(0).choices(range(0x4E00, 0x5E00), k=150_000)))

    @tool
    def fetch() -> dict:
        """A number beyond 64 bits keeps its value in one part."""
        return {"id": 2**70, "text": text}

    def node(state):
        fetch.invoke({})

    id = run(db, StateGraph(MessagesState).add_node(node).add_edge(START, "node").compile(), ask())
    assert (found(db, text[500:510]), found(db, text[510:500:-1])) == ([id], [])


def test_looking_at_a_dead_owners_lock_does_not_pass_for_an_owner(tmp_path):
    first, second = (open_database(tmp_path / "runs.sqlite") for _ in range(2))
    unlock = first.try_lock("t")
    [file] = tmp_path.glob("*-locks/*")
    unlock()
    file.touch()  # as a kill leaves it
    with ThreadPoolExecutor(2) as pool:
        assert not any(pool.map(lambda one: any(one.is_locked("t") for _ in range(100)), (first, second)))


def test_a_value_that_is_missing_is_said_to_be(tmp_path):
    run(db := tmp_path / "runs.sqlite", agent(), ask())
    execute(str(db), "DELETE FROM loopscope_parts WHERE id % 2")
    assert "A value of this run is missing" in cli("show", "last", "--db", db).err


def test_a_limit_of_any_size_is_taken_and_a_filter_is_not_dropped_beside_a_thread(tmp_path):
    run(db := tmp_path / "runs.sqlite", agent(), ask())
    assert len(listed(db, "--limit", "9" * 30)) == 1
    assert "Use one or the other" in cli("inspect", db, "--thread", "last", "--faulty").err
