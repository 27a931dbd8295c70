"""The runtime in a process of the user's own program. It runs by itself, and takes no commands."""

import secrets
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import ExitStack, suppress
from multiprocessing.connection import Client, Connection
from typing import Any

from loopscope.channel import batches, wire
from loopscope.drivers.driver import Driver
from loopscope.drivers.interpreters import Interpreter
from loopscope.drivers.process import private_listener
from loopscope.model import events, spans
from loopscope.model.commands import Command, FindStacks, Signal, Stack
from loopscope.model.errors import LoopscopeError
from loopscope.model.listener import Listener
from loopscope.model.program_messages import (
    CallBegan,
    CallIsLoading,
    CheckpointLoaded,
    Joined,
    Meeting,
    StacksFound,
    SubgraphBegan,
)
from loopscope.model.storage import PutCheckpoint, PutWrites
from loopscope.model.version import VERSION
from loopscope.privacy.policy import LOG

NEVER_CHANGED = (
    "This run is your program's, and is never changed from here. "
    "Copy it to your runs to edit, fork or answer."
)
_NO_ANSWER = "Your program does not answer. It may be stopped, or in code that lets no other thread run."
_LONGEST_GREETING = 65_536  # bytes
_POLL_SECONDS, _GATHERING_SECONDS = 0.2, 0.25
_LAST_WORDS_SECONDS = 2.0  # for a process that outlives the command, and goes on sending
# The progress of a call. Anything else is urgent: the program waits on it, it ends a call, or it is output.
_CAN_WAIT = {
    CallIsLoading,
    CallBegan,
    CheckpointLoaded,
    SubgraphBegan,
    PutCheckpoint,
    PutWrites,
    events.Announced,
    events.HasKeys,
    events.NewValues,
    events.SubgraphEnded,
    events.TaskStarted,
    spans.Span,
    spans.NodeSpan,
    spans.ModelSpan,
    spans.ToolSpan,
}


class AttachedDriver(Driver):
    """Owns the connection to one process."""

    is_a_worker = False

    def __init__(self, connection: Connection, joined: Joined) -> None:
        self.interpreter = Interpreter(joined.interpreter, joined.python, joined.langgraph)
        self.folder = joined.folder
        self._connection = connection
        self._sending = threading.Lock()
        self._asking = threading.Lock()
        self._stacks: Future[list[Stack]] = Future()
        self._deadline: float | None = None

    def ask(self, command: Command, listener: Listener | None = None, seconds: float | None = None) -> Any:
        """A program answers only this one question, which changes nothing in it."""
        if not isinstance(command, FindStacks):
            raise LoopscopeError(NEVER_CHANGED)
        with self._asking:
            self._stacks = Future()
            self.tell(command)
            try:
                return self._stacks.result(seconds)
            except TimeoutError:
                raise LoopscopeError(_NO_ANSWER) from None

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

    def messages(
        self,
    ) -> Iterator[batches.Batch]:
        """Until the process ends or detaches."""
        try:
            while self._deadline is None or (time.monotonic() < self._deadline and self._connection.poll()):
                if self._connection.poll(_POLL_SECONDS):
                    yield (batch := self._without_answers(self._gathered()))
                    if any(body is None for _, body in batch):
                        return
        except (EOFError, OSError):
            pass
        finally:
            with self._sending:
                self._connection.close()

    def _without_answers(self, batch: batches.Batch) -> batches.Batch:
        for _, body in batch:
            if type(body) is StacksFound and not self._stacks.done():
                self._stacks.set_result(body.stacks)
        return [message for message in batch if type(message[1]) is not StacksFound]

    def _gathered(self) -> batches.Batch:
        """The next batch, with those that soon follow it if none of them is urgent.

        Storing them together costs less, and leaves the processor to the program for that long.
        """
        until, data = time.monotonic() + _GATHERING_SECONDS, self._connection.recv_bytes()
        batch = batches.decode(data)
        with suppress(EOFError, OSError):  # the next read finds that the process is gone
            while _CAN_WAIT.issuperset(type(body) for _, body in batch):
                if (left := until - time.monotonic()) <= 0 or not self._connection.poll(left):
                    break
                batch += batches.decode(self._connection.recv_bytes())
        return batch


class Door:
    """Owns the socket at which a program's processes connect. Each is served on a thread of its own."""

    def __init__(self, serve: Callable[[AttachedDriver], None]) -> None:
        self._serve = serve
        self._resources = ExitStack()
        self._listener, folder = self._resources.enter_context(private_listener())
        self.meeting = Meeting(VERSION, secrets.token_hex(32), folder)
        self._last_word = secrets.token_hex(32).encode()
        self._lock = threading.Lock()
        self._admitting: set[threading.Thread] = set()
        self._served: set[AttachedDriver] = set()
        self._is_closing = threading.Event()
        threading.Thread(target=self._accept, name="loopscope-door", daemon=True).start()

    def close(self) -> None:
        """Returns once every process has been read to its end, even one that ended before it was let in."""
        if self._is_closing.is_set():
            return
        with suppress(OSError), Client(self.meeting.address) as last:  # it queues behind them
            last.send_bytes(self._last_word)
            self._is_closing.wait()
        with self._lock:
            self._is_closing.set()
            threads, processes = list(self._admitting), list(self._served)
        for process in processes:
            process.end()
        for thread in threads:
            thread.join()

    def remove(self) -> None:
        with suppress(OSError):  # something has cleared the temporary folder
            self._resources.close()

    def _accept(self) -> None:
        while not self._is_closing.is_set():
            with suppress(OSError):
                thread = threading.Thread(target=self._admit, args=(self._listener.accept(),), daemon=True)
                with self._lock:
                    self._admitting.add(thread)
                    thread.start()

    def _admit(self, connection: Connection) -> None:
        try:
            with connection, suppress(EOFError, OSError):
                token = self._first_words(connection)
                if token == self._last_word:
                    self._is_closing.set()
                elif secrets.compare_digest(token, self.meeting.token.encode()):
                    self._let_in(AttachedDriver(connection, wire.decode(self._first_words(connection))))
        except Exception:
            LOG.exception("A process sent what cannot be read, so it is let go.")
        finally:
            with self._lock:
                self._admitting.discard(threading.current_thread())

    def _first_words(self, connection: Connection) -> bytes:
        while not connection.poll(_POLL_SECONDS):
            if self._is_closing.is_set():  # a process that was stopped as it connected
                raise EOFError
        return connection.recv_bytes(_LONGEST_GREETING)

    def _let_in(self, process: AttachedDriver) -> None:
        with self._lock:
            self._served.add(process)
            if self._is_closing.is_set():
                process.end()
        try:
            self._serve(process)
        finally:
            with self._lock:
                self._served.discard(process)
