"""One call of a root graph by the program, with the subgraphs that it runs."""

import threading
from collections.abc import Callable
from concurrent.futures import Future, InvalidStateError
from contextlib import suppress
from functools import partial
from multiprocessing import parent_process
from typing import Any
from uuid import UUID

from loopscope.compat.executors import executor_finder, lend_a_thread
from loopscope.compat.patches import cause_of
from loopscope.model.events import NewValues, Reached, StreamEnded, StreamEvent, TaskStarted
from loopscope.model.program_messages import GaveUp
from loopscope.runtime.attach.graphs import KnownGraph
from loopscope.runtime.attach.link import BATCH_SECONDS, Link
from loopscope.runtime.attach.notes import Notes
from loopscope.runtime.exits import without_secrets
from loopscope.runtime.instruments.recorder import Recorder
from loopscope.runtime.instruments.values import StreamValues
from loopscope.runtime.stream.gate import Abandoned

_END_SECONDS = 0.1
_RECORD_BYTES = 500  # about what any other message takes while it waits to be sent
Ending = Callable[[], StreamEnded]  # it may read the source of a failure's frames


class Invocation:
    """Owns the call's recorder, and the latches at which its graphs wait."""

    def __init__(
        self, number: int, graph: KnownGraph, link: Link, notes: Notes, ended: Callable[[int], object]
    ) -> None:
        self.number = number
        self.graph = graph
        self.policy_is_known = link.policy_is_known
        self.is_held = False
        self.is_recorded = True
        self.root_steps: set[str] = set()
        self.values = StreamValues(self.send, is_a_programs=True)
        self.recorder = _ProgramRecorder(self.send, self.values, link)
        self._notes = notes
        self._link = link
        self._ended = ended
        self._executor = executor_finder()
        self._lock = threading.RLock()
        self._waiting: dict[int, Future[None]] = {}
        self._is_unwinding = False
        self._keys: set[str] = set()  # of the graphs that it has run
        self._open_graphs = 0
        self._ending: Ending | None = None

    def send(self, body: Any) -> None:
        if self.is_recorded:
            size = sum(map(len, body.parts)) if type(body) is NewValues else _RECORD_BYTES
            self._link.send(self.number, without_secrets(body), size)

    def begin(self) -> None:
        """Once the policy is known."""
        self.is_held = self._link.policy.pause
        self.is_recorded &= self._link.policy.recording

    def entered(self, key: str) -> None:
        """A graph or subgraph has begun."""
        with self._lock:
            self._keys.add(key)
            self._open_graphs += 1

    def wait_at(self, latch: int, *, holds_a_thread: bool) -> Future[None] | None:
        """None unless the host wants to decide."""
        with self._lock:
            is_wanted = self.is_held or not self._keys.isdisjoint(self._link.policy.guarded)
            if not (is_wanted and self.is_recorded and self._link.is_open):
                return None
            wait: Future[None] = Future()
            if self._is_unwinding:
                wait.set_exception(Abandoned())
            else:
                self._waiting[latch] = wait
                if holds_a_thread:
                    take_back = lend_a_thread(self._executor())
                    wait.add_done_callback(lambda _: take_back())
                self.send(Reached(latch))
                self._link.flush(0)
            return wait

    def open(self, latch: int) -> None:
        with self._lock, suppress(KeyError, InvalidStateError):  # the program has cancelled it
            self._waiting.pop(latch).set_result(None)

    def fail(self, error: Exception) -> None:
        if self.is_recorded:
            self.send(GaveUp(cause_of(error)))
            self._notes.explain(f"A call goes on, and is neither recorded nor held. {cause_of(error)}")
        self.let_go()

    def let_go(self) -> None:
        """It goes on as if Loopscope were not there."""
        with self._lock:
            self.is_recorded = False
            for latch in list(self._waiting):
                self.open(latch)

    def give_up(self) -> None:
        """The program has. If the call is paused, a subgraph on a thread must neither run on nor block it."""
        with self._lock:
            self._is_unwinding = self.is_held
            for latch in list(self._waiting) if self.is_held else ():
                with suppress(InvalidStateError):
                    self._waiting.pop(latch).set_exception(Abandoned())

    def left(self, ending: Ending | None) -> None:
        """The root graph brings the ending. A subgraph may outlive it, as in a task that nothing awaits."""
        with self._lock:
            self._ending = ending or self._ending
            self._open_graphs -= 1
            if self._open_graphs or self._ending is None:
                return
            ending, was_recorded, self.is_recorded, self._ending = self._ending, self.is_recorded, False, None
        self._ended(self.number)
        if was_recorded:
            self._link.send_result(self.number, partial(_last_word, ending))
            # A pool's worker may be ended as soon as it has given its result. Others flush as they exit.
            self._link.flush(_END_SECONDS * (parent_process() is not None))


def _last_word(ending: Ending) -> StreamEnded | GaveUp:
    try:
        said: StreamEnded | GaveUp = ending()
    except Exception as error:
        said = GaveUp(cause_of(error))
    return without_secrets(said)


class _ProgramRecorder(Recorder):
    """It also says when a task starts, and at once, in case the node crashes the process.

    A node that began a moment ago has not crashed it, so a quick loop is not held up at each start.
    """

    def __init__(self, emit: Callable[[StreamEvent], None], values: StreamValues, link: Link) -> None:
        super().__init__(emit, values)
        self._link = link
        self._last_starts: dict[str, float] = {}  # by node

    def on_chain_start(self, serialized: Any, inputs: Any, *, run_id: UUID, **details: Any) -> None:
        super().on_chain_start(serialized, inputs, run_id=run_id, **details)
        if task := self.tasks.get(run_id):
            span = task.span
            self._emit(TaskStarted(span.task, span.node, None))
            if span.started - self._last_starts.get(span.node, 0) > BATCH_SECONDS:
                self._link.flush_if_affordable()
            self._last_starts[span.node] = span.started
