"""Stores a recording's steps as a thread, so that they can be shown as any run is, or be gone on from."""

import json
import uuid
from typing import Any

import ormsgpack
from langgraph.checkpoint.base import empty_checkpoint
from langgraph.types import Interrupt, Send

from loopscope.analysis.traces.forms import Message, value_of
from loopscope.analysis.traces.trace import Call, TraceStep
from loopscope.compat import packing
from loopscope.history.thread import History
from loopscope.records import channels, journal
from loopscope.records.namespaces import Namespace
from loopscope.records.ranges import pack
from loopscope.records.storage import Address, Blob, PutCheckpoint, PutWrites, StoredWrite
from loopscope.values.described import Described, Member
from loopscope.values.exact import to_text


def store_steps(history: History, steps: list[TraceStep]) -> None:
    _GraphWriter(history, Namespace(""), {}).write(steps)
    history.journal.note_key_names([])
    history.journal.flush()


class _GraphWriter:
    """Owns where one graph or subgraph has got to."""

    def __init__(self, history: History, namespace: Namespace, parents: dict[str, str]) -> None:
        self._history = history
        self._namespace = namespace
        self._parents = parents
        self._last: str | None = None
        self._before = TraceStep(-2, state={})
        self._version = 0
        self._awaited: list[str] = []

    def write(self, steps: list[TraceStep]) -> None:
        for step in steps:
            if step.by == "input" and step.state is not None and step.step == self._before.step + 1:
                self._put_unapplied(step)
                continue
            if step.by == "input":
                values = {**(self._before.state or {}), channels.START: step.input}
                self._put("input", step.step - 1, {key: value_of(one) for key, one in values.items()})
                self._put_writes(
                    str(uuid.uuid4()), channels.PULL_PATH + channels.START, self._writes(step, channels.START)
                )
                for call in step.calls:
                    self._add_call(call)
            elif step.by == "nodes":
                self._work(step)
            if step.state is not None:
                self._put("update" if step.by == "edit" else "loop", step.step, _channels_of(step))
                self._before = step

    def _put_unapplied(self, step: TraceStep) -> None:
        """An input that no step has taken in. An @entrypoint runs straight from it."""
        values = {**_channels_of(step), channels.START: value_of(step.input)}
        values.pop(channels.TO_NODE + channels.START, None)
        self._put("input", step.step, values, is_started=channels.START not in step.next)
        self._before = step

    def _put(self, source: str, number: int, values: dict[str, Any], *, is_started: bool = False) -> None:
        self._version += 1
        versions = dict.fromkeys([*values, *self._awaited], f"{self._version:032}.0")
        self._awaited = []
        checkpoint = {**empty_checkpoint(), "v": 4, "channel_values": values, "channel_versions": versions}
        if is_started:
            checkpoint["versions_seen"] = {channels.START: {channels.START: versions[channels.START]}}
        checkpoint.pop("pending_sends", None)
        metadata = {"source": source, "step": number, "parents": self._parents}
        id = str(checkpoint["id"])
        self._history.store.serve(PutCheckpoint(self._address(), id, _blob(checkpoint), metadata, versions))
        self._last = id

    def _address(self) -> Address:
        return Address(self._history.thread_id, self._namespace, self._last)

    def _put_writes(self, task_id: str, path: str, writes: list[tuple[str, Any]]) -> None:
        stored = [StoredWrite(task_id, channel, _blob(value)) for channel, value in writes]
        self._history.store.serve(PutWrites(self._address(), task_id, path, stored))

    def _work(self, step: TraceStep) -> None:
        assert self._last
        ids = [str(uuid.uuid4()) for _ in step.ran]
        # A join or a deferred node is led to and is not next. With no channel, it would read as no node.
        if not any(one.code == "unknown_node" for one in step.findings):
            self._awaited = [channels.TO_NODE + node for targets in step.routes.values() for node in targets]
        graphs, sent = list(step.graphs), len(self._before.sent)
        for position, (node, id) in enumerate(zip(step.ran, ids)):
            is_last = node not in step.ran[position + 1 :]
            own = [graph for graph in graphs if graph.node == node][: None if is_last else 1]
            graphs = [graph for graph in graphs if not any(graph is one for one in own)]
            for number, graph in enumerate(own):
                inner = Namespace(self._namespace.task(node, id) + f"|{number}" * bool(number))
                parents = {**self._parents, self._namespace: self._last}
                _GraphWriter(self._history, inner, parents).write(graph.steps)
            path = (
                f"{channels.PUSH_PATH}{position:010}, False" if position < sent else channels.PULL_PATH + node
            )
            writes = self._writes(step, node) if step.state is not None else []
            self._put_writes(id, path, [*self._questions(step, position, id), *writes])
            if step.error and step.error.node == node and is_last:
                self._put_writes(id, path, [(channels.ERROR, f"{step.error.kind}: {step.error.message}")])
        for call in step.calls:
            self._add_call(call)
        if error := step.error:
            self._history.journal.add(
                journal.Failure(self._last, error.kind, error.message, [error.node], [])
            )

    def _writes(self, step: TraceStep, node: str) -> list[tuple[str, Any]]:
        """Only which keys and nodes were written to is shown, and not with what."""
        old = self._before.state or {}
        changed = [key for key, value in (step.state or {}).items() if key not in old or old[key] != value]
        keys = (
            dict.fromkeys(write.key for write in step.wrote if write.node == node) if step.wrote else changed
        )
        sends = step.next[: len(step.sent)]
        routes = [
            (channels.SENDS, Send(target, None)) if target in sends else (channels.TO_NODE + target, None)
            for target in step.routes.get(node, step.next)
        ]
        return [*((key, None) for key in keys), *routes] or [("__no_writes__", None)]

    def _questions(self, step: TraceStep, position: int, task_id: str) -> list[tuple[str, Any]]:
        node, log = step.ran[position], self._history.journal
        askers = list(dict.fromkeys(one.task for one in step.questions if one.node == node))
        asker = askers[step.ran[:position].count(node) :][:1]
        asked = [one for one in step.questions if one.node == node and [one.task] == asker]
        for number, one in enumerate(asked):
            log.add(journal.Asked(self._last or "", task_id, number, self._item(one.question)))
        if not asked:
            return []
        newest = Interrupt(value_of(asked[-1].question), id=uuid.uuid4().hex)
        answers = [value_of(answer) for one in asked for answer in one.answer]
        return [(channels.INTERRUPT, [newest]), *[(channels.RESUME, answers)] * bool(answers)]

    def _add_call(self, call: Call) -> None:
        log, raised = self._history.journal, call.raised
        known: dict[str, Any] = {
            "started": log.elapsed(),
            "seconds": call.ms / 1000,
            "error": raised and f"{raised['class'].rpartition(':')[2]}: {raised['message']}",
            "raised": self._item(raised) if raised else None,
            "place": call.place.split("/"),
        }
        result = None if call.result is None else self._item(call.result)
        if call.tool:
            known |= {"call_id": call.id, "result": result, "ran_a_graph": call.runs_a_graph}
            log.add(
                journal.ToolCall(
                    self._last or "", call.node, call.tool, input=self._item(call.input), **known
                )
            )
            return
        usage = (call.result or {}).get("usage_metadata") or {}
        known |= {name: usage.get(name) for name in ("input_tokens", "output_tokens")}
        known |= {"input": pack(map(self._item, call.input)), "reply": result}
        tools = self._item(call.tools) if call.tools else None
        log.add(journal.ModelCall(self._last or "", call.node, call.model or "", tools=tools, **known))

    def _item(self, data: Any) -> int:
        body = to_text(value_of(dict(data))) if isinstance(data, Message) else json.dumps(data)
        return self._history.journal.store(body)


def _channels_of(step: TraceStep) -> dict[str, Any]:
    values = {key: value_of(value) for key, value in (step.state or {}).items()}
    if step.sent:
        values[channels.SENDS] = [Send(node, value_of(sent)) for node, sent in zip(step.next, step.sent)]
    return values | {channels.TO_NODE + node: None for node in step.next[len(step.sent) :]}


def _blob(value: Any) -> Blob:
    return Blob("msgpack", _packed(value))


def _packed(value: Any) -> bytes:
    """As LangGraph's serializer would have packed the objects that stand-ins describe."""
    return ormsgpack.packb(
        value, default=_object, option=packing.OPTIONS | ormsgpack.OPT_PASSTHROUGH_SUBCLASS
    )


def _object(value: Any) -> Any:
    if isinstance(value, Send):
        return _built(packing.BY_POSITION, "langgraph.types:Send", [value.node, value.arg])
    if isinstance(value, Interrupt):
        return _built(
            packing.BY_KEYWORDS, "langgraph.types:Interrupt", {"value": value.value, "id": value.id}
        )
    if isinstance(value, Described):
        return _built(packing.BY_KEYWORDS, value.class_name, dict(value))
    if isinstance(value, Member):
        return _built(packing.BY_ONE_ARGUMENT, value.class_name, value.value)
    return str(value) if isinstance(value, str) else packing.pack_object(value)


def _built(code: int, class_name: str, contents: Any) -> ormsgpack.Ext:
    module, _, name = class_name.partition(":")
    return ormsgpack.Ext(code, _packed([module, name, contents]))
