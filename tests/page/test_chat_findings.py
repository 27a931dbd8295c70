"""Findings about questions, the latest model call, and Check's verdicts, as the page shows them."""

import json

from playwright.sync_api import expect
from support.fake_model import ask
from support.foreign import record
from support.small_graphs import agent


def test_a_tool_that_an_answer_ran_again_is_named_with_its_source(visit):
    screen = visit(graph="Example: fault_resume")
    screen.click("Continue")
    screen.says("waiting for an answer")
    screen.page.locator(".question textarea, .question input").fill("Oslo")
    screen.click("Answer")
    screen.shows("finished already, and may be called again")
    screen.click("Answer anyway")
    screen.at(2)
    screen.tab("Findings")
    card = screen.page.locator('[data-finding="repeated_on_resume"]')
    expect(card).to_contain_text("charge ran twice for the one call")
    expect(card).to_contain_text("checkout.py")


def upload(screen, data):
    file = {"name": "history.json", "mimeType": "application/json", "buffer": data}
    screen.page.get_by_test_id("stDialog").locator("input[type=file]").set_input_files(file)


def test_model_input_and_check_say_what_they_know_and_what_they_do_not(visit, tmp_path):
    screen = visit(graph="Example: fault_handoff")
    screen.tab("Model input")
    screen.shows("No model has been called")
    screen.click("Continue")
    screen.says("Finished")
    expect(screen.page.locator(".model-call h3")).to_contain_text("support > model")
    screen.shows("A later reply came from no recorded call")

    exported = screen.download("Export", "JSON")
    screen.opener("A message history to check")
    upload(screen, exported)
    screen.shows("The call track_1_0 to track has no result")
    upload(screen, json.dumps([{"role": "assistant", "content": [{"type": "**new**"}]}]).encode())
    screen.shows("At message 1, a block of type '**new**'")
    expect(screen.page.get_by_text("No faults in")).to_have_count(0)

    record(path := str(tmp_path / "theirs.sqlite"), agent(), ask())
    screen.close_opener()
    screen.open_database(path)
    screen.runs.click()
    screen.at(3, "Finished")
    screen.tab("Model input")
    screen.shows("Model calls were not recorded for these steps")
