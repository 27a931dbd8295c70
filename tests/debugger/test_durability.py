import os
import subprocess
import sys
import threading
from pathlib import Path

import pytest
from langgraph.checkpoint.sqlite import SqliteSaver
from support.fake_model import FakeModel, ask
from support.foreign import execute, is_postgres
from support.small_graphs import PATIENCE, agent, chain, nested, run_to, texts, wired
from support.stored import everything_in

from loopscope import Debugger, LoopscopeError
from loopscope.cli import main

TESTS = Path(__file__).parents[1]
LOCKS = (
    "SELECT 1 FROM pg_locks JOIN pg_database ON database = pg_database.oid"
    " WHERE locktype = 'advisory' AND datname = current_database()"
)
PAUSED_INSIDE = """
import sys
from loopscope import Debugger
from support.small_graphs import nested, run_to
d = Debugger(nested(None, sys.argv[2] == "async"), sys.argv[1])
d.start({"value": 1}, {"configurable": {"thread_id": "t"}})
print(run_to(d, "y").checkpoint_id, flush=True)
sys.stdin.read()
"""


def paused_process(db, driver="sync"):
    return subprocess.Popen(
        [sys.executable, "-c", PAUSED_INSIDE, db, driver],
        env={**os.environ, "PYTHONPATH": str(TESTS)},
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
    )


def test_after_kill_9_the_shown_step_is_there_and_the_run_goes_on(db):
    effects = []
    with paused_process(db) as process, Debugger(nested(effects), db) as d:
        shown = process.stdout.readline().strip()
        d.open("t")
        with pytest.raises(LoopscopeError, match="Another Loopscope is driving"):
            d.step()
        process.kill()
        process.wait()
        assert d.goto(shown).values == {"value": 1, "inner": ["x"]}
        while is_postgres(db) and execute(db, LOCKS):
            pass  # the server takes a moment to notice that its client is gone
        assert (d.run().values, effects) == ({"log": ["a", "b"], "value": 2}, ["b"])


@pytest.mark.parametrize("driver", ["sync", "async"])
def test_a_program_that_never_closes_its_debugger_still_exits(tmp_path, driver):
    with paused_process(str(tmp_path / "runs.sqlite"), driver) as process:
        output, _ = process.communicate(timeout=PATIENCE)
        assert (process.returncode, bool(output)) == (0, True)


def test_any_langgraph_program_can_read_and_continue_a_run(tmp_path):
    with Debugger(agent(), tmp_path / "runs.sqlite") as d:
        d.start(ask())
        reply = d.step().values["messages"][-1]
        stop = d.edit_message(reply.id, tool_args={reply.tool_calls[0]["id"]: {"a": 2, "b": 3}})
    assert (
        main(["record", "last", "--db", str(tmp_path / "runs.sqlite"), "-o", str(tmp_path / "out.sqlite")])
        == 0
    )
    with SqliteSaver.from_conn_string(str(tmp_path / "out.sqlite")) as saver:
        graph, config = agent(checkpointer=saver), {"configurable": {"thread_id": stop.thread_id}}
        assert len(list(graph.get_state_history(config))) == 4
        assert graph.invoke(None, config)["messages"][-1].text == "It is 6"


def test_a_second_driver_takes_over_only_when_the_first_lets_go(db):
    with Debugger(chain(), db) as first, Debugger(chain(), db) as second:
        thread_id = first.start({"log": []}).thread_id
        second.open(thread_id)
        with pytest.raises(LoopscopeError, match="Another Loopscope is driving"):
            second.step()
        first.close()
        assert second.step().values == {"log": ["a"]}
        second.close()
        assert first.run().values == {"log": ["a", "b", "c"]}


def test_config_and_context_come_back_with_a_stored_run(db):
    def node(state, config, runtime):
        return {"log": [config["configurable"]["tone"], runtime.context["user"]]}

    graph = wired("START>a", a=node).compile()
    with Debugger(graph, db) as d:
        thread_id = d.start({"log": []}, {"configurable": {"tone": "dry"}}, {"user": "ada"}).thread_id
    with Debugger(graph, db) as d:
        d.open(thread_id)
        assert d.run().values == {"log": ["dry", "ada"]}


def test_what_was_not_stored_is_named_and_can_be_supplied_again(db):
    graph = wired("START>a", a=lambda state, runtime: {"log": sorted(runtime.context)}).compile()
    context = {"user": "ada", "api_key": "sk-secret", "client": object()}
    with Debugger(graph, db) as d:
        thread_id = d.start({"log": []}, context=context).thread_id
        assert "Not stored with this run: client, api_key" in d.open(thread_id).note
        d.open(thread_id, context=context)
        assert d.run().values == {"log": ["api_key", "client", "user"]}


def test_a_further_turn_on_a_stored_run_keeps_its_context(db):
    graph = wired("START>a", a=lambda state, runtime: {"log": [runtime.context["user"]]}).compile()
    with Debugger(graph, db) as d:
        thread = {"configurable": {"thread_id": d.start({"log": []}, context={"user": "ada"}).thread_id}}
        d.run()
        d.start({"log": []}, thread, {"user": "bob"})
        d.open(thread["configurable"]["thread_id"])
        assert d.run().values == {"log": ["ada", "bob"]}


@pytest.mark.parametrize("is_async", [False, True])
def test_closing_frees_threads_and_files_and_the_run_can_still_go_on(tmp_path, is_async):
    before = set(threading.enumerate())
    d = Debugger(nested(None, is_async), tmp_path / "runs.sqlite")
    d.start({"value": 1})
    run_to(d, "y")
    d.close()
    started = [thread for thread in set(threading.enumerate()) - before if thread.name != "loopscope-loop"]
    for thread in started:
        thread.join(PATIENCE)
    assert [thread for thread in started if thread.is_alive()] == []
    # SQLite removes its WAL file when the last connection closes.
    assert [path.name for path in tmp_path.rglob("*") if path.is_file()] == ["runs.sqlite"]
    with d:
        assert d.run().values["value"] == 2


def test_keys_are_never_stored(tmp_path, monkeypatch):
    secrets = ["sk-from-environment", "sk-from-config", "sk-from-metadata", "sk-from-context", "url-password"]
    monkeypatch.setenv("OPENAI_API_KEY", secrets[0])

    def refuse(messages):
        raise PermissionError(f"Incorrect API key provided: {os.environ['OPENAI_API_KEY']}")

    config = {
        "configurable": {"api_key": secrets[1], "dsn": f"postgresql://me:{secrets[4]}@db/x", "tone": "dry"},
        "metadata": {"auth_token": secrets[2]},
    }
    with Debugger(agent("v2", FakeModel(respond=refuse)), tmp_path / "runs.sqlite") as d:
        stop = d.start(ask(), config, {"password": secrets[3]})
        assert texts(d.edit_message(stop.values["messages"][0].id, "edited")) == ["edited"]
        assert isinstance(d.run().error, PermissionError)
    stored = everything_in(tmp_path)
    assert b"dry" in stored
    assert [secret for secret in secrets if secret.encode() in stored] == []
