"""A measured figure, and how it is printed."""

import statistics
import time
from collections.abc import Callable
from dataclasses import dataclass


@dataclass(frozen=True)
class Figure:
    what: str
    measured: float
    baseline: float
    unit: str
    most: float  # the largest ratio that meets the target

    def __str__(self) -> str:
        ratio = self.measured / self.baseline
        shown, target = (
            f"{r:.2f}x" if self.most >= 0.25 else f"{1 / r:.0f}x faster" for r in (ratio, self.most)
        )
        verdict = "met" if ratio <= self.most else "MISSED"
        amounts = " | ".join(f"{value:,.1f} {self.unit}" for value in (self.measured, self.baseline))
        return f"| {self.what} | {amounts} | {shown} | {target} | {verdict} |"


def milliseconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return (time.perf_counter() - start) * 1000


def alternating_medians(
    first: Callable[[], float], second: Callable[[], float], times: int
) -> tuple[float, float]:
    """Taken in turns, so that a busy moment on the machine costs both alike."""
    pairs = [(first(), second()) for _ in range(times + 1)][1:]
    return statistics.median(a for a, _ in pairs), statistics.median(b for _, b in pairs)
