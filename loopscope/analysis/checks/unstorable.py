"""Findings about a value that a checkpoint cannot hold."""

from collections.abc import Iterator
from typing import Any

from langgraph.types import Send

from loopscope.analysis.finding import Finding, Kind
from loopscope.analysis.mentions import at_line, node_source, quoted
from loopscope.history.history import History
from loopscope.history.writes import writes_from
from loopscope.model.channels import INTERRUPT, SENDS, START
from loopscope.model.journal import Failure
from loopscope.model.program_messages import PLACEHOLDER
from loopscope.model.spans import NodeSpan
from loopscope.model.steps import Step

KINDS = {
    "not_serialisable": Kind(
        "Store plain data in its place, such as an id or a URL. Keep the object itself in the run's context, "
        "or in a key that is an UntrackedValue."
    )
}
_FOR_A_COROUTINE = "Await the call, in a node that is an `async def`, and store its result."
_CARRIERS = {START: "input", SENDS: "Send", INTERRUPT: "interrupt"}


def not_serialisable(history: History, step: Step, failure: Failure) -> Iterator[Finding]:
    unsaved = failure.unsaved
    if unsaved is None and "not msgpack serializable" in failure.message:
        unsaved = _first_placeholder(history, step)
    if unsaved is None:
        return
    channel, kind = unsaved["channel"], unsaved["kind"]
    article = "an" if kind[:1].lower() in "aeiou" else "a"
    what = f"{article} {kind} at {_CARRIERS.get(channel, channel)}{unsaved['place']}"
    fix = _FOR_A_COROUTINE if kind == "coroutine" else None
    tasks = (one for one in reversed(history.journal.records) if isinstance(one, NodeSpan))
    task = next((one for one in tasks if one.task_id == unsaved["task_id"]), None)
    if task is None or task.checkpoint_id not in history:
        yield Finding("not_serialisable", f"There is {what}, which a checkpoint cannot hold.", own_fix=fix)
        return
    start = history.step(task.checkpoint_id)
    yield Finding(
        "not_serialisable",
        f"{task.node} wrote {what}, which a checkpoint cannot hold.",
        node=task.node,
        own_fix=fix,
        checkpoint_id=(history.led_to(start) or start).id,
    ).located(at_line(node_source(history, start, task.node), rf"\b{kind.split()[0]}\(", quoted(channel)))


def _first_placeholder(history: History, step: Step) -> dict[str, str] | None:
    """An attached program's own saver has failed, perhaps steps later. Our copy marks what it left out."""
    turn = []
    for earlier in history.ancestors(history.root_of(step)):
        turn.append(earlier)
        if earlier.source == "input":
            break
    for earlier in reversed(turn):
        for one in (*history.children(earlier), earlier):
            for write in writes_from(history, one):
                for place, kind in _placeholders(write.value, ""):
                    return {"task_id": write.task_id, "channel": write.channel, "place": place, "kind": kind}
    return None


def _placeholders(value: Any, place: str) -> Iterator[tuple[str, str]]:
    if isinstance(value, str) and value.startswith(PLACEHOLDER):
        yield place, value.removeprefix(PLACEHOLDER).removesuffix(">")
    elif isinstance(value, Send):
        yield from _placeholders(value.arg, f"{place}.arg")
    elif isinstance(value, dict | list):
        for key, part in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _placeholders(part, f"{place}[{key!r}]")


FAILURE_CHECKS = (not_serialisable,)
