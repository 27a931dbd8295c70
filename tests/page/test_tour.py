"""The tour in the docs, step by step."""

import shutil
import subprocess

import pytest
from playwright.sync_api import expect

from loopscope.files.paths import EXAMPLES

FIX = "Prefer a corrected figure."


@pytest.mark.journey
def test_the_tour_leads_from_a_wrong_answer_to_a_test_with_an_expectation(start, visit, tmp_path):
    graphs = shutil.copytree(EXAMPLES, tmp_path / "graphs", ignore=shutil.ignore_patterns("tests"))
    screen = visit(start("graphs:briefing", cwd=tmp_path))
    page, dialog = screen.page, screen.page.get_by_role("dialog")
    screen.click("Continue")
    screen.at(3, "Finished")

    screen.select_word(screen.messages("ai").last, "2,520")
    screen.click("Follow the selection")
    expect(screen.part("Follow").get_by_role("status")).to_contain_text("may have computed")
    screen.click("1,900")
    page.locator('[data-event="origin"]', has_text="read_log").click()
    expect(screen.part("Output")).to_contain_text("Corrected to 1,400 visitors.")

    page.locator("[data-event]", has_text="repeated it").first.click()
    screen.click("Try it")
    page.locator("textarea:focus").press("End")
    page.keyboard.type(f" {FIX}")
    screen.click("Sample: 3 model calls")
    expect(dialog).to_contain_text("The harbour museum had 1,400 visitors.")
    screen.button("Use this reply").first.click()
    screen.click("Use it")
    screen.shows("a tried prompt that is not in the code")
    screen.click("Continue")
    screen.at(3, "Finished")
    screen.tab("Messages")
    expect(screen.messages("ai").last).to_contain_text("Our museums had 2,020 visitors in May.")

    source = graphs / "example_graphs" / "briefing.py"
    before = source.read_text()
    source.write_text(before.replace("report its visitors.", f"report its visitors. {FIX}"))
    screen.changing(lambda: screen.click("Restart"))
    screen.click("Continue")
    screen.at(3, "Finished")
    screen.click("Export", "Save as a test")
    page.get_by_label("Test name").fill("may_visitors")
    page.get_by_label("Expect of the final state").fill('"2,020" in messages[-1].text')
    screen.click("Save in the project")
    screen.shows("Saved.")
    command = dialog.get_by_role("status").locator("code").inner_text()
    assert subprocess.check_output(command, shell=True, text=True).startswith("same")
    source.write_text(before)
    failed = subprocess.run(command, shell=True, text=True, capture_output=True)
    assert (failed.returncode, FIX in failed.stdout) == (1, True)
