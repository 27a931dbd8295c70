"""Tries a breakpoint's condition on the state."""

import importlib.util
from functools import cache
from typing import Any

from loopscope.records.errors import LoopscopeError, text_of

_FUNCTIONS = (len, any, all, min, max, sum, abs, bool, round, sorted)


def holds(condition: str, state: Any, evaluator_file: str) -> bool:
    evaluator = _evaluator(evaluator_file)
    names = {"state": state, **state} if isinstance(state, dict) else {"state": state}
    functions = {**evaluator.DEFAULT_FUNCTIONS, **{function.__name__: function for function in _FUNCTIONS}}
    try:
        return bool(evaluator.EvalWithCompoundTypes(names=names, functions=functions).eval(condition))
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
