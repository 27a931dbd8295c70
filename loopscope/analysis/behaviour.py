"""The checks, as the gatherer calls them."""

from collections.abc import Iterator

from loopscope.analysis.families import FAILURE_CHECKS, STEP_CHECKS
from loopscope.analysis.finding import Finding
from loopscope.history.thread import History
from loopscope.records.journal import Failure
from loopscope.records.steps import Step

__all__ = ["STEP_CHECKS", "failure_findings"]


def failure_findings(history: History, step: Step, failure: Failure) -> Iterator[Finding]:
    for check in FAILURE_CHECKS:
        yield from check(history, step, failure)
