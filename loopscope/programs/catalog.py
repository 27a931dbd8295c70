"""The runs and graphs of one program, and which run each of its calls belongs to."""

import threading
import uuid
from collections import deque
from contextlib import suppress
from dataclasses import replace
from functools import partial
from weakref import WeakValueDictionary

from loopscope.debugger.commands import Refresh
from loopscope.drivers.attached import AttachedDriver
from loopscope.model.errors import LoopscopeError
from loopscope.model.program_messages import CallBegan
from loopscope.programs.guards import Guards
from loopscope.programs.rows import Row
from loopscope.programs.run import AttachedRun, Keeper
from loopscope.sources.origin import Origin, origin_of
from loopscope.sources.own_runs import OwnRuns
from loopscope.stores.database import Database
from loopscope.stores.own.deletion import RunInUse, delete_run
from loopscope.stores.own.runs import RunInfo, find_run

CallKey = tuple[AttachedDriver, int]  # a process, and the number that it gave the call
_MOST_RECENT = 16


class Catalog:
    """Owns the lists. A run itself stays in memory only while it is under way, recent or shown."""

    def __init__(self, runs: OwnRuns, guards: Guards, keeper: Keeper) -> None:
        self.rows: dict[str, Row] = {}
        self.under_way: dict[CallKey, AttachedRun] = {}
        self._own = runs
        self._guards = guards
        self._keeper = keeper
        self._lock = threading.RLock()
        self._graphs: dict[str, Origin] = {}  # by key, as each was last seen
        self._called: set[str] = set()
        self._runs: WeakValueDictionary[str, AttachedRun] = WeakValueDictionary()
        self._awaiting: WeakValueDictionary[str, AttachedRun] = WeakValueDictionary()  # by their graph's key
        self._recent: deque[AttachedRun] = deque(maxlen=_MOST_RECENT)  # their next turn then reads nothing
        self._by_checkpoint: dict[str, str] = {}  # the id of the run that has each root checkpoint
        self._by_thread: dict[tuple[str, str | None], str] = {}  # by the graph's key and the program's thread

    def saw(self, origin: Origin) -> None:
        self._graphs[origin.key] = origin

    def graphs(self) -> list[Origin]:
        """Without those that are only parts of others."""
        known = list(self._graphs.values())
        inner = {(shape.name, *sorted(shape.nodes)) for one in known for shape in one.shapes[1:]}
        return [
            one
            for one in known
            if one.key in self._called or (one.shape.name, *sorted(one.shape.nodes)) not in inner
        ]

    def listed(self) -> list[Row]:
        """The paused ones first, in an order that stepping does not change. Then the last active."""
        rows = self.rows.copy().values()
        return sorted(rows, key=lambda row: (0, -row.created) if row.status == "paused" else (1, -row.active))

    def in_memory(self) -> list[AttachedRun]:
        with self._lock:
            return list(self._runs.values())

    def run(self, thread_id: str) -> AttachedRun | None:
        """Any run of a program, of this one or an earlier one."""
        with self._lock:
            if run := self._runs.get(thread_id):
                return run
            info = find_run(database := self._own.holding(thread_id), thread_id)
            if not (info and (origin := origin_of(info))):
                return None
            run = self._new(info, origin, database)
            run.send(Refresh())
            return run

    def awaiting(self, key: str) -> AttachedRun:
        """A run with no steps, which the next new conversation with that graph becomes."""
        with self._lock:
            if (run := self._awaiting.get(key)) is None:
                database = self._own.for_a_run(is_encrypted=self._graphs[key].shape.is_encrypted)
                run = self._awaiting[key] = self._without_steps(key, database)
            return run

    def first_to_show(self) -> AttachedRun | None:
        """The first listed run, or else a run that has just begun, or else one that awaits a call."""
        with self._lock:  # a call that began in between would be missed
            if rows := self.listed():
                return self.run(rows[0].thread_id)
            begun = (run for id in self._by_thread.values() if (run := self._runs.get(id)))
            graphs = self.graphs()
            return next(begun, None) or (self.awaiting(graphs[-1].key) if graphs else None)

    def continued_by(self, began: CallBegan, key: str, database: Database) -> AttachedRun | None:
        """The run that the call is a further turn of.

        A thread id alone does not tell: two savers may have the same one, and with no saver nothing is kept.
        A run has one graph and one call at a time, so any other call on its thread begins a new run.
        """
        with self._lock:
            thread_id = began.continues and (
                self._by_checkpoint.get(began.continues)
                or self._by_checkpoint.get(began.parent or "")
                or self._by_thread.get((key, began.thread_id))
            )
            run = self.run(thread_id) if thread_id and not self._is_under_way(thread_id) else None
            fits = run and run.origin.key == key and run.history.database is database
            if run and fits and run.history.own.log.was_deleted():
                self.forget(run.history.thread_id)  # another process has deleted it
                return None
            return self._begun(run, began, key) if run and fits else None

    def new_run(self, began: CallBegan, key: str, database: Database) -> AttachedRun:
        with self._lock:
            run = self._awaiting.pop(key, None)
            if run is None or run.history.database is not database:  # the call has a checkpointer of its own
                run = self._without_steps(key, database)
            return self._begun(run, began, key)

    def stored(self, checkpoint_id: str, run: AttachedRun) -> None:
        self._by_checkpoint[checkpoint_id] = run.history.thread_id

    def renamed(self, thread_id: str, name: str) -> None:
        if run := self._runs.get(thread_id):
            run.post(partial(run.rename, name)).result()
        if row := self.rows.get(thread_id):
            self.rows[thread_id] = replace(row, name=name)

    def forget(self, thread_id: str) -> None:
        """Before a run is deleted."""
        with self._lock:
            if self._is_under_way(thread_id):
                raise RunInUse("Your program is still in this run. Let it end, then delete it.")
            self._runs.pop(thread_id, None)
            self.rows.pop(thread_id, None)

    def discard(self, run: AttachedRun) -> None:
        """One that has ended, once all that was posted to it is done."""
        thread_id = run.history.thread_id
        with suppress(LoopscopeError):
            run.post(partial(delete_run, run.history.database, thread_id)).result()
            self.forget(thread_id)

    def _is_under_way(self, thread_id: str) -> bool:
        return self._runs.get(thread_id) in list(self.under_way.values())

    def _without_steps(self, key: str, database: Database) -> AttachedRun:
        return self._new(RunInfo(str(uuid.uuid4()), ""), self._graphs[key], database)

    def _new(self, info: RunInfo, origin: Origin, database: Database) -> AttachedRun:
        run = AttachedRun(database, info, origin, self._guards, self._keeper)
        self._runs[info.thread_id] = run
        return run

    def _begun(self, run: AttachedRun, began: CallBegan, key: str) -> AttachedRun:
        self._called.add(key)
        run.has_a_known_thread = (key, began.thread_id) in self._by_thread
        self._by_thread[key, began.thread_id] = run.history.thread_id
        if began.thread_id is not None and run not in self._recent:
            self._recent.append(run)
        return run
