import re
import subprocess
import sys

import pytest
from playwright.sync_api import expect
from support.canvas import Canvas

# Any import of Loopscope then fails.
WITHOUT_LOOPSCOPE = (
    "import runpy, sys; sys.modules['loopscope'] = None; runpy.run_path('agent.py', run_name='__main__')"
)


@pytest.mark.journey
def test_a_graph_that_is_drawn_with_the_mouse_runs_the_same_without_loopscope(visit, tmp_path):
    screen = visit()
    screen.pick("Graph", "Graph builder")
    canvas, keys = Canvas(screen), screen.page.keyboard
    canvas.click("+Agent")
    canvas.rename("agent", "forecaster")
    canvas.drag("+Agent", "start", "Only if…")
    keys.type("' x ' in messages[-1].text\n")
    canvas.rename("agent", "calculator")
    expect(canvas.part("calculator")).to_have_attribute("aria-description", re.compile("no way out"))
    expect(screen.button("Step")).to_be_disabled()
    diagram, problems = (
        screen.page.get_by_role("application").bounding_box(),
        screen.part("Problems").bounding_box(),
    )
    assert problems["x"] > diagram["x"] + diagram["width"]

    canvas.drag("+Model", "forecaster>end")
    canvas.rename("model", "write")
    canvas.drag("calculator", "write")
    canvas.drag("+Set", "write>end")
    canvas.rename("set", "review")
    canvas.press("Add a value")
    canvas.type("Key of value 1", "rounds")
    canvas.type("Expression of value 1", "rounds + 1")
    canvas.drag("review", "write", "Only if…")
    keys.type("rounds < 2\n")
    canvas.click("write")
    canvas.type("Prompt", "Draft {rounds}")

    path = ["calculator", "write", "review", "write", "review"]
    for step, node in enumerate(path):
        screen.at(step, f"Paused before {node}")
        screen.click("Step")
    screen.at(len(path), "Finished")
    shown = screen.page.locator("[data-role] .markdown, [data-role] .text").all_inner_texts()
    assert shown[-3:] == [
        "6 × 7 is 42, and Oslo has 4 °C and sleet.",
        "A scripted reply to: Draft 0",
        "A scripted reply to: Draft 1",
    ]
    screen.tab("State")
    expect(screen.page.locator('[data-key="rounds"]')).to_contain_text("+ 2")

    screen.tab("Code")
    (tmp_path / "agent.py").write_bytes(screen.download("Download agent.py"))
    command = [sys.executable, "-c", WITHOUT_LOOPSCOPE]
    printed = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True).stdout
    *messages, state = re.split(r"=+ \w+ Message =+\n|\n(?=rounds = )", printed.replace("**", ""))[1:]
    assert [one.strip().splitlines()[-1] for one in messages if "Tool Calls" not in one] == shown
    assert state == "rounds = 2\n"


def test_the_plus_beside_the_middle_of_an_edge_adds_a_node_there(visit):
    screen = visit()
    screen.button("Extend as a graph").click()
    canvas = Canvas(screen)
    canvas.click("agent>end")
    x, y = canvas.point("agent>end")
    plus = canvas.part("agent>end").locator(".insert")
    box = plus.bounding_box()
    assert box["y"] < y < box["y"] + box["height"]
    assert x - 2 * box["width"] < box["x"] < x

    plus.click()
    canvas.pick("Question")
    assert canvas.edges() == {"start>agent", "agent>question", "question>end"}


def test_branches_are_drawn_led_elsewhere_found_and_deleted_with_the_mouse(visit):
    screen = visit()
    screen.button("Extend as a graph").click()
    canvas, first = Canvas(screen), {"start>agent", "agent>end"}
    canvas.drag("agent", None, "Model", "As well")
    assert canvas.edges() == first | {"agent>model"}
    canvas.drag("model", "end")
    canvas.drag("start>agent", "model")
    led = {"start>model", "agent>end", "agent>model", "model>end"}
    assert canvas.edges() == led

    canvas.click(None, button="right")
    canvas.pick("Find a node", "agent")
    expect(canvas.form.get_by_label("Name", exact=True)).to_have_value("agent")
    screen.button("Delete").click()
    assert canvas.edges() == {"start>model", "model>end"}
    screen.button("Undo").click()
    assert canvas.edges() == led
    screen.button("Redo").click()
    assert canvas.edges() == {"start>model", "model>end"}

    canvas.click("model", button="right")
    canvas.pick("Add a node after it", "Question")
    assert canvas.edges() == {"start>model", "model>question", "question>end"}


def test_a_loop_is_extended_and_stepped_from_the_keyboard(visit):
    screen = visit(pre_model_hook="trim")
    screen.button("Extend as a graph").press("Enter")
    canvas, keys = Canvas(screen), screen.page.keyboard
    expect(canvas.form.get_by_label("Pre-model hook", exact=True)).to_be_checked()

    def press(*names):
        for name in names:
            keys.press(name)

    screen.page.get_by_role("application", name="Diagram").focus()
    press("a", "q", "Enter", "F2")  # none of these waits for the edit before it
    keys.type("again\n\n")
    expect(canvas.form.get_by_label("Name", exact=True)).to_be_focused()
    press("Tab", "Tab")
    keys.type("yes\nno\n")
    press("Escape", "e", "Enter", "Enter")
    keys.type("messages[-1].text == 'yes'\n")
    press("Escape")
    whole = {"start>agent", "agent>again", "again>agent", "again>end"}
    assert canvas.edges() == whole

    press("ArrowUp", "Delete")
    handed_over = {"start>agent", "agent>agent", "agent>end"}
    assert canvas.edges() == handed_over
    press("Control+z")
    assert canvas.edges() == whole

    press("Control+Shift+z")
    assert canvas.edges() == handed_over
    press("Control+z", "/", "a", "g", "e", "Enter", "n", "m", "Enter")
    screen.page.get_by_role("menuitem", name="As well").press("Enter")
    assert canvas.edges() == whole | {"agent>model"}
    press("Control+z")
    assert canvas.edges() == whole

    press("i")
    screen.says("Paused before pre_model_hook")
    press("c")
    screen.says("again is waiting for an answer")
    screen.page.reload()
    screen.button("no").press("Enter")
    screen.says("Finished")
    screen.click("Redo")
    assert canvas.edges() == whole | {"agent>model"}
