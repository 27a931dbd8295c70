"""The state at a step, as it is shown. The user's types arrive as their fields."""

from collections.abc import Callable
from typing import Any

from langgraph.checkpoint.base import BaseCheckpointSaver, CheckpointTuple

from loopscope.model.channels import is_state_key
from loopscope.model.errors import WorkerGone
from loopscope.model.shape import GraphShape
from loopscope.model.steps import Step
from loopscope.model.storage import Blob
from loopscope.values.exact import read
from loopscope.values.snapshots import Snapshot, snapshot_of, stored_values


def shown_snapshot(
    saver: BaseCheckpointSaver,
    saved: CheckpointTuple,
    step: Step,
    shape: GraphShape | None,
    whole: dict[str, Any],
    compute: Callable[[list[str]], dict[str, Blob]] | None,
) -> Snapshot:
    """Some keys take the graph's own code to work out. `compute` asks it for those that `whole` lacks."""
    channels = {key: one for key, one in (shape.channels if shape else {}).items() if is_state_key(key)}
    asked = [key for key, channel in channels.items() if compute and channel.computed and key not in whole]
    try:
        computed = compute(asked) if compute and asked else {}
    except WorkerGone:  # they are then read as in a database whose graph is not at hand
        asked, computed = [], {}
    deltas = {*step.delta_keys, *(shape.keys_of_kind("delta") if shape else ())}.difference(asked, whole)
    stored = stored_values(saver, saved, dict.fromkeys(deltas))
    values: dict[str, Any] = {
        **{key: read(one.empty) for key, one in channels.items() if one.empty is not None},
        **{key: value for key, value in stored.items() if key not in asked},
        **{key: saver.serde.loads_typed((blob.kind, blob.data)) for key, blob in computed.items()},
        **whole,
    }
    return snapshot_of(saved.checkpoint, values, shape)
