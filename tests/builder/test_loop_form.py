"""A loop's options behave the same in the loop builder and on an agent node."""

import pytest

from loopscope.designs.spec import LoopSpec
from loopscope.model.errors import LoopscopeError


def test_every_option_has_a_control(loop_form):
    drawn = loop_form(
        model="openai:m",
        context_models={"cheap": "scripted"},
        pre_model_hook="trim",
        post_model_hook="approval",
    )
    shown = {one["id"].removeprefix("nodes.0.loop.").split(".")[0] for one in drawn.controls()}
    assert set(LoopSpec.model_fields) - shown == {"format", "question"}  # that is typed in the chat


def test_an_option_that_the_engine_lacks_is_disabled_with_the_reason_and_is_kept(loop_form):
    drawn = loop_form(engine="explicit")
    drawn.set("Tool rounds", "2")
    drawn.set("Engine", "prebuilt")
    rounds = drawn.control("Tool rounds")
    assert (rounds["disabled"], rounds["value"]) == (True, "2")
    assert "fixed shape" in rounds["about"]
    assert drawn.control("Set, but off:")["value"] == [f"max_tool_rounds: {rounds['about']}"]


def test_the_toggles_and_tables_change_the_loop(loop_form):
    drawn = loop_form()
    drawn.set("Post-model hook", True)
    drawn.set("Add a rule")
    drawn.set("Tool of rule 1", "send_email")
    drawn.set("Add a field")
    drawn.set("Type of field 3", "integer")
    assert (drawn.loop().post_model_hook, drawn.loop().deny[0].tool) == ("policy", "send_email")
    assert drawn.loop().response_schema["properties"]["field"] == {"type": "integer"}
    with pytest.raises(LoopscopeError, match=r"^script\.0\.replies: Field required"):
        drawn.set("Script", '[{"when": "x"}]')


@pytest.mark.parametrize(
    ("label", "option", "hook"),
    [
        ("Post-model hook", "post_model_hook", "approval"),
        ("Post-model hook", "post_model_hook", "own.py:check"),
        ("Pre-model hook", "pre_model_hook", "summarize"),
        ("Pre-model hook", "pre_model_hook", "own.py:cut"),
    ],
)
def test_a_hook_that_is_switched_off_and_on_is_the_same(loop_form, label, option, hook):
    drawn = loop_form(**{option: hook})
    for _ in range(2):
        drawn.set(label, False)
        drawn.set("Structured output", not drawn.loop().structured_output)
        assert getattr(drawn.loop(), option) is None
        assert drawn.control(label)["about"].endswith(f"It was {hook}.")
        drawn.set(label, True)
        assert getattr(drawn.loop(), option) == hook


def test_a_hook_that_is_off_stays_with_its_own_node(drawer):
    drawn = drawer()
    drawn.add("agent")
    drawn.set("After the model", "approval")
    drawn.set("Post-model hook", False)
    drawn.set("Name", "mailer")
    drawn.add("agent", "mailer")
    drawn.set("Post-model hook", True)
    drawn.select("mailer")
    drawn.set("Post-model hook", True)
    assert [node.loop.post_model_hook for node in drawn.editor.design.nodes] == ["approval", "policy"]


def test_v1_with_a_post_model_hook_has_a_warning(loop_form):
    drawn = loop_form(version="v1")
    assert drawn.control("Post-model hook")["problems"] == []
    drawn.set("Post-model hook", True)
    (problem,) = drawn.control("Post-model hook")["problems"]
    assert ("crashes on the first tool call" in problem["text"], problem["blocks"]) == (True, False)


def test_a_renamed_field_loses_a_stock_description_and_keeps_the_users_own(loop_form):
    drawn = loop_form()
    drawn.set("Description of field 2", "The filings")
    drawn.set("Name of field 1", "verdict")
    drawn.set("Name of field 2", "sources")
    described = {
        name: one.get("description") for name, one in drawn.loop().response_schema["properties"].items()
    }
    assert described == {"verdict": None, "sources": "The filings"}


def test_a_key_is_refused(loop_form):
    with pytest.raises(LoopscopeError, match="key or password"):
        loop_form().set("System prompt", "Use ghp_" + "a1B2" * 9)
