"""Runs a test's graph in this process, in a worker, and in workers on other releases of LangGraph."""

import itertools
import os
from dataclasses import replace
from pathlib import Path

import pytest
from support.stacks import STACKS

from loopscope import Debugger
from loopscope.compat.versions import is_at_least
from loopscope.drivers.interpreters import named_interpreter, own_interpreter
from loopscope.model.commands import LoadGraph
from loopscope.values.objects import built

WORKERS = ("worker", *os.environ.get("LOOPSCOPE_STACKS", "oldest newest").split())
RUNTIMES = ("in-process", *WORKERS)
_TESTS = str(Path(__file__).parents[1])

# What a case needs, by a part of its name. A case is left out where that is lacking.
_NEEDS_LANGCHAIN = ("create_agent", "middleware")
_NEEDS_RELEASE = {"error_handler": "1.2", "rewinding": "1.1"}
_NEEDS_PYTHON_3_11 = ("functional_api_async", "async_question")  # LangGraph's own limit


def can_run(runtime, test_name):
    if runtime not in STACKS:
        return True
    newer = [
        part for part, first in _NEEDS_RELEASE.items() if not is_at_least(STACKS[runtime].langgraph, first)
    ]
    newer += _NEEDS_PYTHON_3_11 if STACKS[runtime].python == "3.10" else ()
    return not any(part in test_name for part in (*_NEEDS_LANGCHAIN, *newer))


def seeded(here, elsewhere):
    """Runs a test with so many seeds in this process, and with other, fewer ones in each kind of worker."""
    seeds = itertools.count()
    counts = {"in-process": here, **dict.fromkeys(WORKERS, elsewhere)}
    cases = [(runtime, next(seeds)) for runtime, count in counts.items() for _ in range(count)]
    return pytest.mark.parametrize(("runtime", "seed"), cases)


def venv_of(stack):
    if not STACKS[stack].is_built:
        pytest.skip(f"the {stack} stack is not built: run `make stacks STACKS={stack}`")
    return STACKS[stack].folder


class WorkerDebugger(Debugger):
    """The public Debugger's moves, on a graph in a worker. Values are built again in the test's classes."""

    def __init__(self, graph, db):
        self._set_up(graph, db)

    def _move(self, command):
        stop = super()._move(command)
        return replace(stop, _load=lambda: built(stop.values))


def debugger_in(runtime, workers, build, *arguments, db=None, **options):
    """`build` is a function of a support module. It is called with the other arguments."""
    if runtime == "in-process":
        return Debugger(build(*arguments, **options), db)
    interpreter = own_interpreter() if runtime == "worker" else named_interpreter(str(venv_of(runtime)))
    driver = workers.driver("tests", interpreter, {"PATH": os.defpath}, Path.cwd(), fresh=False)
    config = {"configurable": {"call": [build.__module__, build.__name__, arguments, options]}}
    return WorkerDebugger(driver.load(LoadGraph("support.rebuilt:graph", "graph", _TESTS, config=config)), db)
