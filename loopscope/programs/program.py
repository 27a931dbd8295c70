"""A program that Loopscope is attached to: all processes that one command starts."""

import tempfile
import threading
import uuid
from collections.abc import Callable
from concurrent.futures import wait
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import groupby
from operator import itemgetter
from typing import Any

from loopscope.debugger.breakpoints import Breakpoint
from loopscope.drivers.attached import AttachedDriver, Door
from loopscope.model.commands import Abandon
from loopscope.model.errors import LoopscopeError, StorageError
from loopscope.model.events import StreamEnded
from loopscope.model.program_messages import (
    LOCK_IS_HELD,
    CallBegan,
    CallIsLoading,
    GaveUp,
    GraphSeen,
    Policy,
    PolicyHeard,
    Say,
    SetPause,
    Sync,
)
from loopscope.model.spans import Span
from loopscope.model.storage import PutCheckpoint
from loopscope.programs.catalog import CallKey, Catalog
from loopscope.programs.guards import Guards
from loopscope.programs.limits import Allowance
from loopscope.programs.meeting import ProcessNotes, post_policy
from loopscope.programs.rows import row_of
from loopscope.programs.run import AttachedRun
from loopscope.programs.slow_load import SlowLoad
from loopscope.sources.origin import Origin
from loopscope.sources.own_runs import IN_MEMORY_ONLY, OwnRuns
from loopscope.stores.database import Database
from loopscope.values.settings import stored_settings

_HEARING_SECONDS = 3.0  # a process that is stopped learns of the change when it goes on
_PROCESS_GONE = "The process ended or detached before this call's end had arrived, so the run is incomplete."
_NOT_KEPT = (
    "This graph encrypts its checkpoints, so its runs are not stored, and with --no-page nothing could show "
    "them from memory. To store them unencrypted, name a database with --db."
)


class Program:
    """Owns the door, the processes that came through it, and what they are told to record and hold."""

    def __init__(
        self, runs: OwnRuns, *, pause: bool, has_page: bool, say: Callable[[str], None] | None = None
    ) -> None:
        """Without a page, nothing is ever held. Without `say`, the program's own stderr is used."""
        self.runs = runs
        self.pause = pause
        self._url = ""
        self.stopped = ""  # why nothing more is recorded
        self.ending = ""  # how the program ended, once it has
        self.guards = Guards(runs.database, stored=has_page)
        self.catalog = Catalog(runs, self.guards, self)
        self._has_page = has_page
        self._say = say or self._say_through_the_program
        self._allowance = Allowance()
        self._lock = threading.Condition()
        self._name = f"loopscope:program:{uuid.uuid4()}"
        self._unlocks: dict[Database, Callable[[], None] | None] = {}
        self._taking_a_lock = threading.Lock()
        self._loading: dict[CallKey, SlowLoad] = {}
        self._policies = 0
        self._heard: dict[AttachedDriver, int] = {}  # the newest policy that each process has
        self._explained: dict[str, None] = {}
        self._told_of: set[str] = set()  # the runs whose pause was announced, during their present call
        try:
            self._door = Door(self._serve)
        except OSError as error:
            raise LoopscopeError(
                f"Loopscope cannot listen for your program: {error}. Check that the temporary folder "
                f"{tempfile.gettempdir()} is writable and has a short path."
            ) from None
        self.channel = self._door.meeting.channel
        self.notes = ProcessNotes(self._door.meeting)
        self._tell_all()

    @property
    def url(self) -> str:
        """Of the page, with its token."""
        return self._url

    def serve_at(self, url: str) -> None:
        self._url = url
        self._tell_all()

    def why_no_call(self) -> str:
        return next(iter(self._explained), "") or self.notes.read().why_no_call()

    # What the user does

    def set_pause(self, on: bool) -> None:
        self.pause = on and self._has_page
        self._tell_all_and_wait()

    def set_breakpoint(self, key: str, point: Breakpoint, *, remove: bool) -> None:
        self.guards.set(key, point, remove=remove)
        self._tell_all_and_wait()

    def detach(self) -> None:
        """Hold nothing more, and let all that is held go. Recording goes on."""
        self.pause = False
        try:
            self.guards.switch_off()
        finally:
            self._tell_all()
            wait([run.post(run.run_on) for run in self.catalog.in_memory()])

    def record_again(self) -> None:
        self.runs.database.check_writable()
        self._allowance.renew()
        self.stopped = ""
        self._tell_all_and_wait()

    def settle(self) -> None:
        """Wait until all that has arrived is stored."""
        wait([run.post(lambda: None) for run in self.catalog.in_memory()])

    def close(self) -> None:
        """Store what was sent. A process that still runs goes on unrecorded."""
        self._door.close()
        self.notes.read()  # for the last time
        self._door.remove()
        self.settle()
        for unlock in filter(None, self._unlocks.values()):
            unlock()
        self._unlocks.clear()

    # What its runs tell it

    def note(self, run: AttachedRun) -> None:
        row = row_of(run)
        self.catalog.rows[row.thread_id] = row
        if not run.is_open:
            self._told_of.discard(row.thread_id)
        elif row.status == "paused" and row.thread_id not in self._told_of:
            self._told_of.add(row.thread_id)
            self._say(f"A run is {row.detail}: {self.url}&run={row.thread_id}")

    def stored(self, size: int) -> None:
        if why := self._allowance.take_bytes(size):
            self._stop(why)

    def lock_in(self, database: Database) -> str:
        """Readers take a run that says "running" for cut off once this is gone."""
        with self._taking_a_lock:
            if database not in self._unlocks:
                self._unlocks[database] = database.try_lock(self._name)
        return self._name

    def cannot_store(self, error: StorageError) -> None:
        self._stop(str(error))

    def _stop(self, why: str, *, at_once: bool = True) -> None:
        """Unless it is `at_once`, the calls that are under way are still recorded, and held."""
        with self._lock:
            is_news, self.stopped = not self.stopped, self.stopped or why
        if is_news:
            self._say(f"Recording has stopped. {why} Your program goes on, and its new calls are not held.")
            self._tell_all()
        for call in list(self.catalog.under_way) if at_once else ():
            self._cut_off(call, f"Recording stopped here, and your program went on. {why}")

    def _cut_off(self, call: CallKey, why: str) -> None:
        with self._lock:
            if run := self.catalog.under_way.pop(call, None):
                run.cut_off(why)

    # The processes

    def _policy(self) -> Policy:
        return Policy(not self.stopped, self.pause, self.guards.guarded(), self.url, self._policies)

    def _tell_all(self) -> None:
        with self._lock:
            self._policies += 1
            post_policy(self._door.meeting, self._policy())
            for process in self._heard:
                process.tell(self._policy())

    def _tell_all_and_wait(self) -> None:
        """So that a call which begins once the page shows the change is held by it."""
        with self._lock:
            self._tell_all()
            told = self._policies
            self._lock.wait_for(lambda: min(self._heard.values(), default=told) >= told, _HEARING_SECONDS)

    def _say_through_the_program(self, text: str) -> None:
        with self._lock, suppress(StopIteration):
            next(iter(self._heard)).tell(Say(text))

    def _serve(self, process: AttachedDriver) -> None:
        graphs: dict[int, Origin] = {}
        with self._lock:
            self._heard[process] = self._policies
            process.tell(self._policy())
        try:
            for batch in process.messages():
                for line, messages in groupby(batch, key=itemgetter(0)):
                    bodies = [body for _, body in messages]
                    if line:
                        self._pass_on((process, line), bodies, graphs)
                    else:
                        for body in bodies:
                            self._take(process, body, graphs)
        finally:
            for call in [call for call in list(self._loading) if call[0] is process]:
                self._loading.pop(call).show_now()
            for call in [call for call in list(self.catalog.under_way) if call[0] is process]:
                self._cut_off(call, _PROCESS_GONE)
            with self._lock:
                del self._heard[process]
                self._lock.notify_all()

    def _take(self, process: AttachedDriver, body: Any, graphs: dict[int, Origin]) -> None:
        match body:
            case GraphSeen(number):
                graphs[number] = Origin.of(body, process)
                self.catalog.saw(graphs[number])
            case SetPause(on):
                self.pause = on and self._has_page
                self._tell_all()  # the answer would come to this very thread
            case PolicyHeard(number):
                with self._lock:
                    self._heard[process] = number
                    self._lock.notify_all()
            case Sync():
                self.settle()
                process.tell(body)

    def _begin(self, call: CallKey, began: CallBegan, origin: Origin | None) -> None:
        """Without an origin, the process could not read the graph, and has said so."""
        with self._lock:
            if origin and (run := self._run_for(began, origin)):
                self.catalog.under_way[call] = run
                run.begin(*call, began, origin)
            else:
                call[0].signal(Abandon(call[1]))

    def _run_for(self, began: CallBegan, origin: Origin) -> AttachedRun | None:
        if self.stopped:
            return None
        try:
            database = self.runs.for_a_run(is_encrypted=began.is_encrypted or origin.shape.is_encrypted)
            if database.is_in_memory:
                self._explain(IN_MEMORY_ONLY if self._has_page else _NOT_KEPT)
                if not self._has_page:
                    return None
            if run := self.catalog.continued_by(began, origin.key, database):
                return run
        except StorageError as error:
            self._stop(str(error))
            return None
        if why := self._allowance.take_a_run():
            self._stop(why, at_once=False)
            return None
        return self.catalog.new_run(began, origin.key, database)

    def _show_loading(self, call: CallKey, loading: CallIsLoading, origin: Origin) -> AttachedRun | None:
        """As a run of its own, until it is known which run the call belongs to."""
        settings = stored_settings({}, None)[0]
        began = CallBegan(loading.graph, loading.time, loading.thread_id, None, settings, [], False)
        self._begin(call, replace(began, is_encrypted=loading.is_encrypted), origin)
        if run := self.catalog.under_way.get(call):
            note = f"waits for {loading.checkpointer} to load the thread"
            told = note + LOCK_IS_HELD * loading.is_locked
            run.take([Span(id=1, kind="turn", name=origin.shape.name, started=loading.time, note=told)])
            run.post(partial(run.name, f"({note})"))
        return run

    def _explain(self, note: str) -> None:
        if note not in self._explained:
            self._explained[note] = None
            self._say(note)

    def _pass_on(self, call: CallKey, bodies: list[Any], graphs: dict[int, Origin]) -> None:
        if isinstance(bodies[0], CallIsLoading):
            loading = bodies.pop(0)
            if not bodies and (origin := graphs.get(loading.graph)):
                self._loading[call] = SlowLoad(partial(self._show_loading, call, loading, origin))
        if bodies and (slow := self._loading.pop(call, None)) and (stand_in := slow.end()):
            if self.catalog.under_way.pop(call, None):
                stand_in.give_way()
            self.catalog.discard(stand_in)
        if bodies and isinstance(bodies[0], CallBegan):
            began = bodies.pop(0)
            self._begin(call, began, graphs.get(began.graph))
        if (run := self.catalog.under_way.get(call)) is None:
            return
        run.take(bodies)
        for body in bodies:
            if isinstance(body, PutCheckpoint) and not body.parent.namespace:
                self.catalog.stored(body.id, run)
            elif isinstance(body, StreamEnded | GaveUp):
                self.catalog.under_way.pop(call, None)
