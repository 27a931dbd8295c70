"""The worker process: a runtime behind the channel."""

import faulthandler
import os
import queue
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from multiprocessing.connection import Connection
from typing import Any

from loopscope.channel.messages import Ask, Tell
from loopscope.channel.peer import Peer
from loopscope.model import commands
from loopscope.model.errors import LoopscopeError, StorageError
from loopscope.model.events import KeysSeen, StreamEvent
from loopscope.privacy.keys import KEYS
from loopscope.runtime.loader import data_files, sources
from loopscope.runtime.loader.user_code import user_code
from loopscope.runtime.outside import hooks
from loopscope.runtime.outside.readings import PROCESS
from loopscope.runtime.service import Runtime
from loopscope.runtime.stream.stream import abandon_all, open_streams
from loopscope.values.http import MOST_BYTES

QUIT_SECONDS = 2.0  # for factories to close what they opened, and for the program's own exit handlers
_UNWIND_SECONDS = 0.3  # a stream that is still open after this is stuck in a sync node


@dataclass(frozen=True)
class _Line:
    """The host, as one command or stream sees it."""

    peer: Peer
    number: int

    def hear(self, event: StreamEvent) -> None:
        self.peer.tell(self.number, event)

    def serve(self, request: Any) -> Any:
        return self.peer.ask(self.number, request).result()


class Worker:
    """Owns the worker's end of the channel, and decides which thread carries out each command."""

    def __init__(self, connection: Connection) -> None:
        self._peer = Peer(connection)
        self._report = partial(self._peer.tell, 0)
        self._runtime = Runtime(self._report)
        self._for_main_thread: queue.SimpleQueue[Callable[[], None] | None] = queue.SimpleQueue()

    def serve(self) -> None:
        """Code is loaded on the main thread, as in the user's program: it may set signal handlers."""
        faulthandler.enable(all_threads=False)  # a segfault then says where it was
        stream: Any
        for stream in (sys.stdout, sys.stderr):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
        self._report(KeysSeen(KEYS.of_environments()))  # before any code can print one and crash
        sources.listeners.append(self._report)
        sources.watch([""])
        data_files.watch()
        hooks.listen()
        PROCESS.notes_imports = PROCESS.saw_imports = True
        PROCESS.room_for_replies = MOST_BYTES
        threading.Thread(target=self._listen, name="loopscope-channel", daemon=True).start()
        while work := self._for_main_thread.get():
            work()
        self._close()

    def _listen(self) -> None:
        """This thread never sends and never waits, so the host can always write to it."""
        with suppress(EOFError, OSError):
            while True:
                match self._peer.receive():
                    case Tell(body=commands.Quit()):
                        self._quit()
                    case Tell(body=signal):
                        self._runtime.signal(signal)
                    case Ask() as question if isinstance(question.body, commands.Loading):
                        self._for_main_thread.put(partial(self._answer, question))
                    case Ask() as question:
                        threading.Thread(target=self._answer, args=(question,), daemon=True).start()
        self._quit()
        self._peer.close(lambda: StorageError("Loopscope has stopped."))

    def _answer(self, question: Ask) -> None:
        def work() -> Any:
            try:
                return self._runtime.carry_out(question.body, _Line(self._peer, question.line))
            finally:
                if isinstance(question.body, commands.Loading):  # the code may have loaded a .env of its own
                    self._report(KeysSeen(KEYS.of_environments()))

        self._peer.answer(question, work)

    def _quit(self) -> None:
        abandon_all()
        self._for_main_thread.put(None)
        last_resort = threading.Timer(QUIT_SECONDS, os._exit, [0])
        last_resort.daemon = True
        last_resort.start()

    def _close(self) -> None:
        deadline = time.monotonic() + _UNWIND_SECONDS
        while open_streams and time.monotonic() < deadline:
            time.sleep(0.005)
        is_stuck = bool(open_streams)
        for graph in self._runtime.graphs.values():
            try:
                with user_code("Closing what the factory opened"):
                    graph.resources.close()
            except LoopscopeError as error:
                print(f"loopscope: {error}", file=sys.stderr)
        if is_stuck:  # Python would wait for the node's thread
            os._exit(0)
