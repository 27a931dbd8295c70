"""The checkpoint from which a replay begins, if its recording begins in the middle of a thread."""

from typing import Any

import ormsgpack
from langgraph.checkpoint.base import empty_checkpoint
from langgraph.types import Send

from loopscope.analysis.traces.forms import value_of
from loopscope.analysis.traces.trace import TraceStep
from loopscope.compat import serializer
from loopscope.history.history import History
from loopscope.model import channels
from loopscope.model.storage import Address, Blob, PutCheckpoint
from loopscope.recordings.history import sends_of
from loopscope.values.described import Described, Member


def store_start(history: History, step: TraceStep) -> None:
    values = {key: value_of(value) for key, value in (step.state or {}).items()}
    values |= {channels.SENDS: list(sends_of(step))} if step.sent else {}
    values |= {channels.TO_NODE + node: None for node in step.next[len(step.sent) :]}
    versions = dict.fromkeys(values, f"{1:032}.0")
    checkpoint = {**empty_checkpoint(), "v": 4, "channel_values": values, "channel_versions": versions}
    checkpoint.pop("pending_sends", None)
    metadata = {"source": "loop", "step": step.step, "parents": {}}
    blob = Blob("msgpack", _packed(checkpoint))
    history.journal.note_key_names([])
    history.store.serve(PutCheckpoint(Address(history.thread_id), str(checkpoint["id"]), blob, metadata))


def _packed(value: Any) -> bytes:
    """As LangGraph's serializer would have packed the objects that stand-ins describe."""
    return ormsgpack.packb(
        value, default=_object, option=serializer.OPTIONS | ormsgpack.OPT_PASSTHROUGH_SUBCLASS
    )


def _object(value: Any) -> Any:
    if isinstance(value, Send):
        return _built(serializer.BY_POSITION, "langgraph.types:Send", [value.node, value.arg])
    if isinstance(value, Described):
        return _built(serializer.BY_KEYWORDS, value.class_name, dict(value))
    if isinstance(value, Member):
        return _built(serializer.BY_ONE_ARGUMENT, value.class_name, value.value)
    return str(value) if isinstance(value, str) else serializer.pack_object(value)


def _built(code: int, class_name: str, contents: Any) -> ormsgpack.Ext:
    module, _, name = class_name.partition(":")
    return ormsgpack.Ext(code, _packed([module, name, contents]))
