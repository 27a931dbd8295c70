"""Where a run stands, as its owner knows it."""

from dataclasses import replace

from loopscope.debugger.stop import Stop
from loopscope.history.history import History
from loopscope.history.status import status_of
from loopscope.model.errors import LoopscopeError
from loopscope.model.steps import Step

STALE = "The run had moved on, so that ran nothing. Look at where it is now, then try again."


class Position:
    """Owns the run's last stop, and the revision that commands name."""

    def __init__(self, history: History) -> None:
        self.stop = Stop("step", history.thread_id)
        self.revision = 0
        self.unseen = False  # the run has changed since its caller last had a stop
        self.rewound = False  # its caller went back to a recorded step, to run it again
        self._history = history

    def step(self, checkpoint_id: str | None) -> Step:
        """That step, or else the one where the run stands."""
        if (checkpoint_id := checkpoint_id or self.stop.checkpoint_id) is None:
            raise LoopscopeError(
                "The run has not started, because its input was refused. Start it with another."
            )
        return self._history.step(checkpoint_id)

    def status(self, step: Step) -> str:
        return status_of(self._history, step).reason

    def arrive(self, stop: Stop) -> Stop:
        if stop.checkpoint_id is None and stop.reason == "error":
            # The input was refused, and the run stays where it was.
            stop = replace(self.stop, reason="error", error=stop.error)
        self.stop, self.unseen, self.rewound = stop, False, False
        return stop

    def forget_last_attempt(self) -> None:
        """What was said of it is not true of code or settings that have yet to be tried."""
        if self.stop.reason == "error" and self.stop.note:
            self.stop = replace(self.stop, note="")

    def moved_by_itself(self, stop: Stop) -> None:
        self.stop, self.unseen, self.rewound = stop, True, False
        self.revision += 1
