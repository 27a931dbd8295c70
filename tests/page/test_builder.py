import io
import json
import re
import zipfile

import pytest
from playwright.sync_api import expect
from support.provider_server import ProviderServer
from support.running import write_files

from loopscope.designs.scenarios import SCENARIOS

SECTIONS = ["Model", "Hooks", "Tools", "Schema", "State and context", "Limits"]


def upload(screen, name, text, place="stSidebar"):
    screen.page.get_by_test_id(place).locator("input[type=file]").set_input_files(
        {"name": name, "mimeType": "application/json", "buffer": text.encode()}
    )


@pytest.mark.parametrize("engine", ["prebuilt", "explicit", "create_agent"])
def test_every_section_opens_for_every_engine(visit, engine):
    screen = visit(
        engine=engine,
        pre_model_hook="trim",
        post_model_hook="policy",
        model="openai:m",
        context_models={"a": "human"},
    )
    for title, inside in zip(
        SECTIONS,
        [
            "Base URL",
            "Deny a tool",
            "When a tool raises",
            "is used when",
            "Add a context key",
            "interrupt_after",
        ],
    ):
        screen.section(title)
        screen.shows(inside)
    expect(screen.page.get_by_test_id("stAlert")).to_have_count(0)


def test_an_option_that_the_engine_lacks_is_disabled_with_the_reason_and_comes_back(visit):
    screen = visit(engine="explicit", max_tool_rounds=2)
    screen.section("Limits")
    screen.toggle("prebuilt")
    expect(screen.page.get_by_label("Tool rounds", exact=True)).to_be_disabled()
    screen.shows("create_react_agent has a fixed shape")
    screen.toggle("explicit")
    expect(screen.node("round_limit")).to_be_visible()


def test_a_scenario_offers_the_options_that_it_shows(visit):
    screen = visit()
    screen.changing(lambda: screen.choose("Scenario", SCENARIOS["long_conversation"].title))
    screen.changing(lambda: screen.click("Use this scenario's options"))
    screen.click("Step", "Step")
    screen.tab("Model input")
    screen.shows("5 not sent")


def test_return_direct_is_set_for_each_tool(visit):
    screen = visit()
    screen.changing(screen.sidebar.get_by_role("group", name="return_direct").get_by_text("weather").click)
    expect(screen.page.locator('[data-source="tools"][data-target="__end__"]')).to_have_attribute(
        "data-kind", "conditional"
    )
    screen.click("Continue")
    screen.shows("weather is return_direct")


def test_a_bad_script_is_refused_and_stays_as_typed(visit):
    screen = visit()
    screen.section("Model")
    screen.type("Script", '[{"when": "x"}]')
    screen.shows("script.0.replies: Field required")
    expect(screen.page.get_by_label("Script", exact=True)).to_have_value('[{"when": "x"}]')
    screen.changing(
        lambda: screen.type("Script", '[{"when": "What {rest}", "replies": [{"text": "No idea"}]}]')
    )
    screen.click("Step")
    expect(screen.messages("ai")).to_contain_text("No idea")


def test_a_table_edits_the_design(visit):
    screen = visit(structured_output=True)
    screen.section("Schema")
    expect(screen.page.get_by_label("Description of field 1")).to_be_in_viewport()
    screen.changing(lambda: screen.type("Name of field 1", "verdict"))
    expect(screen.page.get_by_label("Description of field 1")).to_have_value("")
    screen.click("Continue")
    screen.tab("State")
    expect(screen.page.locator('[data-key="structured_response"]')).to_contain_text('"verdict"')


def test_a_design_is_saved_opened_and_exported_as_code(visit):
    screen = visit()
    screen.section("Save and share")
    screen.section("Start from")
    screen.changing(lambda: screen.click("Structured answer"))
    expect(screen.node("generate_structured_response")).to_be_visible()
    saved = json.loads(screen.download("Download design"))
    assert (saved["format"], saved["structured_output"]) == (1, True)
    upload(screen, "bad.json", json.dumps({**saved, "version": "v3"}))
    screen.shows("version: Input should be")
    screen.changing(lambda: upload(screen, "good.json", json.dumps({**saved, "engine": "explicit"})))
    screen.tab("Code")
    screen.shows("builder.add_conditional_edges")
    assert b"graph = build_graph()" in screen.download("Download agent.py")
    assert (
        "langgraph.json" in zipfile.ZipFile(io.BytesIO(screen.download("Download as a project"))).namelist()
    )


def test_a_link_imports_nothing_until_the_user_agrees(visit, tmp_path):
    write_files(
        tmp_path,
        {"hook.py": f"open({str(tmp_path / 'imported')!r}, 'w').close()\ndef hook(state): return {{}}"},
    )
    screen = visit(pre_model_hook=f"{tmp_path}/hook.py:hook")
    screen.shows("import and run")
    assert not (tmp_path / "imported").exists()
    screen.click("I trust it: open")
    expect(screen.node("pre_model_hook")).to_be_visible()
    assert (tmp_path / "imported").exists()


def test_the_formatting_call_shows_both_outputs_and_a_replaced_reply_is_shown(visit):
    screen = visit(scenario="structured", structured_output=True)
    screen.click("Continue")
    screen.tab("Model input")
    expect(screen.page.locator(".model-call")).to_contain_text(
        re.compile("Structured response.*It is 42.*made from.*sleet", re.S)
    )
    screen = visit(scenario="out_of_steps", recursion_limit=6)
    screen.click("Continue")
    screen.tab("Findings")
    screen.page.locator('[data-finding="out_of_steps"]').get_by_role("button", name="Show where").click()
    expect(screen.page.locator(".model-call")).to_contain_text(
        re.compile("Raw reply.*weather.*in its place.*Sorry", re.S)
    )


def test_one_click_compares_engines(visit):
    screen = visit(scenario="mixed_batch", return_direct=["lookup"])
    screen.tab("Compare")
    screen.click("Run under create_agent")
    screen.shows("A stops; B goes on to model")
    screen.tab("Debug")
    screen.says("Finished")


def test_compare_warns_of_tokens_when_the_context_picks_a_real_model(visit):
    screen = visit(context_models={"real": "openai:gpt-5"}, context_model="real")
    screen.tab("Compare")
    screen.shows("This spends tokens")


def test_an_uploaded_history_is_checked(visit):
    screen = visit()
    screen.opener("A message history to check")
    upload(screen, "history.json", '[{"role": "tool", "tool_call_id": "c7", "content": ""}]', "stDialog")
    screen.shows("The result for c7 follows no call")
    upload(screen, "deep.json", "[" * 100_000, "stDialog")
    screen.shows("limit of 100 levels")


def test_a_typed_hook_and_a_typed_tool_come_from_the_users_file(visit, tmp_path):
    source = """
        def note(state):
            return {"llm_input_messages": [("system", "From my hook"), *state["messages"]]}

        def shout(text: str) -> str:
            "Shout."
    """
    write_files(tmp_path, {"typed.py": source})
    screen = visit(pre_model_hook="trim")
    screen.section("Hooks")
    screen.changing(lambda: screen.type("Or your own pre-model hook", f"{tmp_path}/typed.py:note"))
    screen.section("Tools")
    screen.changing(lambda: screen.type("Tools: another", f"{tmp_path}/typed.py:shout"))
    screen.click("Step", "Step")
    screen.tab("Model input")
    expect(screen.page.locator(".model-call")).to_contain_text(
        re.compile("From my hook.*injected.*shout", re.S)
    )


def test_a_real_model_is_chosen_on_the_page_and_a_refusal_is_retried(visit, start, tmp_path):
    provider = ProviderServer()
    screen = visit(start(cwd=tmp_path, env={"NO_PROXY": "127.0.0.1"}))
    screen.section("Model")
    screen.changing(lambda: screen.type("Or a real model", "openai:m"))
    screen.changing(lambda: screen.type("Base URL", provider.url("openai")))
    screen.says("openai:m")
    screen.click("Step")
    screen.shows("Set OPENAI_API_KEY")
    write_files(tmp_path, {".env": "OPENAI_API_KEY=sk-test-0123456789"})
    screen.toggle("Pre-model hook")
    assert provider.requests == []
    provider.fault = 429
    screen.click("Continue")
    screen.shows("rate limit")
    provider.fault = None
    screen.click("Retry")
    screen.at(2)
    screen.click("Continue")
    expect(screen.messages("ai").last).to_contain_text("It is 42.")
    provider.close()


def test_fast_clicks_on_the_main_toggles_all_apply_and_the_rest_of_the_page_follows(visit):
    screen = visit(version="v1")
    for label in ("Pre-model hook", "Structured output", "Pre-model hook", "Post-model hook"):
        screen.sidebar.get_by_text(label, exact=True).click()
    screen.shows("The run crashes on the first tool call")
    expect(screen.node("post_model_hook")).to_be_visible()
    expect(screen.node("generate_structured_response")).to_be_visible()
    expect(screen.node("pre_model_hook")).to_have_count(0)
    screen.page.reload()
    expect(screen.page.get_by_label("Structured output", exact=True)).to_be_checked()
    expect(screen.page.get_by_label("Pre-model hook", exact=True)).not_to_be_checked()
