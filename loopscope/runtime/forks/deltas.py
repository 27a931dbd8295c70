"""Keeps the branches of a DeltaChannel apart on the releases of LangGraph that do not.

Such a key is rebuilt from the writes on all earlier checkpoints. The checkpoint that a branch leaves from
also has the other branch's writes, so the first checkpoint of a branch must hold the whole value.
"""

from collections.abc import Mapping
from typing import Any

from langgraph.checkpoint.base import BaseCheckpointSaver
from langgraph.pregel import Pregel

from loopscope.compat.releases import SNAPSHOTS_DELTAS_AT_FORKS, DeltaChannel, DeltaSnapshot


def keys_to_snapshot(graph: Pregel) -> list[str]:
    deltas = [key for key, spec in graph.channels.items() if isinstance(spec, DeltaChannel)]
    return [] if SNAPSHOTS_DELTAS_AT_FORKS else deltas


def with_snapshots(saver: BaseCheckpointSaver, checkpoint: Any, values: Mapping[str, Any]) -> Any:
    versions = {key: saver.get_next_version(checkpoint["channel_versions"].get(key), None) for key in values}
    snapshots = {key: DeltaSnapshot(value) for key, value in values.items()}
    changed = {
        "channel_values": {**checkpoint["channel_values"], **snapshots},
        "channel_versions": {**checkpoint["channel_versions"], **versions},
    }
    return {**checkpoint, **changed}
