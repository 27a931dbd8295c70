"""Our own store as a source of runs."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import islice
from typing import TYPE_CHECKING

from loopscope.model.call_tree import CallTree
from loopscope.model.journal import Ended, RecordingText, SpanTable
from loopscope.model.spans import Span
from loopscope.model.summary import EVERY_RUN, RunFilter, RunSummary
from loopscope.stores.database import Database
from loopscope.stores.own.log import CheckpointEntry, RunLog
from loopscope.stores.own.parts import Parts, folded, storable
from loopscope.stores.own.search import Search
from loopscope.stores.own.summaries import count_runs, graphs_of_runs, summaries
from loopscope.values.shown import shown_values

if TYPE_CHECKING:
    from loopscope.history.history import History
    from loopscope.sources.source import RunSource

_MOST_NAMED = 20


class OwnSource:
    limits = ""

    def __init__(
        self,
        database: Database,
        recording: "Callable[[Database, str], RunSource]",
        *,
        stepped_only: bool = False,
    ) -> None:
        """`recording` gives the source of a run that was opened from one."""
        self._database = database
        self._recording = recording
        self._listed = "stepped = 1" if stepped_only else "(stepped = 1 OR checkpoints > 0)"

    def runs(self, wanted: RunFilter = EVERY_RUN, skip: int = 0) -> Iterator[RunSummary]:
        if wanted.search:
            return islice(self._matches(Search(self._database, wanted.search), wanted), skip, None)
        return (run for _, run in summaries(self._database, self._listed, wanted=wanted, skip=skip))

    def _matches(self, search: Search, wanted: RunFilter) -> Iterator[RunSummary]:
        for number, run in summaries(self._database, self._listed, wanted=wanted):
            if found := _in_summary(run, search.text) or search.found_in(number):
                yield replace(run, found_in=found)

    def count(self, wanted: RunFilter) -> int | None:
        return None if wanted.search else count_runs(self._database, self._listed, wanted)

    def graphs(self) -> list[str]:
        return graphs_of_runs(self._database, self._listed)

    def named(self, name: str) -> list[RunSummary]:
        name = storable(name)
        for where, given in (
            ("thread_id = ?", [name]),
            ("program_thread_id = ?", [name]),
            (f"{self._listed} AND SUBSTR(thread_id, 1, ?) = ?", [len(name), name]),
        ):
            if found := [run for _, run in islice(summaries(self._database, where, *given), _MOST_NAMED)]:
                return found
        return []

    def history(self, thread_id: str) -> "History":
        from loopscope.sources.histories import read_history

        history = read_history(self._database, thread_id)
        return (
            self._recording(self._database, thread_id).history(thread_id)
            if history.journal.recording
            else history
        )

    def call_tree(self, thread_id: str) -> CallTree:
        """The summary is read first, so a turn that ends meanwhile is not taken for cut off."""
        (run,), spans, steps = self.named(thread_id), SpanTable(), {}
        for entry in RunLog(self._database, thread_id).new_entries():
            if isinstance(entry, Span | Ended):
                spans.take(entry)
            elif isinstance(entry, CheckpointEntry):
                steps[entry.id] = entry.metadata.get("step", -1)
            elif isinstance(entry, RecordingText):
                return self._recording(self._database, thread_id).call_tree(thread_id)
        if run.status != "running":  # its stream is paused, or its owner has died
            latest = max((span.started + span.seconds for span in spans.values()), default=0.0)
            spans.take(
                Ended("cut_off" if run.status == "cut_off" else "waiting", latest, run.outcome.incomplete)
            )
        return CallTree(spans, steps, run.outcome.findings or [], shown_values(Parts(self._database)))


def _in_summary(run: RunSummary, text: str) -> str:
    """The answer comes first, since that is where a match tells the most."""
    outcome = run.outcome
    own = outcome.answer, outcome.failure, outcome.last_input, run.name, outcome.program_thread_id
    return next((one for one in (*own, run.thread_id) if one and text in folded(one)), "")
