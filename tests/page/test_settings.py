"""What is set in the builder is what runs, and no setting leads to a dead end."""

import json
from urllib.parse import parse_qs, urlsplit

import pytest
from playwright.sync_api import expect
from support.provider_server import ProviderServer
from support.running import write_files

DENY = [{"tool": "send_email", "argument": "to", "value": "all@*"}]


def in_address(screen, option):
    return parse_qs(urlsplit(screen.page.url).query).get(option, [None])[0]


def test_approval_keeps_the_deny_rules_and_a_hook_keeps_its_settings(visit):
    screen = visit(scenario="policy", post_model_hook="policy", deny=DENY)
    screen.section("Hooks")
    screen.changing(lambda: screen.click("Pause for approval"))
    screen.toggle("Post-model hook")
    screen.shows("deny: Deny rules need the post-model hook")
    screen.toggle("Post-model hook")
    assert in_address(screen, "post_model_hook") == "approval"
    expect(screen.sidebar.get_by_text("Set, but off")).to_have_count(0)
    screen.click("Continue", "Approve")
    screen.at(2)
    screen.click("Continue")
    screen.says("Finished")
    expect(screen.messages("tool").last).to_contain_text("Denied by policy")


def test_an_approval_can_send_the_call_to_another_tool(visit):
    screen = visit(scenario="one_call", post_model_hook="approval")
    screen.click("Continue")
    screen.page.locator(".asking").get_by_role("button", name="Edit").click()
    screen.page.locator(".asking select").select_option("divide")
    screen.type("Arguments (JSON)", '{"a": 6, "b": 3}')
    screen.click("Answer")
    screen.at(2)
    screen.click("Step")
    expect(screen.messages("tool")).to_contain_text("divide")
    expect(screen.messages("tool")).to_contain_text("2")


def test_a_limit_and_the_context_model_can_be_cleared(visit):
    screen = visit(recursion_limit=6, context_models={"a": "human"}, context_model="a")
    screen.section("Limits")
    screen.changing(lambda: screen.type("Recursion limit", ""))
    screen.section("Model")
    screen.changing(lambda: screen.choose("context.model", "Not set"))
    assert (in_address(screen, "recursion_limit"), in_address(screen, "context_model")) == (None, None)
    screen.changing(lambda: screen.choose("context.model", "a"))
    screen.changing(lambda: screen.type("Models by context", ""))
    assert in_address(screen, "format") is None


def test_an_error_opens_the_control_that_caused_it(visit):
    screen = visit(post_model_hook="policy", interrupt_before=["post_model_hook"])
    screen.sidebar.get_by_text("Post-model hook", exact=True).click()
    screen.shows("interrupt_before names 'post_model_hook', which is no node")
    screen.shows("cannot be built with this")
    screen.click("post_model_hook ✕")
    screen.at(0)


def test_a_tool_node_switches_off_what_it_replaces(visit, start, tmp_path):
    source = "from langgraph.prebuilt import ToolNode\ndef f(a: int):\n 'F.'\nnode = ToolNode([f])"
    screen = visit(start(cwd=write_files(tmp_path, {"mine.py": source})), return_direct=["lookup"])
    screen.section("Tools")
    screen.changing(lambda: screen.type("Your own ToolNode", "mine.py:node"))
    screen.shows("return_direct: Your tool_node brings its own tools")
    screen.changing(lambda: screen.type("Your own ToolNode", ""))
    assert in_address(screen, "return_direct") == '["lookup"]'


def test_a_preset_can_be_undone(visit):
    screen = visit(prompt="Mine", engine="explicit")
    screen.click("Step")
    screen.at(1)
    screen.section("Start from")
    screen.changing(lambda: screen.click("Minimal loop"))
    screen.changing(lambda: screen.click("Undo"))
    screen.at(1)
    assert (in_address(screen, "prompt"), in_address(screen, "engine")) == ("Mine", "explicit")
    expect(screen.button("Redo")).to_be_enabled()


def test_the_typed_question_and_prompt_travel_with_the_design(visit):
    screen = visit()
    screen.changing(lambda: screen.chat("What is 9 x 9?"))
    screen.page.wait_for_url("**question=What*")
    screen.section("Model")
    screen.tab("Code")
    for prompt in ("First wording", "Second wording", "Third wording"):
        screen.page.get_by_label("System prompt", exact=True).fill(
            prompt
        )  # the click is what leaves the field
        assert prompt.encode() in screen.download("Download agent.py")
    screen.section("Save and share")
    design = json.loads(screen.download("Download design"))
    assert (design["question"], design["prompt"]) == ("What is 9 x 9?", "Third wording")
    expect(visit(question=design["question"]).messages("human")).to_contain_text("What is 9 x 9?")


@pytest.mark.parametrize("clicks", [1, 2])
def test_a_step_that_leaves_a_field_runs_with_what_was_typed(visit, clicks):
    screen = visit(prompt="Old", script=[{"when": "{any}", "replies": [{"text": "I was told: {system}"}]}])
    screen.section("Model")
    screen.page.get_by_label("System prompt", exact=True).fill("New")
    screen.button("Step").click(click_count=clicks)
    expect(screen.messages("ai")).to_contain_text("I was told: New")


def test_a_click_on_what_the_typed_change_takes_away_says_that_it_was_not_used(visit):
    screen = visit()
    screen.click("Step")
    screen.at(1)
    screen.section("Model")
    screen.page.get_by_label("System prompt", exact=True).fill("New")
    screen.click("Back")
    screen.shows("Your click on Back was not used, because what you typed changed the run")
    screen.at(0)


def test_a_design_too_long_for_an_address_survives_a_reload(visit):
    screen, prompt = visit(), "A long prompt, with ünïcode. " * 4000
    screen.section("Model")
    screen.changing(lambda: screen.type("System prompt", prompt))
    for address in (screen.page.url, screen.page.url.split("&run=")[0]):
        screen.page.goto(address)
        screen.section("Model")
        expect(screen.page.get_by_label("System prompt", exact=True)).to_have_value(prompt)
    screen.section("Save and share")
    screen.shows("too long for a link")
    visit(kept="0" * 16).shows("kept on the machine where it was made")


@pytest.fixture
def provider():
    server = ProviderServer()
    yield server
    server.close()


def test_a_longer_timeout_keeps_the_conversation_for_retry(visit, start, provider, tmp_path):
    design = {"model": "gpt-5", "base_url": provider.url("openai"), "timeout": 0.3}
    write_files(tmp_path, {"design.json": json.dumps(design), ".env": "OPENAI_API_KEY=sk-test-0123456789"})
    screen = visit(start("design.json", cwd=tmp_path, env={"NO_PROXY": "127.0.0.1"}))
    screen.click("Step", "Step")
    screen.at(2)
    provider.fault = "hang"
    screen.click("Step")
    screen.shows("did not answer in time")
    provider.fault = None
    screen.section("Model")
    screen.page.get_by_label("Timeout in seconds", exact=True).fill("60")
    screen.click("Retry")
    screen.at(3, "Finished")
    assert not any(request.get("stream") for request in provider.requests)
    screen.page.reload()
    screen.at(3, "Finished")
    assert in_address(screen, "timeout") == "60.0"
