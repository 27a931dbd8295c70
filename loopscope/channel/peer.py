"""One end of the channel. The host and the worker use it alike."""

import itertools
import threading
import traceback
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from multiprocessing.connection import Connection
from typing import Any

from loopscope.channel import wire
from loopscope.channel.messages import Ask, Refusal, Reply, Tell
from loopscope.model.errors import LoopscopeError, OptionError, StorageError, summary_of
from loopscope.privacy.policy import hide


class RemoteFault(Exception):
    """An exception in the other process that is not one of Loopscope's errors."""


class Peer:
    """Owns a connection, and the questions that wait for an answer over it. One thread calls `receive`."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._sending = threading.Lock()
        self._numbers = itertools.count(1)
        self._lock = threading.Lock()
        self._waiting: dict[int, Future[Any]] = {}
        self._closed_with: Callable[[], Exception] | None = None

    def tell(self, line: int, body: Any) -> None:
        self._send(Tell(line, body))

    def ask(self, line: int, body: Any) -> Future[Any]:
        number, answer = next(self._numbers), Future[Any]()
        with self._lock:
            if self._closed_with:
                raise self._closed_with()
            self._waiting[number] = answer
        self._send(Ask(number, line, body))
        return answer

    def answer(self, question: Ask, work: Callable[[], Any]) -> None:
        """Reply with what `work` gives, or raises."""
        try:
            self._send(Reply(question.number, work()))
        except LoopscopeError as error:
            option = error.option if isinstance(error, OptionError) else ""
            self._send(Refusal(question.number, type(error).__name__, str(error), option))
        except BaseException as error:  # a router's sys.exit() in a fork, too
            frames = "".join(traceback.format_tb(error.__traceback__))
            self._send(Refusal(question.number, "", **hide({"text": summary_of(error), "frames": frames})))

    def receive(self) -> Ask | Tell | None:
        """The next message, unless it is an answer. Raises EOFError or OSError once the other end is gone."""
        message = wire.decode(self._connection.recv_bytes())
        if isinstance(message, Ask | Tell):
            return message
        with self._lock:
            answer = self._waiting.pop(message.number)
        if isinstance(message, Reply):
            answer.set_result(message.value)
        else:
            answer.set_exception(_error_of(message))
        return None

    def close(self, error: Callable[[], Exception]) -> None:
        """Each question, now and from now on, raises that error."""
        with self._lock:
            self._closed_with, waiting, self._waiting = error, self._waiting, {}
        for answer in waiting.values():
            answer.set_exception(error())
        with self._sending:
            self._connection.close()

    def _send(self, message: Any) -> None:
        data = wire.encode(message)
        with self._sending, suppress(OSError):  # `receive` finds that the other end is gone
            self._connection.send_bytes(data)


def _error_of(refusal: Refusal) -> Exception:
    if refusal.option:
        return OptionError(refusal.option, refusal.text)
    if refusal.kind:
        return (StorageError if refusal.kind == StorageError.__name__ else LoopscopeError)(refusal.text)
    fault = RemoteFault(refusal.text)
    fault.__cause__ = RemoteFault(f"In the other process:\n{refusal.frames}")
    return fault
