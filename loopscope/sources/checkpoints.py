"""LangGraph's tables as a source of runs: other programs' threads, and our runs of an older format."""

from collections.abc import Iterator
from itertools import islice

from loopscope.analysis.findings import Findings
from loopscope.history.history import History
from loopscope.model.call_tree import CallTree
from loopscope.model.errors import DamagedRun
from loopscope.model.summary import EVERY_RUN, RunFilter, RunOutcome, RunSummary
from loopscope.sources.histories import call_tree_of, read_history, summary_of
from loopscope.stores.checkpoints.catalog import thread_ids
from loopscope.stores.database import Database
from loopscope.stores.own.older_runs import older_ids_of_program_thread
from loopscope.stores.own.runs import older_run
from loopscope.stores.own.schema import has_older_runs, has_own_runs
from loopscope.stores.own.summaries import own_ids

_MOST_NAMED = 20


class CheckpointSource:
    limits = (
        "In LangGraph's tables only thread ids are searched, and tokens, cost and running time are unknown. "
        "Findings are looked for when you open a thread or choose Faulty."
    )

    def __init__(self, database: Database) -> None:
        self._database = database

    def runs(self, wanted: RunFilter = EVERY_RUN, skip: int = 0) -> Iterator[RunSummary]:
        """Findings take a look at every step, so they are looked for only if asked."""
        has_journals = has_older_runs(self._database)  # without one, a thread has no graph and no amounts
        ids = self._ids(wanted.search) if has_journals or not wanted.graph else []
        if wanted.order == "active" and wanted.ascending:
            ids.reverse()
        is_in_order = wanted.order == "active" or not has_journals
        if is_in_order and not wanted.looks_at_outcomes:
            return map(self._summary, ids[skip:])
        runs = filter(wanted.admits, (self._summary(id, with_findings=wanted.faulty) for id in ids))
        return islice(runs if is_in_order else sorted(runs, key=wanted.rank), skip, None)

    def count(self, wanted: RunFilter) -> int | None:
        return None if wanted.looks_at_outcomes else len(self._ids(wanted.search))

    def graphs(self) -> list[str]:
        return []

    def named(self, name: str) -> list[RunSummary]:
        ids = [id for id in self._ids(name) if id.startswith(name)]
        found = [name] if name in ids else older_ids_of_program_thread(self._database, name) or ids
        return list(map(self._summary, found[:_MOST_NAMED]))

    def history(self, thread_id: str) -> History:
        return read_history(self._database, thread_id)

    def call_tree(self, thread_id: str) -> CallTree:
        history = self.history(thread_id)
        return call_tree_of(history, older_run(self._database, thread_id), Findings(history))

    def _ids(self, search: str) -> list[str]:
        """One that has gone on as a run of ours is listed as that."""
        ids = thread_ids(self._database, search)
        if not (ids and has_own_runs(self._database)):
            return ids
        ours = own_ids(self._database)
        return [id for id in ids if id not in ours]

    def _summary(self, thread_id: str, *, with_findings: bool = False) -> RunSummary:
        try:
            history, info = self.history(thread_id), older_run(self._database, thread_id)
        except DamagedRun as error:
            outcome = RunOutcome(faulty=True, first_input="(damaged)", incomplete=str(error))
            return RunSummary(thread_id, outcome.first_input, None, 0, None, None, outcome=outcome)
        return summary_of(history, info, Findings(history) if with_findings or info else None)
