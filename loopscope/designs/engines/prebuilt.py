"""LangGraph's create_react_agent."""

from loopscope.designs import writing
from loopscope.designs.literals import literal
from loopscope.designs.writing import Draft


def write(draft: Draft) -> None:
    spec = draft.spec
    offered = writing.offered_tools(draft)
    model, tools = "model", "tool_node" if spec.tool_node else offered
    if spec.tool_errors and not spec.tool_node:
        tools = f"ToolNode(tools, handle_tool_errors={spec.tool_errors == 'message'})"
    if spec.context_models:
        model = "choose_model"
        draft.body += [
            "",
            "def choose_model(state: Any, runtime: Any) -> Any:",
            f"    return {writing.chosen_model(draft)}.bind_tools({offered})",
            "",
        ]
    elif spec.builtin_tools and tools != offered:
        # Given a ToolNode, the agent would not count the provider's tools, and would refuse a bound model.
        model = f"lambda state, runtime: model.bind_tools({offered})"
    options = {
        "prompt": writing.prompt_function(draft) or (spec.prompt and draft.constant("PROMPT", spec.prompt)),
        "pre_model_hook": writing.pre_hook(draft),
        "post_model_hook": writing.post_hook(draft),
        "response_format": spec.structured_output and draft.constant("RESPONSE_SCHEMA", spec.response_schema),
        "context_schema": writing.has_context(spec) and "Context",
        "version": literal(spec.version),
    }
    if spec.state_keys or spec.state_type == "pydantic":
        own = {"remaining_steps": ("RemainingSteps", "25")}
        if spec.structured_output:
            own["structured_response"] = ("Any", "None")
        writing.write_state(draft, own)
        options["state_schema"] = draft.named("State")
    named = [f"{name}={value}" for name, value in options.items() if value]
    writing.write_return(draft, "create_react_agent", [model, tools, *named])
