"""Keeps a run's events for the page's requests, which come on other threads than the run's owner."""

import threading
from collections.abc import Callable
from dataclasses import dataclass

from loopscope.debugger.events import Event, RunState, StepChanged, StepSettled
from loopscope.model.events import CallEnded, Token
from loopscope.sessions.protocol import Streaming

_LONGEST_LIVE_TEXT = 4000


@dataclass(frozen=True)
class News:
    """Taken at one moment, so that the state names no step that is missing from `steps` or earlier news."""

    steps: list[StepSettled | StepChanged]
    state: RunState | None
    tokens: list[Streaming]


class Feed:
    """Owns the events that the page has not taken yet, and the text of the replies that are streaming."""

    def __init__(self) -> None:
        self._state: RunState | None = None
        self._changed = threading.Condition()
        self._steps: list[StepSettled | StepChanged] = []
        self._tokens: dict[str, Streaming] = {}

    def hear(self, event: Event) -> None:
        with self._changed:
            match event:
                case StepSettled() | StepChanged():
                    self._steps.append(event)
                case Token(call, node, text):
                    before = self._tokens[call].text if call in self._tokens else ""
                    self._tokens[call] = Streaming(node, (before + text)[-_LONGEST_LIVE_TEXT:])
                case CallEnded(call):
                    self._tokens.pop(call, None)
                case RunState():
                    self._state = event

    def wake(self) -> None:
        with self._changed:
            self._changed.notify_all()

    def wait(self, done: Callable[[], object], seconds: float) -> None:
        """`done` is asked again at each `wake`."""
        with self._changed:
            self._changed.wait_for(done, seconds)

    def take(self) -> News:
        with self._changed:
            steps, self._steps = self._steps, []
            return News(steps, self._state, list(self._tokens.values()))
