"""What the page shows of the inside of a node."""

import json
import subprocess

import pytest
from playwright.sync_api import expect
from support.running import write_files

AGENT = """
    import logging, operator, time
    from pathlib import Path
    from typing import Annotated, TypedDict
    from langgraph.config import get_stream_writer
    from langgraph.graph import START, StateGraph
    from langgraph.types import Send

    class State(TypedDict, total=False):
        mode: str
        found: Annotated[list, operator.add]

    def plan(state):
        print("planning <b>now</b>")
        logging.getLogger("shop").warning("low on %s", "stock")
        if state["mode"] == "prompt":
            breakpoint()
        while state["mode"] == "slow" and not Path("go").exists():
            time.sleep(0.02)

    def search(item):
        get_stream_writer()({"searching": item})
        return {"found": [item]}

    def total(state):
        api_key, price = "hunter2-hunter2", {"tea": 3.25}
        return {"found": [price["coffee"]]}

    builder = StateGraph(State).add_node(plan).add_node(search).add_node(total).add_edge(START, "plan")
    builder.add_conditional_edges("plan", lambda state: [Send("search", x) for x in ("tea", "jam")])
    graph = builder.add_edge("search", "total").compile()
"""


@pytest.fixture
def opened(start, visit, tmp_path):
    def opened(mode, **options):
        write_files(tmp_path, {"agent.py": AGENT})
        server = start("agent.py:graph", "--input", json.dumps({"mode": mode}), cwd=tmp_path, **options)
        screen = visit(server)
        screen.at(0)
        return server, screen

    return opened


def test_output_watches_and_locals_follow_a_run_and_are_shared_only_if_ticked(opened, tmp_path):
    server, screen = opened("slow", env={"LOOPSCOPE_EDITOR": "cursor"})
    screen.tab("State")
    for expression in ("len(found)", "nothing"):
        screen.page.get_by_label("Watch expression").fill(expression)
        screen.click("Watch")
    watch = screen.page.locator('[data-watch="len(found)"]')
    expect(watch).to_contain_text("= 0")
    screen.shows("'nothing' is not defined")

    screen.tab("Output")
    screen.click("Step")
    screen.shows("planning <b>now</b>")
    screen.shows("WARNING shop: low on stock")
    screen.says("Running")
    (tmp_path / "go").touch()
    screen.at(1)
    screen.click("Step")
    expect(screen.page.locator('[data-output="search"]')).to_have_count(2)
    screen.shows('{"searching": "jam"}')
    expect(watch).to_contain_text("= 2 changed")
    watch.locator("summary").click()
    expect(watch).to_contain_text("step 10")
    screen.click("Back")
    expect(screen.page.locator('[data-output="search"]')).to_have_count(0)
    expect(watch).to_contain_text("= 0")

    screen.click("Continue")
    screen.says("Failed in total")
    expect(screen.page.locator(".locals")).to_contain_text("api_key***price{'tea': 3.25}")
    assert "planning <b>now</b>" in server.log and "low on stock" in server.log

    shared = screen.download("Export", "JSON")
    assert b"low on stock" not in shared and b"3.25" not in shared
    screen.click("Export")
    screen.page.get_by_label("Include output and local variables").check()
    shared = screen.download("JSON")
    assert b"low on stock" in shared and b"3.25" in shared and b"hunter2" not in shared

    with screen.page.expect_request(lambda request: request.url.startswith("cursor:")) as asked:
        screen.page.locator(".failure .location").first.click()
    assert asked.value.url == f"cursor://file{tmp_path}/agent.py:26"


def test_breakpoint_in_a_node_reaches_the_terminal_while_the_page_says_so(opened):
    server, screen = opened("prompt", stdin=subprocess.PIPE)
    screen.click("Step")
    screen.says("Waiting in the terminal")
    screen.shows("plan waits at pdb's prompt in the terminal, at agent.py:")
    server.process.stdin.write(b"p state['mode'] * 2\nc\n")
    server.process.stdin.close()
    screen.at(1, "Paused before search")
    assert "promptprompt" in server.log
    screen.tab("Output")
    expect(screen.page.locator(".output")).not_to_contain_text("promptprompt")
