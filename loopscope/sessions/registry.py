"""The sessions of this process. Tabs that show the same run share one, and idle ones are let go."""

import threading
import time
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from loopscope.debugger.api import named_thread, with_classes_checked
from loopscope.debugger.commands import Begin, Refresh, Release
from loopscope.debugger.failures import check_begun
from loopscope.drivers.handover import losses_text
from loopscope.drivers.workers import Workers
from loopscope.history.history import History
from loopscope.model.commands import CheckClasses
from loopscope.model.errors import LoopscopeError
from loopscope.programs.program import Program
from loopscope.programs.run import AttachedRun
from loopscope.queries.runs import Runs
from loopscope.recordings.source import RecordingSource, file_of, save_file
from loopscope.sessions.attached import AttachedSession
from loopscope.sessions.fit import CopyDiffers, fit_of
from loopscope.sessions.recorded import RecordedSession
from loopscope.sessions.served import ServedSession
from loopscope.sessions.session import Preferences, Session, run_info_for
from loopscope.sessions.viewers import Viewers
from loopscope.sources.agent_server.history import ServerHistory
from loopscope.sources.agent_server.rebuild import rebuild
from loopscope.sources.copies import copy_thread
from loopscope.sources.origin import origin_of
from loopscope.sources.own_runs import OwnRuns
from loopscope.stores.database import Database
from loopscope.stores.lookup import run_in
from loopscope.stores.own.deletion import (
    RunInUse,
    delete_run,
    discard_if_unstepped,
    give_room_back,
    total_size,
)
from loopscope.stores.own.runs import RunInfo, find_run, rename_run
from loopscope.targets.inputs import context_warning, run_settings
from loopscope.targets.loader import Loader
from loopscope.targets.target import Target

IDLE_SECONDS = 600.0  # without a command: the run gives up its thread, lock and connection
UNWATCHED_SECONDS = 150.0  # without a page; browsers slow a hidden tab's timers to one a minute
_NOT_RESTORED = "not_restored"  # in the origin of a server's thread's copy, so that each opening says it


class NoSuchRun(LoopscopeError):
    pass


class Registry:
    """Owns every open session, the database of the user's runs, and the workers."""

    def __init__(self, runs: OwnRuns, workers: Workers | None = None, program: Program | None = None) -> None:
        self.runs = runs
        self.program = program
        self.last_heard = time.monotonic()  # from any page
        self.loader = Loader(workers or Workers())
        self._lock = threading.RLock()
        self._opening = threading.Lock()
        self._viewers: dict[str, Viewers] = {}

    def database_for(self, target: Target, source: History | None = None) -> Database:
        """For a new run. `source` is the run that it is a copy or a check of."""
        is_encrypted = target.graph.shape.is_encrypted or bool(source and source.database.is_in_memory)
        return self.runs.for_a_run(is_encrypted=is_encrypted)

    def hear_from_a_page(self) -> None:
        self.last_heard = time.monotonic()

    def viewers_of(self, id: str) -> Viewers | None:
        self.hear_from_a_page()
        return self._viewers.get(id)

    def start(
        self, target: Target, preferences: Preferences, input: Any, config: Mapping[str, Any], context: Any
    ) -> Session:
        """A new run. Without an input it waits for one."""
        info = run_info_for(target, *run_settings(target.schemas, config, context))
        session = Session(self.database_for(target), self.loader, info, target, preferences)
        if warning := context_warning(target.schemas, session.info.context):
            session.notice = f"{warning} Fill it in on the left, and choose Start a run."
        elif named_thread(config):
            session.notice = "The config's thread_id is not used: each run on the page has one of its own."
        session.notice = f"{session.notice} {losses_text(target.lost)}".strip()
        target.lost = ()
        if input is not None:
            try:
                check_begun(session.driven.do(Begin(input, may_wait=target.has_own_code)))
            except LoopscopeError:
                session.driven.release()
                discard_if_unstepped(session.history.database, session.info.thread_id)
                raise
        return self.add(session)

    def open(self, thread_id: str, preferences: Preferences) -> Session:
        """One of the user's runs, with its graph if that can still be loaded."""
        with self._opening:  # two pages that come back at once must not each get a session
            return self.showing(thread_id) or self._open_stored(thread_id, preferences)

    @contextmanager
    def borrowed(self, thread_id: str) -> Iterator[Session]:
        """One of the user's runs, which is closed again unless a page shows it."""
        was_open, session = self.showing(thread_id), self.open(thread_id, Preferences())
        try:
            yield session
        finally:
            viewers = self._viewers.get(session.id)
            if not (was_open or (viewers and viewers.holders)):
                self.close(session)

    def _open_stored(self, thread_id: str, preferences: Preferences) -> Session:
        preferences = replace(preferences, breakpoints=())  # it has its own
        if self.program and (run := self.program.catalog.run(thread_id)):
            return self.add(AttachedSession(run, self.program, self.loader))
        database = self.runs.holding(thread_id)
        info = find_run(database, thread_id)
        if info is None:
            raise NoSuchRun("That run is not in this database. Choose one on the Runs tab.")
        if source := file_of(info):
            return self._add_stored(RecordedSession(database, self.loader, info, source))
        if origin := origin_of(info):
            run = AttachedRun(database, info, origin, None, None)
            run.send(Refresh()).result()
            return self.add(AttachedSession(run, None, self.loader))
        try:
            target, notice = self.loader.origin_of(info), info.origin.get(_NOT_RESTORED, "")
        except LoopscopeError as error:
            target, notice = None, f"Open for reading only. {error}"
        if target:
            info = with_classes_checked(info, target.graph)
        if target and info.losses:
            notice = f"{info.losses} Fill in what it needs on the left, and choose Use in this run."
        return self._add_stored(Session(database, self.loader, info, target, preferences), notice)

    def open_recording(
        self, text: str, path: Path, folder: Path | None = None, *, trusted: bool = False
    ) -> Session:
        """As a run, without running anything. `folder` is the project's, for a file that has been moved."""
        source = RecordingSource.of_text(self.runs.database, text, path, folder, trusted=trusted)
        with self._opening:
            source.keep()
        return self.open(source.info.thread_id, Preferences())

    def trust(self, session: RecordedSession, folder: Path, target: str | None) -> Session:
        """The same recording, with its graph loaded from there."""
        source = replace(session.source, folder=str(folder), target=target, trusted=True)
        save_file(self.runs.database, session.info, source)
        with self._opening:  # the import may take long, and the page shows the old session meanwhile
            loaded = self._open_stored(session.info.thread_id, Preferences())
            self.close(session)
        return loaded

    def await_call(self, key: str) -> Session:
        """Shows one of the program's graphs, and then its next new run."""
        assert self.program
        run = self.program.catalog.awaiting(key)
        return self.open(run.history.thread_id, Preferences())

    def rename(self, thread_id: str, name: str) -> None:
        rename_run(self.runs.holding(thread_id), thread_id, name)
        if self.program:
            self.program.catalog.renamed(thread_id, name.strip())

    def delete(self, *thread_ids: str) -> dict[str, str]:
        """Gives those that are kept, each with the reason."""
        sizes, kept = {database: total_size(database) for database in self.runs.databases()}, {}
        for thread_id in thread_ids:
            try:
                self._delete(thread_id)
            except RunInUse as error:
                kept[thread_id] = str(error)
        for database, size in sizes.items():
            if total_size(database) < size:
                give_room_back(database, size)
        return kept

    def _delete(self, thread_id: str) -> None:
        session = self.showing(thread_id)
        if session and session.is_moving:
            raise RunInUse("This run is running. Pause it, then delete it.")
        if self.program:
            self.program.catalog.forget(thread_id)
        if session:
            self.close(session)
        delete_run(self.runs.holding(thread_id), thread_id)

    def listed(self) -> Runs:
        return Runs.of_the_user(self.runs)

    def inspect(self, database: Database, thread_id: str, preferences: Preferences) -> Session:
        info, history = RunInfo(thread_id, thread_id), Runs.in_database(database).history(thread_id)
        if isinstance(history, ServerHistory):
            return self._add_stored(ServedSession(history, self.loader, preferences))
        return self._add_stored(
            Session(database, self.loader, info, None, preferences, Session.owner_to_read(history, info))
        )

    def adopt(
        self,
        source: History,
        target: Target,
        preferences: Preferences,
        config: Mapping[str, Any],
        context: Any,
        progress: Callable[[float], object] = lambda _: None,
        *,
        anyway: bool = False,
        seen: Collection[str] = (),
    ) -> Session:
        """Copy another program's thread into the user's runs, to go on with the given graph.

        A server's thread is rebuilt. `anyway` then covers only the differences that the user has `seen`.
        """
        fit = fit_of(source, target)
        if fit.refusal:
            raise LoopscopeError(fit.refusal)
        if fit.doubts and not anyway:
            raise LoopscopeError(f"{' '.join(fit.doubts)} Choose another graph, or tick Copy it anyway.")
        config, context = run_settings(target.schemas, config, context)
        if warning := context_warning(target.schemas, context):
            raise LoopscopeError(f"{warning} The checkpoints do not hold it, so fill it in.")
        stored = run_in(source.database, source.thread_id)
        name = f"Copy of {stored.name if stored else source.thread_id}"
        info = run_info_for(target, config, context, name=name, stepped=True)
        driver, database = target.graph.driver, self.database_for(target, source)
        said = list(fit.doubts)
        if isinstance(source, ServerHistory):
            rebuilt = rebuild(source, target.graph, info, progress)
            if rebuilt.differences and not (anyway and set(rebuilt.differences) <= set(seen)):
                raise CopyDiffers(rebuilt.differences)
            source, said = rebuilt.history, [*said, *rebuilt.differences, *rebuilt.notes]
            info = replace(info, origin={**info.origin, _NOT_RESTORED: " ".join(said)})
        copy_thread(source, database, info, lambda named: driver.ask(CheckClasses(named)), progress)
        session = Session(database, self.loader, info, target, preferences)
        return self._add_stored(session, " ".join(said))

    def showing(self, thread_id: str) -> Session | None:
        ours = [w.session for w in list(self._viewers.values()) if w.session.history.database in self.runs]
        return next((session for session in ours if session.info.thread_id == thread_id), None)

    def hold(self, holder: str, session: Session | None) -> None:
        """A page now shows this session, and no longer the one before."""
        with self._lock:
            for viewers in list(self._viewers.values()):
                if viewers.session is session:
                    viewers.holders.add(holder)
                    viewers.heard = time.monotonic()
                elif holder in viewers.holders:
                    viewers.holders.remove(holder)
                    if not viewers.holders:
                        # Later, so that clearing up does not compete with drawing what replaces it.
                        del self._viewers[viewers.session.id]
                        closing = threading.Timer(0.3, viewers.session.close)
                        closing.daemon = True
                        closing.start()

    def close(self, session: Session, *, keep: bool = False) -> None:
        with self._lock:
            self._viewers.pop(session.id, None)
        session.close(keep=keep)

    def tidy(self) -> None:
        now = time.monotonic()
        for viewers in list(self._viewers.values()):
            session = viewers.session
            unwatched, idle = (
                now - viewers.heard > UNWATCHED_SECONDS,
                now - session.last_change > IDLE_SECONDS,
            )
            if unwatched and not session.is_moving:
                self.close(session)
            elif session.is_checking:
                continue
            elif (unwatched or idle or viewers.have_left(now)) and session.run and not session.run.state.busy:
                session.run.send(Release())  # nodes that run beside a paused subgraph end first
        sessions = [viewers.session for viewers in list(self._viewers.values())]
        self.loader.workers.tidy([session.target.graph.driver for session in sessions if session.target])
        if not any(s.is_moving or now - s.last_change <= IDLE_SECONDS for s in sessions):
            self.runs.release()

    def close_all(self) -> None:
        """Every run is kept, because its page returns to it when the server is started again."""
        self.loader.workers.close()  # first, because a run cannot be closed while its worker is stuck
        for viewers in list(self._viewers.values()):
            self.close(viewers.session, keep=True)
        self.runs.release()

    def _add_stored(self, session: Session, notice: str = "") -> Session:
        session.notice = notice
        session.refresh().result()
        if not (session.run and session.info.waiting):
            session.history.head()  # raises if it has no step
        return self.add(session)

    def add(self, session: Session) -> Session:
        with self._lock:
            self._viewers[session.id] = Viewers(session)
        return session
