"""The parts of values. Each is stored once, however many runs use it."""

import zlib
from collections.abc import Iterable
from unicodedata import normalize

from loopscope.model.errors import StorageError
from loopscope.stores.database import Database
from loopscope.values.tree import name_of, names_in, text_in

_COMPRESSED = b"\xc1"  # the one byte that msgpack never uses
_WORTH_COMPRESSING = 200  # bytes
_ROW_BYTES = 60  # about what a part's name and its indexes take


class Parts:
    """Owns those that one run has read or been given."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._known: dict[bytes, bytes] = {}

    def __getitem__(self, name: bytes) -> bytes:
        if name not in self._known:
            self._fetch([name])
        return self._known[name]

    def load(self, root: bytes) -> None:
        wanted = names_in(root)
        while wanted := list({name for name in wanted if name not in self._known}):
            wanted = [name for part in self._fetch(wanted) for name in names_in(part)]

    def _fetch(self, names: list[bytes]) -> list[bytes]:
        rows = self._database.query_among("SELECT name, body FROM loopscope_parts WHERE name IN ()", names)
        found = {bytes(name): part_in(body) for name, body in rows}
        if len(found) < len(names):
            raise StorageError(f"A value of this run is missing from {self._database.label}. Was it deleted?")
        self._known.update(found)
        return list(found.values())

    def take(self, parts: Iterable[bytes]) -> dict[bytes, bytes]:
        """Gives those that are new to it, by their names. They can be read from now on."""
        new = {name: part for part in parts if (name := name_of(part)) not in self._known}
        self._known.update(new)
        return new


def store_parts(database: Database, run: int, parts: dict[bytes, bytes]) -> int:
    """Within a transaction. Gives the number of bytes that it added."""
    names = sorted(parts)  # writers that take their row locks in one order cannot wait for each other
    rows = database.query_among("SELECT name FROM loopscope_parts WHERE name IN ()", names)
    stored = {bytes(name) for (name,) in rows}
    new = [(name, _body_of(parts[name])) for name in names if name not in stored]
    database.execute_many(
        "INSERT INTO loopscope_parts (name, body) VALUES (?, ?) ON CONFLICT DO NOTHING", new
    )
    database.index([(name, text) for name, _ in new if (text := indexed_text(parts[name]))])
    database.execute_many(
        "INSERT INTO loopscope_uses SELECT ?, id FROM loopscope_parts WHERE name = ? ON CONFLICT DO NOTHING",
        [(run, name) for name in names],
    )
    return sum(len(body) + _ROW_BYTES for _, body in new)


def parts_used_by(database: Database, run: int) -> list[bytes]:
    sql = "SELECT body FROM loopscope_uses JOIN loopscope_parts ON id = part WHERE run = ?"
    return [part_in(body) for (body,) in database.query(sql, [run])]


def _body_of(part: bytes) -> bytes:
    if len(part) < _WORTH_COMPRESSING:
        return part
    return min(part, _COMPRESSED + zlib.compress(part, 1), key=len)


def part_in(body: bytes) -> bytes:
    return zlib.decompress(body[1:]) if body[:1] == _COMPRESSED else bytes(body)


def indexed_text(part: bytes) -> str:
    return folded(text_in(part))


def folded(text: str) -> str:
    """As it is searched: without case, and with one spelling of each accent."""
    return storable(normalize("NFC", text).casefold())


def storable(text: str) -> str:
    """The drivers refuse NUL and half a surrogate pair."""
    return text.replace("\0", "").encode(errors="replace").decode()
