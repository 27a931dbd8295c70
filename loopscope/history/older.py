"""Puts what LangGraph before 0.5 and LangGraph.js stored into the form that today's LangGraph has.

Until the middle of 0.3, a node that finished wrote to a channel of its own name, and the graph alone knew
which nodes listen there. So its plain edges are known only from what ran, and else are left open.
"""

from base64 import b64decode
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from langgraph.checkpoint.base import BaseCheckpointSaver, CheckpointTuple
from langgraph.types import Interrupt, Send

from loopscope.history.task_ids import TaskIds
from loopscope.model.channels import (
    END,
    ERROR,
    INTERRUPT,
    PULL_PATH,
    SENDS,
    TO_NODE,
    UNKNOWN_NODE,
    ids_of_other_writers,
)
from loopscope.model.errors import StorageError
from loopscope.model.steps import Step
from loopscope.stores.decoders import as_fields

if TYPE_CHECKING:
    from loopscope.history.history import History

_NEWEST_FORMAT = 4
_THEN = "::then"  # add_conditional_edges(then=...) had a channel that does not name its node either


@dataclass(frozen=True)
class Translated:
    saved: CheckpointTuple
    signals: dict[str, tuple[str, ...]] = field(
        default_factory=dict
    )  # the nodes that each old channel starts
    open_ends: tuple[str, ...] = ()  # the nodes whose further edges are not known


def as_send(value: Any) -> Any:
    """LangGraph.js stores a Send as a plain object."""
    is_one = isinstance(value, dict) and isinstance(value.get("node"), str)
    return Send(value["node"], value.get("args")) if is_one else value


def as_interrupts(stored: Any) -> tuple[Interrupt, ...]:
    """LangGraph.js stores these as plain objects too. An older one has a namespace in place of an id."""
    found = []
    for one in stored if isinstance(stored, list | tuple) else [stored]:
        if isinstance(one, dict) and one.keys() & {"id", "value", "ns"}:
            found.append(Interrupt(one.get("value"), id=str(one.get("id") or "|".join(one.get("ns") or ()))))
        elif isinstance(one, Interrupt):
            found.append(one)
    return tuple(found)


def error_text(stored: Any) -> str:
    """Python stores an exception's repr, and LangGraph.js its name and message."""
    if isinstance(stored, dict) and "message" in stored:
        return f"{stored.get('name') or 'Error'}: {stored['message']}"
    return str(stored)


def named_target(channel: str) -> str | None:
    """The node in `start:node` or `branch:source:router:node`."""
    parts = channel.split(":")
    return parts[-1] if (parts[0], len(parts)) in (("start", 2), ("branch", 4)) else None


def translate(history: "History", reader: BaseCheckpointSaver[str], step: Step, saved: Any) -> Translated:
    checkpoint, version = saved.checkpoint, saved.checkpoint.get("v", _NEWEST_FORMAT)
    if version > _NEWEST_FORMAT:
        raise StorageError(
            f"This checkpoint is in LangGraph's format {version}, and this Loopscope reads up to "
            f"{_NEWEST_FORMAT}. Upgrade Loopscope."
        )
    values, versions = dict(checkpoint["channel_values"]), dict(checkpoint["channel_versions"])
    if sends := values.get(SENDS) or (
        version < _NEWEST_FORMAT and _pending_sends(history, reader, step, saved)
    ):
        values[SENDS] = [as_send(send) for send in _without_seen(sends)]
    signals: dict[str, tuple[str, ...]] = {}
    open_ends: list[str] = []
    if version < _NEWEST_FORMAT:
        own = _node_channels(saved) if version < 3 else set()
        signals = {key: (target,) for key in values if (target := named_target(key))}
        unnamed = [key for key in values if key in own or (key.endswith(_THEN) and _is_full(values[key]))]
        edges = _Edges(history, reader, step, checkpoint)
        known = {key: targets for key in unnamed if (targets := edges.listeners(key)) is not None}
        signals |= known
        if rest := [key for key in unnamed if key not in known]:
            open_ends = [key.split(":")[1] if key.endswith(_THEN) else key for key in rest]
            signals |= edges.of_tasks(rest, signals, values)
        for key in [*own, *filter(named_target, checkpoint["channel_versions"])]:
            values.pop(key, None)
            versions.pop(key, None)
        for key, targets in signals.items():
            for target in targets:
                values[TO_NODE + target] = None
                versions[TO_NODE + target] = checkpoint["channel_versions"].get(key)
    today = {**checkpoint, "channel_values": values, "channel_versions": versions}
    return Translated(saved._replace(checkpoint=today), signals, tuple(open_ends))


def _pending_sends(history: "History", reader: BaseCheckpointSaver[str], step: Step, saved: Any) -> Any:
    match saved.checkpoint.get("pending_sends"):
        case [str(kind), str(text)]:  # the first Postgres saver
            return reader.serde.loads_typed((kind, b64decode(text)))
        case None if parent := history.parent(step):  # LangGraph.js leaves them among the parent's writes
            rows = (row for row in history.stored.writes(parent) if row.channel == SENDS and row.data)
            return [reader.serde.loads_typed((row.kind, bytes(row.data or b""))) for row in rows]
        case sends:
            return sends


def _without_seen(sends: Any) -> Any:
    """Some releases of LangGraph.js store this channel as [those seen, those pending]."""
    return sends[1] if len(sends) == 2 and all(isinstance(part, list) for part in sends) else sends


def _node_channels(saved: Any) -> set[str]:
    """No state key could have a node's name then. An edit names its node only in the metadata."""
    checkpoint, writes = saved.checkpoint, saved.metadata.get("writes")
    edited = writes if isinstance(writes, dict) and saved.metadata.get("source") == "update" else ()
    return {
        name
        for name in (*checkpoint["versions_seen"], *edited)
        if name in checkpoint["channel_versions"]
        and not name.startswith("__")
        and checkpoint["channel_values"].get(name, name) == name
    }


def _is_full(barrier: Any) -> bool:
    awaited, arrived = barrier[:2]
    return awaited is not None and set(awaited) == set(arrived)


class _Edges:
    """Works out which nodes listen to the channels that are set at one step."""

    def __init__(
        self, history: "History", reader: BaseCheckpointSaver[str], step: Step, checkpoint: Any
    ) -> None:
        self._history = history
        self._reader = reader
        self._step = step
        self._checkpoint = checkpoint
        self._later: dict[str, Any] = {}

    def listeners(self, channel: str) -> tuple[str, ...] | None:
        """None if the thread never went on from this channel, and the graph is not at hand."""
        history, version = self._history, self._checkpoint["channel_versions"].get(channel)
        if after := history.led_to(self._step):
            later = self._read(after)
            # A newer LangGraph that took the thread over has renamed the channel, and kept its version.
            renamed = later["v"] >= 3 > self._checkpoint["v"]
            return tuple(
                node
                for node, seen in _seen_by_nodes(later)
                if version == seen.get(TO_NODE + node if renamed else channel)
            )
        if channel.endswith(_THEN):
            return None
        if (shape := None if self._step.namespace else history.shape) and channel in shape.parts:
            return tuple(node for node in shape.parts[channel].fixed_targets if node != END)
        for id in history.stored.steps_that_wrote(self._step.namespace, channel):
            set_at = history.led_to(history.step(id)) if id in history else None
            if set_at and (after := history.led_to(set_at)) and (later := self._read(after))["v"] < 3:
                return tuple(node for node, seen in _seen_by_nodes(later) if channel in seen)
        return None

    def of_tasks(
        self, channels: list[str], signals: Mapping[str, tuple[str, ...]], values: Mapping[str, Any]
    ) -> dict[str, tuple[str, ...]]:
        """What these channels are proved to start, by the tasks that have finished, failed or asked."""
        step, stored = self._step, self._history.stored
        rows = [row for row in stored.writes(step) if row.task_id not in ids_of_other_writers(step.id)]
        left = {row.task_id for row in rows}
        ids, found = TaskIds(step, left), dict[str, tuple[str, ...]]()
        for position, send in enumerate(values.get(SENDS) or ()):
            left.discard(ids.of_send(send.node, position) or "")
        for node in self._names(rows, signals):
            if not left:
                break
            own = [key for key in values if node in signals.get(key, ()) or key.endswith(f":{node}")]
            if match := ids.of_node(node, sorted({*channels, *own}), len(channels)):
                left.discard(match[0])
                found |= {key: (*found.get(key, ()), node) for key in match[1] if key in channels}
        if any(row.task_id in left and row.channel in (ERROR, INTERRUPT) for row in rows):
            found[""] = (UNKNOWN_NODE,)  # no channel is known to have started it
        return found

    def _names(self, rows: list[Any], signals: Mapping[str, tuple[str, ...]]) -> Iterator[str]:
        """What a node may be called, with the names that cost the most to find last."""
        step, history = self._step, self._history
        names = [
            *(node for targets in signals.values() for node in targets),
            *(row.task_path.removeprefix(PULL_PATH) or row.channel for row in rows),
            *(child.path[len(step.path)] for child in history.children(step)),
            *self._checkpoint["versions_seen"],
            *(key.rpartition(":")[2] for key in self._checkpoint["channel_versions"]),
        ]
        for row in rows:
            if row.channel == INTERRUPT and row.data:
                names += _askers(row.kind, bytes(row.data))
        yield from dict.fromkeys(names)
        yield from {key.rpartition(":")[2] for key in history.stored.channels_of_other_threads()} - {*names}

    def _read(self, step: Step) -> Any:
        if step.id not in self._later:
            saved = self._reader.get_tuple(self._history.address(step).config)
            if saved is None:
                raise StorageError("The checkpoint after this one was deleted. Open the thread again.")
            self._later[step.id] = saved.checkpoint
        return self._later[step.id]


def _seen_by_nodes(checkpoint: Any) -> Iterator[tuple[str, Mapping[str, Any]]]:
    return ((node, seen) for node, seen in checkpoint["versions_seen"].items() if node != INTERRUPT)


def _askers(kind: str, blob: bytes) -> Iterator[str]:
    """An old Interrupt names the nodes that it was raised in, which today's class drops."""
    stored = as_fields(kind, blob)
    for one in stored if isinstance(stored, list) else [stored]:
        if isinstance(one, dict):
            yield from (part.partition(":")[0] for part in one.get("ns") or ())
