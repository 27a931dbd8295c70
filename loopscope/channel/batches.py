"""What an attached program sends, as bytes. It sends a dozen records a step, and is slowed by each.

The records of every step hold no value of the user's but serialised bytes, so msgpack takes them as they are.
Any other goes through `wire`. As there, decoding builds only the records that are listed.
"""

from typing import Any

import ormsgpack

from loopscope.channel import wire
from loopscope.records import events, journal, storage

Batch = list[tuple[int, Any]]  # the number of a call, or 0, with each record

_QUICK: tuple[Any, ...] = (
    *(events.Announced, events.TaskStarted, events.Item, events.Timed, events.Token, events.Printed),
    *(journal.TaskRecord, journal.ModelCall, journal.ToolCall),
    *(storage.Address, storage.Blob, storage.PutCheckpoint, storage.PutWrites, storage.StoredWrite),
    *(events.TaskEnded, events.CallEnded),
)
_TUPLE, _OTHER = len(_QUICK), len(_QUICK) + 1
_CODES = {kind: code for code, kind in enumerate(_QUICK)}
_OPTIONS = (
    ormsgpack.OPT_PASSTHROUGH_DATACLASS
    | ormsgpack.OPT_PASSTHROUGH_TUPLE
    | ormsgpack.OPT_REPLACE_SURROGATES
    | ormsgpack.OPT_PASSTHROUGH_BIG_INT
)


def encode(batch: Batch) -> bytes:
    return _packed([[line, body] for line, body in batch])


def decode(data: bytes) -> Batch:
    batch: Batch = ormsgpack.unpackb(data, ext_hook=_built)
    return batch


def _packed(values: list[Any]) -> bytes:
    return ormsgpack.packb(values, default=_extension, option=_OPTIONS)


def _extension(value: Any) -> ormsgpack.Ext:
    kind = type(value)
    if kind in _CODES:
        return ormsgpack.Ext(_CODES[kind], _packed(list(vars(value).values())))
    return (
        ormsgpack.Ext(_TUPLE, _packed(list(value)))
        if kind is tuple
        else ormsgpack.Ext(_OTHER, wire.encode(value))
    )


def _built(code: int, data: bytes) -> Any:
    if code == _OTHER:
        return wire.decode(data)
    values = ormsgpack.unpackb(data, ext_hook=_built)
    return tuple(values) if code == _TUPLE else _QUICK[code](*values)
