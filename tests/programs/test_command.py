"""`loopscope exec --no-page`: what the command gets, and which of its processes are seen."""

import json
import os
import pty
import signal
import subprocess
import sys

import pytest
from support.programs import EXEC, GRAPH, finish, recorded, stored_runs
from support.running import cli, write_files
from support.runtimes import venv_of
from support.stored import everything_in

from loopscope.history.status import status_of
from loopscope.model.journal import Output
from loopscope.sessions.registry import Registry
from loopscope.sessions.session import Preferences
from loopscope.sessions.share import run_data
from loopscope.sources.origin import origin_of
from loopscope.sources.own_runs import OwnRuns

pytestmark = pytest.mark.usefixtures("project")
PYTHON = sys.executable


def names(db):
    return sorted(run.name for run, _ in stored_runs(db))


@pytest.mark.slow
def test_it_keeps_the_programs_streams_status_and_sitecustomize_and_imports_nothing_else(tmp_path):
    script = """
        import json, sys, sitecustomize
        print(json.dumps([sys.stdin.read(), sitecustomize.MINE, sys.argv[1:], sys.path, sorted(sys.modules)]))
        sys.exit(7)
    """
    write_files(tmp_path, {"own/sitecustomize.py": "MINE = 1", "main.py": script})
    words = [venv_of("oldest") / "bin" / "python", "main.py", "--db", "--", "-x"]
    options = {"input": "typed", "env": {**os.environ, "PYTHONPATH": "own"}}
    alone, attached = finish(words, **options), recorded("runs.sqlite", *words, **options)
    assert (attached.returncode, attached.stdout) == (7, alone.stdout)
    assert attached.stderr.startswith("loopscope: No call was recorded.")


@pytest.mark.slow
def test_child_processes_are_seen_however_they_are_started(tmp_path, db):
    script = """
        import multiprocessing, os, subprocess, sys
        from agent import graph
        def call(n):
            return graph.invoke({"n": n})["n"]
        if __name__ == "__main__":
            call(1)
            for n, method in ((2, "fork"), (3, "spawn")):
                with multiprocessing.get_context(method).Pool(1) as pool:
                    print(pool.apply(call, [n]))
            subprocess.run([sys.executable, "-c", "import main; main.call(4)"])
            call(5)
    """
    write_files(tmp_path, {"agent.py": GRAPH, "main.py": script})
    done = recorded(db, "sh", "-c", f"{venv_of('oldest')}/bin/python main.py")
    assert done.stdout.split() == ["6", "7"]
    assert done.stderr.splitlines()[-1].startswith("loopscope: 5 runs stored in ")
    assert names(db) == [f'{{"n": {n}}}' for n in range(1, 6)]
    for run, history in stored_runs(db):
        assert status_of(history, history.head()).reason == "finished"
        assert history.snapshot(history.head()).values["n"] == json.loads(run.name)["n"] + 4
        assert origin_of(run).reference == f"{tmp_path}/agent.py:graph"


@pytest.mark.slow
def test_a_notebooks_kernel_and_pytest_are_seen_and_keep_their_own_output(tmp_path):
    talking = GRAPH.replace("with open(", "print('in', name)\n            with open(")
    notebook = """
        from jupyter_client.manager import start_new_kernel
        manager, kernel = start_new_kernel()
        said = []
        kernel.execute_interactive(
            "from agent import graph; await graph.ainvoke({'n': 1})",
            output_hook=lambda message: said.append(message["content"].get("text", "")),
        )
        manager.shutdown_kernel()
        assert "".join(said).split() == "in first in x in y in last".split(), said
    """
    test = """
        import logging
        from agent import graph
        from loopscope import Debugger
        def test_it(capsys):
            graph.invoke({"n": 2})
            assert capsys.readouterr().out.startswith("in first")
            with Debugger(graph) as debugger:
                debugger.start({"n": 3})
                assert debugger.run().reason == "finished"
    """
    write_files(tmp_path, {"agent.py": talking, "notebook.py": notebook, "test_it.py": test})
    done = recorded("runs.sqlite", "sh", "-c", f"{PYTHON} notebook.py && {PYTHON} -m pytest -q")
    assert done.returncode == 0, done.stdout + done.stderr
    assert names("runs.sqlite") == ['{"n": 1}', '{"n": 2}']
    for _, history in stored_runs("runs.sqlite"):
        said = [(one.node, one.text) for one in history.journal.records if isinstance(one, Output)]
        assert said == [(name, f"in {name}") for name in ("first", "x", "y", "last")]


COUNTING = """
    import signal, time
    got = []
    signal.signal(signal.SIGINT, lambda *_: got.append(1))
    print("ready", flush=True)
    while not got:
        time.sleep(0.01)
    time.sleep(0.3)
    print("interrupted", len(got), flush=True)
    time.sleep(60)
"""


@pytest.mark.matrix
@pytest.mark.parametrize("send", [os.kill, os.killpg])
def test_a_signal_reaches_the_program_once_and_its_death_is_ours(send, tmp_path):
    write_files(tmp_path, {"main.py": COUNTING})
    words = [*EXEC, "--no-page", "--", PYTHON, "main.py"]
    with subprocess.Popen(words, stdout=subprocess.PIPE, text=True, start_new_session=True) as process:
        assert process.stdout.readline() == "ready\n"
        send(process.pid, signal.SIGINT)
        assert process.stdout.readline() == "interrupted 1\n"
        send(process.pid, signal.SIGTERM)
    assert process.returncode == -signal.SIGTERM


def test_in_a_terminal_the_program_reads_it_and_gets_ctrl_c_once(tmp_path):
    write_files(
        tmp_path, {"main.py": "\n    print(input('name? ').upper())" + COUNTING.replace("(60)", "(0)")}
    )
    ours, theirs = pty.openpty()
    words = ["setsid", "--ctty", "--wait", *EXEC, "--no-page", "--", PYTHON, "main.py"]
    with subprocess.Popen(words, stdin=theirs, stdout=theirs, stderr=theirs) as process:
        os.close(theirs)
        shown = b""
        for awaited, typed in ((b"name? ", b"ann\n"), (b"ready", b"\x03"), (b"No call", b"")):
            while awaited not in shown:
                shown += os.read(ours, 1000)
            os.write(ours, typed)
    os.close(ours)
    assert (process.returncode, b"ANN" in shown, b"interrupted 1" in shown) == (0, True, True)


def test_the_steps_before_a_crash_are_kept(tmp_path):
    crashing = GRAPH.replace("with open(", "name == 'x' and __import__('os').abort()\n            with open(")
    write_files(tmp_path, {"agent.py": crashing})
    done = recorded("runs.sqlite", PYTHON, "-c", "from agent import graph; graph.invoke({'n': 1})")
    [(run, history)] = stored_runs("runs.sqlite")
    assert done.returncode == -signal.SIGABRT
    assert history.next(history.head()) == ("sub",)
    assert origin_of(run).unfinished.startswith("The process ended")
    registry = Registry(OwnRuns(tmp_path / "runs.sqlite"))
    assert run_data(registry.open(run.thread_id, Preferences()))["notice"] == origin_of(run).unfinished
    registry.close_all()


@pytest.mark.slow
def test_a_rush_of_steps_that_ends_in_a_crash_is_kept(tmp_path):
    script = """
        import os
        from langgraph.graph import START, StateGraph
        builder = StateGraph(int).add_node("count", lambda n: n + 1).add_node("crash", lambda n: os.abort())
        builder.add_edge(START, "count")
        builder.add_conditional_edges("count", lambda n: "count" if n < 300 else "crash")
        builder.compile().invoke(0, {"recursion_limit": 400})
    """
    write_files(tmp_path, {"main.py": script})
    assert recorded("runs.sqlite", PYTHON, "main.py").returncode == -signal.SIGABRT
    [(_, history)] = stored_runs("runs.sqlite")
    assert [step.number for step in history.branch(history.head())] == list(range(-1, 301))
    assert history.next(history.head()) == ("crash",)


@pytest.mark.slow
@pytest.mark.matrix
@pytest.mark.parametrize(
    ("limit", "size", "kept"),
    [("LOOPSCOPE_MAX_RUNS", 1, range(2, 3)), ("LOOPSCOPE_MAX_MEGABYTES", 10**5, range(1, 9))],
)
def test_past_a_limit_it_stops_recording_and_says_so(limit, size, kept, tmp_path):
    write_files(tmp_path, {"agent.py": GRAPH})
    call = f"graph.invoke({{'n': 0, 'log': [os.urandom({size} * 4).hex()]}})"
    # Bytes are counted for each batch, and the pause ends one.
    code = "import os, time; from agent import graph\n"
    code += f"print(sum(time.sleep(0.2) or {call}['n'] for _ in range(9)))"
    done = recorded("runs.sqlite", PYTHON, "-c", code, env={**os.environ, limit: "2"})
    assert (done.returncode, done.stdout) == (0, "36\n")
    assert done.stderr.count("loopscope: Recording has stopped. The limit of 2 ") == 1
    assert len(stored_runs("runs.sqlite")) in kept


def test_no_key_is_stored(tmp_path):
    script = """
        import os
        from typing import TypedDict
        from langgraph.graph import START, StateGraph
        class State(TypedDict):
            n: int
        def node(state, config):
            password = "written-in-the-s0urce"
            print("using", os.environ["SHOP_API_KEY"], config["configurable"]["access_token"])
            raise ValueError("refused " + os.environ["SHOP_API_KEY"], len(dict(token="in-the-s0urce")))
        graph = StateGraph(State).add_node(node).add_edge(START, "node").compile()
        config = {"configurable": {"access_token": "from-the-config-0123456789", "id": 7}}
        graph.invoke({"n": [1, os.environ["SHOP_API_KEY"]]}, config)
    """
    write_files(tmp_path, {"main.py": script})
    done = recorded("runs.sqlite", PYTHON, "main.py", env={**os.environ, "SHOP_API_KEY": "from-the-env-0123"})
    stored = everything_in(tmp_path)
    assert done.stdout == "using from-the-env-0123 from-the-config-0123456789\n"
    assert b"using *** ***" in stored and b"refused ***" in stored
    assert b"password = " in stored
    assert [key for key in (b"from-the-env", b"from-the-config", b"s0urce") if key in stored] == []
    [(run, _)] = stored_runs("runs.sqlite")
    assert (run.config["configurable"], run.withheld) == ({"id": 7}, ("access_token",))


@pytest.mark.parametrize(
    ("words", "variable", "said"),
    [
        ([], "", "Name the command to run"),
        (["--pause", "--no-page", "--", "true"], "", "nothing could let a paused run go on"),
        (["--no-page", "--", "no-such-program"], "", "no-such-program cannot be run"),
        (["--no-page", "--db", "mysql://host/db", "--", "true"], "", "neither a SQLite path"),
        (["--no-page", "--", "true"], "1e3", "LOOPSCOPE_MAX_RUNS must be a whole number"),
    ],
)
def test_bad_usage_is_refused_before_anything_runs(words, variable, said, monkeypatch):
    monkeypatch.setenv("LOOPSCOPE_MAX_RUNS", variable)
    result = cli("exec", *words)
    assert (result.status, result.out) == (2, "")
    assert said in result.err


@pytest.mark.slow
def test_a_file_that_stood_in_for_stdout_is_closed_when_it_is_dropped(tmp_path):
    code = "sys.stdout = open('f', 'w'); graph.invoke({'n': 0}); print('kept'); sys.stdout = sys.__stdout__"
    write_files(tmp_path, {"agent.py": GRAPH})
    done = recorded(
        "runs.sqlite", PYTHON, "-c", f"import sys; from agent import graph; {code}; print(*open('f'))"
    )
    assert done.stdout == "kept\n\n"


def test_a_signal_that_lands_on_another_thread_is_passed_on_too():
    source = """if True:
        import os, signal, sys, threading
        from loopscope.programs.command import Command

        threading.Timer(0.3, lambda: signal.pthread_kill(threading.get_ident(), signal.SIGTERM)).start()
        sys.exit(-Command(["sleep", "20"], os.environ, lambda: None).run())
    """
    assert subprocess.run([sys.executable, "-c", source]).returncode == signal.SIGTERM
