"""Conditions on the final state, which a recording keeps. They say what a run must achieve, in any words."""

from collections.abc import Iterable
from dataclasses import replace

from loopscope.analysis.traces.differences import Difference
from loopscope.debugger.expressions import check_syntax, condition_holds
from loopscope.history.history import History
from loopscope.model.channels import END
from loopscope.model.errors import LoopscopeError, StorageError, WorkerGone
from loopscope.model.steps import Step
from loopscope.recordings.recording import Recording


def checked(expressions: Iterable[str]) -> list[str]:
    wanted = [one.strip() for one in expressions]
    for expression in wanted:
        check_syntax(expression, "condition to expect")
    return wanted


def expecting(recording: Recording, expressions: Iterable[str]) -> Recording:
    """The same object if it has them all."""
    wanted = list(dict.fromkeys([*recording.expect, *checked(expressions)]))
    return recording if wanted == recording.expect else replace(recording, expect=wanted)


def broken(history: History, last: Step, expressions: Iterable[str]) -> list[Difference]:
    """One that cannot be worked out does not hold."""
    found = []
    for expression in expressions:
        try:
            got: bool | str = condition_holds(history, last, expression)
        except (StorageError, WorkerGone):
            raise
        except LoopscopeError as error:
            got = str(error)
        if got is not True:
            found.append(Difference("expectation", END, expression, True, got, last.number, (), last.id))
    return found


def cause_of(difference: Difference) -> str:
    """If it could not be worked out."""
    return f" ({difference.got})" if isinstance(difference.got, str) else ""


def why_broken(difference: Difference) -> str:
    """For when the recording is made."""
    said = f"{difference.what} does not hold for this run{cause_of(difference)}"
    return f"{said}, so the test fails until a run meets it."
