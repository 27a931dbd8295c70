"""Lists, searches and finds the runs at one place, whichever sources are there."""

import heapq
import shlex
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import islice
from typing import TYPE_CHECKING, cast

from loopscope.files.data import default_database
from loopscope.files.paths import typed_path
from loopscope.model.errors import LoopscopeError
from loopscope.model.spans import Status
from loopscope.model.summary import EVERY_RUN, RunFilter, RunSummary
from loopscope.sources.agent_server.access import NO_ACCESS, Access, is_server_url
from loopscope.sources.own import OwnSource
from loopscope.sources.own_runs import OwnRuns
from loopscope.sources.source import RunSource
from loopscope.stores.checkpoints.tables import has_any_thread
from loopscope.stores.database import Database
from loopscope.stores.locations import open_database
from loopscope.stores.own.schema import has_own_runs

if TYPE_CHECKING:
    from loopscope.history.history import History
    from loopscope.sources.agent_server.server import AgentServer

LAST = "last"


@dataclass(frozen=True)
class FoundRun:
    source: RunSource
    summary: RunSummary
    note: str = ""  # for the user, if there was a choice
    options: tuple[str, ...] = ()  # of a command, that say where it is

    @property
    def arguments(self) -> str:
        """What names it in a command that is given as a hint."""
        return shlex.join([self.id, *self.options])

    @property
    def id(self) -> str:
        return self.summary.thread_id


@dataclass(frozen=True)
class Runs:
    label: str  # safe to show
    sources: list[RunSource]
    database: Database | None = None
    options: tuple[str, ...] = ()  # of a command, that say where they are

    @classmethod
    def in_database(cls, database: Database) -> "Runs":
        if database.is_a_server:
            from loopscope.sources.agent_server.source import ServerSource  # it imports LangGraph

            return cls(database.label, [ServerSource(cast("AgentServer", database))], database)
        sources: list[RunSource] = [OwnSource(database, _kept_recording)] if has_own_runs(database) else []
        if database.read_only and has_any_thread(database):
            from loopscope.sources.checkpoints import CheckpointSource  # it imports LangGraph

            sources.append(CheckpointSource(database))
        return cls(database.label, sources, database)

    @classmethod
    def of_the_user(cls, runs: OwnRuns) -> "Runs":
        sources: list[RunSource] = [
            OwnSource(one, _kept_recording, stepped_only=True) for one in runs.databases()
        ]
        return cls(runs.database.label, sources)

    def listed(
        self,
        search: str = "",
        *,
        faulty: bool = False,
        status: Status | None = None,
        skip: int = 0,
        limit: int | None = None,
    ) -> Iterator[RunSummary]:
        """Last active first."""
        found = merged(self.sources, RunFilter(search, faulty, status), skip)
        return (one.summary for one in islice(found, limit))

    def find(self, name: str) -> FoundRun:
        return replace(self._find(name), options=self.options)

    def _find(self, name: str) -> FoundRun:
        """By its id, the thread id that its program gave it, a unique start of its id, or `last`."""
        found = [
            FoundRun(source, run) for source in self.sources for run in (source.named(name) if name else ())
        ]
        found.sort(key=lambda one: EVERY_RUN.rank(one.summary))
        if exact := [one for one in found if one.id == name]:
            return exact[0]
        if own := [one for one in found if one.summary.outcome.program_thread_id == name]:
            note = f"Several runs have the thread id {name!r}. This is the newest, {own[0].id}." * (
                len(own) > 1
            )
            return FoundRun(own[0].source, own[0].summary, note)
        if name == LAST:
            return self._last()
        if len(found) > 1:
            ids = ", ".join(one.id for one in found[:3])
            raise LoopscopeError(f"Several runs start with {name!r}, such as {ids}. Type more of the id.")
        if not found:
            listing = shlex.join(["loopscope", "inspect", *self.options])
            raise LoopscopeError(f"{self.label} has no thread or run {name!r}. `{listing}` lists the ids.")
        return found[0]

    def history(self, thread_id: str) -> "History":
        found = self.find(thread_id)
        return found.source.history(found.id)

    def _last(self) -> FoundRun:
        if (newest := next(merged(self.sources, EVERY_RUN), None)) is None:
            raise LoopscopeError(
                f"{self.label} has no runs. Make one with `loopscope run` or `loopscope exec`."
            )
        return self.find(newest.id) if newest.summary.checkpoints is None else newest  # a list knows less


def merged(sources: Sequence[RunSource], wanted: RunFilter, skip: int = 0) -> Iterator[FoundRun]:
    """The runs of all of them as one list. Only those that are taken or skipped are read."""
    if len(sources) == 1:
        return _runs_of(sources[0], wanted, skip)
    lists = (_runs_of(source, wanted, 0) for source in sources)
    return islice(heapq.merge(*lists, key=lambda one: wanted.rank(one.summary)), skip, None)


def _runs_of(source: RunSource, wanted: RunFilter, skip: int) -> Iterator[FoundRun]:
    return (FoundRun(source, run) for run in source.runs(wanted, skip))


@contextmanager
def runs_at(location: str | None, access: Access = NO_ACCESS) -> Iterator[Runs]:
    """In a database, a recording or an Agent Server, for reading only. By default they are the user's own."""
    with _runs_at(location, access) as runs:
        headers = (word for pair in access.variables for word in ("--header-env", "=".join(pair)))
        yield replace(runs, options=("--db", runs.label, *headers)) if location else runs


@contextmanager
def _runs_at(location: str | None, access: Access) -> Iterator[Runs]:
    if location and is_server_url(location):
        from loopscope.sources.agent_server.server import AgentServer

        yield Runs.in_database(AgentServer(location, access))
    elif access != NO_ACCESS:
        raise LoopscopeError(
            "--key-env and --header-env are for an Agent Server. Give its URL, or drop them."
        )
    elif location and location.strip().lower().endswith(".json"):
        from loopscope.recordings.source import RecordingSource

        yield Runs(location, [RecordingSource.of_file(typed_path(location))])
    elif not location and not default_database().exists():
        yield Runs(str(default_database()), [])
    else:
        database = open_database(location or default_database(), read_only=True)
        try:
            yield Runs.in_database(database)
        finally:
            database.release()


def _kept_recording(database: Database, thread_id: str) -> RunSource:
    from loopscope.recordings.source import RecordingSource

    return RecordingSource.of_run(database, thread_id)
