"""Puts a value together again from the parts that `tree.py` made."""

import json
from collections.abc import Callable
from itertools import chain
from typing import Any, Protocol

from ormsgpack import Ext

from loopscope.model.spans import Ref
from loopscope.model.storage import TREE, Blob
from loopscope.values import tree
from loopscope.values.tree import pack, unpack

_UNREAD = object()
_EXTENSIONS = (b"\xc7", b"\xc8", b"\xc9")  # how msgpack begins one that is longer than a link


class Parts(Protocol):
    def load(self, root: bytes) -> None:
        """Fetch each part that it links to, at any depth, in a few queries."""

    def __getitem__(self, name: bytes) -> bytes: ...


class Builder(Protocol):
    """Decides what becomes of the objects in a value."""

    def build(self, code: int, content: Any, packed: Callable[[], bytes]) -> Any:
        """`content` has been built already. `packed` gives it as LangGraph stored it."""

    def loads_typed(self, data: tuple[str, bytes]) -> Any: ...


class Joiner:
    """Owns what it has built of each part. That is shared between values, so it must not be changed."""

    def __init__(self, parts: Parts, builder: Builder) -> None:
        self._parts = parts
        self._builder = builder
        self._built: dict[bytes, Any] = {}
        self._long_ones = 0

    def value(self, ref: Ref) -> Any:
        return self.read(tree.blob_of(ref).data)

    def read(self, root: bytes) -> Any:
        self._parts.load(root)
        return unpack(root, self._extension)

    def _extension(self, code: int, data: bytes) -> Any:
        if code == tree.REF:
            built = self._built.get(data, _UNREAD)
            return self._part(data) if built is _UNREAD else built
        if code < tree.REF:
            return self._builder.build(code, unpack(data, self._extension), lambda: self._whole(data))
        content = unpack(data, self._extension)
        if code == tree.OBJECT:
            return self._builder.build(
                content[0], content[1], lambda: pack(_exact(self._parts).read(data)[1])
            )
        if code == tree.WHOLE:
            return json.loads(content[1]) if content[0] is None else self._builder.loads_typed(content)
        self._long_ones += 1
        if code == tree.LIST:
            return list(chain.from_iterable(content))
        if code == tree.DICT:
            return dict(chain.from_iterable(map(dict.items, content)))
        return content[0] + "".join([piece[tree.LONGEST_SEARCH :] for piece in content[1:]])

    def _whole(self, data: bytes) -> bytes:
        """A small object is stored as it was packed, but its messages may be links."""
        return pack(_exact(self._parts).read(data)) if tree.names_in(data) else data

    def _part(self, name: bytes) -> Any:
        """Keeping each length that a list or a text has had would take the square of the last."""
        before, part = self._long_ones, self._parts[name]
        built = unpack(part, self._extension)
        if self._long_ones == before or hasattr(built, "content"):  # a message never grows
            self._built[name] = built
        return built


class _Exact:
    def build(self, code: int, content: Any, packed: Callable[[], bytes]) -> Any:
        return Ext(code, pack(content))

    def loads_typed(self, data: tuple[str, bytes]) -> Any:
        return Blob(*data)


def _exact(parts: Parts) -> Joiner:
    return Joiner(parts, _Exact())


def joined(parts: Parts, blob: Blob) -> Blob:
    """As LangGraph's serializer made it."""
    if blob.kind != TREE:
        return blob
    value = _exact(parts).read(blob.data)
    return value if type(value) is Blob else Blob("msgpack", pack(value))


class Lists:
    """Reads lists whose every item is a link, such as the messages of a request."""

    def __init__(self, parts: Parts) -> None:
        self._parts = parts
        self._groups: dict[Ref, list[Ref]] = {}

    def items(self, ref: Ref) -> list[Ref]:
        if ref in self._groups:
            return self._groups[ref]
        part = self._parts[bytes.fromhex(ref)]
        items: list[Ref] = unpack(part, self._extension)
        if not part.startswith(_EXTENSIONS):
            self._groups[ref] = items
        return items

    def groups(self, ref: Ref) -> list[Ref]:
        """The shorter lists that a long one is joined from, which it shares with its earlier forms."""
        part = self._parts[bytes.fromhex(ref)]
        if not part.startswith(_EXTENSIONS):
            return []
        groups: list[Ref] = unpack(part, lambda code, data: unpack(data, self._extension))
        return groups

    def _extension(self, code: int, data: bytes) -> Any:
        if code == tree.REF:
            return data.hex()
        return list(chain.from_iterable(map(self.items, unpack(data, self._extension))))
