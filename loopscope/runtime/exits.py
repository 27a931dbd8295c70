"""Hides the secrets in what a runtime reports, as it leaves for the host. The keys are known only here."""

from dataclasses import replace
from typing import Any, TypeVar

from loopscope.model.events import Printed, StreamEnded
from loopscope.model.journal import Failure
from loopscope.model.program_messages import GaveUp
from loopscope.model.readings import Readings, Surroundings
from loopscope.model.spans import ModelSpan, NodeSpan, OutsideSpan, Span, ToolSpan
from loopscope.privacy.policy import hide

# The fields that quote the user's texts, and are only ever read. A graph is given none of them back.
_QUOTING: dict[type, tuple[str, ...]] = {
    Printed: ("text",),
    GaveUp: ("why",),
    Failure: ("message", "frames", "hint", "unsaved"),
    Span: ("error", "note"),
    ModelSpan: ("error",),
    ToolSpan: ("error",),
    OutsideSpan: ("name", "error"),
    Readings: ("unrecorded",),
    Surroundings: ("unrecorded",),
    NodeSpan: ("error", "changes", "interrupts"),
}
T = TypeVar("T", bound=Any)


def without_secrets(event: T) -> T:
    if type(event) is StreamEnded and event.failure:
        return replace(event, failure=without_secrets(event.failure))
    quoting = {name: value for name in _QUOTING.get(type(event), ()) if (value := getattr(event, name))}
    return replace(event, **hide(quoting)) if quoting else event
