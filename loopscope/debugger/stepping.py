"""Decides where a stepping command ends.

As in pdb, the commands differ only in depth: Step stops at the current depth or above, Into one level
deeper, Out one level higher, and Continue at none.
"""

from dataclasses import dataclass
from typing import Literal

from loopscope.debugger.stream import Boundary, HeldStream
from loopscope.history.steps import Step

Command = Literal["step", "into", "out", "continue"]
STEP_CAP = 200
_ANY_DEPTH = 1_000_000
_SIBLING_SECONDS = 0.25
_ABSENCE_SECONDS = 1.0


@dataclass
class Goal:
    depth: int = 0
    focus: str = ""  # the namespace whose next pause ends the command
    passing: tuple[str, ...] = ("",)  # namespaces that resume where they stood, without pausing there again
    steps: int = 0

    @classmethod
    def of(cls, command: Command, here: Step) -> "Goal":
        depth, passing = len(here.enclosing), (*here.enclosing, here.namespace)
        if command == "continue":
            return cls(-1, "", passing)
        if command == "out" and here.enclosing:
            return cls(depth - 1, here.enclosing[-1], passing)
        return cls(depth + (command == "into"), here.namespace, passing)

    def pause(self) -> None:
        self.depth, self.focus = _ANY_DEPTH, ""

    def judge(self, boundary: Boundary) -> None:
        self.steps += 1
        if len(boundary.step.enclosing) <= self.depth:
            boundary.reason = "step"
        elif self.depth < 0 and self.steps >= STEP_CAP:
            boundary.reason = "step_cap"
            boundary.note = f"Paused after {STEP_CAP} steps. Continue to go on."

    def release(self, stream: HeldStream, here: Step) -> None:
        """Let the current graph go on, and every subgraph that is too deep to matter to this command."""
        with stream.changed:
            for boundary in stream.boundaries.values():
                unseen = boundary.reason == "breakpoint" and not boundary.reported
                if not unseen and (boundary.step == here or len(boundary.step.enclosing) > self.depth):
                    boundary.reason = None
            stream.overtaken.clear()
            stream.changed.notify_all()

    def wait(self, stream: HeldStream) -> Boundary | None:
        """The boundary to show, or None once the stream has ended."""
        with stream.changed:
            while not stream.changed.wait_for(lambda: self._is_over(stream), _ABSENCE_SECONDS):
                focus = stream.boundaries.get(self.focus)
                if stream.parked() and not (focus and focus.next):
                    # It may never come: paused siblings can hold every worker that it could start on.
                    self.focus = ""
            first = None if stream.ended else self._pick(stream)
            if first and first.step.enclosing and not first.reported and first.step.number == 0:
                # Parallel subgraphs arrive one by one. Give them a moment, so that they are listed together.
                outer = stream.boundaries.get(first.step.enclosing[-1])
                expected = len(outer.next) if outer else 1
                stream.changed.wait_for(lambda: len(stream.parked()) >= expected, _SIBLING_SECONDS)
            return first

    def _is_over(self, stream: HeldStream) -> bool:
        return stream.ended or (not stream.abandoned and self._pick(stream) is not None)

    def _pick(self, stream: HeldStream) -> Boundary | None:
        parked = stream.parked()
        for boundary in parked:
            inside = self.focus in (boundary.step.namespace, *boundary.step.enclosing)
            if inside or (boundary.reason == "breakpoint" and not boundary.reported):
                return boundary
        focus = stream.boundaries.get(self.focus)
        returning = focus is not None and not focus.next and focus.reason is None
        focus_gone = returning or self.focus in stream.left or any(not b.step.namespace for b in parked)
        return parked[0] if parked and focus_gone else None
