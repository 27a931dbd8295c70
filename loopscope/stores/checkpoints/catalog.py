"""Lists the threads in LangGraph's tables."""

from datetime import UTC, datetime, timedelta
from unicodedata import normalize
from uuid import UUID

from loopscope.stores.database import Database


def thread_ids(database: Database, search: str = "") -> list[str]:
    """Those with that text in them, last active first. Only the primary key's index is read."""
    conditions = [database.containing("thread_id", letters) for letters in _spellings(search)]
    where = f"WHERE {' OR '.join(sql for sql, _ in conditions)}" if conditions else ""
    sql = f"SELECT thread_id FROM checkpoints {where} GROUP BY thread_id ORDER BY MAX(checkpoint_id) DESC"
    return [id for (id,) in database.query(sql, [pattern for _, pattern in conditions])]


def _spellings(search: str) -> list[list[list[str]]]:
    """With accents joined to their letters and apart from them, each letter in every case.

    LOWER() knows only ASCII in SQLite, and in a Postgres whose locale is C.
    """

    def cases(letter: str) -> list[str]:
        forms = {letter, letter.lower(), letter.upper(), letter.upper().lower()}
        return sorted(form for form in forms if len(form) == 1)

    texts = {normalize("NFC", search), normalize("NFD", search)}
    return [[cases(letter) for letter in text] for text in sorted(texts) if text]


def time_of(checkpoint_id: str) -> datetime | None:
    """Checkpoint ids are version 6 UUIDs, which begin with their time."""
    try:
        number = UUID(checkpoint_id).int
    except ValueError:
        return None
    if (number >> 76) & 0xF != 6:
        return None
    ticks = (number >> 80) << 12 | (number >> 64) & 0xFFF
    return datetime(1582, 10, 15, tzinfo=UTC) + timedelta(microseconds=ticks // 10)
