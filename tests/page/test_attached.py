"""The page for a program that runs under `loopscope exec`."""

import json
import subprocess
import sys
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress

import pytest
from playwright.sync_api import expect
from support.programs import EXEC, GRAPH, notes
from support.projects import eventually
from support.running import write_files
from support.runtimes import venv_of
from support.server import free_port
from support.stored import everything_in

APP = """
    import asyncio
    from contextlib import asynccontextmanager
    from fastapi import FastAPI
    from langchain_core.messages import AIMessage
    from langgraph.checkpoint.memory import InMemorySaver
    from langgraph.graph import START, MessagesState, StateGraph

    class Client:
        'Works only on the loop that started it, as an MCP session or a connection pool does.'
        def __init__(self):
            self.queue, self.loop = asyncio.Queue(), asyncio.get_running_loop()
            self.task = asyncio.create_task(self.serve())
        async def serve(self):
            while True:
                text, reply = await self.queue.get()
                reply.set_result(text.upper())
        async def ask(self, text):
            assert asyncio.get_running_loop() is self.loop
            await self.queue.put((text, reply := self.loop.create_future()))
            return await reply

    async def look_up(state, config):
        print("looking up", text := state["messages"][-1].text)
        return {"messages": [AIMessage(await config["configurable"]["client"].ask(text))]}

    async def answer(state):
        said = state["messages"]
        return {"messages": [AIMessage(f"{said[-1].text}, after {len(said)} messages")]}

    @asynccontextmanager
    async def lifespan(app):
        app.state.client = Client()
        builder = StateGraph(MessagesState).add_sequence([look_up, answer]).add_edge(START, "look_up")
        app.state.graph = builder.compile(InMemorySaver(), name="support")
        yield

    app = FastAPI(lifespan=lifespan)

    @app.get("/ask")
    async def ask(text: str, thread: str):
        config = {"configurable": {"thread_id": thread, "client": app.state.client}}
        state = await app.state.graph.ainvoke({"messages": [text]}, config)
        return [message.text for message in state["messages"]]
"""


def get(port, query):
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with suppress(ConnectionError, urllib.error.URLError):
        return json.load(opener.open(f"http://127.0.0.1:{port}/ask?{query}", timeout=120))
    return None


@contextmanager
def ended_afterwards(process):
    try:
        yield
    finally:
        process.terminate()
        process.wait(30)


def test_one_request_of_a_web_app_is_paused_and_stepped_while_another_completes(start, visit, tmp_path):
    python, port = venv_of("newest") / "bin" / "python", free_port()
    write_files(tmp_path, {"app.py": APP})
    assert (
        subprocess.run([python, "-c", "import loopscope"], cwd=tmp_path, capture_output=True).returncode == 1
    )
    command = [python, "-m", "uvicorn", "app:app", "--port", str(port)]
    with ended_afterwards(subprocess.Popen(command, cwd=tmp_path)):
        alone = eventually(lambda: get(port, "text=slow&thread=1")), get(port, "text=quick&thread=2")

    server = start("--", *command, program=EXEC, cwd=tmp_path)
    with ThreadPoolExecutor() as threads, ended_afterwards(server.process):
        screen = visit(server)
        screen.shows("Waiting for a call of support")
        screen.node("look_up").click()
        screen.type("Condition: Break before", "messages[-1].content == 'slow'")
        expect(screen.page.get_by_role("tab", name="Breakpoints (1)")).to_be_visible()

        slow = threads.submit(eventually, lambda: get(port, "text=slow&thread=1"))
        screen.at(0, "Breakpoint before look_up")
        assert get(port, "text=quick&thread=2") == alone[1]
        screen.click("2 runs · 1 paused")
        expect(screen.run("quick")).to_contain_text("finished")
        expect(screen.run("slow")).to_contain_text("Your program is paused before look_up")
        screen.tab("Debug")

        screen.click("Step")
        screen.at(1, "Paused before answer")
        screen.tab("Output")
        screen.shows("looking up slow")
        assert not slow.done()
        screen.click("Step")
        screen.at(2, "Finished")
        assert slow.result() == alone[0]

        get(port, "text=again&thread=1")
        screen.at(6, "turn 2")
        screen.shows("2 runs")
        screen.open_run("quick")
        screen.at(2, "Finished")
        screen.click("Copy to my runs")
        screen.shows("Name the graph to load")
    assert "looking up quick" in server.log


@pytest.fixture
def script(start, tmp_path):
    main = "from agent import graph\nfor n in (0, 10):\n    print(graph.invoke({'n': n}), flush=True)\n"
    write_files(tmp_path, {"agent.py": GRAPH, "main.py": main})
    python = venv_of("oldest") / "bin" / "python"
    return lambda *options: start(*options, "--", python, "main.py", program=EXEC, cwd=tmp_path)


def test_a_paused_script_is_stepped_copied_and_let_go_and_its_page_outlasts_it(script, visit, tmp_path):
    server = script("--pause")
    screen = visit(server)
    screen.at(0, "Paused before first")
    screen.click("Step", "Into")
    screen.at(0, "Paused before x")
    assert notes(tmp_path) == ["first"]
    screen.tab("State")
    expect(screen.button("Edit n")).to_have_count(0)
    screen.click("Out")
    screen.at(2, "Paused before last")

    screen.changing(lambda: screen.click("Copy to my runs"))
    screen.shows("LangGraph 1.0.10rc1 on Python 3.10")
    screen.at(2, "Paused before last")
    screen.click("Step")
    screen.at(3, "Finished")
    assert "'n': 4" not in server.log

    screen.changing(lambda: screen.pick("Graph", "Your program"))
    screen.at(2, "Paused before last")
    screen.click("Continue")
    screen.shows("Another run is paused before first")
    screen.changing(lambda: screen.click("Show it"))
    screen.at(0, "Paused before first")
    screen.click("Detach")
    screen.at(3, "Finished")
    screen.shows("Your program exited with status 0.")
    assert "'n': 4" in server.log and "'n': 14" in server.log
    screen.page.reload()
    screen.at(3, "Finished")
    screen.tab("State")
    expect(screen.page.locator('[data-key="n"]')).to_contain_text("14")
    for tab in ("Compare", "Runs"):
        screen.tab(tab)
    screen.shows("your program: counter")
    screen.select_runs("open now")
    screen.click("Rename")
    screen.page.keyboard.type("renamed\n")
    expect(screen.run("open now")).to_contain_text("renamed")


def test_a_breakpoint_holds_from_the_programs_next_start_and_runs_open_without_it(script, start, visit):
    first = script()
    screen = visit(first)
    screen.at(3, "Finished")
    screen.node("last").click()
    screen.page.get_by_label("Break before", exact=True).check()
    expect(screen.page.get_by_role("tab", name="Breakpoints (1)")).to_be_visible()
    run = screen.page.url.partition("run=")[2]
    first.stop()

    second = script()
    visit(second).at(2, "Breakpoint before last")
    assert "loopscope: A run is paused before last: http" in second.log
    second.stop()

    screen = visit(start(), run=run)
    screen.at(3, "Finished")
    screen.click("Back", "Back", "Into")
    screen.at(0, "Before x")
    expect(screen.button("Detach")).to_be_hidden()


DEV_AGENT = """
    from typing import TypedDict
    from langgraph.graph import START, StateGraph

    class State(TypedDict):
        n: int

    def first(state):
        return {"n": 12 // state["n"]}

    async def last(state):
        return {"n": state["n"] + 1}

    graph = StateGraph(State).add_sequence([first, last]).add_edge(START, "first").compile(name="share")
"""


def run_on_dev_server(port, n):
    body = json.dumps({"assistant_id": "share", "input": {"n": n}}).encode()
    request = urllib.request.Request(
        f"http://127.0.0.1:{port}/runs/wait", body, {"content-type": "application/json"}
    )
    return json.load(urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request, timeout=120))


def test_a_run_of_langgraph_dev_is_paused_and_stepped_before_and_after_it_reloads(start, visit, tmp_path):
    config = '{"dependencies": ["."], "graphs": {"share": "./agent.py:graph"}}'
    write_files(tmp_path, {"agent.py": DEV_AGENT, "langgraph.json": config})
    port, quiet = free_port(), {"LANGGRAPH_CLI_NO_ANALYTICS": "1", "LANGGRAPH_NO_VERSION_CHECK": "true"}
    command = [venv_of("server") / "bin" / "langgraph", "dev", "--port", port, "--no-browser"]
    server = start("--", *command, program=EXEC, cwd=tmp_path, env=quiet)

    def has_started(times):
        eventually(lambda: server.log.count("Starting In-Memory runtime") >= times)
        eventually(lambda: server.log.count("Worker stats") >= times)

    with ThreadPoolExecutor() as threads, ended_afterwards(server.process):
        has_started(1)
        screen = visit(server)
        screen.shows("Waiting for a call of share")
        screen.node("first").click()
        screen.type("Condition: Break before", "n > 0")
        expect(screen.page.get_by_role("tab", name="Breakpoints (1)")).to_be_visible()
        for times, added in ((1, 1), (2, 100)):
            has_started(times)
            result = threads.submit(run_on_dev_server, port, 4)
            if times == 2:  # the first call becomes the run that was waiting for one
                screen.sidebar.get_by_role("button", name="paused before first").click()
            screen.at(0, "Breakpoint before first")
            screen.click("Step")
            screen.at(1, "Paused before last")
            assert not result.done()
            screen.click("Continue")
            screen.at(2, "Finished")
            assert result.result() == {"n": 3 + added}
            if times == 1:
                write_files(tmp_path, {"agent.py": DEV_AGENT.replace("+ 1}", "+ 100}")})
        assert "loopscope: A c" not in server.log and "BlockingError" not in server.log


@pytest.mark.journey
def test_the_page_says_what_is_kept_in_memory_and_why_a_call_is_not_recorded(start, visit, tmp_path, home):
    source = """
        import contextvars, sys
        from typing import TypedDict
        from langgraph.checkpoint.memory import InMemorySaver
        from langgraph.checkpoint.serde.encrypted import EncryptedSerializer
        from langgraph.graph import START, StateGraph

        class Reversing:
            def encrypt(self, data): return "reversed", data[::-1]
            def decrypt(self, name, data): return data[::-1]

        class State(TypedDict):
            note: str

        inside = []
        builder = StateGraph(State).add_node("keep", lambda state: inside.append(contextvars.copy_context()))
        graph = builder.add_edge(START, "keep").compile(InMemorySaver(serde=EncryptedSerializer(Reversing())))
        graph.invoke({"note": "dlohhtiw"[::-1]}, {"configurable": {"thread_id": "1"}})
        inside[0].run(builder.compile().invoke, {"note": "too late"})
    """
    write_files(tmp_path, {"main.py": source})
    server = start("--", sys.executable, "main.py", program=EXEC, cwd=tmp_path)
    with ended_afterwards(server.process):
        screen = visit(server.announced)
        screen.at(1, "Finished")
        screen.shows("withhold")
        screen.shows("its runs are kept in memory only")
        screen.shows("runs as a subgraph of a call that has ended")
        screen.tab("Runs")
        expect(screen.page.get_by_role("region", name="List of runs")).to_contain_text("Kept in memory only")
    assert "Not stored, because the graph encrypts its checkpoints: 1 run." in server.log
    assert b"withhold" not in everything_in(home, "*")
