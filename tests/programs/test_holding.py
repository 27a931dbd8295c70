"""Holding and stepping a program's calls, through the page's protocol."""

import json
import subprocess
import sys
import textwrap
from contextlib import closing

import pytest
from support.programs import EXEC, GRAPH, notes, start_attached, stored_runs
from support.projects import eventually
from support.small_graphs import PATIENCE
from support.tab import Tab

from loopscope.programs.program import Program
from loopscope.sessions.registry import Registry
from loopscope.sessions.session import Preferences
from loopscope.sources.origin import origin_of
from loopscope.sources.own_runs import OwnRuns

# It runs each line of its stdin as code, and prints what that gives.
MAIN = """
    import asyncio, json, sys
    from concurrent.futures import ThreadPoolExecutor
    from langgraph.checkpoint.memory import InMemorySaver
    from langgraph.types import Command, interrupt
    from agent import *
    def on(thread): return {"configurable": {"thread_id": thread}}
    for line in sys.stdin:
        try:
            exec(json.loads(line))
        except Exception as error:
            result = repr(error)
        print(json.dumps(globals().pop("result", None)), flush=True)
"""


class Attached:
    def __init__(self, folder):
        self.said, self.db = [], folder / "runs.sqlite"
        self.program = Program(OwnRuns(self.db), pause=False, has_page=True, say=self.said.append)
        self.registry = Registry(self.program.runs, program=self.program)
        self.process = start_attached(self.program, sys.executable, "main.py")
        self.do("pass")

    def start(self, code):
        print(json.dumps(textwrap.dedent(code)), file=self.process.stdin, flush=True)

    def result(self):
        return json.loads(self.process.stdout.readline())

    def do(self, code):
        self.start(code)
        return self.result()

    def rows(self, count, *statuses):
        def found():
            rows = [row for row in self.program.catalog.listed() if row.status in statuses]
            return len(rows) == count and rows

        return eventually(found)

    def tab(self, status="paused"):
        row = eventually(lambda: [row for row in self.program.catalog.listed() if row.status == status])[0]
        return Tab(self.registry, self.registry.open(row.thread_id, Preferences()))

    def graph_tab(self, name="counter"):
        [graph] = eventually(lambda: [one for one in self.program.catalog.graphs() if one.label == name])
        return Tab(self.registry, self.registry.await_call(graph.key))

    def close(self):
        self.process.kill()
        self.process.communicate()
        self.registry.close_all()
        self.program.close()


@pytest.fixture
def attached(project, tmp_path, caplog):
    project({"agent.py": GRAPH, "main.py": MAIN})
    with closing(Attached(tmp_path)) as attached:
        yield attached
    assert [record.getMessage() for record in caplog.get_records("call")] == []


def where(tab):
    return (*tab.step["path"], *tab.step["next"])


@pytest.mark.parametrize("call", ["graph.invoke({'n': 0})", "asyncio.run(graph.ainvoke({'n': 0}))"])
def test_each_control_runs_only_what_it_says(attached, call, tmp_path):
    assert [graph.label for graph in eventually(attached.program.catalog.graphs)] == ["counter"]
    tab = attached.graph_tab()
    tab.break_at("before", "y", "sub")
    attached.program.set_pause(True)
    attached.start(f"result = {call}")
    tab.until(lambda: tab.state["paused"])
    assert (where(tab), notes(tmp_path)) == (("first",), [])
    for verb, place, ran in [
        ("step", ("sub",), 1),
        ("into", ("sub", "x"), 1),
        ("continue", ("sub", "y"), 2),
        ("step", ("sub",), 3),
        ("out", ("last",), 3),
    ]:
        tab.press(verb)
        assert (where(tab), len(notes(tmp_path))) == (place, ran)
    tab.home()
    tab.press("step")
    assert "never changed" in tab.move("rerun")["error"]
    assert "never changed" in tab.move("fork", change={"kind": "state", "key": "n", "text": "5"})["error"]
    assert (
        "moved on"
        in tab.follow({**tab.control("step"), "at": tab.state["place"]["at"], "revision": 0})["note"]
    )
    assert len(notes(tmp_path)) == 3
    tab.shown = None
    assert tab.press("continue")["reason"] == "finished"
    assert attached.result() == {"n": 4, "log": []}


@pytest.mark.slow
def test_fifty_paused_requests_fill_no_executor_and_each_is_its_own_run(attached):
    tab = attached.graph_tab()
    tab.send("breakpoint", kind="before", target="y", path=["sub"], when="n < 5000")
    attached.start("""
        async def main():
            asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor(2))
            calls = [asyncio.create_task(graph.ainvoke({"n": n * 100})) for n in range(50)]
            await asyncio.to_thread(sys.stdin.readline)
            print(json.dumps(await graph.ainvoke({"n": 9000})), flush=True)
            return [state["n"] for state in await asyncio.gather(*calls)]
        result = asyncio.run(main())
    """)
    attached.rows(50, "paused")
    assert attached.do("go on")["n"] == 9004
    tab.send("detach")
    assert attached.result() == [n * 100 + 4 for n in range(50)]
    attached.rows(51, "ended")
    assert [point["enabled"] for point in tab.state["breakpoints"]] == [False]
    for run, history in stored_runs(attached.db):
        counted = [history.snapshot(step).values["n"] for step in history.order if history.is_shown(step)]
        assert [n - json.loads(run.name)["n"] for n in counted] == [0, 1, 1, 2, 3, 3, 4]


def test_calls_are_turns_of_one_run_only_where_they_share_a_conversation(attached):
    attached.do("""
        kept = builder.compile(InMemorySaver(), name="counter")
        kept.invoke({"n": 0}, on("a"))
        kept.invoke({"n": 100}, on("b"))
        for n in (7, 8):
            kept.update_state(on("a"), {"n": n}, as_node="last")
        kept.invoke({"log": ["again"]}, on("a"))
        builder.compile(InMemorySaver(), name="counter").invoke({"n": 200}, on("a"))
        graph.invoke({"n": 300}, on("a"))
        graph.invoke({"n": 400}, on("a"))
    """)
    attached.rows(3, "ended")
    attached.rows(2, "faulty")  # the last two have a thread id that came before, and no checkpointer
    runs = stored_runs(attached.db)
    assert [origin_of(run).thread_id for run, _ in runs] == ["a", "b", "a", "a", "a"]
    history = runs[0][1]
    steps = [(step.source, history.snapshot(step).values.get("n")) for step in history.branch(history.head())]
    assert steps[4:7] == [("loop", 4), ("update", 8), ("input", 8)]
    assert steps[-1] == ("loop", 12)


def test_the_list_says_how_each_call_ended(attached):
    attached.do("""
        from langchain_core.messages import AIMessage
        from langgraph.graph import MessagesState
        def one(node, state=State):
            return StateGraph(state).add_node("only", node).add_edge(START, "only").compile(InMemorySaver())
        asking = one(lambda state: {"n": interrupt("How many?")})
        asking.invoke({"n": 1}, on("a"))
        calling = AIMessage("", tool_calls=[{"name": "search", "args": {}, "id": "1"}])
        one(lambda state: {"messages": [calling]}, MessagesState).invoke({"messages": ["hi"]}, on("b"))
        next(graph.stream({"n": 2}))
    """)
    assert "KeyError" in attached.do("graph.invoke({'log': []})")
    assert "EmptyInputError" in attached.do("graph.invoke(None)")
    attached.rows(5, "faulty", "waiting", "ended")
    details = [row.detail for row in reversed(attached.program.catalog.listed())]
    assert details == ["waits for an answer", "1 finding", "cut off", "failed", "failed"]
    assert "failed before its first step. EmptyInputError" in attached.tab("faulty").state["notice"]

    tab = attached.tab("waiting")
    assert "never changed" in tab.answer(0, "3")["error"]
    attached.program.set_pause(True)
    attached.start("result = asking.invoke(Command(resume=5), on('a'))")
    tab.until(lambda: tab.state["paused"])
    assert tab.press("step")["reason"] == "finished"
    assert attached.result()["n"] == 5
    assert tab.steps[tab.step["parent"]]["answers"]


@pytest.mark.slow
def test_pause_holds_a_call_that_runs_free_and_continue_has_no_cap(attached, tmp_path):
    attached.start("""
        import os, time
        def count(state):
            time.sleep(0 if os.path.exists("hurry") else 0.05)
            return {"n": state["n"] + 1}
        loop = StateGraph(State).add_node(count).add_edge(START, "count")
        loop.add_conditional_edges("count", lambda state: "count" if state["n"] < 700 else "__end__")
        result = loop.compile().invoke({"n": 0})["n"]
    """)
    row = attached.rows(1, "running")[0]
    tab = Tab(attached.registry, attached.registry.open(row.thread_id, Preferences()), settled=False)
    tab.send("pause")
    tab.until(lambda: tab.state["paused"])
    (tmp_path / "hurry").touch()
    tab.send("breakpoint", kind="after", target="count", when="n == 650")
    assert tab.press("continue")["reason"] == "breakpoint"
    assert tab.send("watch", steps=[tab.step["id"]], expressions=["n"])["value"] == [[{"value": "650"}]]
    tab.press("continue")
    assert attached.result() == 700


def test_a_call_that_the_program_cancels_runs_no_held_node(attached, tmp_path):
    attached.start("""
        outer = StateGraph(Inner).add_node("sync", lambda state: sub.invoke(state)).add_edge(START, "sync")
        outer = outer.compile(name="outer")
    """)
    attached.result()
    tab = attached.graph_tab("outer")
    tab.break_at("before", "y", "sync")
    attached.start("""
        async def main():
            call = asyncio.create_task(outer.ainvoke({"n": 0}))
            await asyncio.to_thread(sys.stdin.readline)
            call.cancel()
            await asyncio.wait([call])
            return call.cancelled()
        result = asyncio.run(main())
    """)
    tab.until(lambda: tab.state["paused"])
    assert attached.do("go on") is True
    tab.until(lambda: "cancelled this call" in tab.state["notice"])
    assert tab.press("step")["reason"] == "breakpoint"
    assert "no longer at this step" in tab.press("step")["note"]
    assert notes(tmp_path) == ["x"]


def test_a_full_disk_lets_every_paused_run_go(attached):
    attached.program.set_pause(True)
    attached.start("""
        inputs = [{"n": n, "log": []} for n in (0, 10)]
        result = [state["n"] for state in graph.batch(inputs)]
    """)
    attached.rows(2, "paused")
    database, tab = attached.program.runs.database, attached.tab()
    database.query(
        "CREATE TRIGGER fills AFTER INSERT ON loopscope_log"
        " BEGIN INSERT INTO filler VALUES (zeroblob(99999)); END"
    )
    database.query("CREATE TABLE filler (bytes)")
    database.query("PRAGMA max_page_count = 1")
    tab.press("step")
    assert attached.result() == [4, 14]
    assert "Free some disk space" in attached.program.stopped
    assert attached.do("result = graph.invoke({'n': 0})['n']") == 4
    assert [row.detail for row in attached.rows(2, "faulty")] == ["cut off", "cut off"]

    database.query("PRAGMA max_page_count = 1000000")
    attached.program.record_again()
    attached.start("graph.invoke({'n': 0})")
    assert where(attached.tab()) == ("first",)


@pytest.mark.slow
def test_a_paused_program_outlives_loopscope(project, tmp_path):
    code = "import signal; signal.signal(signal.SIGPIPE, signal.SIG_DFL)\n"
    code += "from agent import graph\nprint([graph.invoke({'n': n})['n'] for n in (0, 10)])"
    project({"agent.py": GRAPH, "main.py": code})
    words = [*EXEC, "--pause", "--no-browser", "--port", "0", "--", sys.executable, "main.py"]
    with subprocess.Popen(words, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        while "A run is paused" not in (line := process.stderr.readline()):
            assert line
        assert notes(tmp_path) == []
        process.kill()
        output, said = process.communicate(timeout=PATIENCE)
    assert output == "[4, 14]\n"
    assert (
        said == "loopscope: Loopscope has stopped. The program goes on unrecorded, and paused runs with it.\n"
    )


def test_a_graphs_breakpoints_hold_wherever_it_is_called_from_and_even_if_nothing_awaits_it(
    attached, tmp_path
):
    attached.do("""
        helper = StateGraph(Inner).add_node(*noting("secret")).add_edge(START, "secret")
        helper = helper.compile(name="helper")
        async def start(state, config):
            started.append(asyncio.create_task(config["configurable"]["graph"].ainvoke(state)))
            await asyncio.sleep(0.05)
        outer, started = StateGraph(Inner).add_node(start).add_edge(START, "start").compile(), []
        async def main():
            await outer.ainvoke({"n": 0}, {"configurable": {"graph": helper}})
            print(json.dumps("returned"), flush=True)
            return await started[0]
    """)
    attached.graph_tab("helper").break_at("before", "secret")
    assert attached.do("result = asyncio.run(main())") == "returned"
    assert [row.detail for row in attached.rows(1, "paused")] == ["paused before start › secret"]
    assert notes(tmp_path) == []
    attached.tab().press("continue")
    assert attached.result() == {"n": 1}
    attached.rows(1, "ended")


def test_when_the_program_times_a_paused_subgraph_out_the_run_is_held_at_its_next_step(attached, tmp_path):
    attached.do("""
        async def limited(state):
            call = asyncio.create_task(sub.ainvoke(state))
            await asyncio.to_thread(sys.stdin.readline)
            call.cancel()
        outer = StateGraph(Inner).add_sequence([limited, noting("after")]).add_edge(START, "limited")
        outer = outer.compile(name="outer")
    """)
    tab = attached.graph_tab("outer")
    tab.break_at("before", "x", "limited")
    attached.start("asyncio.run(outer.ainvoke({'n': 0}))")
    attached.rows(1, "paused")
    attached.start("time is up")
    eventually(lambda: attached.program.catalog.listed()[0].detail == "paused before after")
    assert notes(tmp_path) == []


def test_a_node_that_an_enum_names_takes_a_breakpoint(attached):
    attached.do("""
        import enum
        Node = enum.Enum("Node", {"A": "a", "B": "b"}, type=str)
        named = StateGraph(Inner).add_node(Node.A, lambda state: {}).add_node(Node.B, lambda state: {})
        named.add_edge(START, Node.A).add_conditional_edges(Node.A, lambda state: "on", {"on": Node.B})
        named = named.compile(name="named")
    """)
    tab = attached.graph_tab("named")
    tab.break_at("before", "Node.B")
    attached.start("named.invoke({'n': 0})")
    assert [row.detail for row in attached.rows(1, "paused")] == ["paused before Node.B"]


def test_attach_leaves_the_pause_of_exec_on(attached):
    attached.program.set_pause(True)
    attached.start("import loopscope\nwith loopscope.attach(): pass\ngraph.invoke({'n': 0})")
    assert where(attached.tab()) == ("first",)


@pytest.mark.parametrize("call", ["outer.ainvoke({'n': n})", "asyncio.to_thread(graph.invoke, {'n': n})"])
def test_graphs_that_are_paused_on_an_executors_threads_leave_it_room_for_other_work(attached, call):
    attached.do("""
        from langgraph.graph import StateGraph
        outer = StateGraph(dict).add_node("call", lambda state: globals()["graph"].invoke(state))
        outer = outer.set_entry_point("call").compile()
    """)
    attached.graph_tab().break_at("before", "last")
    attached.start(f"""
        async def main():
            loop = asyncio.get_running_loop()
            await asyncio.to_thread(int)
            executor = loop._default_executor
            executor._max_workers = 2
            calls = [asyncio.create_task({call}) for n in (0, 100, 200, 300, 400)]
            await asyncio.sleep(0)
            await loop.run_in_executor(ThreadPoolExecutor(1), sys.stdin.readline)
            print(json.dumps(await asyncio.to_thread(str, "room")), flush=True)
            return [one["n"] for one in await asyncio.gather(*calls)], executor._max_workers
        result = asyncio.run(main())
    """)
    attached.rows(5, "paused")
    attached.start("")
    assert attached.result() == "room"
    attached.program.detach()
    assert attached.result() == [[4, 104, 204, 304, 404], 2]


def test_a_page_that_opens_just_as_the_first_call_begins_is_shown_that_call(attached, monkeypatch):
    catalog = attached.program.catalog
    monkeypatch.setattr(
        attached.program, "note", lambda run: None
    )  # as before the run's thread has listed it
    attached.program.set_pause(True)
    attached.start("graph.invoke({'n': 0})")
    [begun] = eventually(lambda: list(catalog.under_way.values()))
    assert (catalog.listed(), catalog.first_to_show()) == ([], begun)
