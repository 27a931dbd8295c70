"""Turns a stored checkpoint into state values and next nodes, with or without the graph."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from langchain_core.messages import BaseMessage
from langgraph.channels import BaseChannel, DeltaChannel
from langgraph.checkpoint.base import BaseCheckpointSaver, CheckpointTuple
from langgraph.graph.message import add_messages
from langgraph.graph.state import CompiledStateGraph
from langgraph.pregel import Pregel
from langgraph.types import Send

from loopscope.compat.internals import MISSING
from loopscope.records.channels import JOIN, SENDS, START, TO_NODE, is_state_key
from loopscope.records.steps import Step
from loopscope.values.messages import as_messages
from loopscope.values.snapshots import Snapshot


def read_snapshot(
    saver: BaseCheckpointSaver, saved: CheckpointTuple, step: Step, graph: Pregel | None
) -> Snapshot:
    stored = saved.checkpoint["channel_values"]
    specs = graph.channels if graph else {}
    values = {key: value for key, value in stored.items() if is_state_key(key)}
    # Between its snapshots a DeltaChannel is stored only as writes.
    delta_keys = {*step.delta_keys, *(key for key, spec in specs.items() if isinstance(spec, DeltaChannel))}
    if missing := [
        key for key in sorted(delta_keys - set(stored)) if key in saved.checkpoint["channel_versions"]
    ]:
        for key, past in saver.get_delta_channel_history(config=saved.config, channels=missing).items():
            values[key] = _replay(key, specs.get(key), past.get("seed"), past["writes"])
    values = {**dict(_restored(specs, values)), **{key: values[key] for key in values if key not in specs}}
    if START in stored:
        values[START] = stored[START]
    sends = tuple(send for send in stored.get(SENDS) or () if isinstance(send, Send))
    triggered = sorted(set(_triggered(saved, graph)))
    joins = {key.rpartition(":")[2] for key in stored if key.startswith(JOIN)}
    joined = tuple(node for node in triggered if node in joins)
    return Snapshot(values, (*(send.node for send in sends), *triggered), sends, joined=joined)


def _restored(specs: Mapping[str, Any], stored: Mapping[str, Any]) -> Iterator[tuple[str, Any]]:
    """As the graph's channels give the values back, which includes a reducer's empty default."""
    for key, spec in specs.items():
        if isinstance(spec, BaseChannel) and is_state_key(key):
            channel = spec.from_checkpoint(stored.get(key, MISSING))
            if channel.is_available():
                yield key, channel.get()


def _replay(key: str, spec: Any, seed: Any, writes: Sequence[Any]) -> Any:
    if not isinstance(spec, DeltaChannel):
        if not writes:
            return seed
        updates = [value if isinstance(value, list) else [value] for _, _, value in writes]
        if not (
            key == "messages"
            or as_messages(seed)
            or any(isinstance(i, BaseMessage) or as_messages([i]) for u in updates for i in u)
        ):
            return {"note": "only the graph's reducer can combine these", "snapshot": seed, "writes": updates}
        spec = DeltaChannel(_add_all)
    channel = spec.from_checkpoint(seed)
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


def _triggered(saved: CheckpointTuple, graph: Pregel | None) -> Iterator[str]:
    stored, versions = saved.checkpoint["channel_values"], saved.checkpoint["channel_versions"]
    if graph is not None and not isinstance(graph, CompiledStateGraph):  # @entrypoint, or bare Pregel
        for name, node in graph.nodes.items():
            seen = saved.checkpoint["versions_seen"].get(name, {})
            if any(key in stored and seen.get(key) != versions.get(key) for key in node.triggers):
                yield name
        return
    for channel, value in stored.items():
        # A deferred node's channel holds (value, released).
        held_back = isinstance(value, list | tuple) and len(value) == 2 and isinstance(value[1], bool)
        if channel == START:
            yield START
        elif channel.startswith(TO_NODE) and (not held_back or value[1]):
            yield channel.removeprefix(TO_NODE)
        elif channel.startswith(JOIN):
            _, sources, target = channel.split(":")
            arrived, released = value if held_back else (value, True)
            if released and len("+".join(arrived)) == len(sources):
                yield target
