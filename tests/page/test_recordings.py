"""The tour, and a recording that is opened as a run."""

import io
import shutil
import subprocess
import zipfile

import pytest
from playwright.sync_api import expect
from support.running import cli, write_files

from loopscope.files.paths import EXAMPLES
from loopscope.recordings import reader

FIX = "Read the policy before a refund."


def test_a_tried_prompt_leads_to_a_saved_test_that_opens_as_a_run(start, visit, tmp_path):
    graphs = shutil.copytree(EXAMPLES, tmp_path / "graphs", ignore=shutil.ignore_patterns("tests"))
    source = graphs / "example_graphs" / "shop.py"
    screen = visit(start("graphs:shop", cwd=tmp_path))
    page = screen.page
    check, dialog = page.get_by_role("region", name="Check"), page.get_by_role("dialog")
    screen.click("Continue")
    screen.at(3, "Finished")
    screen.shows("Refunded 240 euros for A-7, a final sale.")

    screen.click("Back", "Back")
    screen.tab("Model input")
    screen.shows("Keep the customer happy.")
    screen.click("Try it")
    page.locator("textarea:focus").fill(f"You work for a shoe shop. {FIX}")
    screen.click("Sample: 3 model calls")
    expect(dialog.get_by_role("listitem")).to_have_text("read_policy 3 of 3")
    screen.button("Use this reply").first.click()
    screen.shows("a tried prompt that is not in the code")
    screen.click("Continue")
    screen.at(3, "Finished")
    screen.tab("Messages")
    screen.shows("cannot be refunded")
    screen.click("Export", "Save as a test")
    expect(dialog).to_contain_text("got its reply from Try it")
    page.keyboard.press("Escape")

    page.get_by_label("Shown branch").select_option("original")
    source.write_text(source.read_text().replace("Keep the customer happy.", FIX))
    screen.click("Check against this run")
    expect(dialog).to_contain_text("Plain nodes really run")
    page.keyboard.press("Enter")
    expect(check).to_contain_text("Step 1, model (model_input)")
    expect(check.locator("mark")).to_have_text(["Keep the customer happy", FIX[:-1]])
    screen.at(0, "Stopped at a difference")
    screen.click("Go on live from here")
    screen.at(3, "Finished")
    screen.shows("cannot be refunded")

    screen.click("Export", "Save as a test")
    expect(page.get_by_label("Test name")).to_have_value("check_of_i_want_my_money_back_for_order")
    page.keyboard.type("../x")
    expect(dialog.get_by_role("alert")).to_contain_text("digits and underscores")
    page.get_by_label("Test name").fill("final_sale")
    page.get_by_label("Expect of the final state").fill("len(messages) > 99")
    expect(dialog).to_contain_text("len(messages) > 99 does not hold")
    page.get_by_label("Expect of the final state").fill('"cannot" in messages[-1].text')
    page.get_by_label("Test name").focus()
    page.keyboard.press("Enter")
    screen.shows("Saved.")
    command = dialog.get_by_role("status").locator("code").inner_text()
    assert subprocess.check_output(command, shell=True, text=True).startswith("same")
    screen.click("Save in the project", "Replace")
    screen.shows("Saved.")
    zipped = zipfile.ZipFile(io.BytesIO(screen.download("Download")))
    assert zipped.namelist() == ["tests/recordings/final_sale.json", "tests/test_final_sale.py"]
    assert all(zipped.read(name) == (graphs / name).read_bytes() for name in zipped.namelist())
    screen.click("Close", "Back to the old run")
    screen.shows("Refunded 240 euros")
    expect(page.get_by_label("Shown branch").locator("option:checked")).to_have_text("original")

    recording = graphs / "tests" / "recordings" / "final_sale.json"
    assert reader.load(recording).expect == ['"cannot" in messages[-1].text']
    assert "is a recording" in cli("run", str(recording)).err
    screen.opener("A recording")
    page.get_by_test_id("stDialog").locator("input[type=file]").set_input_files(recording)
    screen.shows("These steps come from the file final_sale.json")
    screen.shows("Its graph has not been loaded yet")
    screen.type("Project folder", str(graphs))
    screen.changing(lambda: screen.click("Load its graph"))
    screen.shows("The diagram is of today's code")
    page.reload()
    screen.shows("cannot be refunded")
    screen.click("Check against this run", "Check")
    expect(check).to_contain_text("The same")
    screen.shows("Input and settings")


def test_a_recording_on_the_command_line_is_open_at_once(start, visit, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    question = str(EXAMPLES / "inputs" / "refund.json")
    cli("run", f"{EXAMPLES}:refund", "--input", f"@{question}", "--record", "asked.json")
    screen = visit(start("asked.json", "--db", "own.sqlite", cwd=tmp_path))
    screen.at(1, "review is waiting for an answer")
    expect(screen.node("decline")).to_be_visible()  # it never ran, so the graph was loaded
    screen.tab("Runs")
    screen.shows("recording asked.json")
    screen.shows(str(tmp_path / "own.sqlite"))


REMEMBERS = """
    import os
    from typing import TypedDict
    from langchain_core.language_models import FakeListChatModel
    from langgraph.graph import START, StateGraph

    class State(TypedDict, total=False):
        said: str

    KEPT = []

    def keep(state):
        KEPT.append("kept")

    def ask(state):
        FakeListChatModel(responses=["Hello"]).invoke("Say it")
        ours = [name for name in ("MAPBOX_API_KEY", "MPLBACKEND", "FROM_SECRETS") if name in os.environ]
        return {"said": f"has {KEPT[-1:]} and {ours}"}

    graph = StateGraph(State).add_sequence([keep, ask]).add_edge(START, "keep").compile()
"""


@pytest.mark.parametrize("streamlit", [False, True])
def test_going_on_live_keeps_the_worker_unless_a_key_is_missing_and_the_user_agrees(
    start, visit, tmp_path, streamlit
):
    files = {
        "agent.py": REMEMBERS,
        "langgraph.json": '{"graphs": {"remembers": "agent.py:graph"}, "env": ".env"}',
        "inputs/remembers.json": '{"said": ""}',
        ".env": "SHOP_API_KEY=only-for-a-while-1",
        ".streamlit/secrets.toml": 'FROM_SECRETS = "of the user\'s own app"',
    }
    screen = visit(start(cwd=write_files(tmp_path, files), streamlit=streamlit))
    dialog = screen.page.get_by_role("dialog", name="This needs a new worker")
    screen.click("Continue")
    screen.at(2, "Finished")

    def check_with(prompt):
        write_files(tmp_path, {"agent.py": REMEMBERS.replace("Say it", prompt)})
        screen.click("Check against this run", "Check")
        screen.shows("Step 2, ask (model_input)")
        screen.click("Go on live from here")

    check_with("Say it all")
    screen.at(2, "Finished")
    screen.shows("has ['kept'] and []")

    (tmp_path / ".env").write_text("")
    check_with("Say it again")
    expect(dialog).to_contain_text("stand-in for SHOP_API_KEY")
    expect(dialog).to_contain_text("its globals and a store of its own")
    dialog.get_by_role("button", name="Close").click()
    screen.at(1, "Stopped at a difference")
    screen.click("Go on live from here", "Start a new worker")
    screen.at(2, "Finished")
    screen.shows("has [] and []")
