"""LangGraph's create_react_agent."""

from loopscope.designs import snippets
from loopscope.designs.literals import literal
from loopscope.designs.snippets import Draft


def write(draft: Draft) -> None:
    spec = draft.spec
    offered = snippets.offered_tools(draft)
    model, tools = "model", "tool_node" if spec.tool_node else offered
    if spec.tool_errors and not spec.tool_node:
        tools = f"ToolNode(tools, handle_tool_errors={spec.tool_errors == 'message'})"
    if spec.context_models:
        model = "choose_model"
        draft.body += [
            "",
            "def choose_model(state: Any, runtime: Any) -> Any:",
            f"    return {snippets.chosen_model(draft)}.bind_tools({offered})",
            "",
        ]
    elif spec.builtin_tools and tools != offered:
        # Given a ToolNode, the agent would not count the provider's tools, and would refuse a bound model.
        model = f"lambda state, runtime: model.bind_tools({offered})"
    options = {
        "prompt": snippets.prompt_function(draft) or (spec.prompt and draft.constant("PROMPT", spec.prompt)),
        "pre_model_hook": snippets.pre_hook(draft),
        "post_model_hook": snippets.post_hook(draft),
        "response_format": spec.structured_output and draft.constant("RESPONSE_SCHEMA", spec.response_schema),
        "context_schema": snippets.has_context(spec) and "Context",
        "version": literal(spec.version),
    }
    if spec.state_keys or spec.state_type == "pydantic":
        own = {"remaining_steps": ("RemainingSteps", "25")}
        if spec.structured_output:
            own["structured_response"] = ("Any", "None")
        snippets.write_state(draft, own)
        options["state_schema"] = draft.named("State")
    named = [f"{name}={value}" for name, value in options.items() if value]
    snippets.write_return(draft, "create_react_agent", [model, tools, *named])
