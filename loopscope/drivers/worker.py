"""A runtime in a process of its own."""

import itertools
import threading
import time
from collections.abc import Callable, Mapping
from concurrent.futures import Future
from contextlib import suppress
from pathlib import Path
from typing import Any

from loopscope.channel.messages import Ask, Tell
from loopscope.channel.peer import Peer
from loopscope.drivers.driver import Driver
from loopscope.drivers.interpreters import Interpreter
from loopscope.drivers.process import WorkerProcess
from loopscope.files.sources import stamp
from loopscope.model import events
from loopscope.model.commands import Command, Memory, OpenStream, Quit, Signal, TakeMemory
from loopscope.model.errors import StorageError, WorkerGone
from loopscope.model.listener import Listener
from loopscope.privacy.keys import KEYS
from loopscope.privacy.policy import LOG

_POLL_SECONDS = 0.5  # a process that a node forked keeps the channel open after the worker has ended
_QUIT_SECONDS = 2.5  # a little longer than a worker allows itself
_MEMORY_SECONDS = 2.0  # for a worker that is to be ended, and may be stuck


class WorkerDriver(Driver):
    """Owns one worker, the thread that reads its channel, and what the host must know once it is gone."""

    is_a_worker = True

    def __init__(self, interpreter: Interpreter, variables: Mapping[str, str], folder: Path) -> None:
        self.interpreter = interpreter
        self.last_used = time.monotonic()
        self.process = WorkerProcess(interpreter, variables, folder)
        self._peer = Peer(self.process.connection)
        self._lock = threading.Lock()
        self._lines = itertools.count(1)
        self._listeners: dict[int, Listener] = {}
        self.has_run_a_graph = False
        self._streams: set[int] = set()  # the lines of those that are open
        self._asking = 0
        self._read_at: dict[str, int] = {}
        self._remembered: dict[str, tuple[str, ...]] = {}
        self._kept: dict[str, Memory] | None = None  # what it handed over before it was ended
        self._ending = False
        self._ended: events.WorkerEnded | None = None
        self._reader = threading.Thread(target=self._read, name="loopscope-channel", daemon=True)
        self._reader.start()

    @property
    def is_alive(self) -> bool:
        return not (self._ending or self._ended or self.process.has_ended)

    @property
    def is_busy(self) -> bool:
        return bool(self._streams or self._asking)

    def ask(self, command: Command, listener: Listener | None = None, seconds: float | None = None) -> Any:
        line = next(self._lines)
        with self._lock:
            self._asking += 1
            if listener:
                self._listeners[line] = listener
            if isinstance(command, OpenStream):
                self._streams.add(line)
                self.has_run_a_graph = True
        try:
            if seconds is None:
                return self._peer.ask(line, command).result()
            return _within(seconds, lambda: self._peer.ask(line, command).result())
        except BaseException as error:
            self._streams.discard(line)
            if isinstance(error, TimeoutError):
                raise WorkerGone("The worker does not answer. A node may be stuck in it.") from None
            raise
        finally:
            with self._lock:
                self._asking, self.last_used = self._asking - 1, time.monotonic()
                if line not in self._streams:
                    self._listeners.pop(line, None)

    def signal(self, signal: Signal) -> None:
        self.last_used = time.monotonic()
        self._peer.tell(0, signal)

    def changed_files(self) -> list[str]:
        return [file for file, read_at in list(self._read_at.items()) if stamp(file) != read_at]

    def memory(self, name: str) -> Memory:
        taken = self._kept
        if taken is None and name in self._remembered:
            with suppress(WorkerGone):
                taken = self.ask(TakeMemory([name]), seconds=_MEMORY_SECONDS * 5)
        return Memory(lost=self._remembered.get(name, ())) if taken is None else taken.get(name, Memory())

    def end(self, *, keep_memory: bool = True) -> None:
        """It returns once the process is gone, and every listener has been told."""
        if self.is_alive:
            self._ending = True
            if keep_memory and self._remembered:
                with suppress(WorkerGone):
                    self._kept = self.ask(TakeMemory(), seconds=_MEMORY_SECONDS)
            # From a thread, because a worker that is stuck may have stopped reading.
            threading.Thread(target=self._peer.tell, args=(0, Quit()), daemon=True).start()
        self.process.stop_within(_QUIT_SECONDS)
        self._reader.join()

    def _read(self) -> None:
        connection = self.process.connection
        try:
            while (has_news := connection.poll(_POLL_SECONDS)) or not self.process.has_ended:
                if has_news and (message := self._peer.receive()):
                    self._take(message)
        except (EOFError, OSError):
            pass
        except Exception:  # something in the worker wrote to the channel
            LOG.exception("A worker sent what cannot be read, so it is ended.")
        self._after_the_end()

    def _take(self, message: Ask | Tell) -> None:
        listener = self._listeners.get(message.line)
        match message.body:
            case request if isinstance(message, Ask):
                self._peer.answer(message, lambda: _served(listener, request))
            case events.SourceRead(file, read_at):
                self._read_at.setdefault(file, read_at)
            case events.SourceWritten(file):
                self._read_at.pop(file, None)
            case events.Remembers(name, what):
                self._remembered[name] = what
            case events.KeysSeen(keys):
                KEYS.add_of_a_worker(keys)
            case event if listener:
                if isinstance(event, events.StreamEnded):
                    with self._lock:
                        self._streams.discard(message.line)
                        self._listeners.pop(message.line, None)
                listener.hear(event)

    def _after_the_end(self) -> None:
        self.process.stop_within(_QUIT_SECONDS)
        output = self.process.last_output()
        how = "was ended" if self._ending else self.process.how_it_ended()
        self._ended = events.WorkerEnded(not self._ending, how, output)
        said = f" Its last output:\n{output}" if output and not self._ending else ""
        self._peer.close(lambda: WorkerGone(f"The worker that runs the graph {how}.{said}"))
        with self._lock:
            listeners = [listener for line, listener in self._listeners.items() if line in self._streams]
            self._listeners.clear()
            self._streams.clear()
        for listener in listeners:
            listener.hear(self._ended)


def _within(seconds: float, work: Callable[[], Any]) -> Any:
    """On a thread of its own, because even sending waits once a stuck worker has stopped reading."""
    done: Future[Any] = Future()

    def run() -> None:
        try:
            done.set_result(work())
        except Exception as error:
            done.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return done.result(seconds)


def _served(listener: Listener | None, request: Any) -> Any:
    if listener is None:  # from a sync node that has outlived its async stream
        raise StorageError("This run has stopped, and stores nothing more.")
    return listener.serve(request)
