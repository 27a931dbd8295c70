"""A program's connection to the host. The program's own threads never write to it."""

import atexit
import queue
import signal
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from multiprocessing import util
from multiprocessing.connection import Client
from typing import Any

from loopscope.channel import batches, wire
from loopscope.records.attaching import Joined, Policy, PolicyHeard, Say, Sync
from loopscope.records.errors import LoopscopeError, summary_of

MOST_BACKLOG = 256_000_000  # bytes of state that wait to be sent
BATCH_SECONDS = 0.1
_FLUSH_SECONDS = 5.0
_MOST_IN_A_ROW = 4
_GOES_ON = "The program goes on unrecorded, and paused runs with it."


class Link:
    """Owns the connection, the messages that wait for it, and a thread for each direction."""

    def __init__(
        self,
        address: str,
        token: str,
        joined: Joined,
        hear: Callable[[Any], None],
        say: Callable[[str], None],
    ) -> None:
        """`hear` is given each signal, and None once the link has ended."""
        try:
            self._connection = Client(address)
            self._connection.send_bytes(token.encode())
            self._connection.send_bytes(wire.encode(joined))
            self.policy: Policy = wire.decode(self._connection.recv_bytes())
        except (OSError, EOFError):
            raise LoopscopeError("Loopscope has stopped, or cannot be reached from there.") from None
        self.is_open = True
        self._hear = hear
        self._say = say
        self._waiting: queue.SimpleQueue[tuple[int, Any, int]] = queue.SimpleQueue()
        self._hurry: queue.SimpleQueue[None] = queue.SimpleQueue()  # unlike an Event, safe in a finalizer
        self._queued = self._sent = 0
        self._booked = 0.0
        self._synced = threading.Event()
        for work in (self._write, self._read):
            threading.Thread(target=self._serve, args=(work,), name="loopscope-link", daemon=True).start()
        atexit.register(self.flush)
        util.Finalize(None, self.flush, exitpriority=0)  # a child of multiprocessing skips atexit

    def send(self, line: int, body: Any, size: int = 0) -> None:
        """It goes with the next batch. Waking the other thread for each message would slow the program."""
        if self.is_open:
            self._waiting.put((line, body, size))
            self._queued += size
            if size and self._queued - self._sent > MOST_BACKLOG:
                self._end(f"Loopscope is more than {MOST_BACKLOG // 10**6} MB behind. {_GOES_ON}")

    def flush(self, seconds: float = _FLUSH_SECONDS) -> None:
        """Send now, and wait at most so long until all that was sent would outlive this process."""
        if self.is_open:
            self._waiting.put((0, flushed := threading.Event(), 0))
            self._hurry.put(None)
            flushed.wait(seconds)

    def flush_if_affordable(self) -> None:
        """A flush waits for the other thread, so after a few in quick succession the rest are skipped."""
        now = time.monotonic()
        booked = max(self._booked, now) + BATCH_SECONDS
        if booked - now <= _MOST_IN_A_ROW * BATCH_SECONDS:
            self._booked = booked
            self.flush(BATCH_SECONDS / 5)

    def sync(self, seconds: float) -> None:
        """Wait until the host has stored all that was sent."""
        self._synced.clear()
        if self.is_open:
            self.send(0, Sync())
            self.flush(0)
            self._synced.wait(seconds)

    def close(self) -> None:
        self._end("")

    def forget(self) -> None:
        """In a forked child, which must leave its parent's connection alone."""
        self.is_open, self.policy = False, Policy()
        self._connection.close()

    def _end(self, why: str) -> None:
        was_open, self.is_open, self.policy = self.is_open, False, Policy()
        if was_open:
            if why:
                self._say(why)
            self._hear(None)
            self._synced.set()
            self._waiting.put((0, None, 0))  # tells the host, and ends the thread that writes

    def _serve(self, work: Callable[[], None]) -> None:
        # Signals are for the program's threads, and one that lets SIGPIPE kill it must outlive the host.
        if hasattr(signal, "pthread_sigmask"):
            signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())
        try:
            work()
        except (OSError, EOFError):
            self._end(f"Loopscope has stopped. {_GOES_ON}")
        except Exception as error:
            self._end(f"Loopscope hit a fault of its own ({summary_of(error)}). {_GOES_ON}")

    def _write(self) -> None:
        while True:
            batch = [self._waiting.get()]
            with suppress(queue.Empty):
                self._hurry.get(timeout=BATCH_SECONDS)
            batch += [self._waiting.get() for _ in range(self._waiting.qsize())]
            messages = [(line, body) for line, body, _ in batch if type(body) is not threading.Event]
            try:
                self._connection.send_bytes(batches.encode(messages))
            finally:
                for _, item, size in batch:
                    self._sent += size
                    if type(item) is threading.Event:
                        item.set()
            if not self.is_open and self._waiting.empty():
                return

    def _read(self) -> None:
        while True:
            match message := wire.decode(self._connection.recv_bytes()):
                case Say(text):
                    self._say(text)
                case Sync():
                    self._synced.set()
                case Policy():
                    self.policy = message if self.is_open else self.policy
                    self.send(0, PolicyHeard(message.number))
                    self.flush(0)
                case _:
                    self._hear(message)
