"""What every source of runs can be asked. `tests/sources/test_conformance.py` holds each to it."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Protocol

from loopscope.model.call_tree import CallTree
from loopscope.model.summary import EVERY_RUN, RunFilter, RunSummary

if TYPE_CHECKING:  # our own runs are listed and shown without importing LangGraph
    from loopscope.history.history import History


class RunSource(Protocol):
    """It gives None for what it cannot know, and invents nothing."""

    limits: str  # tells the user what its list cannot do or know. Empty if there is nothing to tell

    def runs(self, wanted: RunFilter = EVERY_RUN, skip: int = 0) -> Iterator[RunSummary]:
        """In the filter's order, and read only as they are taken. `skip` passes over the first few."""

    def count(self, wanted: RunFilter) -> int | None:
        """None if it would have to read each run."""

    def graphs(self) -> list[str]:
        """Those that it can name without reading each run."""

    def named(self, name: str) -> list[RunSummary]:
        """The run with that id. Else those whose program called them so. Else those whose id starts so."""

    def history(self, thread_id: str) -> "History":
        """Its steps and its journal."""

    def call_tree(self, thread_id: str) -> CallTree: ...
