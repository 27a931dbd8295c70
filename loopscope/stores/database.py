"""What the SQLite and Postgres back ends have in common."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager
from typing import TYPE_CHECKING, Any

from loopscope.model.errors import StorageError

if TYPE_CHECKING:  # listing and showing runs must not wait for LangGraph to be imported
    from langgraph.checkpoint.base import BaseCheckpointSaver
    from langgraph.checkpoint.serde.base import SerializerProtocol

Row = tuple[Any, ...]
_MOST_PARAMETERS = 500


class Database(ABC):
    """It may hold our runs, LangGraph's checkpoints or both. SQL has `?` placeholders for both back ends."""

    label: str  # safe to show: no password
    read_only: bool
    shared = False  # by many runs, so that one of them going idle is no reason to disconnect
    is_in_memory = False
    is_a_server = False  # an Agent Server, which stands where a database does
    takes_encrypted_state = True  # in clear. Only the default database does not, since nobody chose it

    @abstractmethod
    def query(self, sql: str, parameters: Sequence[Any] = ()) -> list[Row]: ...

    def query_among(self, sql: str, items: Sequence[Any], *after: Any) -> Iterator[Row]:
        """The SQL has `IN ()`, which is filled with the items, a few hundred at a time."""
        for start in range(0, len(items), _MOST_PARAMETERS):
            some = items[start : start + _MOST_PARAMETERS]
            yield from self.query(sql.replace("IN ()", f"IN ({','.join('?' * len(some))})"), [*some, *after])

    @abstractmethod
    def transaction(self, *, alone: bool = False) -> AbstractContextManager[None]:
        """What this thread does meanwhile is committed at the end. `alone` shuts out all other writers."""

    @abstractmethod
    def execute_many(self, sql: str, rows: Iterable[Sequence[Any]]) -> None:
        """Within a transaction."""

    def write(self, sql: str, parameters: Sequence[Any] = ()) -> list[Row]:
        with self.transaction():
            return self.query(sql, parameters)

    def check_writable(self) -> None:
        """Raise if the database is locked or cannot be reached."""
        self.write("SELECT 1")

    @abstractmethod
    def columns(self, table: str) -> set[str]:
        """Empty if there is no such table."""

    def has_table(self, name: str) -> bool:
        return bool(self.columns(name))

    @abstractmethod
    def try_lock(self, name: str) -> Callable[[], None] | None:
        """Lock a run against other drivers and return the unlock function, or None if it is taken.

        The lock dies with its process, so a run goes on straight after `kill -9`.
        """

    @abstractmethod
    def is_locked(self, name: str) -> bool:
        """It changes nothing, so a reader may ask."""

    @abstractmethod
    def release(self) -> None:
        """Close connections. They reopen on the next use."""

    @abstractmethod
    def explain(self, error: BaseException) -> StorageError | None:
        """The cause and fix for an error of this database's driver; None for any other error."""

    def explaining(self) -> AbstractContextManager[None]:
        """While it lasts, an error of the database's driver is raised as its explanation."""
        return _Explaining(self)

    # Our own tables

    key_type: str  # of a number that the database gives each row, and never gives again
    bytes_type: str
    keyed_table: str  # what ends the definition of a table that is read by its primary key alone
    index_tables: tuple[str, ...]  # the statements that make the full-text index

    def prepare(self) -> None:  # noqa: B027 - Postgres needs nothing
        """Before our tables are made, and only once it is known to be the right database."""

    @abstractmethod
    def index(self, texts: Sequence[tuple[bytes, str]]) -> None:
        """Add the text of each stored part, which is given by its name."""

    @abstractmethod
    def unindex(self, texts: Iterable[tuple[int, str]]) -> None:
        """Take the parts with these ids out again."""

    @abstractmethod
    def matching(self, trigrams: Iterable[str]) -> tuple[str, str]:
        """A query for the ids of the parts that have all of these, and its parameter."""

    @abstractmethod
    def compact(self, tables: Sequence[str], freed: float) -> None:
        """Give back the room of what was deleted, which was about that share of all."""

    @abstractmethod
    def bytes_used(self, tables: Sequence[str]) -> int:
        """By these tables and their indexes. A SQLite file counts as a whole."""

    # LangGraph's tables. Its two savers name a few things differently.

    checkpoint_tables: tuple[str, ...]
    writes_table: str
    value_column: str
    order_column: str | None = None  # it grows with each row that is written or replaced

    @abstractmethod
    def saver(self, serde: "SerializerProtocol", *, has_task_path: bool) -> "BaseCheckpointSaver[str]":
        """It only reads, and never runs `setup()`."""

    @abstractmethod
    def containing(self, column: str, letters: Sequence[Sequence[str]]) -> tuple[str, str]:
        """A condition and its parameter: the column has these letters in a row, each in one of its forms."""


def trigrams_of(text: str) -> set[str]:
    return {text[start : start + 3] for start in range(len(text) - 2)}


class _Explaining:
    """It is entered many times in each step, and a class is quicker to enter than a generator."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        if isinstance(error, Exception) and (explained := self._database.explain(error)):
            raise explained from None
