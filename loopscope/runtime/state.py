"""The state at a stored step, in the user's own types."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from langgraph.channels import BaseChannel
from langgraph.checkpoint.base import CheckpointTuple
from langgraph.pregel import Pregel

from loopscope.compat.internals import MISSING
from loopscope.compat.releases import DeltaChannel
from loopscope.model.channels import CONTROL, is_state_key
from loopscope.model.commands import StepRef
from loopscope.model.errors import StorageError
from loopscope.model.shape import GraphShape
from loopscope.model.storage import Address, Blob
from loopscope.runtime.saver import HostSaver
from loopscope.values.plain import plain
from loopscope.values.snapshots import Snapshot, snapshot_of, stored_values

Write = tuple[str, Any]


@dataclass(frozen=True)
class StateReader:
    """Reads the steps of one graph or subgraph. That is None if it could not be told which made them."""

    saver: HostSaver
    graph: Pregel | None
    shape: GraphShape | None

    def state(self, step: StepRef, saved: CheckpointTuple | None = None) -> Snapshot:
        saved, specs = (
            saved or checkpoint_at(self.saver, step.address),
            self.graph.channels if self.graph else {},
        )
        deltas = {key: spec for key, spec in specs.items() if isinstance(spec, DeltaChannel)}
        stored = stored_values(self.saver, saved, {**dict.fromkeys(step.delta_keys), **deltas})
        unknown = {key: value for key, value in stored.items() if key not in specs}
        return snapshot_of(saved.checkpoint, {**dict(_restored(specs, stored)), **unknown}, self.shape)

    def values(self, step: StepRef, untracked: Mapping[str, Any]) -> Any:
        values = {**self.state(step).values, **untracked}
        single = self.graph.stream_channels_asis if self.graph else None
        # A graph whose state is one value, or an @entrypoint, has no keys around it.
        return values.get(single) if isinstance(single, str) else values

    def blobs(self, step: StepRef, keys: list[str]) -> dict[str, Blob]:
        values = self.state(step).values
        return {key: blob_of_any(self.saver.blob, values[key]) for key in keys if key in values}


def blob_of_any(serialise: Callable[[Any], Blob], value: Any) -> Blob:
    try:
        return serialise(value)
    except TypeError:  # what a channel gives need not be what it stores
        return serialise(plain(value))


def checkpoint_at(saver: HostSaver, address: Address) -> CheckpointTuple:
    if (saved := saver.read(address)) is None:
        raise StorageError("This checkpoint was deleted from the database. Open another run.")
    return saved


def writes_by_task(saver: HostSaver, address: Address) -> dict[str, list[Write]]:
    """What each task that ran from a step wrote, in order."""
    writes: dict[str, list[Write]] = {}
    for task_id, channel, value in checkpoint_at(saver, address).pending_writes or ():
        if channel not in CONTROL:
            writes.setdefault(task_id, []).append((channel, value))
    return writes


def _restored(specs: Mapping[str, Any], stored: Mapping[str, Any]) -> Iterator[tuple[str, Any]]:
    """As the graph's channels give the values back, which includes a reducer's empty default."""
    for key, spec in specs.items():
        if isinstance(spec, BaseChannel) and is_state_key(key):
            channel = spec.from_checkpoint(stored.get(key, MISSING))
            if channel.is_available():
                yield key, channel.get()
