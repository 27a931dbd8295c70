import json
import re
import sqlite3

import pytest
from langgraph.checkpoint.sqlite import SqliteSaver
from playwright.sync_api import expect
from support.running import counter_source, write_files

import loopscope
from loopscope.files.paths import EXAMPLES


def test_reloading_and_kill_9_return_to_the_same_step_and_the_run_goes_on(visit, start):
    server = start()
    screen = visit(server, scenario="rounds", engine="explicit")
    screen.click("Step", "Step", "Step")
    screen.at(3)
    screen.click("Back")
    screen.page.reload()
    screen.at(2)
    server.stop()
    start(port=server.port)
    screen.page.reload()
    screen.at(2)
    screen.click("Continue")
    screen.at(7, "Finished")
    expect(screen.messages("ai").last).to_contain_text("63")


def test_the_run_list_opens_renames_and_deletes(visit, start):
    screen = visit(start(), scenario="one_call")
    screen.click("Step")
    screen.at(1)
    screen.toggle("Pre-model hook")
    screen.tab("Runs")
    expect(screen.runs).to_have_text([re.compile(r"waiting.*prebuilt v2.*\d+ kB")])
    screen.select_runs("prebuilt")
    screen.click("Rename")
    screen.type("Name", " ")
    screen.click("Save")
    screen.shows("cannot be empty")
    screen.type("Name", "Before the hook")
    screen.click("Save")
    screen.open_run("Before the hook")
    screen.at(1, "before tools")
    expect(screen.sidebar.get_by_label("Pre-model hook")).not_to_be_checked()
    screen.tab("Runs")
    expect(screen.runs).to_contain_text("open now")
    screen.select_runs("Before the hook")
    screen.click("Delete", "Delete for good")
    screen.shows("No runs here yet")


def test_two_tabs_never_drive_one_run(visit):
    first = visit(scenario="endless")
    first.click("Step")
    first.at(1)
    second = visit(first.page.url)
    second.shows("Another tab is driving")
    expect(second.button("Step")).to_be_disabled()
    second.click("Take over", "Step")
    second.at(2)
    first.shows("Another tab is driving")
    first.at(2)


def test_a_project_lists_its_graphs_and_reloads_its_code_mid_run(visit, start, tmp_path):
    graphs = {"broken": "./broken.py:graph", "count": "./app.py:graph"}
    files = {
        "langgraph.json": json.dumps({"graphs": graphs}),
        "broken.py": "import absent_thing",
        "app.py": counter_source(1),
    }
    folder = write_files(tmp_path / "shop", files)
    screen = visit(start(cwd=folder, streamlit=True), ready=False)  # the first graph opens
    screen.shows("pip install absent-thing")
    screen.pick("Graph", "shop: count")
    screen.sidebar.get_by_label("n", exact=True).fill("10")
    screen.click("Start a run")
    screen.at(0, "before first")
    screen.click("Step")
    screen.at(1, "before add")
    screen.node("add").click()
    screen.shows("app.py:7")

    write_files(folder, {"app.py": "def oops(:"})
    screen.click("Reload code")
    screen.shows("SyntaxError")
    write_files(folder, {"app.py": counter_source(1, name="renamed")})
    screen.click("Reload code")
    screen.shows("add, which no longer exists")
    write_files(folder, {"app.py": counter_source(100)})
    screen.click("Reload code")
    screen.shows("Steps from here on run the new code")
    screen.click("Step")
    screen.tab("State")
    expect(screen.page.locator('[data-key="n"] ins')).to_contain_text("110")


def test_another_programs_thread_is_read_and_then_copied_to_go_on(visit, tmp_path):
    path, graph = tmp_path / "production.sqlite", loopscope.load(f"{EXAMPLES}:delegation")
    connection = sqlite3.connect(path, check_same_thread=False)
    graph.checkpointer = SqliteSaver(connection)
    for number in range(3):
        graph.invoke(
            {"messages": [f"Count: ticket {number}"]}, {"configurable": {"thread_id": f"user-{number}"}}
        )
    connection.close()
    before = path.read_bytes()

    screen = visit()
    screen.opener("A database")
    screen.page.get_by_label("Path", exact=True).fill(str(tmp_path / "wrong.sqlite"))
    screen.click("Open database")
    screen.shows("There is no database file")
    screen.page.get_by_label("Path", exact=True).fill(str(path))
    screen.click("Open database")
    expect(screen.run("user-")).to_have_count(3)
    screen.search_runs("R-2")
    expect(screen.runs).to_have_count(1)
    screen.open_run("ticket 2")
    screen.at(3, "Finished")
    expect(screen.page.locator('[data-source="model"][data-target="tools"]')).to_have_attribute(
        "data-kind", "observed"
    )
    taken = screen.page.locator("[data-taken] path").first.evaluate("edge => getComputedStyle(edge).stroke")
    expect(screen.page.locator(".legend .taken")).to_have_css("stroke", taken)
    screen.click("Back", "Back", "Into", "Step")
    expect(screen.messages("ai")).to_contain_text("count_words")
    screen.page.reload()
    screen.shows("Reading thread user-2")
    expect(screen.messages("ai")).to_contain_text("count_words")

    screen.pick("Graph", "Examples")
    screen.pick("Example", "Example: refund")
    screen.click("Copy to my runs")
    screen.shows("Choose the graph that wrote it")
    screen.pick("Example", "Example: delegation")
    screen.changing(lambda: screen.click("Copy to my runs"))
    screen.click("Back", "Rerun from here", "Rerun")
    screen.at(3, "Finished")
    assert path.read_bytes() == before
    visit(reading="closed since").shows("Open its database on the Runs tab")


@pytest.mark.journey
def test_a_shared_run_steps_offline(visit, tmp_path):
    screen = visit(graph="Example: fault_handoff")
    screen.click("Continue")
    screen.says("Finished")
    assert json.loads(screen.download("Export", "JSON"))["format"] == 2
    (tmp_path / "run.html").write_bytes(screen.download("Export", "HTML"))
    shared = visit((tmp_path / "run.html").as_uri())
    shared.at(2, "Finished")
    shared.click("Back", "Back", "Into", "Step")
    expect(shared.messages("ai")).to_contain_text("transfer_to_billing")
    shared.click("Continue")
    shared.tab("Findings")
    shared.shows("unanswered_tool_call")
    assert all(request.url.startswith(("file:", "data:")) for request in shared.requests)
