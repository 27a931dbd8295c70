"""The places whose runs one browser tab lists: the user's own, and each database that it has opened."""

import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import PurePath

from loopscope.model.errors import LoopscopeError
from loopscope.queries.runs import Runs
from loopscope.sessions.registry import Registry
from loopscope.stores.database import Database
from loopscope.values.plain import shorten
from loopscope.web.runs.protocol import PlaceName

OWN = "own"


class Places:
    """Owns the databases. Each has a random id, since its address may hold a password."""

    def __init__(self) -> None:
        self._databases: dict[str, Database] = {}

    def add(self, database: Database) -> None:
        """It takes the place of one with the same address."""
        for id in [id for id, one in self._databases.items() if one.label == database.label]:
            self.close(id)
        self._databases[uuid.uuid4().hex] = database

    def close(self, id: str) -> None:
        if database := self._databases.pop(id, None):
            database.release()

    def names(self) -> list[PlaceName]:
        others = [
            PlaceName(id, _short(one.label), one.label, one.is_a_server)
            for id, one in self._databases.items()
        ]
        return [PlaceName(OWN, "My runs", "What you have stepped, and your programs' calls"), *others]

    def place_of(self, database: Database) -> str:
        if not database.read_only:
            return OWN
        return next((id for id, one in self._databases.items() if one.label == database.label), "")

    def database(self, id: str) -> Database | None:
        """None stands for the user's own."""
        if id != OWN and id not in self._databases:
            raise LoopscopeError("That database has been closed. Open it again.")
        return self._databases.get(id)

    @contextmanager
    def reading(self, registry: Registry, id: str = "") -> Iterator[tuple[dict[str, Runs], list[str]]]:
        """One place or all, by their ids, and why any of all could not be opened.

        No connection to another program's database is left open.
        """
        chosen = {one: self.database(one) for one in ([id] if id else [OWN, *self._databases])}
        opened, unread = {}, []
        try:
            for place, one in chosen.items():
                try:
                    opened[place] = Runs.in_database(one) if one else registry.listed()
                except LoopscopeError as error:
                    if id:
                        raise
                    unread.append(str(error))
            yield opened, unread
        finally:
            for database in filter(None, chosen.values()):
                database.release()


def _short(label: str) -> str:
    return shorten(PurePath(label.partition("?")[0]).name or label, 28)
