"""Faults in a list of messages. `analysis/chat.py` finds them."""

from loopscope.analysis.finding import Kind

KINDS = {
    "unanswered_tool_call": Kind(
        "Add a tool message for every call of a reply before anything else, or disable parallel tool calls."
    ),
    "orphan_tool_result": Kind(
        "Keep or drop a call and its result together when you trim or filter messages."
    ),
    "duplicate_tool_result": Kind(
        "Return one tool message for each call; on a retry, replace the first by reusing its message id."
    ),
    "misplaced_tool_result": Kind("Put each result directly after the reply that called for it."),
    "duplicate_tool_call_id": Kind("Give each tool call its own id."),
    "invalid_tool_call": Kind(
        "Answer the call with an error so that the model can retry, "
        "and raise the output token limit if it was cut off."
    ),
}
