"""A conversation with a graph that has no checkpointer. Loopscope's own would hide that."""

from collections.abc import Iterator

from loopscope.analysis.finding import Finding, Kind
from loopscope.history.history import History
from loopscope.model.channels import START
from loopscope.model.steps import Step
from loopscope.values.messages import message_lists, role_of

CODE = "no_checkpointer"
KINDS = {
    CODE: Kind(
        "Compile the graph with a checkpointer, such as checkpointer=InMemorySaver(), and give each call "
        "the thread_id. Or send the whole conversation with each call."
    )
}


def forgotten_turns(history: History, step: Step) -> Iterator[Finding]:
    start = history.parent(step)
    if step.namespace or start is None or start.source != "input":
        return
    turns = history.journal.turns_from(start.parent or "")
    if not (turn := next((one for one in turns if one.forgets), None)):
        return
    if start.parent:
        # A note, since the program may compile the graph with a checkpointer where it runs it.
        text = (
            "The graph has no checkpointer. This turn has the earlier ones only because Loopscope keeps "
            "them: in your program, each call starts empty."
        )
        yield Finding(CODE, text, node=START, own_level="note", subject="", fails_a_replay=False)
    elif not _brings_its_conversation(history.snapshot(start).values.get(START)):
        thread_id = history.shown(turn.input)["thread_id"] if turn.input else None
        text = (
            f"The thread_id {thread_id!r} was used before, but the graph has no checkpointer. "
            "So it was ignored, and this call started empty."
        )
        yield Finding(CODE, text, node=START, subject="", fails_a_replay=False)


def _brings_its_conversation(input: object) -> bool:
    """Its caller keeps that itself, and may give a thread id only to group its traces."""
    lists = message_lists(input if isinstance(input, dict) else {"": input})
    return any(role_of(one) == "ai" for messages in lists.values() for one in messages)


STEP_CHECKS = (forgotten_turns,)
