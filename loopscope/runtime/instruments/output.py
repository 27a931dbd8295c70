"""What each task prints, logs and streams: gathered into lines, bounded, and sent to the host."""

import threading
from collections import deque
from collections.abc import Callable
from contextvars import ContextVar
from dataclasses import dataclass

from loopscope.model.events import AtPrompt, Printed, StreamEvent
from loopscope.model.journal import OutputKind
from loopscope.privacy.policy import hide

# In characters. A line counts as at least _SHORTEST, which bounds the number of lines too.
FIRST_OF_A_TASK, LAST_OF_A_TASK, OF_A_STREAM = 40_000, 10_000, 2_000_000
_SHORTEST, _LONGEST = 40, 10_000

_current: ContextVar["TaskOutput | None"] = ContextVar("loopscope_task", default=None)


@dataclass
class StreamOutput:
    """Holds what the tasks of one stream share."""

    emit: Callable[[StreamEvent], None]
    room: int = OF_A_STREAM


def current_task() -> "TaskOutput | None":
    """The innermost task that this code runs in.

    A task may begin in its caller's context and end in a copy of it, so the variable cannot be reset.
    """
    task = _current.get()
    while task and task.ended:
        task = task.outer
    return task


class TaskOutput:
    """Owns the output of one task. Its first lines are sent as they come, and its last when it ends."""

    def __init__(self, stream: StreamOutput, namespace: str, node: str) -> None:
        """From now on, this is the current task."""
        self.ended = False
        self.outer = current_task()
        self._stream = stream
        self._namespace = namespace
        self._node = node
        self._lock = threading.RLock()
        self._unfinished: dict[OutputKind, str] = {}
        self._room = FIRST_OF_A_TASK
        self._last: deque[tuple[OutputKind, str]] = deque()
        self._last_size = 0
        self._left_out: dict[OutputKind, int] = {}
        _current.set(self)

    def write(self, kind: OutputKind, text: str) -> None:
        """Text that may end in the middle of a line."""
        with self._lock:
            lines, newline, rest = (self._unfinished.pop(kind, "") + text).rpartition("\n")
            if newline:
                self.add(kind, lines)
            if len(rest) > _LONGEST:
                self.add(kind, rest)
            elif rest:
                self._unfinished[kind] = rest

    def add(self, kind: OutputKind, text: str) -> None:
        if len(text) > _LONGEST:  # keys are hidden first, so that the cut leaves no half of one
            more = len(text) - _LONGEST
            text = f"{hide(text[: _LONGEST * 2])[:_LONGEST]} [{more:,} more characters are not kept]"
        with self._lock:
            if min(self._room, self._stream.room) > 0:
                self._send(kind, text)
                return
            self._last.append((kind, text))
            self._last_size += _size(text)
            kept = LAST_OF_A_TASK if self._stream.room > 0 else 0
            while self._last and self._last_size - _size(self._last[0][1]) >= kept:
                old_kind, old = self._last.popleft()
                self._last_size -= _size(old)
                self._left_out[old_kind] = self._left_out.get(old_kind, 0) + old.count("\n") + 1

    def waits_at_prompt(self, where: str) -> None:
        """`where` is empty once the task has gone on."""
        self._stream.emit(AtPrompt(self._namespace, where))

    def end(self) -> None:
        with self._lock:
            self.ended = True
            for kind, rest in self._unfinished.items():
                self.add(kind, rest)
            for kind, lines in self._left_out.items():
                self._send(kind, f"[Over the limit on output: {lines:,} of its lines are not kept]")
            for kind, text in self._last:
                self._send(kind, text)

    def _send(self, kind: OutputKind, text: str) -> None:
        self._room -= _size(text)
        self._stream.room -= _size(text)
        self._stream.emit(Printed(self._namespace, self._node, kind, text))


def _size(text: str) -> int:
    return max(len(text), _SHORTEST)
