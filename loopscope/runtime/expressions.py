"""Works out a breakpoint's condition, or a watch expression, on the state."""

import importlib.util
from collections.abc import Callable
from functools import cache
from typing import Any

from loopscope.model.errors import LoopscopeError, text_of
from loopscope.privacy.policy import hide
from loopscope.values.plain import to_json

_FUNCTIONS = (len, any, all, min, max, sum, abs, bool, round, sorted)
_LONGEST_VALUE = 2000


def holds(condition: str, state: Any, evaluator_file: str) -> bool:
    return bool(_worked_out(condition, state, evaluator_file, bool))


def shown_value(expression: str, state: Any, evaluator_file: str) -> str:
    text = hide(_worked_out(expression, state, evaluator_file, to_json))
    return text if len(text) <= _LONGEST_VALUE else f"{text[:_LONGEST_VALUE]}…"


def _worked_out(expression: str, state: Any, evaluator_file: str, convert: Callable[[Any], Any]) -> Any:
    evaluator = _evaluator(evaluator_file)
    names = {"state": state, **state} if isinstance(state, dict) else {"state": state}
    functions = {**evaluator.DEFAULT_FUNCTIONS, **{function.__name__: function for function in _FUNCTIONS}}
    try:
        return convert(evaluator.EvalWithCompoundTypes(names=names, functions=functions).eval(expression))
    except Exception as error:
        raise LoopscopeError(text_of(error)) from None


@cache
def _evaluator(file: str) -> Any:
    """The host's simpleeval, which is one file. It is not registered, so the user's code cannot import it."""
    spec = importlib.util.spec_from_file_location("simpleeval", file)
    assert spec and spec.loader
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module
