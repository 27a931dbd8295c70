"""A finding, and the fix for each kind."""

from dataclasses import asdict, dataclass
from typing import Any

FIXES = {
    "unanswered_tool_call": (
        "Add a tool message for every call of a reply before anything else, or disable parallel tool calls."
    ),
    "orphan_tool_result": "Keep or drop a call and its result together when you trim or filter messages.",
    "duplicate_tool_result": (
        "Return one tool message for each call; on a retry, replace the first by reusing its message id."
    ),
    "misplaced_tool_result": "Put each result directly after the reply that called for it.",
    "duplicate_tool_call_id": "Give each tool call its own id.",
    "invalid_tool_call": (
        "Answer the call with an error so that the model can retry, "
        "and raise the output token limit if it was cut off."
    ),
    "out_of_steps": "Raise recursion_limit, or make the loop end sooner.",
    "repeated_tool_call": (
        "Make the tool's result tell the model what to do next, or limit the number of tool rounds."
    ),
    "structured_output_missing": (
        "Let the run reach the formatting step, or treat the structured response as optional."
    ),
    "stale_structured_response": "Clear structured_response at the start of each turn.",
    "goto_and_edge": (
        "Remove the fixed edge: Command(goto=...) adds to a node's edges and does not replace them."
    ),
    "conflicting_writes": (
        "Give the key a reducer, such as Annotated[list, operator.add], or let only one node write it."
    ),
    "undeclared_edge": (
        "Give the router a path map, or declare the node's destinations with Command[Literal[...]]."
    ),
}


@dataclass(frozen=True)
class Finding:
    code: str
    message: str
    step: int | None = None  # the step that introduced it; None in a saved message history
    node: str | None = None
    path: tuple[str, ...] = ()  # the enclosing nodes, in a subgraph
    checkpoint_id: str | None = None
    where: str = "run"  # state, model_input or run
    message_id: str | None = None
    message_index: int | None = None
    call_id: str | None = None

    @property
    def fix(self) -> str:
        return FIXES[self.code]


def finding_data(finding: Finding) -> dict[str, Any]:
    return {**asdict(finding), "fix": finding.fix}
