"""In the browser: nothing runs before the first Step, or a second time unasked, and a failure is kept."""

import pytest
from playwright.sync_api import expect
from support.running import write_files

LONG = "ask_the_regional_compliance_officer_whether_this_particular_refund_may_be_paid_out_today"
AGENT = f"""
    from pathlib import Path
    from langchain_core.messages import AIMessage
    from langchain_core.tools import tool
    from langgraph.graph import START, MessagesState, StateGraph
    from langgraph.prebuilt import ToolNode
    from langgraph.types import interrupt

    PROMPT = Path("prompt.txt").read_text()

    def note(text):
        with open("effects", "a") as file:
            print(text, file=file)

    @tool
    def send_mail(to: str) -> str:
        "Send a mail."
        note("mail")
        return "sent"

    @tool
    def lookup(key: str) -> str:
        "Fail for a bad key."
        print("looking up", key)
        return {{"good": "found"}}[key]

    def model(state):
        calls = [("send_mail", {{"to": "ann"}}), ("lookup", {{"key": "bad"}})]
        return {{"messages": AIMessage(PROMPT, tool_calls=[dict(name=n, args=a, id=n) for n, a in calls])}}

    builder = StateGraph(MessagesState).add_node(model)
    builder.add_node("tools", ToolNode([send_mail, lookup], handle_tool_errors=False))
    mailing = builder.add_edge(START, "model").add_edge("model", "tools").compile()

    builder = StateGraph(MessagesState).add_node("speak", lambda state: {{"messages": AIMessage(PROMPT)}})
    builder.add_conditional_edges(START, lambda state: note("router") or "speak", ["speak"])
    routed = builder.compile()

    request = {{"action_requests": [{{"name": "refund", "args": {{}}}}]}}
    builder = StateGraph(MessagesState).add_node("{LONG}", lambda state: interrupt(request) and None)
    builder.add_node("pay", lambda state: None).add_edge("{LONG}", "pay")
    asking = builder.add_edge(START, "{LONG}").compile()
"""


@pytest.fixture
def serve(start, tmp_path):
    write_files(tmp_path, {"agent.py": AGENT, "prompt.txt": "old words", "effects": ""})
    return lambda graph, **options: start(f"agent.py:{graph}", "--input", "Hello", cwd=tmp_path, **options)


@pytest.fixture
def effects(tmp_path):
    return lambda: (tmp_path / "effects").read_text().split()


def test_the_starts_router_waits_for_a_step_whatever_else_is_done(visit, serve, effects, tmp_path):
    server = serve("routed")
    screen = visit(server)
    screen.shows("Paused before the start")
    screen.changing(lambda: screen.click("Restart"))
    screen.changing(lambda: screen.chat("Typed"))
    screen.shows("Sent. It waits")
    (tmp_path / "prompt.txt").write_text("new words")
    screen.shows("prompt.txt changed")
    screen.click("Reload code")
    screen.shows("Reloaded.")
    server.stop()
    serve("routed", port=server.port)
    screen.page.reload()
    screen.shows("Paused before the start")
    expect(screen.page.locator(".pane.messages")).to_contain_text("Typed")
    assert effects() == []

    screen.click("Step")
    screen.at(0, "Paused before speak")
    screen.click("Continue")
    screen.at(1, "Finished")
    expect(screen.messages("ai")).to_contain_text("new words")
    screen.chat("Agian")
    screen.at(1, "Paused before the next turn")
    expect(screen.page.get_by_role("button", name="Replace", exact=True)).to_be_enabled()
    screen.chat("Again")
    expect(screen.page.get_by_label("Message", exact=True)).to_have_value("")
    screen.page.reload()
    screen.at(1, "Paused before the next turn")
    screen.click("Back")
    assert effects() == ["router"]
    screen.click("Run it")
    screen.at(4, "Finished")
    expect(screen.messages("human").last).to_contain_text("Again")
    assert effects() == ["router"] * 2


def test_a_retry_asks_first_and_a_fix_is_a_branch_beside_the_failure(visit, serve, effects):
    screen = visit(serve("mailing"))
    screen.click("Continue")
    screen.at(1, "Failed in tools")
    screen.click("Retry")
    screen.shows('send_mail(to="ann") finished already')
    screen.click("Close")
    assert effects() == ["mail"]
    screen.click("Retry", "Retry anyway")
    screen.shows("It ran again, and failed.")
    screen.tab("Output")
    expect(screen.page.locator("[data-output] .heading")).to_contain_text(["attempt 1", "attempt 2"])
    screen.click("Reload code")
    screen.shows("Reloaded.")
    expect(screen.page.get_by_text("It ran again, and failed.")).to_have_count(0)

    screen.tab("Messages")
    screen.messages("ai").get_by_role("button", name="Edit").click()
    screen.page.get_by_label("Arguments of lookup").fill('{"key": "good"}')
    screen.shows('send_mail(to="ann") finished already')
    screen.click("Fork")
    screen.at(2, "Paused before tools")
    screen.click("Continue")
    screen.at(3, "Finished")
    branches = screen.page.get_by_label("Shown branch")
    expect(branches.locator("option")).to_have_text(["original", "edit at step 1"])
    branches.select_option(label="original")
    screen.at(1, "Failed in tools")
    screen.click("Back", "Continue")
    screen.at(1, "Failed in tools")
    assert effects() == ["mail"] * 3
    screen.tab("Compare")
    expect(screen.page.locator("table.compare").first).to_be_visible()


def test_a_long_name_leaves_the_status_readable_and_approve_keeps_the_focus(visit, serve):
    screen = visit(serve("asking"))
    screen.page.set_viewport_size({"width": 1280, "height": 800})
    screen.click("Continue")
    words = screen.status.get_by_text("is waiting for an answer")
    expect(words).to_be_in_viewport(ratio=1)
    end, number = words.bounding_box(), screen.status.get_by_text("step 0").bounding_box()
    assert end["x"] + end["width"] <= number["x"]
    screen.button("Approve").press("Enter")
    screen.at(1, "Paused before pay")
    expect(screen.timeline).to_be_focused()
    screen.page.keyboard.press("s")
    screen.at(2, "Finished")
