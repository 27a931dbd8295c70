import re
import sqlite3
from contextlib import closing

import pytest
from playwright.sync_api import expect
from support.running import write_files


def edit(screen, role):
    screen.messages(role).last.get_by_role("button", name="Edit").click()
    return screen.page.get_by_role("dialog")


@pytest.mark.journey
def test_edited_arguments_reach_the_tool_and_the_old_branch_stays(visit):
    screen = visit(scenario="one_call")
    screen.click("Continue")
    screen.at(3)
    screen.click("Back", "Back")
    dialog = edit(screen, "ai")
    arguments = dialog.get_by_label("Arguments of multiply")
    arguments.fill('{"a": 100, "b": }')
    expect(dialog).to_contain_text("not valid JSON")
    expect(screen.button("Fork")).to_be_disabled()
    expect(arguments).to_have_value('{"a": 100, "b": }')
    arguments.fill('{"a": 100, "b": 7}')
    expect(dialog).to_contain_text("Runs next: tools")
    screen.click("Fork")
    expect(screen.messages("ai")).to_contain_text("changed")
    screen.click("Continue")
    expect(screen.messages("ai").last).to_contain_text("100 × 7 is 700")
    screen.page.get_by_role("slider").press("ArrowUp")
    expect(screen.messages("ai").last).to_contain_text("is 42")
    screen.tab("Compare")
    screen.shows("They part after 1 step. Step 1, agent (state): messages[1].tool_calls[0].args.a")


def test_a_call_is_given_another_tool(visit):
    screen = visit(scenario="one_call")
    screen.click("Step")
    screen.at(1)
    dialog = edit(screen, "ai")
    dialog.get_by_label("Tool", exact=True).fill("weather")
    dialog.get_by_label("Arguments of weather").fill('{"city": "Oslo"}')
    screen.click("Fork", "Step")
    expect(screen.messages("tool")).to_contain_text("sleet")


def test_a_message_is_deleted_and_the_fault_that_leaves_is_repaired(visit):
    screen = visit()
    screen.click("Step", "Step")
    screen.at(2)
    edit(screen, "tool")
    screen.click("Delete this message", "Fork")
    expect(screen.page.locator('[data-change="removed"]')).to_contain_text("sleet")
    screen.click("Step")
    screen.says("Failed")
    expect(screen.messages("ai")).to_contain_text("unanswered_tool_call")
    screen.tab("Findings")
    screen.click("Repair as a fork", "Fork")
    screen.shows("No findings")
    screen.click("Continue")
    screen.says("Finished")


def test_a_state_key_is_edited_and_a_value_of_the_wrong_type_is_refused(visit):
    screen = visit(graph="Example: refund")
    screen.click("Edit amount")
    dialog = screen.page.get_by_role("dialog")
    dialog.get_by_role("textbox").fill('"lots"')
    expect(dialog).to_contain_text("does not fit the state's schema")
    dialog.get_by_role("textbox").fill("5")
    screen.click("Fork")
    expect(screen.page.locator('[data-key="amount"] ins')).to_contain_text("5")
    screen.click("Continue")
    screen.shows("paid 5 euros")


def test_rerunning_over_a_subgraph_warns_that_it_restarts(visit):
    screen = visit(graph="Example: delegation")
    screen.click("Continue")
    screen.at(3)
    screen.click("Back", "Back", "Rerun from here")
    screen.shows("restart the whole subgraph in tools")
    screen.click("Rerun")
    screen.at(2, "Paused before model")
    expect(screen.page.get_by_role("slider")).to_contain_text("rerun")


def test_going_back_and_answering_differently_uses_the_new_answer(visit):
    screen = visit(graph="Example: refund")
    screen.click("Continue")
    for answer, outcome in [("yes", "paid 240"), ("no", "declined")]:
        screen.shows("Refund 240 euros for A-1042?")
        screen.page.get_by_label("Your answer").fill(answer)
        screen.click("Answer")
        screen.says("Paused before")
        screen.click("Continue")
        screen.shows(outcome)
        screen.click("Back", "Back")
        screen.shows(f'Answered: "{answer}"')


def test_the_middlewares_request_is_edited_from_its_buttons(visit):
    screen = visit(engine="create_agent", scenario="approval", post_model_hook="approval")
    screen.click("Continue", "Approve")
    screen.says("Paused before tools")
    screen.click("Continue")
    screen.page.locator(".asking", has_text="send_email").get_by_role("button", name="Edit").click()
    screen.page.get_by_label("Arguments (JSON)").fill('{"to": "me", "body": "hi"}')
    screen.click("Answer")
    screen.says("Paused before tools")
    screen.click("Step")
    expect(screen.messages("tool").last).to_contain_text("to me.")


def test_the_user_can_be_the_model(visit):
    screen = visit(model="human", prompt="Be brief")
    screen.click("Step")
    screen.shows("system: Be brief")
    screen.click("Call multiply")
    screen.page.get_by_label("Arguments of multiply").fill('{"a": 3, "b": 5}')
    screen.click("Answer")
    screen.at(1)
    screen.click("Continue")
    screen.shows("tool: 15")
    screen.page.get_by_label("Your reply").fill("Fifteen.")
    screen.click("Answer")
    screen.at(3, "Finished")


def test_of_several_questions_a_blank_one_goes_on_waiting(visit, start, tmp_path):
    source = """
        import operator
        from typing import Annotated, TypedDict
        from langgraph.graph import START, StateGraph
        from langgraph.types import interrupt

        class State(TypedDict):
            said: Annotated[list, operator.add]

        graph = StateGraph(State)
        for name in ("tea", "milk"):
            graph.add_node(name, lambda state, name=name: {"said": [interrupt(name + "?")]})
            graph.add_edge(START, name)
    """
    write_files(tmp_path, {"asking.py": source})
    screen = visit(start("asking.py:graph", "--input", '{"said": []}', cwd=tmp_path))
    screen.click("Step")
    screen.shows("2 questions are waiting")
    screen.click("Answer")
    screen.shows("Type an answer")
    screen.page.get_by_label("Your answer").first.fill("no")
    screen.click("Answer")
    screen.says("tea is waiting")
    expect(screen.node("milk")).to_have_attribute("data-state", "ran")
    screen.page.get_by_label("Your answer").fill("yes")
    screen.click("Answer")
    screen.says("Finished")
    expect(screen.page.locator('[data-key="said"] pre')).to_contain_text(re.compile('"no".*"yes"', re.S))


def test_a_slow_fork_does_not_show_the_end_of_the_old_branch(visit, start, tmp_path):
    database = tmp_path / "slow.sqlite"
    screen = visit(start("--db", database), scenario="one_call")
    screen.click("Continue")
    screen.at(3)
    screen.click("Back", "Back")
    dialog = edit(screen, "ai")
    dialog.get_by_label("Arguments of multiply").fill('{"a": 100, "b": 7}')
    expect(dialog).to_contain_text("Runs next: tools")
    with closing(sqlite3.connect(database)) as other:
        other.execute("BEGIN IMMEDIATE")  # the fork waits for this
        screen.click("Fork")
        screen.says("Running")
        assert screen.status.get_attribute("data-step") == "1"
        assert screen.messages("ai").count() == 1
    screen.at(2)
    expect(screen.messages("ai")).to_contain_text("changed")
