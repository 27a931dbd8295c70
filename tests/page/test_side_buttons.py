"""The buttons beside the main paths, which the longer walks do not press."""

import json
import re
import socket

import pytest
from playwright.sync_api import expect
from support.running import write_files

GRAPHS = """
    import time
    from pathlib import Path
    from langgraph.graph import START, MessagesState, StateGraph
    from langgraph.types import interrupt

    def graph_of(*nodes):
        return StateGraph(MessagesState).add_sequence(nodes).add_edge(START, nodes[0].__name__).compile()

    def talk(state):
        return {"messages": [("ai", f"line {number}.") for number in range(70)]}

    def ask(state):
        schema = {"type": "object", "properties": {"size": {"type": "integer"}}}
        size = interrupt("Size?", response_schema=schema)
        return {"messages": [("ai", f"{size} in {interrupt('Colour?')}")]}

    def wait(state):
        while Path("slow").exists():
            time.sleep(0.02)
        return {"messages": [("ai", Path("reply").read_text())]}

    talker, asker, waiter = graph_of(talk), graph_of(ask), graph_of(talk, wait)
"""


@pytest.fixture
def continued(start, visit, tmp_path):
    def continued(name):
        write_files(tmp_path, {"agent.py": GRAPHS, "reply": "one"})
        screen = visit(start(f"agent.py:{name}", "--input", json.dumps({"messages": []}), cwd=tmp_path))
        screen.click("Continue")
        return screen

    return continued


def test_earlier_messages_are_shown_and_an_editor_is_let_in(continued):
    screen = continued("talker")
    screen.at(1, "Finished")
    expect(screen.messages("ai")).to_have_count(60)
    screen.click("Show earlier (10 messages)")
    expect(screen.messages("ai").first).to_contain_text("line 0.")

    screen.node("talk").click()
    screen.click("Let an editor attach")
    said = screen.page.get_by_text("The worker listens on").inner_text()
    with socket.create_connection(("127.0.0.1", int(re.search(r":(\d+)", said)[1]))) as connection:
        assert connection.recv(14, socket.MSG_WAITALL) == b"Content-Length"


def test_an_answer_is_given_as_json_and_changed_while_the_next_question_waits(continued):
    screen = continued("asker")
    screen.click("Answer as JSON")
    screen.type("Your answer (JSON)", '{"size": 41}')
    screen.click("Answer")
    screen.shows("Colour?")
    screen.click("Change")
    screen.page.keyboard.type("42")
    screen.page.get_by_label("Your answer: text").fill("red")
    screen.click("Answer")
    screen.says("Finished")
    expect(screen.messages("ai")).to_contain_text("{'size': 42} in red")


def test_a_check_is_stopped_and_its_difference_is_found_again(continued, tmp_path):
    screen = continued("waiter")
    check = screen.page.get_by_role("region", name="Check")
    screen.at(2, "Finished")
    write_files(tmp_path, {"slow": "", "reply": "two"})
    screen.click("Export", "Check against this run", "Check")
    expect(screen.status).to_have_text(re.compile("Checking.*step 1"))
    with screen.page.expect_response(lambda response: "cancel" in (response.request.post_data or "")):
        screen.click("Stop the check")
    (tmp_path / "slow").unlink()
    expect(check).to_contain_text("The rest is unknown")

    screen.click("Check again")
    expect(check).to_contain_text("Step 2, wait (state)")
    screen.at(2)
    screen.click("Back", "Back")
    screen.at(0)
    screen.click("Show that step")
    screen.at(2)


def test_a_removed_call_is_not_made_and_a_removed_variant_is_not_sampled(visit):
    screen = visit(model="human")
    screen.click("Step", "Call multiply", "Remove")
    screen.page.get_by_label("Your reply").fill("No tool.")
    screen.click("Answer")
    screen.at(1, "Finished")

    screen = visit(scenario="one_call")
    screen.click("Step")
    screen.at(1)
    screen.tab("Model input")
    screen.click("Try it", "Add a variant")
    expect(screen.button("Sample: 6 model calls")).to_be_visible()
    screen.page.get_by_role("region", name="Variant B").get_by_role("button", name="Remove").click()
    expect(screen.button("Sample: 3 model calls")).to_be_visible()
