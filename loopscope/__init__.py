"""Loopscope: build a LangGraph agent loop, and debug it or any other graph one step at a time.

The names in `__all__` are the public API. Everything in a submodule is private.
"""

from loopscope.analysis.finding import Finding
from loopscope.debugger.api import Debugger
from loopscope.debugger.stop import Stop
from loopscope.designs.building import build
from loopscope.designs.spec import LoopSpec
from loopscope.records.errors import LoopscopeError
from loopscope.targets.target import load

__all__ = ["Debugger", "Finding", "LoopSpec", "LoopscopeError", "Stop", "build", "load"]
