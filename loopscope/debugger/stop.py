"""Where and why a run is paused."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal

from langgraph.types import Interrupt

from loopscope.debugger.breakpoints import Hit

AT_A_DIFFERENCE = "Stopped at a call that the recorded run did not make."
StopReason = Literal["step", "breakpoint", "interrupt", "error", "step_cap", "cancelled", "finished"]


@dataclass(frozen=True)
class Stop:
    reason: StopReason
    thread_id: str
    checkpoint_id: str | None = None  # None only if the input was refused before anything was stored
    step: int = -1  # LangGraph's step number
    next: tuple[str, ...] = ()  # one name for each task that is about to run
    path: tuple[str, ...] = ()  # the enclosing nodes; empty at the root
    interrupts: tuple[Interrupt, ...] = ()
    error: BaseException | None = None
    note: str = ""  # which breakpoint this is, or what is wrong with its condition
    _load: Callable[[], Any] = field(default=dict, repr=False, compare=False)
    _hit: Hit | None = field(default=None, repr=False, compare=False)

    @cached_property
    def values(self) -> Any:
        """The state here, read from the checkpoint: a later node may change the live objects in place."""
        return self._load()
