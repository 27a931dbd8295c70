"""The kinds and the checks of every module in `checks/`."""

from collections.abc import Callable, Iterable
from importlib import import_module
from pkgutil import iter_modules

from loopscope.analysis import checks
from loopscope.analysis.finding import Finding, Kind
from loopscope.analysis.work import Work
from loopscope.history.history import History
from loopscope.model.journal import Failure
from loopscope.model.steps import Step

_FAMILIES = [import_module(f"{checks.__name__}.{found.name}") for found in iter_modules(checks.__path__)]

KINDS: dict[str, Kind] = {code: kind for family in _FAMILIES for code, kind in family.KINDS.items()}
STEP_CHECKS: list[Callable[[History, Step], Iterable[Finding]]] = [
    check for family in _FAMILIES for check in getattr(family, "STEP_CHECKS", ())
]
WORK_CHECKS: list[Callable[[Work], Iterable[Finding]]] = [
    check for family in _FAMILIES for check in getattr(family, "WORK_CHECKS", ())
]
FAILURE_CHECKS: list[Callable[[History, Step, Failure], Iterable[Finding]]] = [
    check for family in _FAMILIES for check in getattr(family, "FAILURE_CHECKS", ())
]
