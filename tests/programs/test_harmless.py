"""Whatever becomes of Loopscope, the program goes on, and what is not recorded is said with its reason."""

import json
import os
import re
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import langgraph.pregel
import pytest
from support.programs import EXEC, GRAPH, ROOT, recorded, stored_runs
from support.running import cli
from support.runtimes import venv_of

from loopscope.history.status import position_of, status_of
from loopscope.sources.origin import GIVEN_UP, origin_of

PYTHON = sys.executable
CALL = "from agent import graph; print(graph.invoke({'n': 0})['n'])"

# It notes each use of the disk and each wait that a frame of Loopscope's makes on the event loop.
ON_A_LOOP = """
    import asyncio, logging, os, re, sys, threading, traceback
    from typing import TypedDict
    from langchain_core.language_models import FakeListChatModel
    from langgraph.checkpoint.memory import InMemorySaver
    from langgraph.graph import START, StateGraph
    from langgraph.types import interrupt

    PACKAGES, blocked = "/(loopscope|lang[a-z_]+)/", set()

    def note(what):
        if asyncio._get_running_loop():
            frames = [frame.f_code for frame, _ in traceback.walk_stack(None)]
            starts_a_thread = any(code.co_name in ("start", "_adjust_thread_count") for code in frames)
            callers = [code for code in frames if re.search(PACKAGES, code.co_filename)]
            if callers and "/loopscope/" in (caller := callers[0]).co_filename and not starts_a_thread:
                blocked.add(f"{what} in {caller.co_name}")

    def watch(owner, name):
        plain = getattr(owner, name)
        setattr(owner, name, lambda *given, **named: note(name) or plain(*given, **named))

    for owner, name in ((os, "getcwd"), (os, "stat"), (threading.Condition, "wait")):
        watch(owner, name)
    sys.addaudithook(lambda event, _: event in ("open", "import", "socket.connect") and note(event))

    class State(TypedDict):
        do: str

    async def work(state):
        print("working")
        try:
            1 / 0
        except ZeroDivisionError:
            logging.getLogger("quiet").exception("Caught")
        await FakeListChatModel(responses=["Hello"]).ainvoke("Hi")
        return {"do": interrupt("Sure?") if state["do"] == "ask" else {"end": "ended"}[state["do"]]}

    async def main():
        graph = StateGraph(State).add_node(work).add_edge(START, "work").compile(InMemorySaver())
        for do in ("end", "ask", "fail"):
            try:
                await graph.ainvoke({"do": do}, {"configurable": {"thread_id": do}})
            except KeyError:
                pass

    logging.getLogger("quiet").addHandler(logging.NullHandler())
    asyncio.run(main())
    print(sorted(blocked))
"""


def ends(db):
    return [
        (status_of(one, position_of(one)).reason, origin_of(run).unfinished) for run, one in stored_runs(db)
    ]


@pytest.mark.slow
def test_nothing_of_ours_blocks_an_event_loop(project):
    project({"main.py": ON_A_LOOP})
    done = recorded("runs.sqlite", PYTHON, "main.py")
    assert done.stdout.splitlines()[-1] == "[]", done.stderr
    assert ends("runs.sqlite") == [("finished", ""), ("interrupt", ""), ("error", "")]
    failed = stored_runs("runs.sqlite")[-1][1]
    frame = status_of(failed, failed.head()).failure.frames[-1]
    assert (frame["file"], "interrupt(" in frame["code"]) == ("main.py", True)
    assert frame["locals"] == {"state": "{'do': 'fail'}"}


STREAMED = """
    import asyncio
    from typing import TypedDict
    from langgraph.checkpoint.memory import InMemorySaver
    from langgraph.graph import START, StateGraph
    from langgraph.types import interrupt

    class State(TypedDict):
        n: int

    def graph_of(node, saver=None):
        builder = StateGraph(State).add_sequence([("first", lambda state: {}), ("asks", node)])
        return builder.add_edge(START, "first").compile(saver)

    def ask(state):
        return {"n": interrupt("How many?")}

    def respond(graph, until, **options):
        for chunk in graph.stream({"n": 0}, {"configurable": {"thread_id": "1"}}, **options):
            if until in str(chunk):
                return

    async def respond_async(graph, until, **options):
        async for chunk in graph.astream({"n": 0}, {"configurable": {"thread_id": "1"}}, **options):
            if until in str(chunk):
                break
        await asyncio.sleep(0.1)  # a server's loop goes on, and closes the stream

    for way in (respond, lambda *given, **options: asyncio.run(respond_async(*given, **options))):
        inside = graph_of(ask), {"subgraphs": True}
        for node, options in ((ask, {}), (ask, {"stream_mode": "values"}), inside):
            way(graph_of(node, InMemorySaver()), "__interrupt__", **options)
        way(graph_of(ask, InMemorySaver()), "first")
"""


@pytest.mark.slow
def test_a_streamed_response_that_returns_on_a_question_is_waiting(project):
    project({"main.py": STREAMED})
    assert "incomplete" not in recorded("runs.sqlite", PYTHON, "main.py").stderr
    assert ends("runs.sqlite") == [*[("interrupt", "")] * 3, ("step", GIVEN_UP)] * 2


@pytest.mark.slow
def test_a_launcher_with_a_sitecustomize_of_its_own_is_recorded(project):
    project({"agent.py": GRAPH, "main.py": CALL})
    done = recorded("runs.sqlite", Path(PYTHON).with_name("opentelemetry-instrument"), PYTHON, "main.py")
    assert (done.stdout, ends("runs.sqlite")) == ("4\n", [("finished", "")])


@pytest.mark.matrix
@pytest.mark.parametrize(
    ("words", "reason"),
    [
        (["true"], "Loopscope saw no Python process start. It cannot see one that is started with -I"),
        ([PYTHON, "-c", "pass"], "No Python process that Loopscope saw imported LangGraph."),
        ([PYTHON, "-c", "import agent"], "Your program imported LangGraph, and called no graph."),
    ],
)
def test_with_no_call_it_says_how_far_the_program_got(project, words, reason):
    project({"agent.py": GRAPH})
    assert recorded("runs.sqlite", *words).stderr.startswith(f"loopscope: No call was recorded. {reason}")


OFF = "Recording and pausing are off"
CHANGES = {
    "a renamed attribute": ([(r"\.checkpoint_metadata\b", ".step_metadata")], "neither recorded nor held", 0),
    "a new keyword": (
        [
            (r"(def _put_checkpoint\(self, metadata: \w+)\)", r"\1, *, final=False)"),
            (r'(_put_checkpoint\(\{"source": "loop"\})\)', r"\1, final=False)"),
        ],
        "",
        1,
    ),
    "a renamed method": ([(r"\b_first\b", "_begin")], OFF, 0),
    "a renamed class": ([(r"\bSyncPregelLoop\b", "BlockingLoop")], OFF, 0),
    "a renamed attribute of the graph": ([(r"\bloop\.specs\b|self\.specs\b", "self.kinds")], "neither", 0),
    "a renamed counter": ([(r"\bLazyAtomicCounter\b", "Tally")], "Findings about interrupt() are off", 1),
}


@pytest.mark.matrix
@pytest.mark.parametrize("change", CHANGES)
def test_a_private_change_in_langgraph_costs_an_ability_and_never_the_call(project, change):
    folder, (edits, said, runs) = project({"agent.py": GRAPH}), CHANGES[change]
    source, no_bytecode = Path(langgraph.pregel.__file__).parents[1], shutil.ignore_patterns("*.pyc")
    for file in shutil.copytree(source, folder / "later" / "langgraph", ignore=no_bytecode).rglob("*.py"):
        for old, new in edits:
            file.write_text(re.sub(old, new, file.read_text("utf-8")), "utf-8")
    done = recorded("runs.sqlite", PYTHON, "-c", CALL, env={**os.environ, "PYTHONPATH": "later"})
    assert (done.returncode, done.stdout, len(stored_runs("runs.sqlite"))) == (0, "4\n", runs)
    assert said in done.stderr and "Traceback" not in done.stderr
    assert ("newer than the releases that Loopscope was tested on" in done.stderr) == bool(said)
    assert runs or said in done.stderr.splitlines()[-1]


STALLED = """
    import os, sys
    from langgraph.graph import END, START, MessagesState, StateGraph
    from loopscope.runtime.attach import link

    link.PATIENCE_SECONDS = 0.5
    where, length = sys.argv[1], int(sys.argv[2])

    def wait(here):
        if here == where:
            print("ready", flush=True)
            sys.stdin.readline()

    def talk(state):
        wait(str(len(state["messages"])))
        return {"messages": [("ai", os.urandom(10_000).hex())]}

    wait("start")
    builder = StateGraph(MessagesState).add_node(talk).add_edge(START, "talk")
    builder.add_conditional_edges("talk", lambda state: END if len(state["messages"]) > length else "talk")
    builder.compile().invoke({"messages": ["Hi"]})
"""


def with_the_host_stopped(where, length):
    """Until the program has ended. Gives what was said."""
    words = [
        *EXEC,
        "--no-page",
        "--db",
        "runs.sqlite",
        "--",
        "sh",
        "-c",
        f"{PYTHON} main.py {where} {length}; echo",
    ]
    pipe = subprocess.PIPE
    with subprocess.Popen(
        words, stdin=pipe, stdout=pipe, stderr=pipe, text=True, start_new_session=True
    ) as host:
        assert host.stdout.readline() == "ready\n"
        host.send_signal(signal.SIGSTOP)
        try:
            print(file=host.stdin, flush=True)
            assert host.stdout.readline() == "\n"
        finally:
            host.send_signal(signal.SIGCONT)
        return host.communicate()[1]


@pytest.mark.slow
def test_a_program_does_not_wait_for_a_stopped_host_which_later_stores_its_run(project):
    project({"main.py": STALLED})
    assert with_the_host_stopped("start", 2) == "loopscope: 1 run stored in runs.sqlite.\n"
    assert ends("runs.sqlite") == [("finished", "")]


@pytest.mark.slow
def test_a_run_that_lost_steps_says_so_everywhere(project):
    project({"main.py": STALLED})
    said = with_the_host_stopped("5", 60)
    assert "Loopscope is not answering" in said
    assert said.endswith("1 run stored in runs.sqlite. 1 of them is incomplete.\n")
    row = json.loads(cli("inspect", "runs.sqlite", "--json").out)
    assert "the run is incomplete" in row["incomplete"]
    assert row["incomplete"] in cli("inspect", "runs.sqlite", "--thread", row["thread_id"]).out
    assert "is incomplete" in cli("record", row["thread_id"], "--db", "runs.sqlite", "-o", "run.json").err


@pytest.mark.slow
def test_a_pool_of_interpreters_works_in_a_node(project):
    script = """
        from concurrent.futures import InterpreterPoolExecutor
        from langgraph.graph import START, MessagesState, StateGraph
        def node(state):
            with InterpreterPoolExecutor(1) as pool:
                print(pool.submit(pow, 2, 5).result(), *pool.map(abs, [-1, -2]))
        StateGraph(MessagesState).add_node(node).add_edge(START, "node").compile().invoke({"messages": []})
    """
    project({"main.py": script})
    done = recorded("runs.sqlite", venv_of("newest") / "bin" / "python", "main.py")
    assert (done.stdout, ends("runs.sqlite")) == ("32 1 2\n", [("finished", "")])


PATCHED = """
    import inspect, sys
    from agent import graph
    graph.invoke({"n": 0})
    import pdb
    FAMILIES = ("BaseStore", "Embeddings", "BaseRetriever", "BaseLanguageModel")
    found = [one for module in list(sys.modules.values()) for one in list(vars(module).values())]
    for kind in {one for one in found if issubclass(type(one), type)}:
        for name, method in list(vars(kind).items()):
            is_ours = inspect.isfunction(method) and "/loopscope/" in method.__code__.co_filename
            if is_ours and not kind.__module__.startswith("loopscope"):
                base = [one for one in kind.__mro__ if one.__name__ in FAMILIES]
                print(base[0].__name__ if base else f"{kind.__name__}.{name}")
"""


@pytest.mark.slow
def test_the_docs_list_each_method_that_is_patched_in_a_program(project):
    project({"agent.py": GRAPH, "main.py": PATCHED})
    patched = recorded("runs.sqlite", PYTHON, "main.py").stdout.split()
    docs = (ROOT / "docs" / "attaching.md").read_text("utf-8")
    assert "ThreadPoolExecutor.submit" in patched
    assert [name for name in patched if f"`{name}`" not in docs] == []
