"""Whatever gives a stream's calls their outcomes, in place of the real models, tools and services."""

from abc import ABC, abstractmethod
from typing import Any

from loopscope.model.outcomes import (
    AskOutcome,
    AskReadings,
    MadeUp,
    MayReach,
    Outcome,
    ServedReadings,
    Serving,
)
from loopscope.model.spans import Servable


class Server(ABC):
    """Its methods are called from any thread."""

    offline = False  # it is asked before anything real is used
    cache = ""  # the name of a node cache that stands in for the graph's own, if one is to

    def answer(self, request: Serving) -> Any:
        match request:
            case AskOutcome(call):
                return self.outcome(call)
            case AskReadings(place, first):
                return self.readings("/".join(place), first)
            case MadeUp(id):
                return self.note_an_id(id)
            case MayReach():
                return self.may_reach(request)

    @abstractmethod
    def outcome(self, call: Servable) -> Outcome:
        """The call has begun, and the run has its values."""

    @abstractmethod
    def readings(self, place: str, first: str) -> ServedReadings | None: ...

    @abstractmethod
    def note_an_id(self, id: str) -> None: ...

    @abstractmethod
    def may_reach(self, request: MayReach) -> bool: ...
