"""A page that has not yet been redrawn still shows widgets that the server has replaced."""

import pytest
from playwright.sync_api import expect
from support.running import cli
from support.slow_line import SlowLine

from loopscope.files.paths import EXAMPLES


@pytest.fixture
def lagging(visit):
    screen = visit("about:blank", ready=False)
    return screen, SlowLine(screen.page)


def test_a_replaced_list_of_graphs_does_not_close_a_recording(lagging, server, tmp_path):
    screen, line = lagging
    recording = str(tmp_path / "run.json")
    cli("run", f"{EXAMPLES}:shop", "--input", "Hello", "--record", recording)
    screen.page.goto(server.url)
    screen.opener("A recording")
    screen.type("Path of a recording", recording)
    screen.click("Open recording")
    screen.shows("Its graph has not been loaded yet")
    with line.holding():
        line.unseen(lambda: screen.click("Load its graph"))
        line.unseen(lambda: screen.tab("Runs"))
    screen.shows("open now · recording run.json")
    screen.shows("The diagram is of today's code")


def test_a_second_click_on_a_button_that_has_gone_does_nothing(lagging, server):
    screen, line = lagging
    screen.page.goto(server.url)
    extend = screen.button("Extend as a graph")
    extend.wait_for()
    with line.holding():
        line.unseen(extend.click)
        line.unseen(extend.click)
    expect(extend).to_have_count(0)
    screen.says("Paused before")
    expect(screen.page.get_by_test_id("stAlertContentError")).to_have_count(0)


@pytest.mark.parametrize(
    ("script", "ask_for_it"),
    [
        ("runs/list.js", lambda screen: screen.tab("Runs")),
        ("builder/builder.js", lambda screen: screen.pick("Graph", "Graph builder")),
    ],
    ids=["a component", "the editor"],
)
def test_a_part_whose_script_does_not_arrive_says_so(visit, script, ask_for_it):
    screen = visit()
    screen.page.route(f"**/{script}", lambda route: route.abort())
    ask_for_it(screen)
    screen.shows("did not load. Check that Loopscope is running, and reload the page.")
