"""Deletes runs, with the values that no other run uses."""

import time
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, suppress

from loopscope.model.errors import LoopscopeError
from loopscope.stores.database import Database
from loopscope.stores.own.parts import indexed_text, part_in

_UNSTEPPED_SECONDS = 24 * 3600
_TABLES = ("loopscope_log", "loopscope_parts", "loopscope_uses", "loopscope_search", "loopscope_settings")
_ITS_OWN_PARTS = (
    "SELECT part FROM loopscope_uses AS own WHERE run = ? AND NOT EXISTS"
    " (SELECT 1 FROM loopscope_uses AS other WHERE other.part = own.part AND other.run != own.run)"
)


class RunInUse(LoopscopeError):
    pass


def delete_run(database: Database, thread_id: str) -> None:
    """The room is used again. `give_room_back` returns it to the disk."""
    with ExitStack() as held:
        if (unlock := database.try_lock(thread_id)) is None:
            raise RunInUse("This run is being driven elsewhere. Close it there, then delete it.")
        held.callback(unlock)
        held.enter_context(database.transaction(alone=True))
        sql = "SELECT number, status, owner FROM loopscope_summaries WHERE thread_id = ?"
        for run, status, owner in database.query(sql, [thread_id]):
            if status == "running" and owner != thread_id and database.is_locked(owner):
                raise RunInUse("Your program is still in this run. Let it end, then delete it.")
            _delete(database, run)
        database.query("DELETE FROM loopscope_breakpoints WHERE thread_id = ?", [thread_id])


def _delete(database: Database, run: int) -> None:
    ids = [id for (id,) in database.query(_ITS_OWN_PARTS, [run])]
    database.unindex(_texts(database, ids))
    database.execute_many("DELETE FROM loopscope_parts WHERE id = ?", [(id,) for id in ids])
    for table in ("loopscope_uses", "loopscope_log", "loopscope_settings"):
        database.query(f"DELETE FROM {table} WHERE run = ?", [run])
    database.query("DELETE FROM loopscope_summaries WHERE number = ?", [run])


def _texts(database: Database, ids: list[int]) -> Iterator[tuple[int, str]]:
    for id, body in database.query_among("SELECT id, body FROM loopscope_parts WHERE id IN ()", ids):
        if text := indexed_text(part_in(body)):
            yield id, text


def total_size(database: Database) -> int:
    return int(database.query("SELECT COALESCE(SUM(size), 0) FROM loopscope_summaries")[0][0])


def room_in_use(database: Database) -> int:
    """In bytes, with the index, which `total_size` leaves out."""
    return database.bytes_used((*_TABLES, "loopscope_summaries"))


def give_room_back(database: Database, size_before: int) -> None:
    """It also drops the last traces of the deleted texts from the index."""
    database.compact(_TABLES, 1 - total_size(database) / max(size_before, 1))


def discard_if_unstepped(database: Database, thread_id: str) -> None:
    """By what is stored: another process may have stepped it."""
    sql = "SELECT thread_id FROM loopscope_summaries WHERE stepped = 0 AND thread_id = ?"
    with suppress(LoopscopeError):
        _discard(database, database.query(sql, [thread_id]))


def sweep_unstepped(database: Database) -> None:
    """Remove the never-stepped runs that a stopped server left behind."""
    sql = "SELECT thread_id FROM loopscope_summaries WHERE stepped = 0 AND created < ?"
    _discard(database, database.query(sql, [time.time() - _UNSTEPPED_SECONDS]))


def _discard(database: Database, rows: Iterable[tuple[str, ...]]) -> None:
    for (thread_id,) in rows:
        with suppress(LoopscopeError):
            delete_run(database, thread_id)
