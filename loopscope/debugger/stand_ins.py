"""Keeps a live run from going on with a stand-in where it once had a secret.

The copy of a program's run may have one, and so may the check of a recording.
"""

import json
from collections.abc import Iterator, Mapping
from typing import Any

from loopscope.history.history import History
from loopscope.model.channels import ERROR, INTERRUPT, UNKNOWN_INPUT
from loopscope.model.errors import LoopscopeError
from loopscope.model.steps import Step
from loopscope.model.storage import ReadCheckpoint
from loopscope.privacy.marks import STAND_IN
from loopscope.stores.own.runs import RunInfo
from loopscope.values.plain import plain

_NEVER_GIVEN = "a secret that was not stored, and no node is given its stand-in as if that were real"


def check_all_is_real(history: History, step: Step | None, info: RunInfo, given: Any) -> None:
    """Before a stream opens at a step. `given` is its input or its answers."""
    for what, value, fix in (
        ("The input", given, "Type the real value in its place."),
        (
            "The config or context",
            [info.config, info.context],
            "Fill it in, and choose Use in this run.",
        ),
    ):
        if _has_one(value):
            raise LoopscopeError(f"{what} lacks {_NEVER_GIVEN}. {fix}")
    if step and (lost := [send.node for send in history.snapshot(step).sends if _is_unknown(send.arg)]):
        raise LoopscopeError(
            f"Nothing was run. The server did not give what was sent to {lost[0]}, so this copy lacks its "
            "input. Go back one step and rerun from there, which sends it anew."
        )
    if places := list(dict.fromkeys(_places(history, step) if step else ())):
        raise LoopscopeError(
            f"Nothing was run. At this step, {' and '.join(places)} {'lack' if places[1:] else 'lacks'} "
            f"{_NEVER_GIVEN}. Edit the state to put the real value in, and go on from that edit."
        )


def _places(history: History, step: Step) -> Iterator[str]:
    state, inside = history.snapshot(step), "".join(f" of {node}" for node in reversed(step.path))
    values: Mapping[str, Any] = state.values
    yield from (f"the key {key}{inside}" for key, value in values.items() if _has_one(value))
    yield from (f"the input of {send.node}" for send in state.sends if _has_one(send.arg))
    if not history.led_to(step):  # what has run from here so far is kept, and is gone on from
        stored = history.store.serve(ReadCheckpoint(history.address(step)))
        for write in stored.writes if stored else ():
            if write.channel not in (ERROR, INTERRUPT) and STAND_IN.encode() in write.value.data:
                yield f"a finished task's write to {write.channel}"
        for child in history.child_heads(step):
            yield from _places(history, child)


def _is_unknown(sent: Any) -> bool:
    return isinstance(sent, str) and sent == UNKNOWN_INPUT


def _has_one(value: Any) -> bool:
    return STAND_IN in json.dumps(plain(value))
