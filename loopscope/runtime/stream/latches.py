"""The places at which LangGraph's threads wait for the host's word."""

import itertools
import threading
from dataclasses import dataclass, field

_numbers = itertools.count(1)


@dataclass(eq=False)
class Latch:
    """Threads wait at it until it is opened or denied."""

    namespace: str
    number: int = field(default_factory=_numbers.__next__, kw_only=True)
    denied: bool = field(default=False, kw_only=True)
    decided: threading.Event = field(default_factory=threading.Event, kw_only=True)

    def open(self) -> None:
        self.decided.set()

    def deny(self) -> None:
        if not self.decided.is_set():
            self.denied = True
            self.decided.set()


@dataclass(eq=False)
class Boundary(Latch):
    """A graph or subgraph between two supersteps."""

    checkpoint_id: str
    is_last: bool  # nothing is scheduled after it
    workers: float  # how many tasks its graph runs at once
    after: "Boundary | None" = None  # the one that its tasks made
    reached: bool = False  # its graph has come to wait here
    tools: dict[str, str] = field(default_factory=dict)  # that the state's waiting calls name, by call id
