"""Describes the exception that ended a stream."""

import traceback
from types import FrameType
from typing import Any

from loopscope.files.paths import PACKAGE
from loopscope.files.sources import is_library_file, short_path
from loopscope.records.errors import summary_of, text_of
from loopscope.records.journal import Failure
from loopscope.records.shape import GraphShape
from loopscope.runtime.recording.describing import describe_variables
from loopscope.runtime.recording.hints import hint_for
from loopscope.values.redaction import redact

_OUR_FRAMES = tuple(
    str(PACKAGE / name)
    for name in (
        "runtime/stepping",
        "runtime/recording",
        "runtime/replaying",
        "compat/loops.py",
        "compat/calls.py",
    )
)
_MOST_FRAMES = 100
_LONGEST_MESSAGE = 20_000


def describe(error: BaseException, shape: GraphShape, *, stepped: bool = True) -> Failure:
    """The host adds the checkpoint, and knows the failed nodes better where their errors were stored."""
    live = [frame for frame, _ in traceback.walk_tb(error.__traceback__)][-_MOST_FRAMES:]
    listed = traceback.extract_tb(error.__traceback__, -_MOST_FRAMES)
    frames = [_frame(*pair) for pair in zip(listed, live) if not pair[0].filename.startswith(_OUR_FRAMES)]
    message, cause = text_of(error), error.__cause__
    if cause is not None and text_of(cause) not in message:
        message += f"\nCaused by {summary_of(cause)}"
    return Failure(
        "",
        type(error).__name__,
        redact(message[:_LONGEST_MESSAGE]),
        _noted_nodes(error),
        frames,
        hint_for(error, shape, stepped=stepped),
    )


def _frame(summary: traceback.FrameSummary, live: FrameType) -> dict[str, Any]:
    is_the_users = not is_library_file(summary.filename)
    return {
        "file": short_path(summary.filename),
        "line": summary.lineno,
        "function": summary.name,
        "code": redact(summary.line or ""),
        "user": is_the_users,
        **({"locals": describe_variables(live.f_locals)} if is_the_users else {}),
    }


def _noted_nodes(error: BaseException) -> list[str]:
    notes = [note for note in getattr(error, "__notes__", ()) if "task with name '" in note]
    return [note.split("'")[1] for note in notes[-1:]]
