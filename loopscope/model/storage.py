"""What the runtime asks of the host's database. Values pass as the bytes that the graph's serializer made."""

from dataclasses import dataclass
from typing import Any

TREE = "tree"  # the kind of a blob that refers to stored values. See `values.tree`


@dataclass
class Blob:
    kind: str
    data: bytes


@dataclass(unsafe_hash=True)
class Address:
    thread_id: str
    namespace: str = ""
    checkpoint_id: str | None = None  # None for the newest

    @classmethod
    def of(cls, config: Any) -> "Address":
        place = config["configurable"]
        return cls(str(place["thread_id"]), place.get("checkpoint_ns", ""), place.get("checkpoint_id"))

    @property
    def config(self) -> Any:
        """As LangGraph's savers take it."""
        place = {"thread_id": self.thread_id, "checkpoint_ns": self.namespace}
        return {
            "configurable": {**place, "checkpoint_id": self.checkpoint_id} if self.checkpoint_id else place
        }


@dataclass
class StoredWrite:
    task_id: str
    channel: str
    value: Blob


@dataclass(frozen=True)
class StoredCheckpoint:
    address: Address
    parent: Address | None
    checkpoint: Blob
    metadata: dict[str, Any]
    writes: list[StoredWrite]


@dataclass(frozen=True)
class StoredDeltas:
    """What a DeltaChannel is rebuilt from: its last snapshot, if it has one, and the writes since."""

    seed: Blob | None
    writes: list[StoredWrite]


@dataclass(frozen=True)
class ReadCheckpoint:
    """Gives a StoredCheckpoint, or None."""

    address: Address


@dataclass(frozen=True)
class ListCheckpoints:
    """Gives StoredCheckpoints, newest first."""

    address: Address
    before: str | None
    limit: int | None
    filter: dict[str, Any] | None


@dataclass(frozen=True)
class ReadDeltas:
    """Gives StoredDeltas by channel."""

    address: Address
    channels: list[str]


@dataclass
class PutCheckpoint:
    parent: Address
    id: str
    checkpoint: Blob
    metadata: dict[str, Any]


@dataclass
class PutWrites:
    address: Address
    task_id: str
    task_path: str
    writes: list[StoredWrite]


StoreRequest = ReadCheckpoint | ListCheckpoints | ReadDeltas | PutCheckpoint | PutWrites
