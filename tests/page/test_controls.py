"""The controls as people really use them: double clicks, typing on, and coming back later."""

import json
import re
import signal

import pytest
from playwright.sync_api import expect
from support import effect_graphs
from support.running import counter_source, write_files
from support.server import ROOT, Server

SMALL = {"width": 1024, "height": 640}


@pytest.fixture(scope="module")
def project(browser, tmp_path_factory):
    graphs = {make.__name__: f"support.effect_graphs:{make.__name__}" for make in effect_graphs.GRAPHS}
    folder = tmp_path_factory.mktemp("effects") / "effects"
    write_files(folder, {"langgraph.json": json.dumps({"graphs": graphs})})
    server = Server(home=folder, cwd=folder, env={"PYTHONPATH": str(ROOT / "tests")})
    yield server
    server.stop()
    assert "Traceback" not in server.log


@pytest.fixture
def started(visit, project, tmp_path):
    """Opens one of the graphs with effects. Gives the page, and a function for what has finished."""

    def started(name):
        screen, notes = visit(project, graph=f"effects: {name}"), tmp_path / "notes"
        screen.page.get_by_label("Message", exact=True).fill(json.dumps({"notes": str(notes)}))
        screen.click("Send")
        screen.at(0)
        return screen, lambda: [
            what for event, what, _ in effect_graphs.read_notes(notes) if event == "finished"
        ]

    return started


def answer(screen, text, position=0):
    screen.page.get_by_label("Your answer").nth(position).fill(text)
    screen.click("Answer")


def test_continue_stops_at_a_breakpoint_again_after_back_and_home(visit):
    screen = visit(scenario="policy")
    screen.tab("Breakpoints")
    screen.page.get_by_label("Tool name").fill("send_emial")
    screen.click("Add")
    screen.shows("Did you mean send_email?")
    screen.page.get_by_label("Tool name").fill("send_email")
    screen.click("Add")
    screen.shows("Break on a call to send_email")
    screen.tab("Messages")
    for move in (lambda: None, screen.button("Back").click, lambda: screen.timeline.press("Home")):
        move()
        screen.click("Continue")
        screen.at(3, "Breakpoint before tools")
    expect(screen.messages("tool")).to_have_count(1)


@pytest.mark.parametrize("delay", [0, 150], ids=["at once", "after the first has ended"])
def test_a_double_click_on_continue_does_not_pass_the_breakpoint_that_it_meets(visit, delay):
    screen = visit(scenario="rounds")
    screen.node("agent").locator(".gutter.after").click()
    screen.button("Continue").dblclick(delay=delay)
    screen.shows("that click was not used")
    screen.at(1, "Breakpoint after agent")


@pytest.mark.parametrize("delay", [0, 150], ids=["at once", "after the first has ended"])
def test_a_double_click_on_approve_or_answer_is_one_answer(visit, started, delay):
    screen = visit(scenario="approval", post_model_hook="approval")
    screen.click("Continue")
    screen.button("Approve").dblclick(delay=delay)
    screen.at(2, "Paused before tools")
    expect(screen.timeline).not_to_contain_text("rerun")

    screen, finished = started("remembering")
    screen.click("Continue")
    screen.page.get_by_label("Your answer").fill("yes")
    screen.button("Answer").dblclick(delay=delay)
    screen.at(2, "Paused before b")
    assert finished() == ["a", "sub/x", "sub/ask", "sub/y"]


def test_typing_at_a_question_is_text_and_not_shortcuts(visit):
    screen = visit(scenario="approval", post_model_hook="approval")
    screen.click("Continue")
    screen.says("waiting for an answer")
    screen.page.keyboard.type("r")
    screen.click("Reject")
    expect(screen.page.get_by_label("Reason, for the model (optional)", exact=True)).to_be_focused()
    screen.page.keyboard.type("wrong recipient")
    screen.click("Answer")
    expect(screen.messages("tool")).to_contain_text("wrong recipient")


def test_typing_in_a_table_is_text_and_not_shortcuts(visit):
    rule = {"tool": "send_email", "argument": "to"}
    screen = visit(scenario="policy", post_model_hook="policy", deny=[rule])
    screen.sidebar.get_by_text("Hooks", exact=True).click()
    screen.sidebar.get_by_label("Value of rule 1").click()
    screen.page.keyboard.press("ControlOrMeta+a")
    screen.page.keyboard.type("customer", delay=50)
    screen.page.keyboard.press("Enter")
    expect(screen.page).to_have_url(re.compile("customer"))
    screen.page.keyboard.type("s")
    screen.page.wait_for_timeout(300)
    screen.at(0, "Paused before agent")


def test_a_sent_message_waits_keeps_the_focus_and_is_not_replaced_by_the_next(visit):
    screen = visit(scenario="one_call")
    screen.click("Continue")
    screen.says("Finished")
    screen.chat("[1] is wrong")
    screen.page.keyboard.type("correct it", delay=20)
    screen.shows("It waits until you step or continue")
    screen.page.keyboard.press("Enter")
    screen.shows("Not sent")
    expect(screen.page.get_by_label("Message", exact=True)).to_have_value("correct it")
    expect(screen.messages("human").last).to_contain_text("[1] is wrong")
    screen.at(5, "turn 2")
    screen.page.keyboard.press("Escape")
    screen.page.keyboard.press("s")
    screen.at(6)
    screen.click("Back")
    address = screen.page.url
    screen.changing(lambda: screen.click("New run"))
    expect(screen.messages("human")).to_contain_text("correct it")
    expect(screen.page).not_to_have_url(address)
    screen.page.reload()
    screen.chat("and this")
    screen.shows("Not sent")
    screen.click("Run it")
    screen.says("Finished")


def test_each_answer_is_under_its_question_and_a_subgraph_is_not_restarted_unasked(started):
    screen, finished = started("nested")
    screen.click("Continue")
    screen.says("sub is waiting")
    screen.click("Into", "Step")
    screen.says("ask is waiting")
    answer(screen, "yes")
    screen.says("Paused before inner")
    screen.click("Into", "Step", "Step")
    screen.says("inner returns")
    screen.click("Back", "Out", "Continue")
    screen.shows("Name?")
    answer(screen, "Ann")
    expect(screen.page.locator(".question.waiting", has_text="Age?").get_by_role("textbox")).to_be_focused()
    screen.page.keyboard.type("30")
    screen.click("Answer")
    screen.at(3)
    assert finished() == ["a", "sub/x", "sub/ask", "sub/inner/m", "sub/inner/n", "sub/y", "form"]

    screen.click("Back")
    expect(screen.page.locator(".question")).to_contain_text(
        [re.compile('Name.*"Ann"'), re.compile("Age.*30")]
    )
    answer(screen, "31", position=1)
    screen.at(3)
    expect(screen.page.locator('[data-key="said"]')).to_contain_text(re.compile('"Ann".*31', re.S))

    screen.timeline.press("Home")
    screen.timeline.press("ArrowRight")
    answer(screen, "no")
    screen.shows("restart the whole subgraph in sub")
    screen.click("Close")
    assert finished().count("sub/x") == 1
    screen.click("Answer", "Answer again")
    screen.at(2, "Paused before form")
    assert finished().count("sub/x") == 2


def test_retry_runs_a_failed_step_that_has_an_edit_branch(started):
    screen, finished = started("failing")
    screen.click("Continue")
    screen.says("Failed in sub")
    screen.click("Edit tag")
    screen.page.get_by_role("dialog").get_by_role("textbox").fill('"edited"')
    screen.click("Fork")
    screen.at(2, "Paused before sub")
    screen.click("Back", "Retry")
    screen.at(2, "Paused before flaky")
    assert finished() == ["a", "sub/x", "sub/flaky", "sub/y"]


def test_the_timeline_keeps_the_shown_step_in_view_and_a_rerun_keeps_its_number(visit):
    screen = visit(scenario="one_call")
    screen.click("Continue")
    screen.at(3)
    for _ in range(6):
        screen.click("Back", "Rerun from here", "Rerun")
        screen.at(3, "Finished")
        expect(screen.page.locator(".cursor")).to_be_in_viewport(ratio=0.9)
    screen.timeline.press("Home")
    expect(screen.page.locator(".cursor")).to_be_in_viewport(ratio=0.9)


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGKILL], ids=["ctrl-c", "kill"])
def test_after_a_restart_the_page_returns_to_its_run_step_and_breakpoints(visit, start, how):
    server = start()
    screen = visit(server, scenario="rounds")
    screen.toggle("Pre-model hook")
    screen.node("tools").locator(".gutter.before").click()
    expect(screen.node("tools")).to_have_attribute("data-breakpoint", "before")
    address = screen.page.url
    screen.click("Restart")
    expect(screen.page).not_to_have_url(address)
    screen.click("Continue")
    screen.at(2, "Breakpoint")
    screen.timeline.press("Home")
    screen.click("Step")
    screen.at(1)
    address = screen.page.url
    screen.page.get_by_label("Message", exact=True).fill("a draft")
    server.process.send_signal(how)
    server.process.wait()
    screen.shows("not answering")
    screen.changing(lambda: start(port=server.port))
    screen.at(1, "earlier step")
    expect(screen.page).to_have_url(address)
    expect(screen.page.get_by_label("Message", exact=True)).to_have_value("a draft")
    screen.click("Continue")
    screen.at(2, "Breakpoint before tools")
    screen.toggle("Structured output")
    expect(screen.node("pre_model_hook")).to_be_visible()
    expect(screen.node("tools")).to_have_attribute("data-breakpoint", "before")


def test_a_link_to_a_run_that_is_gone_says_so(visit):
    screen = visit(scenario="rounds", run="deleted-since")
    screen.shows("This is a new run")
    expect(screen.messages("human")).to_contain_text("halve it")


def test_a_good_reload_clears_the_error_of_a_bad_one(visit, start, tmp_path):
    write_files(tmp_path, {"count.py": counter_source(1)})
    screen = visit(start("count.py:graph", "--input", '{"n": 0}', cwd=tmp_path))
    write_files(tmp_path, {"count.py": "def oops(:"})
    screen.click("Reload code")
    screen.shows("SyntaxError")
    write_files(tmp_path, {"count.py": counter_source(2)})
    screen.click("Reload code")
    screen.shows("Steps from here on run the new code")
    expect(screen.page.get_by_text("SyntaxError")).to_have_count(0)


def test_nothing_is_cut_off_on_a_small_laptop(visit):
    screen = visit(scenario="approval", post_model_hook="approval")
    screen.page.set_viewport_size(SMALL)
    screen.node("tools").locator(".gutter.before").click()
    screen.click("Continue")
    screen.says("waiting for an answer")
    parts = screen.page.locator(".loopscope").locator(
        ".toolbar button, .tabs button, .chat button, .request button"
    )
    for part in [*parts.locator("visible=true").all(), screen.status.locator("strong")]:
        expect(part).to_be_in_viewport(ratio=0.99)
        assert part.evaluate("part => part.scrollWidth <= part.clientWidth")
