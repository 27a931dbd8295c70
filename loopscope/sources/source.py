"""What every source of runs can be asked. `tests/sources/test_conformance.py` holds each to it."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Protocol

from loopscope.model.call_tree import CallTree
from loopscope.model.summary import RunSummary

if TYPE_CHECKING:  # our own runs are listed and shown without importing LangGraph
    from loopscope.history.history import History


class RunSource(Protocol):
    """It gives None for what it cannot know, and invents nothing."""

    def runs(self, search: str = "", *, faulty: bool = False, skip: int = 0) -> Iterator[RunSummary]:
        """Last active first, and read only as they are taken. `skip` passes over the first few."""

    def named(self, name: str) -> list[RunSummary]:
        """The run with that id. Else those whose program called them so. Else those whose id starts so."""

    def history(self, thread_id: str) -> "History":
        """Its steps and its journal."""

    def call_tree(self, thread_id: str) -> CallTree: ...
