"""Loopscope: build a LangGraph agent loop, and debug it or any other graph one step at a time.

The names in `__all__` are the public API. Everything in a submodule is private.
"""

from loopscope.debugger.api import Debugger
from loopscope.debugger.stop import Stop
from loopscope.errors import LoopscopeError
from loopscope.findings.finding import Finding
from loopscope.loops.building import build
from loopscope.loops.spec import LoopSpec
from loopscope.targets.target import load

__all__ = ["Debugger", "Finding", "LoopSpec", "LoopscopeError", "Stop", "build", "load"]
