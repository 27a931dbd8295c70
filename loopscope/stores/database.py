"""What the SQLite and Postgres back ends have in common."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Any

from langgraph.checkpoint.base import BaseCheckpointSaver
from langgraph.checkpoint.serde.base import SerializerProtocol

from loopscope.records.errors import StorageError

Statement = tuple[str, Sequence[Any]]
_CHECKPOINT_COLUMNS = {"thread_id", "checkpoint_ns", "checkpoint_id", "checkpoint", "metadata"}


class Database(ABC):
    """A LangGraph checkpoint database. SQL is written with `?` placeholders for both back ends."""

    label: str  # safe to show: no password
    read_only: bool
    shared = False  # by many runs, so that one of them going idle is no reason to disconnect
    is_in_memory = False
    takes_encrypted_state = True  # in clear. Only the default database does not, since nobody chose it
    is_scratch = False  # it belongs to one run, and nothing in it outlives that
    splits_checkpoints: bool  # its saver stores each channel's value apart from the checkpoint
    # The two savers name a few things differently.
    writes_table: str
    value_column: str
    path_column: str = "task_path"
    order_column: str | None = None  # it grows with each row that is written or replaced
    sized_columns: tuple[tuple[str, str], ...]

    @abstractmethod
    def saver(self, serde: SerializerProtocol | None = None) -> BaseCheckpointSaver[str]: ...

    @abstractmethod
    def query(self, sql: str, parameters: Sequence[Any] = ()) -> list[tuple[Any, ...]]: ...

    @abstractmethod
    def write(self, statements: Sequence[Statement]) -> None:
        """Run the statements in one transaction."""

    @abstractmethod
    def columns(self, table: str) -> set[str]:
        """Empty if there is no such table."""

    def has_table(self, name: str) -> bool:
        return bool(self.columns(name))

    @abstractmethod
    def containing(self, column: str, letters: Sequence[Sequence[str]]) -> tuple[str, str]:
        """A condition and its parameter: the column has these letters in a row, each in one of its forms."""

    @abstractmethod
    def check_writable(self) -> None:
        """Raise if the database is locked or cannot be reached."""

    @abstractmethod
    def try_lock(self, thread_id: str) -> Callable[[], None] | None:
        """Lock a run against other drivers and return the unlock function, or None if it is taken.

        The lock dies with its process, so a run goes on straight after `kill -9`.
        """

    @abstractmethod
    def release(self) -> None:
        """Close connections. They reopen on the next use."""

    @abstractmethod
    def explain(self, error: BaseException) -> StorageError | None:
        """The cause and fix for an error of this database's driver; None for any other error."""

    def store_at(self, checkpoint_id: str, put: Callable[[], None]) -> None:
        """`put` stores a checkpoint, or a task's writes from it. A scratch database puts that off."""
        put()

    def limited_to(self, checkpoint_id: str) -> AbstractContextManager[None]:
        """While it lasts, this thread reads no rows but those of one checkpoint."""
        return nullcontext()

    @contextmanager
    def in_one_commit(self) -> Iterator[None]:
        """Where it is quicker, what this thread writes is committed at the end. Others wait till then."""
        yield

    def explaining(self) -> AbstractContextManager[None]:
        """While it lasts, an error of the database's driver is raised as its explanation."""
        return _Explaining(self)

    def check_tables(self) -> None:
        """Refuse tables that would be misread, before a saver's `setup()` can change them."""
        columns = self.columns("checkpoints")
        if "thread_ts" in columns:
            raise StorageError(
                f"{self.label} has the tables of LangGraph 0.1 or earlier (mid-2024), with `thread_ts` in "
                "place of `checkpoint_id`. Neither Loopscope nor a later LangGraph reads those. Read it with "
                "get_state_history in the release that wrote it."
            )
        if {"checkpoint_ns", "checkpoint"} <= columns and "checkpoint_id" not in columns:
            raise StorageError(
                f"{self.label} was written by ShallowPostgresSaver, which keeps only each thread's latest "
                "checkpoint, so it has no steps to show. Have your program use PostgresSaver, with tables "
                "of its own."
            )
        if columns and (lacking := sorted(_CHECKPOINT_COLUMNS - columns)):
            raise StorageError(
                f"{self.label} is not a LangGraph checkpoint database: its table `checkpoints` lacks "
                f"{', '.join(lacking)}. Choose another database."
            )
        if not self.read_only:
            return
        if not (columns and (written := self.columns(self.writes_table))):
            raise StorageError(
                f"{self.label} is not a LangGraph checkpoint database: it lacks the tables `checkpoints` and "
                f"`{self.writes_table}`. Open the database that your graph's checkpointer writes to."
            )
        if "task_path" not in written:
            self.path_column = "''"


class _Explaining:
    """It is entered many times in each step, and a class is quicker to enter than a generator."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        if isinstance(error, Exception) and (explained := self._database.explain(error)):
            raise explained from None
