"""The envelopes around commands, events and store requests.

A `line` ties what a worker says to the command or stream that it is about. Line 0 is the worker as a whole.
"""

from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Ask:
    number: int
    line: int
    body: Any


@dataclass(frozen=True)
class Tell:
    line: int
    body: Any


@dataclass(frozen=True)
class Reply:
    number: int
    value: Any


@dataclass(frozen=True)
class Refusal:
    number: int
    kind: str  # the name of one of Loopscope's errors, or else empty
    text: str
    option: str = ""
    frames: str = ""  # the traceback, if it is not one of Loopscope's errors
