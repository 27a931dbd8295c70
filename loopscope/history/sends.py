"""Tells which of a step's Sends name no node. LangGraph stores such a Send, and makes no task of it.

Without the graph, the next checkpoint tells: it lists each node that has ever run. Missing writes alone prove
nothing, since a task that is served from a cache stores none.
"""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from langgraph.checkpoint.base import BaseCheckpointSaver

from loopscope.history.task_ids import TaskIds
from loopscope.model.channels import PUSH_PATH, SENDS, TO_NODE, ids_of_other_writers
from loopscope.model.shape import GraphShape
from loopscope.model.steps import Step
from loopscope.values.snapshots import Snapshot

if TYPE_CHECKING:
    from loopscope.history.history import History


def unproven_sends(
    history: "History", step: Step, state: Snapshot, shape: GraphShape | None, seen: Mapping[str, Any]
) -> dict[int, str]:
    """By position, those whose target nothing at this step shows to be a node. `seen` has what ran before."""
    targets = {n: f"{send.node}" for n, send in enumerate(state.sends)}
    if shape:
        unproven = {n: node for n, node in targets.items() if node not in shape.parts}
    else:
        known = {*seen, *(child.path[len(step.path)] for child in history.children(step))} if targets else ()
        unproven = {
            n: node
            for n, node in targets.items()
            if node not in known and TO_NODE + node not in state.versions
        }
    if not unproven:
        return {}
    # With the graph, one that did run is to a node that has been renamed since.
    rows = history.stored.writes(step)
    paths = {row.task_path.removeprefix(PUSH_PATH).split(", ")[0] for row in rows}
    numbers = {int(index) for index in paths if index.isdigit()}
    unnamed = {row.task_id for row in rows if not row.task_path}
    ids = TaskIds(step, unnamed)
    ran = {node for n, node in unproven.items() if n in numbers or (unnamed and ids.of_send(node, n))}
    return {n: node for n, node in unproven.items() if node not in ran}


def never_run(
    history: "History", reader: BaseCheckpointSaver[str], step: Step, sends: dict[int, str]
) -> dict[int, str]:
    """Those that the step went on without. A turn or a Command that took their place proves nothing."""
    after, others = history.led_to(step), ids_of_other_writers(step.id)
    if not sends or after is None or after.number != step.number + 1:
        return {}
    if any(row.channel == SENDS and row.task_id in others for row in history.stored.writes(step)):
        return {}
    saved = reader.get_tuple(history.address(after).config)
    seen = saved.checkpoint["versions_seen"] if saved else {}
    return {n: node for n, node in sends.items() if seen and node not in seen}
