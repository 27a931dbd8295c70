"""A message as bytes: the length of its JSON, that JSON, and then the blobs that it refers to.

Nothing is pickled. Decoding builds only the records that are listed here. An object of any other class
arrives as a stand-in, so a worker cannot make the host import or call anything.
"""

import dataclasses
import json
from typing import Any

from loopscope.channel import messages
from loopscope.model import (
    commands,
    edits,
    events,
    fields,
    journal,
    outcomes,
    program_messages,
    readings,
    shape,
    spans,
    storage,
)
from loopscope.model.live import is_live
from loopscope.values.exact import KIND, LEAVES, Writer, read_tagged

_RECORDS: dict[str, Any] = {
    name: kind
    for module in (
        messages,
        program_messages,
        commands,
        edits,
        events,
        fields,
        journal,
        outcomes,
        readings,
        shape,
        spans,
        storage,
    )
    for name, kind in vars(module).items()
    if dataclasses.is_dataclass(kind)
}
_SENT_FIELDS = {
    kind: [one.name for one in dataclasses.fields(kind) if not is_live(one)] for kind in _RECORDS.values()
}
_LENGTH_BYTES = 8


class _Encoder(Writer):
    def __init__(self) -> None:
        self.attached = bytearray()

    def write(self, value: Any, depth: int = 0) -> Any:
        kind = type(value)
        if kind in LEAVES:
            return value
        if kind in _SENT_FIELDS:  # the limit on nesting is for the user's values, so it starts anew
            sent = [self.write(getattr(value, name)) for name in _SENT_FIELDS[kind]]
            return {KIND: "record", "class": kind.__name__, "value": sent}
        if kind is bytes:
            start = len(self.attached)
            self.attached += value
            return {KIND: "attached", "value": [start, len(self.attached)]}
        return super().write(value, depth)


def encode(message: Any) -> bytes:
    encoder = _Encoder()
    text = json.dumps(encoder.write(message), separators=(",", ":")).encode()
    return b"".join([len(text).to_bytes(_LENGTH_BYTES, "big"), text, encoder.attached])


def decode(data: bytes) -> Any:
    end = _LENGTH_BYTES + int.from_bytes(data[:_LENGTH_BYTES], "big")

    def value_of(entry: dict[str, Any]) -> Any:
        if KIND not in entry:
            return entry
        if entry[KIND] == "record":
            kind = _RECORDS[entry["class"]]
            return kind(**dict(zip(_SENT_FIELDS[kind], entry["value"])))
        if entry[KIND] == "attached":
            return data[end + entry["value"][0] : end + entry["value"][1]]
        return read_tagged(entry)

    return json.loads(data[_LENGTH_BYTES:end], object_hook=value_of)
