"""Hides the secrets in what a runtime reports, as it leaves for the host. The keys are known only here."""

from dataclasses import replace
from typing import Any, TypeVar

from loopscope.privacy.policy import hide
from loopscope.records.attaching import GaveUp
from loopscope.records.events import Printed, StreamEnded, Timed
from loopscope.records.journal import Failure, ModelCall, TaskRecord, ToolCall

# The fields that quote the user's texts, and are only ever read. A graph is given none of them back.
_QUOTING: dict[type, tuple[str, ...]] = {
    Printed: ("text",),
    GaveUp: ("why",),
    Failure: ("message", "frames", "hint", "unsaved"),
    ModelCall: ("error",),
    ToolCall: ("error",),
    TaskRecord: ("changes", "interrupts"),
}
T = TypeVar("T", bound=Any)
_HOLDING = {Timed: "record", StreamEnded: "failure"}


def without_secrets(event: T) -> T:
    if field := _HOLDING.get(type(event)):
        hidden = without_secrets(inner := getattr(event, field))
        return event if hidden is inner else replace(event, **{field: hidden})
    quoting = {name: value for name in _QUOTING.get(type(event), ()) if (value := getattr(event, name))}
    return replace(event, **hide(quoting)) if quoting else event
