"""The Runs tab, and what the page around it keeps out of the way."""

import json
import re
import shutil
import subprocess
import sys

import pytest
from playwright.sync_api import expect
from support import desk
from support.fake_model import ask
from support.foreign import record
from support.programs import EXEC, recorded
from support.running import cli, counter_source, write_files

from loopscope import Debugger

SMALL = {"width": 1024, "height": 640}


@pytest.fixture
def folder(tmp_path):
    """A project with the desk's agent, and a program that imports it."""
    shutil.copy(desk.__file__, tmp_path / "desk.py")
    return tmp_path


def orders(count):
    return [f"customer-{n} Where is order {10_000 + n}" for n in range(count)]


def store(home, folder, lines):
    done = recorded(home / "runs.sqlite", sys.executable, "desk.py", cwd=folder, input="\n".join(lines))
    assert done.returncode == 0, done.stderr


def sent_to_the_debugger(screen):
    """Streamlit's messages hold a component's data as JSON text."""
    frames = []
    screen.page.on("websocket", lambda socket: socket.on("framereceived", lambda frame: frames.append(frame)))
    screen.page.reload()

    def latest(name):
        found = re.findall(rf'"{name}": ?(\d+|"[^"]*")'.encode(), b"".join(frames))
        return json.loads(found[-1]) if found else None

    return latest


def test_one_bad_answer_among_many_runs_is_open_in_three_actions(start, visit, home, folder):
    store(home, folder, orders(1450)[1200:])  # more than the store reads at once
    screen = visit(start())
    sent = sent_to_the_debugger(screen)

    screen.tab("Runs")
    screen.shows("1–50 of 250 runs")
    screen.page.keyboard.type("the moon")
    expect(screen.runs).to_have_count(1)
    expect(screen.runs.locator("mark")).to_have_text("the Moon")
    screen.runs.click()

    expect(screen.page.locator("[data-sought]")).to_contain_text(desk.BAD_ANSWER)
    expect(screen.page.locator("[data-sought]")).to_be_in_viewport()
    assert (sent("find"), sent("at")) == ("the moon", None)


def test_a_new_failure_on_an_old_thread_comes_to_the_top_and_opens_in_one_click(start, visit, home, folder):
    server = start("--", sys.executable, "desk.py", program=EXEC, cwd=folder, stdin=subprocess.PIPE)

    def tell(*lines):
        server.process.stdin.write("".join(f"{line}\n" for line in lines).encode())
        server.process.stdin.flush()

    try:
        tell(*orders(60))
        screen = visit(server.announced)
        sent = sent_to_the_debugger(screen)
        screen.click("60 runs")
        expect(screen.runs.first).to_contain_text("customer-59")
        screen.select_runs("customer-58")
        tell("customer-0 And order <i>X</i>")
        expect(screen.runs.first).to_contain_text(re.compile(r"failed.*And order <i>X</i>.*customer-0"))
        expect(screen.run("customer-58").get_by_role("checkbox")).to_be_checked()
        expect(screen.run("customer-58").get_by_role("checkbox")).to_be_focused()
        screen.runs.first.get_by_role("button", name="Turn 2 failed").click()
        screen.says("Failed in tools")
    finally:
        server.process.stdin.close()
    span = cli("show", "customer-0", "--span", sent("at"), "--json").out
    assert [json.loads(span)[key] for key in ("name", "status")] == ["find_order", "error"]


def test_the_list_is_filtered_sorted_and_paged_and_keeps_its_place(start, visit, home, folder):
    store(home, folder, [*orders(55), "long Tell me, please, where is order 7", "broken Order X"])
    screen = visit(start())
    screen.tab("Runs")
    screen.click("Tokens")
    expect(screen.runs.first).to_contain_text("long")
    screen.click("Tokens")
    expect(screen.runs.first).to_contain_text("broken")
    screen.click("Faulty")
    expect(screen.runs).to_have_text([re.compile("broken")])
    screen.page.get_by_label("Status").select_option(label="Finished")
    screen.shows("No run matches")
    screen.click("Faulty", "Last active", "Next page")
    screen.shows("51–56 of 56 runs")
    screen.open_run("customer-0")
    screen.at(3, "Finished")
    screen.tab("Runs")
    expect(screen.runs.last).to_contain_text("open now")

    screen.search_runs("x" * 201)
    screen.shows("at most 200 characters")
    screen.search_runs("P21001")
    screen.page.keyboard.press("Enter")
    expect(screen.runs).to_have_text([re.compile("Parcel P21001 left")])
    expect(screen.runs.locator(".title")).to_be_focused()
    screen.changing(lambda: screen.page.keyboard.press("Enter"))
    expect(screen.page.locator("[data-sought]")).to_contain_text("Parcel P21001 left")

    screen.page.set_viewport_size(SMALL)
    screen.tab("Runs")
    screen.select_runs("customer-12")
    for part in screen.page.locator(".runs :is(button, select, [role=cell])").locator("visible=true").all():
        expect(part).to_be_in_viewport(ratio=0.99)
        assert part.evaluate("part => part.scrollWidth <= part.clientWidth")


def test_selected_runs_are_compared_saved_as_tests_and_deleted(start, visit, home, folder):
    store(home, folder, orders(53))
    screen = visit(start(cwd=folder))
    screen.tab("Runs")
    screen.select_runs("customer-52", "customer-50")
    screen.click("Compare")
    expect(screen.page.locator("table.compare")).to_contain_text(re.compile("order 10052.*order 10050"))

    screen.tab("Runs")
    screen.run("customer-48").get_by_role("checkbox").click(modifiers=["Shift"])
    screen.shows("4 selected")
    expect(screen.button("Compare")).to_be_disabled()
    screen.click("Save as tests")
    screen.shows("4 of 4 runs can be saved")
    assert not (folder / "tests").exists()
    screen.click("Save in the project")
    screen.shows("Saved 4 of 4 runs")
    assert len(list((folder / "tests").glob("test_where_is_order_*.py"))) == 4
    assert screen.download("Download").startswith(b"PK")

    screen.click("Close", "Select every page")
    screen.shows("53 selected")
    screen.run("customer-51").get_by_role("checkbox").uncheck()
    screen.click("Delete")
    screen.shows("Delete 52 runs?")
    screen.page.keyboard.press("Enter")  # which must not agree
    screen.click("Delete", "Delete for good")
    screen.shows("Deleted 52 runs")
    expect(screen.runs).to_have_text([re.compile("customer-51")])


def test_another_programs_threads_join_the_list_and_are_only_read(start, visit, home, tmp_path):
    record(theirs := str(tmp_path / "theirs.sqlite"), desk.graph, ask("Order 1"), thread_id="in-production")
    with Debugger(desk.graph, home / "runs.sqlite") as debugger:
        debugger.start(ask("Order 2"))
        debugger.run()
    screen = visit(start())
    screen.open_database(theirs)
    expect(screen.runs).to_have_text([re.compile("Order 1 is on its way.*in-production")])
    expect(screen.runs.get_by_label("unknown")).to_have_count(4)
    screen.shows("only thread ids are searched")
    screen.click("All")
    expect(screen.runs).to_have_text([re.compile("My runs"), re.compile("theirs.sqlite")])
    screen.select_runs("My runs", "theirs.sqlite")
    expect(screen.button("Delete")).to_be_disabled()
    screen.click("Compare")
    expect(screen.page.locator("table.compare")).to_contain_text(re.compile("Order 2.*Order 1"))
    screen.tab("Runs")
    screen.click("Close theirs.sqlite")
    expect(screen.runs).to_have_count(1)
    screen.shows("1 selected")


def test_the_list_comes_back_after_a_restart(start, visit, home, folder):
    store(home, folder, orders(1))
    screen = visit(server := start())
    screen.tab("Runs")
    expect(screen.runs).to_have_count(1)
    server.stop()
    screen.shows("Loopscope does not answer")
    store(home, folder, ["later Order 5"])
    start(port=server.port)
    expect(screen.runs).to_have_count(2)


def test_own_graphs_come_first_the_input_folds_and_only_a_design_has_code(start, visit, tmp_path):
    files = {"langgraph.json": '{"graphs": {"count": "./app.py:graph"}}', "app.py": counter_source(1)}
    folder = write_files(tmp_path / "shop", {**files, "inputs/count.json": '{"n": 1}'})
    screen = visit(start(cwd=folder))
    tabs = screen.page.get_by_test_id("stTab")
    expect(tabs).to_have_text(["Debug", "Runs", "Compare"])
    screen.page.get_by_role("combobox", name=re.compile("Graph$")).click()
    expect(screen.page.get_by_role("option")).to_have_text(
        ["shop: count", "Loop builder", "Graph builder", "Examples"]
    )
    screen.page.keyboard.press("Escape")

    screen.type("n", "7")
    screen.click("Step")
    screen.unfold_input()
    expect(screen.sidebar.get_by_label("n", exact=True)).to_have_value("7")
    screen.tab("Compare")
    screen.shows("nothing to compare")
    screen.changing(lambda: screen.click("Start a run"))
    expect(screen.button("Start a run")).to_be_hidden()

    screen.pick("Graph", "Loop builder")
    screen.tab("Code")
    screen.shows("Download as a project")
    screen.pick("Graph", "Examples")
    screen.pick("Example", "Example: refund")
    expect(tabs).to_have_text(["Debug", "Runs", "Compare"])
    expect(screen.node("review")).to_be_visible()
