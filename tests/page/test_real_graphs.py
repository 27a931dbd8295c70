import json

import pytest
from playwright.sync_api import expect
from support.running import write_files
from support.server import ROOT, Server

GRAPHS = {
    "deep": "support.agent_packages:deep_agent",
    "team": "support.agent_packages:supervisor",
    "many": "support.large_graphs:many_nodes",
    "huge": "support.large_graphs:huge_result",
}


@pytest.fixture(scope="module")
def project(browser, tmp_path_factory):
    folder = write_files(
        tmp_path_factory.mktemp("real") / "real", {"langgraph.json": json.dumps({"graphs": GRAPHS})}
    )
    server = Server(home=folder, cwd=folder, env={"PYTHONPATH": str(ROOT / "tests")})
    yield server
    server.stop()


def started(visit, project, name):
    screen = visit(project, graph=f"real: {name}")
    screen.chat("What is 6 x 7?")
    screen.at(0)
    return screen


@pytest.mark.parametrize("name", ["deep", "team"])
def test_a_sub_agent_of_an_agent_package_is_drawn_and_stepped_into(visit, project, name):
    screen = started(visit, project, name)
    screen.tab("Breakpoints")
    screen.page.get_by_label("Tool name").fill("multiply")
    screen.click("Add", "Continue")
    screen.says("Breakpoint before tools")
    expect(screen.page.locator('.crumbs [aria-current="true"]')).to_contain_text("maths")
    expect(screen.page.locator('[data-state="next"][data-id*="|"]')).to_have_attribute("data-node", "tools")
    screen.tab("Messages")
    screen.click("Step")
    expect(screen.messages("tool").last).to_contain_text("42")
    screen.click("Continue")
    screen.says("Finished")


def test_a_200_node_graph_stays_readable_and_the_view_follows_the_run(visit, project):
    screen = started(visit, project, "many")
    screen.button("Step").evaluate("button => { for (let i = 0; i < 40; i++) button.click(); }")
    screen.at(40)
    upcoming = screen.page.locator('[data-state="next"]')
    expect(upcoming).to_be_in_viewport()
    assert upcoming.locator("> text").bounding_box()["height"] >= 10
    screen.click("Fit")
    expect(screen.node("stage_199")).to_be_in_viewport()


def test_a_view_that_the_user_chose_survives_a_resize(visit, project):
    screen = started(visit, project, "many")
    page, canvas = screen.page, screen.page.locator(".canvas")

    def resize(height):
        page.set_viewport_size({"width": 1440, "height": height})
        page.evaluate("new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done)))")

    screen.click("Fit")
    resize(800)
    expect(screen.node("stage_199")).to_be_in_viewport()

    fitted = canvas.bounding_box()
    screen.click("Zoom in")
    zoomed = canvas.bounding_box()
    assert zoomed["height"] == pytest.approx(fitted["height"] * 1.25, abs=1)
    pane = page.locator(".viewport").bounding_box()
    page.mouse.move(pane["x"] + 20, pane["y"] + 200)
    page.mouse.down()
    page.mouse.move(pane["x"] + 60, pane["y"] + 200)
    page.mouse.up()
    resize(900)
    assert canvas.bounding_box() == pytest.approx({**zoomed, "x": zoomed["x"] + 40}, abs=1)


def test_a_1_mb_result_is_folded(visit, project):
    screen = started(visit, project, "huge")
    screen.click("Step")
    expect(screen.messages("tool")).to_contain_text("Show all (1.15 MB)")
    assert len(screen.messages("tool").inner_text()) < 2000
    screen.click("Show all (1.15 MB)")
    expect(screen.messages("tool")).to_contain_text("the last line")

    screen.tab("State")
    value = screen.page.locator('[data-key="file"]')
    value.get_by_role("button", name="Show all").click()
    expect(value).to_contain_text("the last line")
    expect(value.get_by_role("button", name="Show all")).to_have_count(0)
    expect(screen.button("Restart")).to_be_visible()
