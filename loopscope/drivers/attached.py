"""The runtime in a process of the user's own program. It runs by itself, and takes only signals."""

import logging
import secrets
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, suppress
from multiprocessing.connection import Client, Connection
from typing import Any

from loopscope.channel import batches, wire
from loopscope.drivers.driver import Driver
from loopscope.drivers.interpreters import Interpreter
from loopscope.drivers.process import private_listener
from loopscope.records import events
from loopscope.records.attaching import CallBegan, CheckpointLoaded, Joined, SubgraphBegan
from loopscope.records.commands import Command, Signal
from loopscope.records.errors import LoopscopeError
from loopscope.records.listener import Listener
from loopscope.records.storage import PutCheckpoint, PutWrites
from loopscope.records.version import VERSION

NEVER_CHANGED = (
    "This run is your program's, and is never changed from here. "
    "Copy it to your runs to edit, fork or answer."
)
_POLL_SECONDS, _GATHERING_SECONDS = 0.2, 0.25
_LAST_WORDS_SECONDS = 2.0  # for a process that outlives the command, and goes on sending
# The progress of a call. Anything else is urgent: the program waits on it, it ends a call, or it is output.
_CAN_WAIT = {
    CallBegan,
    CheckpointLoaded,
    SubgraphBegan,
    PutCheckpoint,
    PutWrites,
    events.Announced,
    events.HasKeys,
    events.Item,
    events.SubgraphEnded,
    events.TaskStarted,
    events.Timed,
}


class AttachedDriver(Driver):
    """Owns the connection to one process."""

    is_a_worker = False

    def __init__(self, connection: Connection, joined: Joined) -> None:
        self.interpreter = Interpreter(joined.interpreter, joined.python, joined.langgraph)
        self.folder = joined.folder
        self._connection = connection
        self._sending = threading.Lock()
        self._deadline: float | None = None

    def ask(self, command: Command, listener: Listener | None = None, seconds: float | None = None) -> Any:
        raise LoopscopeError(NEVER_CHANGED)

    def signal(self, signal: Signal) -> None:
        self.tell(signal)

    def tell(self, message: Any) -> None:
        with self._sending, suppress(OSError):  # `messages` finds that the process is gone
            self._connection.send_bytes(wire.encode(message))

    @property
    def is_alive(self) -> bool:
        return not self._connection.closed

    def end(self) -> None:
        """Read what it has sent, and then hang up. The process goes on."""
        self._deadline = time.monotonic() + _LAST_WORDS_SECONDS

    def messages(self, count: Callable[[int], None]) -> Iterator[batches.Batch]:
        """Until the process ends or detaches. `count` is told how many bytes have come."""
        try:
            while self._deadline is None or (time.monotonic() < self._deadline and self._connection.poll()):
                if self._connection.poll(_POLL_SECONDS):
                    batch, size = self._gathered()
                    yield batch
                    count(size)
                    if any(body is None for _, body in batch):
                        return
        except (EOFError, OSError):
            pass
        finally:
            with self._sending:
                self._connection.close()

    def _gathered(self) -> tuple[batches.Batch, int]:
        """The next batch and its size, with those that soon follow it if none of them is urgent.

        Storing them together costs less, and leaves the processor to the program for that long.
        """
        until, data = time.monotonic() + _GATHERING_SECONDS, self._connection.recv_bytes()
        batch, size = batches.decode(data), len(data)
        with suppress(EOFError, OSError):  # the next read finds that the process is gone
            while _CAN_WAIT.issuperset(type(body) for _, body in batch):
                if (left := until - time.monotonic()) <= 0 or not self._connection.poll(left):
                    break
                data = self._connection.recv_bytes()
                batch, size = batch + batches.decode(data), size + len(data)
        return batch, size


class Door:
    """Owns the socket at which a program's processes connect. Each is served on a thread of its own."""

    def __init__(self, serve: Callable[[AttachedDriver], None]) -> None:
        self._serve = serve
        self._token = secrets.token_hex(32)
        self._resources = ExitStack()
        self._listener = self._resources.enter_context(private_listener())
        self._is_open = True
        self.channel = f"{VERSION} {self._token} {self._listener.address}"
        self._thread = threading.Thread(target=self._accept, name="loopscope-door", daemon=True)
        self._thread.start()

    def close(self) -> None:
        self._is_open = False
        with suppress(OSError):
            Client(self._listener.address).close()  # wakes the thread
            self._thread.join()
        with suppress(OSError):  # something has cleared the temporary folder
            self._resources.close()

    def _accept(self) -> None:
        while self._is_open:
            with suppress(OSError):
                connection = self._listener.accept()
                threading.Thread(target=self._admit, args=(connection,), daemon=True).start()

    def _admit(self, connection: Connection) -> None:
        try:
            with connection, suppress(EOFError, OSError):
                if secrets.compare_digest(connection.recv_bytes(len(self._token)), self._token.encode()):
                    self._serve(AttachedDriver(connection, wire.decode(connection.recv_bytes())))
        except Exception:
            logging.getLogger("loopscope").exception("A process sent what cannot be read, so it is let go.")
