"""Runs an exported design from a terminal."""

import json
from typing import Any

from langgraph.types import Command


def typed_answer(request: Any) -> Any:
    """Ask on the terminal: for a decision on each tool call under review, or else for text."""
    if not (isinstance(request, dict) and "action_requests" in request):
        return input(f"{json.dumps(request, indent=2, default=str)}\nYour answer: ")
    decisions = []
    for action in request["action_requests"]:
        choice = ""
        while choice not in ("approve", "reject"):
            choice = input(f"{action['name']} {action['args']}\nType approve or reject: ").strip().lower()
        decisions.append({"type": choice})
    return {"decisions": decisions}


def print_state(state: dict[str, Any]) -> None:
    for message in state["messages"]:
        message.pretty_print()
    print()
    for key, value in state.items():
        if key not in ("messages", "llm_input_messages"):
            print(f"{key} = {value!r}")


async def run_to_the_end(graph: Any, state: Any) -> Any:
    """A paused run can go on only if the graph has a checkpointer and the config has a thread id."""
    config = {"configurable": {"thread_id": "terminal"}}
    state = await graph.ainvoke(state, config)  # invoke would do too, unless a tool is async
    while (paused := graph.get_state(config)).next or paused.interrupts:
        answers = {one.id: typed_answer(one.value) for one in paused.interrupts}
        state = await graph.ainvoke(Command(resume=answers) if answers else None, config)
    return state
