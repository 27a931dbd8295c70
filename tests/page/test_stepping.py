import re

import pytest
from playwright.sync_api import expect
from support.running import counter_source, write_files


@pytest.mark.journey
def test_toggle_step_go_back_and_download(visit):
    screen = visit()
    screen.at(0, "Paused before agent")
    expect(screen.node("agent")).to_have_attribute("data-state", "next")
    screen.toggle("Pre-model hook")
    expect(screen.node("pre_model_hook")).to_have_attribute("data-added", "")
    expect(screen.node("agent")).not_to_have_attribute("data-added", "")
    expect(screen.page).to_have_url(re.compile("pre_model_hook=trim"))
    screen.click("Step", "Step")
    screen.at(2)
    expect(screen.node("tools")).to_have_attribute("data-tasks", "2")
    screen.click("Step")
    expect(screen.messages("tool")).to_have_count(2)
    expect(screen.messages("tool").first).to_contain_text(re.compile("answers multiply.*42.*new"))
    screen.click("Back")
    screen.at(2)
    expect(screen.messages("tool")).to_have_count(0)
    assert b"(next)" in screen.download("Export", "SVG")
    for name, mark in {
        "PNG": b"PNG",
        "PDF": b"%PDF",
        "DOT": b"digraph",
        "Mermaid": b"-.->",
        "ASCII": b"+--",
    }.items():
        assert mark in screen.download("Export", name)


def test_everything_fits_a_laptop_screen_and_the_newest_message_is_in_view(visit):
    screen = visit(scenario="long_conversation")
    screen.click("Continue")
    screen.says("Finished")
    for part in (
        screen.button("Step"),
        screen.node("__end__"),
        screen.messages("ai").last,
        screen.button("Send"),
    ):
        expect(part).to_be_in_viewport(ratio=0.95)
    assert screen.page.get_by_test_id("stMain").evaluate("main => main.scrollHeight <= main.clientHeight")


def test_the_keyboard_steps_scrubs_and_restarts(visit):
    screen = visit(scenario="rounds")
    screen.at(0)
    for key, step in [("s", 1), ("s", 2), ("ArrowLeft", 1), ("b", 0), ("ArrowRight", 1), ("c", 7), ("r", 0)]:
        screen.page.keyboard.press(key)
        screen.at(step)


def test_tab_reaches_every_part_of_the_debugger(visit):
    screen = visit()
    screen.at(0)
    screen.button("Step").focus()
    reached = []
    for _ in range(22):
        screen.page.keyboard.press("Tab")
        focused = screen.page.locator(".loopscope :focus")
        reached += focused.evaluate_all("all => all.map(one => one.ariaLabel ?? one.textContent)")
    assert {"Export", "Timeline", "Node tools", "State", "Edit", "Message"} <= set(reached)
    screen.button("Export").press("Enter")
    expect(screen.button("SVG")).to_be_visible()


def test_scrubbing_asks_the_server_for_nothing(visit):
    screen = visit(scenario="rounds")
    screen.click("Continue")
    screen.at(7)
    screen.page.context.set_offline(True)
    track = screen.page.get_by_role("slider", name="Timeline").bounding_box()
    screen.page.mouse.move(track["x"] + 600, track["y"] + 24)
    screen.page.mouse.down()
    screen.page.mouse.move(track["x"] + 115, track["y"] + 24, steps=8)
    screen.at(1)
    expect(screen.messages("ai")).to_have_count(1)


def test_ten_fast_clicks_are_ten_steps_and_continue_pauses_by_itself(visit):
    screen = visit(scenario="endless")
    screen.at(0)
    screen.button("Step").evaluate("button => { for (let i = 0; i < 10; i++) button.click(); }")
    screen.at(10)
    screen.click("Continue")
    screen.shows("Paused after 200 steps")
    screen.at(210)
    screen.tab("Findings")
    screen.shows("repeated_tool_call")


def test_v1_with_a_post_hook_warns_and_then_shows_the_real_error(visit):
    screen = visit(version="v1")
    screen.toggle("Post-model hook")
    expect(screen.sidebar).to_contain_text("crashes on the first tool call")
    screen.click("Step")
    screen.at(0, "Failed in agent")
    expect(screen.page.locator(".failure")).to_contain_text(
        re.compile("KeyError: 'tools'.*bug in create_react_agent")
    )
    expect(screen.messages("human")).to_have_count(1)


def test_a_breakpoint_is_set_from_the_diagram_and_a_bad_condition_is_reported(visit):
    screen = visit(scenario="rounds")
    screen.node("tools").click()
    screen.shows("Runs the tool calls")
    screen.shows("def multiply")
    screen.type("Condition: Break before", "len(messages) >")
    screen.shows("not a Python expression")
    screen.type("Condition: Break before", "len(mesages) > 3")
    expect(screen.node("tools")).to_have_attribute("data-breakpoint", "before")
    screen.click("Continue")
    screen.at(1)
    screen.shows("'mesages' is not defined")
    screen.type("Condition: Break before", "len(messages) > 5")
    screen.click("Continue")
    screen.at(5, "Breakpoint before tools")
    screen.node("tools").locator(".gutter.before").click()
    expect(screen.node("tools")).not_to_have_attribute("data-breakpoint", "before")


def test_compiled_breakpoints_can_be_switched_off_and_a_tool_can_be_one(visit):
    screen = visit(scenario="rounds", interrupt_before=["tools"])
    screen.tab("Breakpoints")
    screen.page.get_by_role("checkbox", name="Break before tools").uncheck()
    screen.page.get_by_label("Tool name").fill("divide")
    screen.click("Add", "Continue")
    screen.at(3)
    screen.shows("Breakpoint on a call to divide")


def test_parallel_subgraphs_are_told_apart(visit):
    screen = visit(graph="Example: research")
    screen.click("Step", "Into")
    screen.says("before search")
    expect(screen.node("search")).to_have_attribute("data-state", "next")
    topics = set()
    for number in (1, 2, 3):
        screen.page.get_by_role("button", name=f"study #{number}").click()
        topics.add(screen.page.locator('[data-key="topic"] pre').inner_text())
    assert topics == {'"checkpoints"', '"reducers"', '"interrupts"'}
    screen.click("Step")
    screen.says("before condense")
    screen.click("Out")
    screen.at(2, "before report")


def test_an_agent_inside_a_tool_has_its_own_messages(visit):
    screen = visit(graph="Example: delegation")
    screen.click("Step", "Into", "Step")
    expect(screen.page.get_by_role("navigation", name="Subgraphs")).to_contain_text("tools: counter")
    expect(screen.messages("ai")).to_contain_text("count_words")


def test_tokens_stream_and_cancel_responds_during_a_slow_node(visit):
    screen = visit(scenario="slow")
    screen.click("Continue")
    expect(screen.page.locator(".streaming")).to_contain_text("Let me take")
    expect(screen.page.locator(".running")).to_contain_text(re.compile(r"agent has run for \d"))
    screen.click("Cancel")
    screen.at(2, "Cancelled")


def test_pause_waits_for_a_sync_node_and_cancel_says_that_it_cannot_be_stopped(visit, start, tmp_path):
    wait = "import os, time\ndef wait(n):\n while not os.path.exists(f'go{n}'): time.sleep(0.02)\n return 1\n"
    write_files(
        tmp_path,
        {
            "slow.py": wait
            + counter_source("wait(state['n'])")
            + "graph = builder.add_edge('add', 'add').compile()"
        },
    )
    screen = visit(start("slow.py:graph", "--input", '{"n": 0}', cwd=tmp_path))
    screen.click("Continue")
    screen.shows("add has run for")
    screen.click("Pause")
    screen.page.wait_for_timeout(500)
    (tmp_path / "go0").touch()
    screen.at(2, "Paused before add")
    screen.click("Step", "Cancel")
    screen.shows("A sync node cannot be stopped")
    (tmp_path / "go1").touch()
    screen.says("Cancelled")


def test_a_conversation_goes_on_and_marks_its_turns(visit):
    screen = visit(scenario="one_call")
    screen.click("Continue")
    screen.says("Finished")
    screen.chat("What is 3 x 3?")
    screen.says("turn 2")
    screen.click("Continue")
    expect(screen.messages("ai").last).to_contain_text("is 9")
    expect(screen.page.get_by_role("slider")).to_contain_text("turn 2")
    screen.tab("State")
    screen.shows("written by agent at step 8, turn 2")


def test_a_new_question_starts_a_new_run_and_outlives_a_toggle(visit):
    screen = visit()
    screen.at(0)
    screen.changing(lambda: screen.chat("What is 2 x 21?"))
    screen.page.wait_for_timeout(500)
    screen.toggle("Structured output")
    expect(screen.messages("human")).to_contain_text("What is 2 x 21?")
