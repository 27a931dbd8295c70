"""Tries today's code with the real model wherever its request has changed, and judges by the expectations."""

from dataclasses import dataclass

from loopscope.analysis.traces.excerpts import headline
from loopscope.model.spans import ModelSpan
from loopscope.recordings.expectations import cause_of
from loopscope.recordings.player import Player
from loopscope.recordings.update import Unfinished, play_with_changes


@dataclass(frozen=True)
class Try:
    why_it_failed: str  # empty if it passed
    calls: int  # of a real model
    cost: float | None  # in US dollars


def try_live(player: Player) -> Try:
    try:
        play_with_changes(player, lambda note: None)
        failed = player.broken_expectation()
        why = f"{headline(failed)}{cause_of(failed)}." if failed else ""
    except Unfinished as error:
        why = str(error)
    spans = player.run.history.journal.spans.values()
    made = [span for span in spans if isinstance(span, ModelSpan) and not span.served and span.output]
    return Try(why, len(made), total_cost([span.cost for span in made]))


def total_cost(costs: list[float | None]) -> float | None:
    """Unknown if any part is."""
    known = [cost for cost in costs if cost is not None]
    return sum(known) if len(known) == len(costs) else None
