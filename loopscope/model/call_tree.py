"""A run's spans, with what is needed to read them."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from loopscope.model.spans import Ref, Span


@dataclass(frozen=True)
class CallTree:
    spans: dict[int, Span]
    steps: dict[str, int]  # the number of each checkpoint
    findings: list[dict[str, Any]]
    value: Callable[[Ref], Any]  # as JSON data
