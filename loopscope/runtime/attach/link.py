"""A program's connection to the host. The program's own threads never use it, and never wait for the host."""

import atexit
import platform
import queue
import signal
import sys
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import dataclass
from multiprocessing import util
from multiprocessing.connection import Client
from typing import Any

from langgraph.version import __version__

from loopscope.channel import batches, wire
from loopscope.files.event_loops import is_on_a_loop
from loopscope.files.sources import working_folder
from loopscope.model.errors import summary_of
from loopscope.model.program_messages import Joined, Meeting, Policy, PolicyHeard, Say, Sync
from loopscope.model.spans import Span
from loopscope.runtime.attach.notes import Notes, say

MOST_BACKLOG = 256_000_000  # bytes of state that wait to be sent
BATCH_SECONDS = 0.1
PATIENCE_SECONDS = 5.0  # of a process that is ending, with a host that takes nothing more
_LARGEST_BATCH = 4_000_000  # bytes. A host that is only slow is then seen to take each
_MOST_IN_A_ROW = 4
_GOES_ON = "The program goes on unrecorded, and paused runs with it."


@dataclass(frozen=True)
class _Later:
    make: Callable[[], Any]


class Link:
    """Owns the connection, the messages that wait for it, and a thread for each direction."""

    def __init__(self, meeting: Meeting, hear: Callable[[Any], None], notes: Notes) -> None:
        """`hear` is given each signal, and None once the link has ended."""
        self.is_open = True
        self.policy = Policy(recording=True)
        self.policy_is_known: Future[None] = Future()  # it is read from a file, so the host need not answer
        self.policy_is_known.set_running_or_notify_cancel()  # so that no call that awaits it can cancel it
        self._meeting = meeting
        self._hear = hear
        self._notes = notes
        self._connection: Any = None
        self._waiting: queue.SimpleQueue[tuple[int, Any, int]] = queue.SimpleQueue()
        self._hurry: queue.SimpleQueue[None] = queue.SimpleQueue()  # unlike an Event, safe in a finalizer
        self._queued = self._sent = self._batches = 0
        self._booked = 0.0
        self._synced = threading.Event()
        self._start(self._write)
        atexit.register(self.send_the_rest)
        util.Finalize(None, self.send_the_rest, exitpriority=0)  # a child of multiprocessing skips atexit

    def send(self, line: int, body: Any, size: int = 0) -> None:
        """It goes with the next batch. Waking the other thread for each message would slow the program."""
        if self.is_open:
            self._waiting.put((line, body, size))
            self._queued += size
            if size and self._queued - self._sent > MOST_BACKLOG:
                self._end(f"Loopscope is more than {MOST_BACKLOG // 10**6} MB behind. {_GOES_ON}")

    def send_result(self, line: int, make: Callable[[], Any]) -> None:
        """Of work that reads files, which an event loop leaves to the link's thread. None is not sent."""
        if is_on_a_loop():
            self.send(line, _Later(make))
        elif body := make():
            self.send(line, body)

    def flush(self, seconds: float) -> threading.Event:
        """Send now, and wait at most so long until all that was sent would outlive this process."""
        self.send(0, flushed := threading.Event())
        self._hurry.put(None)
        if self.is_open and not is_on_a_loop():
            flushed.wait(seconds)
        return flushed

    def flush_if_affordable(self) -> None:
        """A flush waits for the other thread, so after a few in quick succession the rest are skipped."""
        now = time.monotonic()
        booked = max(self._booked, now) + BATCH_SECONDS
        if booked - now <= _MOST_IN_A_ROW * BATCH_SECONDS:
            self._booked = booked
            self.flush(BATCH_SECONDS / 5)

    def send_the_rest(self) -> None:
        """Before the process ends. It waits for as long as the host goes on reading."""
        flushed, batches_before = self.flush(0), -1
        while self.is_open and not flushed.is_set():
            if self._batches == batches_before:
                self._end(
                    "Loopscope is not answering, so the last of a process's calls are incomplete or lost."
                )
                return
            batches_before = self._batches
            flushed.wait(PATIENCE_SECONDS)

    def sync(self, seconds: float) -> None:
        """Wait until the host has stored all that was sent."""
        self._synced.clear()
        self.send(0, Sync())
        self.send_the_rest()
        if self.is_open:
            self._synced.wait(seconds)

    def close(self) -> None:
        self._end("")

    def forget(self) -> None:
        """In a forked child, which must leave its parent's connection alone."""
        self.is_open, self.policy = False, Policy()
        if self._connection:
            self._connection.close()

    def _end(self, why: str) -> None:
        was_open, self.is_open, self.policy = self.is_open, False, Policy()
        if was_open:
            if why:
                self._notes.explain(why)
            self._hear(None)
            self._synced.set()
            self._waiting.put((0, None, 0))  # tells the host, and ends the thread that writes

    # On the link's own threads

    def _start(self, work: Callable[[], None]) -> None:
        threading.Thread(target=self._serve, args=(work,), name="loopscope-link", daemon=True).start()

    def _serve(self, work: Callable[[], None]) -> None:
        # Signals are for the program's threads, and one that lets SIGPIPE kill it must outlive the host.
        if hasattr(signal, "pthread_sigmask"):
            signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())
        try:
            work()
        except (OSError, EOFError):
            how = "has stopped" if self._connection else "has stopped, or cannot be reached from here"
            self._end(f"Loopscope {how}. {_GOES_ON}")
        except Exception as error:
            self._end(f"Loopscope hit a fault of its own ({summary_of(error)}). {_GOES_ON}")
        finally:
            while work == self._write and not self._waiting.empty():  # no flush is left waiting
                self._done([self._waiting.get()])

    def _connect(self) -> None:
        try:
            joined = Joined(sys.executable, platform.python_version(), __version__, str(working_folder()))
            self._take(wire.decode(self._meeting.policy.read_bytes()))
        finally:
            self.policy_is_known.set_result(None)
        self._connection = Client(self._meeting.address)
        self._connection.send_bytes(self._meeting.token.encode())
        self._connection.send_bytes(wire.encode(joined))
        self._start(self._read)

    def _write(self) -> None:
        self._connect()
        while self.is_open or not self._waiting.empty():
            batch = [self._waiting.get()]
            if self._queued - self._sent < _LARGEST_BATCH:
                with suppress(queue.Empty):
                    self._hurry.get(timeout=BATCH_SECONDS)
            size = 0
            for _ in range(self._waiting.qsize()):
                batch.append(self._waiting.get())
                if (size := size + batch[-1][2]) > _LARGEST_BATCH:
                    break
            try:
                self._connection.send_bytes(batches.encode(_messages_in(batch)))
            finally:
                self._done(batch)

    def _done(self, batch: list[tuple[int, Any, int]]) -> None:
        self._batches += 1
        for _, item, size in batch:
            self._sent += size
            if type(item) is threading.Event:
                item.set()

    def _read(self) -> None:
        while True:
            match message := wire.decode(self._connection.recv_bytes()):
                case Say(text):
                    say(text)
                case Sync():
                    self._synced.set()
                case Policy():
                    self._take(message)
                    self.send(0, PolicyHeard(message.number))
                    self.flush(0)
                case _:
                    self._hear(message)

    def _take(self, policy: Policy) -> None:
        self.policy = policy if self.is_open else self.policy


def _messages_in(batch: list[tuple[int, Any, int]]) -> batches.Batch:
    """Without the beginning of a span whose end is here too."""
    newest = {(line, body.id): body for line, body, _ in batch if isinstance(body, Span)}
    messages = []
    for line, body, _ in batch:
        if isinstance(body, Span) and newest[line, body.id] is not body:
            continue
        if type(body) is _Later:
            messages += [(line, made)] if (made := body.make()) else []
        elif type(body) is not threading.Event:
            messages.append((line, body))
    return messages
