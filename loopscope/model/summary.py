"""A run as a list of runs shows it. None stands for what its source cannot know."""

from dataclasses import dataclass, field
from typing import Any, Literal

from loopscope.model.spans import Status, Tokens

Order = Literal["active", "tokens", "cost", "seconds", "size"]


@dataclass(frozen=True)
class RunOutcome:
    """What has come of a run so far."""

    faulty: bool | None = None  # a turn failed or was cut off, or there is a finding that is a fault
    first_input: str = ""
    last_input: str = ""
    answer: str | None = None  # the start of the last reply
    turns: int | None = None  # how many inputs it was given
    step: int | None = None  # the number of its newest
    tokens: Tokens | None = None
    cost: float | None = None  # in US dollars
    seconds: float | None = None  # for which it has run, without its pauses
    failed_turns: list[int] = field(default_factory=list)  # those that raised or were cut off. The first is 1
    failure: str = ""  # what ended the last of those
    was_cut_off: bool = False  # that one did not raise
    findings: list[dict[str, Any]] | None = None
    program_thread_id: str | None = None
    graph: str = ""  # what made it, in a few words
    incomplete: str = ""  # why steps may be missing

    @property
    def total_tokens(self) -> int | None:
        if self.tokens is None:
            return 0 if self.cost == 0 else None  # no model was called
        given, made = self.tokens["input"], self.tokens["output"]
        return None if given is None or made is None else given + made


@dataclass(frozen=True)
class RunSummary:
    thread_id: str
    name: str
    status: Status | None  # of its last turn
    checkpoints: int | None
    created: float | None = None
    active: float | None = None
    size: int | None = None  # the bytes that it added to its database
    outcome: RunOutcome = field(default_factory=RunOutcome)
    found_in: str = ""  # the stored text in which a search found it, without the secrets that it names

    def amount(self, order: Order) -> float | None:
        outcome = self.outcome
        own = {"active": self.active, "size": self.size}
        return {**own, "tokens": outcome.total_tokens, "cost": outcome.cost, "seconds": outcome.seconds}[
            order
        ]


@dataclass(frozen=True)
class RunFilter:
    """Which runs a list has, and in which order. By default all, last active first."""

    search: str = ""
    faulty: bool = False
    status: Status | None = None
    graph: str = ""
    order: Order = "active"
    ascending: bool = False

    @property
    def looks_at_outcomes(self) -> bool:
        return bool(self.faulty or self.status or self.graph)

    def admits(self, run: RunSummary) -> bool:
        """By all but the search, which each source does in its own way."""
        return (
            (bool(run.outcome.faulty) or not self.faulty)
            and self.status in (None, run.status)
            and self.graph in ("", run.outcome.graph)
        )

    def rank(self, run: RunSummary) -> tuple[bool, float]:
        """A key to sort by. What is unknown comes last in either direction."""
        amount = run.amount(self.order)
        return amount is None, (amount or 0) * (1 if self.ascending else -1)


EVERY_RUN = RunFilter()
