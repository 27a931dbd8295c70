"""Conditions and watch expressions: Python expressions over the state at a step.

The runtime that has the graph works them out, because they may call methods of the user's own types. Without
one, they are worked out here on the stored state, in which those types are their fields.
"""

import ast
import copy
from contextlib import suppress
from typing import Any

import simpleeval

from loopscope.history.history import History
from loopscope.model.channels import ROOT
from loopscope.model.commands import ShowValue, TryCondition
from loopscope.model.errors import LoopscopeError, WorkerGone
from loopscope.model.steps import Step
from loopscope.runtime.expressions import holds, shown_value

_LONGEST = 1000
_WATCH_SECONDS = 5.0


def condition_holds(history: History, step: Step, condition: str) -> bool:
    if history.graph is None:
        return holds(condition, _stored_state(history, step), simpleeval.__file__)
    return bool(history.ask(TryCondition(history.ref(step), condition, simpleeval.__file__)))


def watched_value(history: History, step: Step, expression: str) -> str:
    check_syntax(expression, "watch")
    if history.graph:
        with suppress(WorkerGone):
            return str(
                history.ask(ShowValue(history.ref(step), expression, simpleeval.__file__), _WATCH_SECONDS)
            )
    return shown_value(expression, _stored_state(history, step), simpleeval.__file__)


def _stored_state(history: History, step: Step) -> Any:
    """A copy, because an expression can change a list, and the page shows these very objects."""
    snapshot = history.snapshot(step)
    if snapshot.problem:
        raise LoopscopeError(snapshot.problem)
    return copy.deepcopy(snapshot.values.get(ROOT, snapshot.values))


def check_syntax(expression: str, noun: str) -> None:
    if len(expression) > _LONGEST:
        raise LoopscopeError(f"A {noun} can have at most {_LONGEST} characters. Shorten it.")
    try:
        ast.parse(expression.strip(), mode="eval")
    except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
        raise LoopscopeError(
            f"The {noun} is not a Python expression ({getattr(error, 'msg', error)}). "
            "Write one over the state's keys, such as len(messages) > 6."
        ) from None
