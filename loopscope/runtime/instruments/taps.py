"""Listens in on prints, logging, stream writers and pdb. Whatever passes still goes where it was going.

`sys.stdout` stays the object that it is, and no log handler is added: one on the root logger would switch
off `logging.basicConfig`.
"""

import io
import logging
import sys
import threading
import weakref
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache, wraps
from typing import Any

from loopscope.compat.patches import ability
from loopscope.compat.task_writes import wrap_stream_writers
from loopscope.files.event_loops import is_on_a_loop
from loopscope.files.sources import short_path
from loopscope.model.errors import summary_of
from loopscope.model.journal import OutputKind
from loopscope.runtime.imports import after_import
from loopscope.runtime.instruments import effects
from loopscope.runtime.instruments.descriptions import describe_value
from loopscope.runtime.instruments.output import TaskOutput, current_task
from loopscope.runtime.instruments.scopes import current_scope

_FORMATTER = logging.Formatter()
_thread = threading.local()


def listen() -> None:
    """Called as each task starts, because pytest, notebooks and others swap the streams."""
    _listen_once()
    streams: tuple[tuple[OutputKind, Any], ...] = (
        ("stdout", sys.stdout),
        ("stderr", sys.stderr),
        ("stdout", sys.__stdout__),
        ("stderr", sys.__stderr__),
    )
    for kind, stream in streams:
        if type(getattr(stream, "write", None)) is not _Write:
            with suppress(AttributeError, TypeError):  # there is none, or it takes no attributes
                stream.write = _Write(kind, stream)


def _listening() -> TaskOutput | None:
    return None if getattr(_thread, "is_noted", False) else current_task()


@contextmanager
def _noted_already() -> Iterator[None]:
    """A log handler writes to a stream, and one stream may write to another."""
    _thread.is_noted = True
    try:
        yield
    finally:
        _thread.is_noted = False


class _Write:
    """Takes the place of a stream's `write`."""

    def __init__(self, kind: OutputKind, stream: Any) -> None:
        self._kind, self._stream = kind, None
        if isinstance(stream, io.IOBase) and "write" not in vars(stream):
            # Holding the stream would keep a file open, and unflushed, after the program has dropped it.
            method: Any = type(stream).write
            weak = self._stream = weakref.ref(stream)
            self._write: Any = lambda *given, **options: method(weak(), *given, **options)
        else:
            self._write = stream.write

    def __reduce_ex__(self, protocol: Any) -> Any:
        """A deep copy of the stream, or one that is unpickled, gets its own plain `write`."""
        return (getattr, (self._stream(), "write")) if self._stream else super().__reduce_ex__(protocol)

    def __getattr__(self, name: str) -> Any:
        return getattr(object.__getattribute__(self, "_write"), name)  # it may be a test's mock

    def __call__(self, text: Any, *more: Any, **options: Any) -> Any:
        if not (issubclass(type(text), str) and (task := _listening())):
            return self._write(text, *more, **options)
        with _noted_already():
            written = self._write(text, *more, **options)
            with suppress(Exception):
                task.write(self._kind, text)
            return written


class CustomWriter:
    """Takes the place of what `get_stream_writer()` gives."""

    def __init__(self, write: Callable[..., Any] = lambda event: None) -> None:
        self._write = write

    @classmethod
    def around(cls, write: Callable[..., Any]) -> "CustomWriter":
        return write if isinstance(write, cls) else cls(write)

    def __call__(self, event: Any, *more: Any, **options: Any) -> Any:
        written = self._write(event, *more, **options)
        effects.note("streamed", event)
        if task := _listening():
            with suppress(Exception):
                task.add("custom", event if type(event) is str else describe_value(event))
        return written


@cache
def _listen_once() -> None:
    call_handlers = logging.Logger.callHandlers

    @wraps(call_handlers)
    def noting(logger: logging.Logger, record: logging.LogRecord) -> None:
        if not (task := _listening()):
            return call_handlers(logger, record)
        with _noted_already():
            call_handlers(logger, record)
            with suppress(Exception):
                task.add("log", _log_text(record))
        return None

    logging.Logger.callHandlers = noting  # type: ignore[method-assign, assignment]
    after_import("pdb", _report_prompts)
    with ability("The custom events of a subgraph that its node streams are not recorded."):
        wrap_stream_writers(lambda write: CustomWriter.around(write) if current_scope() else write)


def _log_text(record: logging.LogRecord) -> str:
    try:
        message = record.getMessage()
        if record.exc_info:
            message += f"\n{record.exc_text or _traceback_text(record.exc_info)}"
    except Exception:  # a handler has reported this already
        message = "(its message cannot be formatted)"
    return f"{record.levelname} {record.name}: {message}"


def _traceback_text(error: Any) -> str:
    """Its frames are left out on an event loop, because their source would have to be read."""
    return summary_of(error[1]) if is_on_a_loop() else _FORMATTER.formatException(error)


def _report_prompts(pdb: Any) -> None:
    if not hasattr(pdb, "Pdb"):  # a module of the user's own
        return
    interaction = pdb.Pdb.interaction

    @wraps(interaction)
    def reporting(debugger: Any, frame: Any, *more: Any, **options: Any) -> Any:
        if not (frame and (task := _listening())):
            return interaction(debugger, frame, *more, **options)
        task.waits_at_prompt(f"{short_path(frame.f_code.co_filename)}:{frame.f_lineno}")
        try:
            with _noted_already():  # what is said at the prompt is not the node's output
                return interaction(debugger, frame, *more, **options)
        finally:
            task.waits_at_prompt("")

    pdb.Pdb.interaction = reporting
