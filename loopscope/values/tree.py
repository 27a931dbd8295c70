"""Splits a packed value into parts that are named by their contents, so that each is stored once.

A part is msgpack. Where it had something large, it has an extension of ours:

    REF      the name of another part
    LIST     a list of lists, to be joined. A long list is a tree of groups, so one that grows shares most
    DICT     the same for a dict
    TEXT     a list of pieces of one text. They overlap, so that a search finds what lies across a cut
    OBJECT   an object as LangGraph packs it, [code, *content], whose content is split too
    WHOLE    [kind, bytes] of a blob that is not msgpack, or [None, JSON] of what msgpack cannot hold

Nothing here imports LangGraph, or builds an object.
"""

import json
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from hashlib import sha256
from itertools import islice
from typing import Any

import ormsgpack
from ormsgpack import Ext
from xxhash import xxh3_128_digest

from loopscope.model.spans import Ref
from loopscope.model.storage import TREE, Blob

REF, LIST, DICT, TEXT, OBJECT, WHOLE = range(100, 106)
SNAPSHOT = 7  # LangGraph's code for the whole value of a DeltaChannel. It names no class
LONGEST_SEARCH = 200  # characters by which the pieces of a text overlap
_PIECE = 8000
_SMALL = 256  # bytes. Less than this stays where it is, since a part of its own would take more room
_GROUP, _GROUP_OF_NUMBERS = 16, 512
_DEEPEST = 40  # levels. What is deeper stays in one part, so that neither splitting nor joining overflows
_MESSAGES = "langchain_core.messages."


class _Object:
    """Unlike an `Ext`, it can be looked into."""

    __slots__ = ("code", "data")

    def __init__(self, code: int, data: bytes) -> None:
        self.code, self.data = code, data


def pack(data: Any) -> bytes:
    return ormsgpack.packb(data, default=_as_ext, option=ormsgpack.OPT_NON_STR_KEYS)


def unpack(data: bytes, hook: Callable[[int, bytes], Any] = Ext) -> Any:
    return ormsgpack.unpackb(data, ext_hook=hook, option=ormsgpack.OPT_NON_STR_KEYS)


def _as_ext(one: Any) -> Ext:
    if type(one) is not _Object:
        raise TypeError
    return Ext(one.code, one.data)


def _opened(code: int, data: bytes) -> Any:
    return _Object(code, data) if 0 <= code < REF else Ext(code, data)


def name_of(part: bytes) -> bytes:
    return sha256(part).digest()[:16]


def ref_of(link: Ext) -> Ref:
    return pack(link)[2:].hex()  # after the two bytes that begin a short extension


def link_to(ref: Ref) -> Ext:
    return Ext(REF, bytes.fromhex(ref))


def blob_of(ref: Ref) -> Blob:
    return Blob(TREE, pack(link_to(ref)))


class Splitter:
    """Owns the names of the parts that it has made. A **link** is the extension that refers to one."""

    def __init__(self, send: Callable[[list[bytes]], object]) -> None:
        """`send` is given each part once, before any thread gets a link to it."""
        self._send = send
        self.lock = threading.RLock()
        self._links: dict[bytes, Ext] = {}  # by a quick hash of what was split
        self._sent: set[bytes] = set()
        self._unsent: dict[bytes, bytes] = {}  # by name
        self._drafting: set[int] = set()  # the threads that are
        self._depth = 0

    def link(self, data: Any) -> Ext:
        """For what msgpack takes as it is, with links in it or without."""
        with self.lock:
            link: Ext = self._split(data, must=True)
            if self._unsent and threading.get_ident() not in self._drafting:
                self._send_what_it_needs(link)
            return link

    @contextmanager
    def drafting(self) -> Iterator[None]:
        """A part that is made within this is sent only if a later link turns out to need it."""
        self._drafting.add(thread := threading.get_ident())
        try:
            yield
        finally:
            self._drafting.discard(thread)

    def _send_what_it_needs(self, link: Ext) -> None:
        needed, names = [], [bytes.fromhex(ref_of(link))]
        while names:
            if part := self._unsent.pop(name := names.pop(), None):
                self._sent.add(name)
                needed.append(part)
                names += names_in(part) if self._unsent else ()
        if needed:
            self._send(needed)

    def of_json(self, data: Any) -> Ext:
        try:
            return self.link(data)
        except TypeError:  # a number beyond 64 bits, or half a surrogate pair
            return self.link(Ext(WHOLE, pack([None, json.dumps(data)])))

    def of_blob(self, blob: Blob) -> Ext:
        if blob.kind in ("msgpack", TREE):
            try:
                return self.link(unpack(blob.data, _opened))
            except (ValueError, TypeError):  # it is kept, and reading it says what is wrong
                pass
        return self.link(Ext(WHOLE, pack([blob.kind, bytes(blob.data)])))

    def value(self, blob: Blob) -> Blob:
        return blob if blob.kind == TREE else Blob(TREE, pack(self.of_blob(blob)))

    def checkpoint(self, blob: Blob) -> Blob:
        """With a link for each channel. The rest is new at each step, and holds no text of the user's."""
        if blob.kind != "msgpack":
            return self.value(blob)
        try:
            stored = unpack(blob.data, _opened)
            links = {key: self.link(value) for key, value in stored["channel_values"].items()}
        except (ValueError, TypeError, KeyError, AttributeError):
            return self.value(blob)
        return Blob(TREE, pack({**stored, "channel_values": links}))

    def _split(self, data: Any, *, must: bool = False) -> Any:
        """A link, or unless it `must` be one, something small that may hold links."""
        packed = pack(data)
        if type(data) is Ext and packed[:2] == _BEGINS_A_LINK:
            return data
        if (len(packed) < _SMALL or self._depth > _DEEPEST) and not must:
            return data
        if link := self._links.get(key := xxh3_128_digest(packed)):
            return link
        if len(packed) >= _SMALL or type(data) is _Object:
            self._depth += 1
            try:
                smaller, is_a_message = self._smaller(data)
            finally:
                self._depth -= 1
            packed = pack(smaller)
            if len(packed) < _SMALL and not (must or is_a_message):
                return smaller
        name = name_of(packed)
        if name not in self._sent:
            self._unsent[name] = packed
        link = self._links[key] = Ext(REF, name)
        return link

    def _smaller(self, data: Any) -> tuple[Any, bool]:
        """And whether it is a message, which is the same part wherever it is."""
        if type(data) is not _Object:
            return self._with_links(data), False
        content = unpack(data.data, _opened)
        if data.code == SNAPSHOT or type(content) is not list:
            return Ext(OBJECT, pack([data.code, self._split(content)])), False
        inside = [self._with_links(one) for one in content]
        return Ext(OBJECT, pack([data.code, inside])), str(content[0]).startswith(_MESSAGES)

    def _with_links(self, data: Any) -> Any:
        if isinstance(data, str):
            if len(data) <= _PIECE + LONGEST_SEARCH:
                return data
            starts = range(0, len(data) - LONGEST_SEARCH, _PIECE)
            pieces = [data[start : start + _PIECE + LONGEST_SEARCH] for start in starts]
            return Ext(TEXT, pack(self._with_links(pieces)))
        if isinstance(data, list | tuple):
            size = _GROUP_OF_NUMBERS if data and type(data[0]) in (int, float) else _GROUP
            if len(data) <= size:
                return [self._split(item) for item in data]
            return self._tree(LIST, [data[start : start + size] for start in range(0, len(data), size)])
        if isinstance(data, dict):
            if len(data) <= _GROUP:
                return {key: self._split(item) for key, item in data.items()}
            entries = iter(data.items())
            return self._tree(DICT, [dict(islice(entries, _GROUP)) for _ in range(0, len(data), _GROUP)])
        return self._split(data) if type(data) is _Object else data

    def _tree(self, code: int, groups: list[Any]) -> Ext:
        return Ext(code, pack(self._with_links([self._split(group, must=True) for group in groups])))


_BEGINS_A_LINK = pack(Ext(REF, bytes(16)))[:2]


def names_in(part: bytes) -> list[bytes]:
    """Of the parts that it links to."""
    found: list[bytes] = []

    def note(code: int, data: bytes) -> None:
        if code == REF:
            found.append(data)
        elif code != WHOLE and _BEGINS_A_LINK in data:
            unpack(data, note)

    if _BEGINS_A_LINK in part:
        unpack(part, note)
    return found


def text_in(part: bytes, changed: Callable[[Any], Any] = lambda data: data) -> str:
    """What a search can find in a part: its texts and keys, and not the names of classes and their fields.

    The index forgets a part by being given this again, so what it gives is part of the stored format.
    `changed` is given the part's data while that still has its names.
    """

    def inside(code: int, data: bytes) -> Any:
        if code == WHOLE:
            kind, content = unpack(data)
            return json.loads(content) if kind is None else None
        if code == OBJECT:
            code, content = unpack(data, inside)
        elif 0 <= code < REF:
            content = unpack(data, inside)
        else:
            return None if code == REF or code < 0 else unpack(data, inside)
        if code == SNAPSHOT or type(content) is not list:
            return content
        return [list(changed(one).values()) if type(one) is dict else one for one in content[2:3]]

    try:
        return "\n".join(_texts(changed(unpack(part, inside))))
    except (ValueError, TypeError):  # an extension of another program's, which need not hold msgpack
        return ""


def _texts(data: Any) -> Iterator[str]:
    waiting = [data]
    while waiting:
        kind = type(one := waiting.pop())
        if kind is str or (kind is int and abs(one) > 99):  # such as the number of an order
            yield str(one)
        elif kind is list:
            waiting += one
        elif kind is dict:
            waiting += (*one, *one.values())
