"""LangChain's create_agent, with the hooks as middleware."""

from collections.abc import Iterator

from loopscope.designs import snippets
from loopscope.designs.literals import call
from loopscope.designs.snippets import Draft


def write(draft: Draft) -> None:
    spec = draft.spec
    middleware = "".join(f"\n            {one}," for one in _middleware(draft))
    options = {
        "system_prompt": spec.prompt
        and snippets.is_plain_text(draft)
        and draft.constant("PROMPT", spec.prompt),
        "middleware": middleware and f"[{middleware}\n        ]",
        "response_format": spec.structured_output and draft.constant("RESPONSE_SCHEMA", spec.response_schema),
        "context_schema": snippets.has_context(spec) and "Context",
    }
    if spec.state_keys:
        snippets.write_state(draft, {})
        options["state_schema"] = draft.named("State")
    named = [f"{name}={value}" for name, value in options.items() if value]
    snippets.write_return(draft, "create_agent", ["model", snippets.offered_tools(draft), *named])


def _middleware(draft: Draft) -> Iterator[str]:
    spec = draft.spec
    if spec.model_call_limit:
        yield f"ModelCallLimitMiddleware(run_limit={spec.model_call_limit})"
    if spec.pre_model_hook == "summarize":
        sizes = [
            f'trigger=("messages", {spec.keep_messages + 1})',
            f'keep=("messages", {max(spec.keep_messages // 2, 1)})',
        ]
        yield call("SummarizationMiddleware", ["model", *sizes, "summary_prompt=SUMMARY_PROMPT"], 12, 0)
    elif hook := snippets.pre_hook(draft):
        yield f"PreModelHook({hook})"
    if prompt := snippets.prompt_function(draft):
        yield f"PromptFunction({prompt})"
    if spec.context_models:
        yield f"ChooseModel(lambda: {snippets.chosen_model(draft)})"
    if spec.post_model_hook == "approval":
        names = "one.name for one in tools"
        if spec.approve_tools:
            names = draft.constant("NEEDS_APPROVAL", spec.approve_tools)
        yield f"HumanInTheLoopMiddleware(review_of({names}))"
        if spec.deny:  # after the model, the middleware that is listed last runs first
            yield f"PostModelHook(policy_hook({snippets.deny_rules(draft)}))"
            yield f"DenyEditedCalls({snippets.deny_rules(draft)})"
    elif hook := snippets.post_hook(draft):
        yield f"PostModelHook({hook})"
    if spec.tool_call_limit:
        yield f"ToolCallLimitMiddleware(run_limit={spec.tool_call_limit})"
    if spec.tool_errors == "message":
        yield "ToolErrorMiddleware(tool_error_text)"
