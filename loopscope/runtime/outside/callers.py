"""Tells from the stack whose work some code is: a task's, an import's, or only the machinery's around them.

Machinery always gets the real clock, so its timeouts work while a node is served another time.
"""

from collections.abc import Callable, Iterator
from contextvars import ContextVar
from enum import Enum
from pathlib import PurePath
from sys import stdlib_module_names
from types import FrameType
from typing import Any

from loopscope.files.sources import is_library_file

Role = Enum("Role", "USER LIBRARY HELPER MACHINERY")
# What these read is their caller's reading. The rest of the standard library is machinery.
_HELPERS = """calendar datetime _pydatetime email.utils functools langchain_core.utils.utils random secrets
    statistics tempfile uuid"""
_MACHINERY = """aiohttp anthropic anyio azure backoff botocore ddtrace debugpy google grpc httpcore httpcore2
    httpx httpx2 langchain_core.callbacks langchain_core.language_models langchain_core.messages.base
    langchain_core.rate_limiters langchain_core.runnables langchain_core.tracers langfuse langgraph
    langgraph_api langgraph_runtime_inmem langsmith loguru loopscope openai opentelemetry psycopg psycopg_pool
    requests rich sentry_sdk structlog tenacity tqdm urllib3 uvicorn"""
# Nothing that happens within these is a task's own work. A replay skips it, or does it for itself.
_ASIDE = """ctypes debugpy distro langchain_core.callbacks langchain_core.language_models langgraph.checkpoint
    logging loopscope.channel loopscope.cli loopscope.debugger loopscope.drivers loopscope.history
    loopscope.runtime.outside.clients loopscope.runtime.trials loopscope.sessions
    loopscope.stores loopscope.web platform tiktoken"""
_CALLS = ("langchain_core.language_models.", "langchain_core.tools.")
_GRAPH = ("langgraph.pregel", "langgraph._internal")
# Whether the last call of a model that began in this context is still open.
is_in_a_model_call: ContextVar[Callable[[], bool]] = ContextVar("loopscope_model_call", default=bool)
is_a_trial = ContextVar("loopscope_trial", default=False)
_roles: dict[str, Role] = {}  # by module, as is the next
_is_aside: dict[str, bool] = {}


def role_of(frame: FrameType) -> Role:
    names = frame.f_globals
    module = names.get("__name__", "")
    return _roles.get(module) or _roles.setdefault(module, _role(str(module), names.get("__file__")))


def _role(module: str, file: Any) -> Role:
    if not (isinstance(file, str) and is_library_file(file)):
        return Role.MACHINERY if file is None and module in stdlib_module_names else Role.USER
    if _is_among(module, _HELPERS):
        return Role.HELPER
    is_machinery = module.partition(".")[0] in stdlib_module_names or _is_among(module, _MACHINERY)
    return Role.MACHINERY if is_machinery else Role.LIBRARY


def _is_among(module: str, packages: str) -> bool:
    return f"{module}.".startswith(tuple(f"{package}." for package in packages.split()))


def past_helpers(frame: FrameType) -> FrameType:
    while frame.f_back and role_of(frame) is Role.HELPER:
        frame = frame.f_back
    return frame


def site_of(frame: FrameType) -> str:
    """The same wherever the code is installed, and whether its file is run or imported."""
    if role_of(frame) is Role.USER:
        owner = PurePath(frame.f_globals.get("__file__") or "").stem
    else:
        owner = frame.f_globals["__name__"].partition(".")[0]
    return f"{owner}.{frame.f_code.co_name}".lstrip(".")


Origin = Enum("Origin", "GRAPH THREAD IMPORT SCRIPT ASIDE")


def origin_of(frame: FrameType) -> Origin:
    """The innermost thing that explains why this frame runs. THREAD if there is none."""
    origin = _origin_on_the_stack(frame)
    # A model's client may work in a coroutine of its own.
    if origin is Origin.THREAD and is_in_a_model_call.get()():
        return origin if any(role_of(one) is Role.USER for one in frames_from(frame)) else Origin.ASIDE
    return origin


def _origin_on_the_stack(frame: FrameType | None) -> Origin:
    while frame:
        module, function = str(frame.f_globals.get("__name__")), frame.f_code.co_name
        if module.startswith(_GRAPH):
            return Origin.GRAPH
        if module not in _is_aside:
            _is_aside[module] = _is_among(module, _ASIDE)
        if _is_aside[module]:
            return Origin.ASIDE
        if function == "<module>" and module == "__main__":
            is_a_script = str(frame.f_globals.get("__file__")).endswith(".py") and role_of(frame) is Role.USER
            return Origin.SCRIPT if is_a_script else Origin.THREAD
        if function == "<module>" and role_of(frame) is not Role.USER:
            return Origin.ASIDE
        if _runs_a_loop(frame):  # what runs the loop is no cause
            return Origin.THREAD
        if function == "<module>" or module == "loopscope.runtime.loader.factories":
            return Origin.IMPORT
        frame = frame.f_back
    return Origin.THREAD


def frames_from(frame: FrameType | None) -> Iterator[FrameType]:
    while frame:
        yield frame
        frame = frame.f_back


def is_only_machinery(frame: FrameType) -> bool:
    """Such as a client's own coroutine, which opens a connection for a request."""
    return all(role_of(one) in (Role.MACHINERY, Role.HELPER) for one in frames_from(frame))


def is_langgraphs_own(frame: FrameType) -> bool:
    """Of work that is handed to a thread. LangGraph does so for a sync node in a coroutine of its own."""
    for one in frames_from(frame):
        module = str(one.f_globals.get("__name__"))
        if module.startswith(_GRAPH) or _runs_a_loop(one):
            return True
        if not module.startswith(
            ("asyncio.base_events", "asyncio.events", "langchain_core.runnables.config")
        ):
            return False
    return False


def _runs_a_loop(frame: FrameType) -> bool:
    return frame.f_code.co_name == "_run_once" and frame.f_globals.get("__name__") == "asyncio.base_events"


def is_a_call_of_the_users(frame: FrameType) -> bool:
    """Of a model or a tool, and not one that Try it makes."""
    modules = (str(one.f_globals.get("__name__")) for one in frames_from(frame))
    return not is_a_trial.get() and any(module.startswith(_CALLS) for module in modules)
