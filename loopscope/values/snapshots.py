"""Turns a stored checkpoint into state values and next nodes."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from langchain_core.messages import BaseMessage
from langgraph.checkpoint.base import BaseCheckpointSaver, Checkpoint, CheckpointTuple
from langgraph.graph.message import add_messages
from langgraph.types import Send

from loopscope.compat.internals import MISSING
from loopscope.compat.releases import HAS_DELTA_CHANNELS, DeltaChannel
from loopscope.model.channels import JOIN, SENDS, START, TO_NODE, is_state_key
from loopscope.model.shape import GraphShape
from loopscope.values.messages import MODEL_INPUT_KEY, as_messages, message_lists


@dataclass(frozen=True)
class Snapshot:
    """The state at one step."""

    values: dict[str, Any] = field(default_factory=dict)
    next: tuple[str, ...] = ()  # Sends first, in order, as LangGraph schedules them
    sends: tuple[Send, ...] = ()
    problem: str | None = None  # why it could not be read
    joined: tuple[str, ...] = ()  # the next nodes that a full join schedules
    arrivals: dict[str, tuple[str, ...]] = field(default_factory=dict)  # what each join's channel has got
    versions: Mapping[str, Any] = field(default_factory=dict)  # of each channel that was ever written
    ignored: dict[int, str] = field(default_factory=dict)  # Sends to what is no node, by their position
    # Only of LangGraph before 0.5, whose channels need not name the node that they start:
    signals: dict[str, tuple[str, ...]] = field(default_factory=dict)  # the nodes that each of those starts
    open_ends: tuple[str, ...] = ()  # nodes that have just run, and may have edges to more than `next`
    unknown_next: str | None = None  # from a source that itself says whether `next` may lack a node, and why

    @cached_property
    def message_lists(self) -> dict[str, list[BaseMessage]]:
        return message_lists(self.values)

    @cached_property
    def messages_key(self) -> str | None:
        return next((key for key in self.message_lists if key != MODEL_INPUT_KEY), None)

    @property
    def messages(self) -> list[BaseMessage]:
        return self.message_lists[self.messages_key] if self.messages_key else []


def stored_values(
    saver: BaseCheckpointSaver, saved: CheckpointTuple, delta_channels: Mapping[str, Any]
) -> dict[str, Any]:
    """The state keys of a checkpoint. In `delta_channels`, a channel that is not at hand is None."""
    stored, versions = saved.checkpoint["channel_values"], saved.checkpoint["channel_versions"]
    values = {key: value for key, value in stored.items() if is_state_key(key)}
    # Between its snapshots a DeltaChannel is stored only as writes.
    if missing := [key for key in sorted(delta_channels) if key not in stored and key in versions]:
        for key, past in saver.get_delta_channel_history(config=saved.config, channels=missing).items():
            values[key] = _replay(key, delta_channels[key], past.get("seed"), past["writes"])
    return values


def snapshot_of(checkpoint: Checkpoint, values: Mapping[str, Any], shape: GraphShape | None) -> Snapshot:
    """Those values, in the order of the graph's keys, with the nodes that the checkpoint schedules."""
    stored = checkpoint["channel_values"]
    ordered = {key: values[key] for key in (*(shape.channels if shape else ()), *values) if key in values}
    if START in stored:
        ordered[START] = stored[START]
    sends = tuple(send for send in stored.get(SENDS) or () if isinstance(send, Send))
    triggered = sorted(set(_triggered(checkpoint, shape)))
    joins = {key.rpartition(":")[2] for key in stored if key.startswith(JOIN)}
    joined = tuple(node for node in triggered if node in joins)
    return Snapshot(
        ordered,
        (*(send.node for send in sends), *triggered),
        sends,
        joined=joined,
        arrivals={key: _arrived(value) for key, value in stored.items() if key.startswith(JOIN)},
        versions=checkpoint["channel_versions"],
    )


def _is_held_back(value: Any) -> bool:
    """A deferred node's channel holds (value, released)."""
    return isinstance(value, list | tuple) and len(value) == 2 and isinstance(value[1], bool)


def _arrived(value: Any) -> tuple[str, ...]:
    return tuple(sorted(map(format, value[0] if _is_held_back(value) else value)))


def _replay(key: str, spec: Any, seed: Any, writes: Sequence[Any]) -> Any:
    if spec is None:
        if not writes:
            return seed
        updates = [value if isinstance(value, list) else [value] for _, _, value in writes]
        if not HAS_DELTA_CHANNELS or not (
            key == "messages"
            or as_messages(seed)
            or any(isinstance(i, BaseMessage) or as_messages([i]) for u in updates for i in u)
        ):
            return {"note": "only the graph's reducer can combine these", "snapshot": seed, "writes": updates}
        spec = DeltaChannel(_add_all)
    channel = spec.from_checkpoint(MISSING if seed is None else seed)
    channel.replay_writes(writes)
    return channel.get()


def _add_all(messages: Any, updates: Sequence[Any]) -> Any:
    """add_messages makes up an id for a message that has none, and those were never in the thread."""
    stored = set()
    for update in [messages, *updates]:
        for item in update if isinstance(update, list | tuple) else [update]:
            stored.add(item.get("id") if isinstance(item, dict) else getattr(item, "id", None))
    for update in updates:
        messages = add_messages(messages, update)
    return [one if one.id in stored else one.model_copy(update={"id": None}) for one in messages]


def _triggered(checkpoint: Checkpoint, shape: GraphShape | None) -> Iterator[str]:
    stored, versions = checkpoint["channel_values"], checkpoint["channel_versions"]
    if shape and not shape.is_state_graph:  # @entrypoint, or bare Pregel
        for name, node in shape.parts.items():
            seen = checkpoint["versions_seen"].get(name, {})
            if any(key in stored and seen.get(key) != versions.get(key) for key in node.triggers):
                yield name
        return
    for channel, value in stored.items():
        held_back = _is_held_back(value)
        if channel == START:
            if checkpoint["versions_seen"].get(START, {}).get(START, "") != versions.get(START):
                yield START
        elif channel.startswith(TO_NODE) and (not held_back or value[1]):
            yield channel.removeprefix(TO_NODE)
        elif channel.startswith(JOIN):
            _, sources, target = channel.split(":")
            arrived, released = value if held_back else (value, True)
            if released and len("+".join(arrived)) == len(sources):
                yield target
