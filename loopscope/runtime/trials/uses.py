"""Notes which model object each task calls, and with which options. Callbacks are told of neither.

A node may build its model itself, with a key that is nowhere else, and an option may be a class.
"""

import threading
import weakref
from collections import OrderedDict, defaultdict, deque
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, wraps
from typing import Any

from loopscope.compat.chat_models import chat_model_class, with_its_own_methods
from loopscope.runtime.instruments.scopes import current_scope
from loopscope.runtime.trials.keys import remember_keys_of

_TASKS_KEPT = 500
_USES_KEPT = 100  # for each task
_MODELS_KEPT = 8  # for each node. One that it builds anew each time may be large
_NOT_OPTIONS = {"input", "messages", "config", "callbacks", "tags", "metadata", "run_name", "run_id"}
_FOR_TRACING = {"ls_structured_output_format", "structured_output_format"}


@dataclass(frozen=True)
class Use:
    model: Callable[[], Any]  # gives None once it is gone
    options: dict[str, Any]
    method: str


_lock = threading.Lock()
_by_task: OrderedDict[str, list[Use]] = OrderedDict()
_by_node: dict[str, deque[Any]] = defaultdict(lambda: deque(maxlen=_MODELS_KEPT))


def uses_in(task: str) -> list[Use]:
    with _lock:
        return list(_by_task.get(task, ()))


def note_uses() -> None:
    """From now on, if chat models have been imported."""
    if base := chat_model_class():
        with _lock:
            _wrap(base)


@cache
def _wrap(base: Any) -> None:
    for name in ("generate", "agenerate", "stream", "astream"):
        setattr(base, name, _noting(name, getattr(base, name)))


def _noting(name: str, method: Any) -> Any:
    @wraps(method)
    def noted(model: Any, /, *given: Any, **named: Any) -> Any:
        if scope := current_scope():
            options = {key: named[key] for key in named if key not in _NOT_OPTIONS | _FOR_TRACING}
            own = with_its_own_methods(model)
            _note(scope.task, scope.node, own, Use(weakref.ref(own), options, name))
        return method(model, *given, **named)

    return noted


def _note(task: str, node: str, model: Any, use: Use) -> None:
    with _lock:
        if len(_by_task.setdefault(task, [])) < _USES_KEPT:
            _by_task[task].append(use)
        if len(_by_task) > _TASKS_KEPT:
            _by_task.popitem(last=False)
        if not any(model is kept for kept in _by_node[node]):
            _by_node[node].append(model)
            remember_keys_of(model, use.options)
