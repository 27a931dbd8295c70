"""The host's side of the folder in which it meets a program's processes."""

from contextlib import suppress
from typing import Self

from loopscope.channel import wire
from loopscope.model.program_messages import Meeting, Policy

_UNSEEN = "It cannot see one that is started with -I or -E, with another PYTHONPATH, or in a container."


def post_policy(meeting: Meeting, policy: Policy) -> None:
    """For the processes that are yet to connect."""
    draft = meeting.policy.with_suffix(".new")
    with suppress(OSError):  # the disk is full. They are still sent it once they have connected
        draft.write_bytes(wire.encode(policy))
        draft.replace(meeting.policy)


class ProcessNotes:
    """Owns what the program's processes have left in the folder, which is removed in the end."""

    def __init__(self, meeting: Meeting) -> None:
        self.reasons: list[str] = []  # why something is not recorded
        self._meeting = meeting
        self._saw_python = self._saw_langgraph = False

    def read(self) -> Self:
        with suppress(OSError):
            self._saw_python |= self._meeting.saw_python.exists()
            self._saw_langgraph |= self._meeting.saw_langgraph.exists()
            self.reasons = list(dict.fromkeys(self._meeting.notes.read_text("utf-8", "replace").splitlines()))
        return self

    def why_no_call(self) -> str:
        if self.reasons:
            return self.reasons[0]
        if self._saw_langgraph:
            return "Your program imported LangGraph, and called no graph."
        if self._saw_python:
            return f"No Python process that Loopscope saw imported LangGraph. {_UNSEEN}"
        return f"Loopscope saw no Python process start. {_UNSEEN}"
