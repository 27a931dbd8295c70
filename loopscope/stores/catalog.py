"""Lists the threads of any LangGraph database, a page at a time."""

from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from unicodedata import normalize
from uuid import UUID

from loopscope.privacy.policy import hide
from loopscope.records.channels import START, is_state_key
from loopscope.records.storage import Address
from loopscope.stores.database import Database
from loopscope.stores.decoding import DisplayDecoder
from loopscope.values.messages import message_lists
from loopscope.values.plain import shorten, to_json

PAGE_SIZE = 25


@dataclass(frozen=True)
class ThreadSummary:
    thread_id: str
    checkpoints: int
    updated: datetime | None
    first_input: str


def list_threads(
    database: Database, *, search: str = "", page: int = 0, newest_first: bool = False, size: int = PAGE_SIZE
) -> list[ThreadSummary]:
    """Ordered by id, a page is read straight off the primary key; newest first, every key is scanned."""
    conditions = [database.containing("thread_id", letters) for letters in _spellings(search)]
    where = f"WHERE {' OR '.join(sql for sql, _ in conditions)}" if conditions else ""
    rows = database.query(
        "SELECT thread_id, COUNT(*), MIN(CASE WHEN checkpoint_ns = '' THEN checkpoint_id END),"
        " MAX(checkpoint_id) FROM checkpoints"
        f" {where} GROUP BY thread_id"
        f" ORDER BY {'MAX(checkpoint_id) DESC' if newest_first else 'thread_id'} LIMIT ? OFFSET ?",
        [*(pattern for _, pattern in conditions), size, page * size],
    )
    return [
        ThreadSummary(thread_id, count, time_of(last), _first_input(database, thread_id, first))
        for thread_id, count, first, last in rows
    ]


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


def _first_input(database: Database, thread_id: str, checkpoint_id: str | None) -> str:
    try:
        saved = database.saver(DisplayDecoder()).get_tuple(Address(thread_id, "", checkpoint_id).config)
    except Exception:  # opening the thread says why
        return "(unreadable)"
    stored = saved.checkpoint["channel_values"] if saved else {}
    if START in stored:
        return describe_input(stored[START])
    # With durability="exit" the first checkpoint is where a turn ended.
    state = {key: value for key, value in stored.items() if is_state_key(key)}
    asked = (one for messages in message_lists(state).values() for one in messages if one.type == "human")
    first = next(asked, None)
    return shorten(first.text if first else f"(input not stored) {to_json(state)}", 80)


def describe_input(value: object) -> str:
    lists = message_lists(value) if isinstance(value, dict) else {}
    return shorten(hide(next(iter(lists.values()))[-1].text if lists else to_json(value)), 80)
