"""What passes between the host and a program that it is attached to, besides a stream's own events.

A **call** is one invocation of a root graph by the program. It has a number, as a stream does.
"""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from loopscope.model.commands import Stack
from loopscope.model.shape import GraphShape
from loopscope.model.storage import PutCheckpoint, PutWrites

CHANNEL_VARIABLE = "LOOPSCOPE_ATTACH"  # holds a `Meeting`, as text
LOCK_IS_HELD = (
    ", whose lock is held elsewhere. An iterator from its list() or alist() holds that until it is read "
    "to its end or closed"
)
PLACEHOLDER = "<not stored: "  # begins the text that stands for a value that cannot be serialised


@dataclass(frozen=True)
class Meeting:
    """Where a program's processes find the host: a folder that only the user can enter.

    Beside the socket it has what must not depend on the host answering, or on a process connecting.
    """

    release: str  # the host's
    token: str
    folder: Path

    @classmethod
    def of(cls, channel: str) -> "Meeting | None":
        parts = channel.split(" ", 2)
        return cls(parts[0], parts[1], Path(parts[2])) if len(parts) == 3 else None

    @property
    def channel(self) -> str:
        return f"{self.release} {self.token} {self.folder}"

    @property
    def address(self) -> str:
        return address_in(self.folder)

    @property
    def policy(self) -> Path:
        """The newest `Policy`."""
        return self.folder / "policy"

    @property
    def notes(self) -> Path:
        """A line for each reason why something is not recorded."""
        return self.folder / "notes"

    @property
    def saw_python(self) -> Path:
        """It exists once a Python process has started, as the next does once one has imported LangGraph."""
        return self.folder / "saw-python"

    @property
    def saw_langgraph(self) -> Path:
        return self.folder / "saw-langgraph"


def address_in(folder: Path) -> str:
    """Of a socket in a private folder, or of a named pipe."""
    return rf"\\.\pipe\{folder.name}" if os.name == "nt" else str(folder / "channel")


# From the program


@dataclass(frozen=True)
class Joined:
    interpreter: str
    python: str
    langgraph: str
    folder: str


@dataclass(frozen=True)
class GraphSeen:
    number: int
    key: str  # the same for all graphs with its name and nodes. Breakpoints are kept under it
    shapes: list[GraphShape]
    reference: str  # file.py:name, if a worker could load it


@dataclass(frozen=True)
class CallIsLoading:
    """It asks its checkpointer for its thread. Which run it belongs to is known only after that."""

    graph: int
    time: float
    thread_id: str
    checkpointer: str  # the name of its class
    is_encrypted: bool
    is_locked: bool  # something else had the checkpointer's lock when the call began


@dataclass(frozen=True)
class CallBegan:
    graph: int
    time: float
    thread_id: str | None  # the program's, if the graph has a checkpointer
    continues: str | None  # the checkpoint that it loaded
    settings: Any  # its config and context, as `values.settings` writes them
    withheld: list[str]
    paused: bool  # it waits before its first node
    parent: str | None = None  # of the checkpoint that it continues, which an edit may have made
    is_encrypted: bool = False  # by the checkpointer that this call has


@dataclass(frozen=True)
class SubgraphBegan:
    namespace: str
    key: str  # its graph may have breakpoints of its own


@dataclass(frozen=True)
class BlocksALoop:
    """A graph of this call was invoked with a sync method, on the thread of an event loop."""


@dataclass(frozen=True)
class CheckpointLoaded:
    """A graph goes on from a checkpoint of the program's, which the host may not have seen."""

    checkpoint: PutCheckpoint
    writes: list[PutWrites]


@dataclass(frozen=True)
class GaveUp:
    """The call goes on, and is no longer recorded."""

    why: str


@dataclass(frozen=True)
class SetPause:
    on: bool


@dataclass(frozen=True)
class PolicyHeard:
    number: int


@dataclass(frozen=True)
class StacksFound:
    """The answer to FindStacks."""

    stacks: list[Stack]


@dataclass(frozen=True)
class Sync:
    """The host sends it back once it has dealt with all that came before it."""


# From the host


@dataclass(frozen=True)
class Policy:
    """A call waits for the host at each step only if this, or a Hold, says so. Otherwise it never waits."""

    recording: bool = False
    pause: bool = False
    guarded: tuple[str, ...] = ()  # the keys of the graphs that have breakpoints
    url: str = ""  # of the page
    number: int = 0


@dataclass(frozen=True)
class Hold:
    stream: int
    on: bool


@dataclass(frozen=True)
class Say:
    """For the program's stderr, from a host that has none of its own."""

    text: str
