"""A run as a list of runs shows it. None stands for what its source cannot know."""

from dataclasses import dataclass, field
from typing import Any

from loopscope.model.spans import Status, Tokens


@dataclass(frozen=True)
class RunOutcome:
    """What has come of a run so far."""

    faulty: bool | None = None  # a turn failed or was cut off, or there is a finding that is a fault
    first_input: str = ""
    answer: str | None = None  # the start of the last reply
    turns: int | None = None  # how many inputs it was given
    step: int | None = None  # the number of its newest
    tokens: Tokens | None = None
    cost: float | None = None  # in US dollars
    findings: list[dict[str, Any]] | None = None
    program_thread_id: str | None = None
    graph: str = ""  # what made it, in a few words
    incomplete: str = ""  # why steps may be missing


@dataclass(frozen=True)
class RunSummary:
    thread_id: str
    name: str
    status: Status | None  # of its last turn
    checkpoints: int
    created: float | None = None
    active: float | None = None
    size: int | None = None  # the bytes that it added to its database
    outcome: RunOutcome = field(default_factory=RunOutcome)
