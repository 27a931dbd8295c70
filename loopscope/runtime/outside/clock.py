"""Makes a reading of each look at the clock."""

import sys
import time
from collections.abc import Callable
from datetime import datetime, timezone, tzinfo
from functools import update_wrapper, wraps
from types import FrameType, ModuleType
from typing import Any

from loopscope.compat.patches import ability, set_on_builtin_type
from loopscope.model.readings import STOPWATCHES
from loopscope.runtime.imports import after_import
from loopscope.runtime.outside.callers import Role, role_of
from loopscope.runtime.outside.readings import reading

_REAL = {name: getattr(time, name) for name in ("time", "time_ns", *STOPWATCHES)}
_REAL |= {name: getattr(time, name) for name in ("localtime", "gmtime", "ctime", "asctime", "strftime")}
_REAL_METHODS = {name: vars(datetime)[name] for name in ("now", "utcnow")}


class Hook:
    """Takes a built-in function's place. Like that, it does not become a method when a class holds it."""

    __name__: str

    def __init__(self, real: Any, work: Callable[..., Any]) -> None:
        """`work` is given the caller's frame, and then the arguments."""
        update_wrapper(self, real)
        self.real, self._work = real, work

    def __call__(self, *given: Any, **named: Any) -> Any:
        caller = sys._getframe().f_back
        if caller is None or role_of(caller) is Role.MACHINERY:
            return self.real(*given, **named)
        return self._work(caller, *given, **named)

    def __reduce__(self) -> Any:
        owner = getattr(self.real, "__self__", None)  # a module, or a generator of random numbers
        return self.__name__ if isinstance(owner, ModuleType | None) else (getattr, (owner, self.__name__))

    def __repr__(self) -> str:
        return repr(self.real)


def listen() -> list[Hook]:
    hooks = {name: Hook(real, _work_of(name)) for name, real in _REAL.items()}
    _now.__name__, _utcnow.__name__ = "now", "utcnow"  # by which pickle finds them
    methods = {"now": classmethod(_now), "utcnow": classmethod(_utcnow)}
    _install(hooks, methods)

    def step_aside(module: Any) -> None:
        """time-machine writes into the C structs of these functions, so it must find the real ones."""
        for name in filter(vars(module).__contains__, ("patch", "patch_if_needed", "unpatch")):
            setattr(module, name, with_the_real_clock(getattr(module, name)))

    def with_the_real_clock(function: Any) -> Any:
        @wraps(function)
        def call(*given: Any) -> Any:
            _install(_REAL, _REAL_METHODS)
            try:
                return function(*given)
            finally:
                _install(hooks, methods)

        return call

    after_import("_time_machine", step_aside)
    return list(hooks.values())


def _install(functions: dict[str, Any], methods: dict[str, Any]) -> None:
    vars(time).update(functions)
    with ability("datetime.now() is not recorded, so a replay gets the real time from it."):
        for name, method in methods.items():
            set_on_builtin_type(datetime, name, method)


def _work_of(name: str) -> Callable[..., Any]:
    real = _REAL[name]

    def read(caller: FrameType) -> Any:
        return reading(name, caller, real)

    def convert(caller: FrameType, seconds: float | None = None, /) -> Any:
        return real(reading("time", caller, _REAL["time"]) if seconds is None else seconds)

    def write(caller: FrameType, *given: Any) -> Any:
        if len(given) == (name == "strftime"):  # it is given no time, so it takes the present one
            given = *given, _REAL["localtime"](reading("time", caller, _REAL["time"]))
        return real(*given)

    by_name = {"localtime": convert, "gmtime": convert, "ctime": convert, "asctime": write, "strftime": write}
    return by_name.get(name, read)


def _now(cls: type[datetime], tz: tzinfo | None = None) -> datetime:
    caller = sys._getframe().f_back
    if caller is None or role_of(caller) is Role.MACHINERY:
        now: datetime = _REAL_METHODS["now"](cls, tz)
        return now
    return cls.fromtimestamp(reading("now", caller, _seconds), tz)


def _utcnow(cls: type[datetime]) -> datetime:
    seconds = reading("now", sys._getframe(1), _seconds)
    return cls.fromtimestamp(seconds, timezone.utc).replace(tzinfo=None)


def _seconds() -> float:
    return float(_REAL_METHODS["now"](datetime, timezone.utc).timestamp())
