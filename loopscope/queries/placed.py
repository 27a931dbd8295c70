"""Tells which place has failed, in a list that is merged from several."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from loopscope.model.call_tree import CallTree
from loopscope.model.errors import DamagedRun, LoopscopeError, StorageError
from loopscope.model.summary import EVERY_RUN, RunFilter, RunSummary
from loopscope.sources.source import RunSource

if TYPE_CHECKING:
    from loopscope.history.history import History


class PlaceFailed(Exception):
    def __init__(self, place: str, cause: LoopscopeError) -> None:
        super().__init__(str(cause))
        self.place = place


class PlacedSource:
    """A source that raises PlaceFailed if it cannot be listed."""

    def __init__(self, source: RunSource, place: str) -> None:
        self._source, self._place = source, place
        self.limits = source.limits

    def runs(self, wanted: RunFilter = EVERY_RUN, skip: int = 0) -> Iterator[RunSummary]:
        with self._listing():
            yield from self._source.runs(wanted, skip)

    def count(self, wanted: RunFilter) -> int | None:
        with self._listing():
            return self._source.count(wanted)

    def graphs(self) -> list[str]:
        with self._listing():
            return self._source.graphs()

    def named(self, name: str) -> list[RunSummary]:
        return self._source.named(name)

    def history(self, thread_id: str) -> "History":
        return self._source.history(thread_id)

    def call_tree(self, thread_id: str) -> CallTree:
        return self._source.call_tree(thread_id)

    @contextmanager
    def _listing(self) -> Iterator[None]:
        try:
            yield
        except (StorageError, DamagedRun) as error:  # any other is about the request, such as its search
            raise PlaceFailed(self._place, error) from error
