"""What an attached program sends, as bytes. It sends a dozen records a step, and is slowed by each.

The records of every step hold no value of the user's but serialised bytes, so msgpack takes their fields as
they are, in one call. Any other goes through `wire`. As there, decoding builds only the records listed.
"""

from collections.abc import Callable
from typing import Any

import ormsgpack

from loopscope.channel import wire
from loopscope.model import events, spans
from loopscope.model.storage import Address, Blob, PutCheckpoint, PutWrites, StoredWrite

Batch = list[tuple[int, Any]]  # the number of a call, or 0, with each record
Fields = dict[str, Any]


def _announced(fields: Fields) -> events.Announced:
    tuples: Fields = {name: tuple(one) for name, one in fields.items() if type(one) is list}
    return events.Announced(**fields | tuples)


def _checkpoint(fields: Fields) -> PutCheckpoint:
    parts: Fields = {"parent": Address(**fields["parent"]), "checkpoint": Blob(**fields["checkpoint"])}
    return PutCheckpoint(**fields | parts)


def _writes(fields: Fields) -> PutWrites:
    writes = [StoredWrite(one["task_id"], one["channel"], Blob(**one["value"])) for one in fields["writes"]]
    return PutWrites(Address(**fields["address"]), fields["task_id"], fields["task_path"], writes)


def _flat(kind: type) -> Callable[[Fields], Any]:
    return lambda fields: kind(**fields)


_QUICK: dict[type, Callable[[Fields], Any]] = {
    events.Announced: _announced,
    PutCheckpoint: _checkpoint,
    PutWrites: _writes,
    **{kind: _flat(kind) for kind in (events.TaskStarted, events.NewValues, events.Token, events.Printed)},
    **{kind: _flat(kind) for kind in (spans.Span, spans.NodeSpan, spans.ModelSpan, spans.ToolSpan)},
}
_CODES = {kind: code for code, kind in enumerate(_QUICK)}
_BUILDERS = [*_QUICK.values(), wire.decode]


def encode(batch: Batch) -> bytes:
    try:
        return _packed(batch, _CODES)
    except TypeError:  # such as a number that is too large for msgpack
        return _packed(batch, {})


def _packed(batch: Batch, codes: dict[type, int]) -> bytes:
    entries = [
        (line, codes[type(body)], body) if type(body) in codes else (line, -1, wire.encode(body))
        for line, body in batch
    ]
    return ormsgpack.packb(entries, option=ormsgpack.OPT_REPLACE_SURROGATES)


def decode(data: bytes) -> Batch:
    return [(line, _BUILDERS[code](body)) for line, code, body in ormsgpack.unpackb(data)]
