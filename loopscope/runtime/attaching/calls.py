"""One call of a root graph by the program, with the subgraphs that it runs."""

import threading
from collections.abc import Callable
from concurrent.futures import Future, InvalidStateError
from contextlib import suppress
from typing import Any
from uuid import UUID

from loopscope.records.attaching import GaveUp, GraphSeen
from loopscope.records.events import Reached, StreamEnded, StreamEvent, TaskEnded, TaskStarted
from loopscope.runtime.attaching.link import Link
from loopscope.runtime.attaching.packing import Packer
from loopscope.runtime.recording.recorder import Recorder
from loopscope.runtime.stepping.gate import Abandoned

_END_SECONDS = 0.1


class Call:
    """Owns the call's recorder, and the latches at which its graphs wait."""

    def __init__(self, number: int, graph: GraphSeen, link: Link, ended: Callable[[int], object]) -> None:
        self.graph = graph
        self.is_held = link.policy.pause
        self.is_recorded = True
        self.root_steps: set[str] = set()
        self.packer = Packer()
        self.recorder = _CallRecorder(self.send, link)
        self._number = number
        self._link = link
        self._ended = ended
        self._lock = threading.RLock()
        self._waiting: dict[int, Future[None]] = {}
        self._is_unwinding = False

    def send(self, body: Any, size: int = 0) -> None:
        if self.is_recorded:
            self._link.send(self._number, body, size)

    def wait_at(self, latch: int) -> Future[None] | None:
        """None unless the host wants to decide."""
        with self._lock:
            if not (self._link.is_open and (self.is_held or self.graph.key in self._link.policy.guarded)):
                return None
            wait: Future[None] = Future()
            if self._is_unwinding:
                wait.set_exception(Abandoned())
            elif self.is_recorded:
                self._waiting[latch] = wait
                self.send(Reached(latch))
                self._link.flush(0)
            else:
                return None
            return wait

    def open(self, latch: int) -> None:
        with self._lock, suppress(KeyError, InvalidStateError):  # the program has cancelled it
            self._waiting.pop(latch).set_result(None)

    def let_go(self, why: str = "") -> None:
        """It goes on as if Loopscope were not there."""
        with self._lock:
            if why:
                self.send(GaveUp(why))
            self.is_recorded = False
            for latch in list(self._waiting):
                self.open(latch)

    def unwind(self) -> None:
        """The program has given the call up. A subgraph that is held on a thread must not run on unasked."""
        with self._lock:
            self._is_unwinding, waiting, self._waiting = True, self._waiting, {}
            for wait in waiting.values():
                with suppress(InvalidStateError):
                    wait.set_exception(Abandoned())

    def end(self, ending: StreamEnded, *, may_block: bool) -> None:
        self.unwind()
        self.send(ending)
        was_recorded, self.is_recorded = self.is_recorded, False
        self._ended(self._number)
        if was_recorded:
            self._link.flush(_END_SECONDS * may_block)  # the program may now leave by os._exit


class _CallRecorder(Recorder):
    """It also says when tasks start and end."""

    def __init__(self, emit: Callable[[StreamEvent], None], link: Link) -> None:
        super().__init__(emit)
        self._link = link

    def __deepcopy__(self, memo: Any) -> "_CallRecorder":
        return self  # a node may copy its config

    def on_chain_start(self, serialized: Any, inputs: Any, *, run_id: UUID, **details: Any) -> None:
        super().on_chain_start(serialized, inputs, run_id=run_id, **details)
        if task := self.tasks.get(run_id):
            self._emit(TaskStarted(task.namespace, task.node, None))
            self._link.flush_if_affordable()

    def _finish_task(self, run_id: UUID, output: Any, *, from_child: bool) -> None:
        task = self.tasks.get(run_id)
        super()._finish_task(run_id, output, from_child=from_child)
        if task:
            self._emit(TaskEnded(task.namespace))
