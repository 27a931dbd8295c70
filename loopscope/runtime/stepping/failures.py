"""Describes the exception that ended a stream."""

import traceback
from pathlib import Path

from loopscope.files.sources import is_library_file, short_path
from loopscope.records.errors import summary_of, text_of
from loopscope.records.journal import Failure
from loopscope.records.shape import GraphShape
from loopscope.runtime.stepping.hints import hint_for
from loopscope.values.redaction import redact

_OUR_FRAMES = str(Path(__file__).parent)
_MOST_FRAMES = 100
_LONGEST_MESSAGE = 20_000


def describe(error: BaseException, shape: GraphShape) -> Failure:
    """The host adds the checkpoint, and knows the failed nodes better where their errors were stored."""
    frames = [
        {
            "file": short_path(frame.filename),
            "line": frame.lineno,
            "function": frame.name,
            "code": redact(frame.line or ""),
            "user": not is_library_file(frame.filename),
        }
        for frame in traceback.extract_tb(error.__traceback__)[-_MOST_FRAMES:]
        if not frame.filename.startswith(_OUR_FRAMES)
    ]
    message, cause = text_of(error), error.__cause__
    if cause is not None and text_of(cause) not in message:
        message += f"\nCaused by {summary_of(cause)}"
    return Failure(
        "",
        type(error).__name__,
        redact(message[:_LONGEST_MESSAGE]),
        _noted_nodes(error),
        frames,
        hint_for(error, shape),
    )


def _noted_nodes(error: BaseException) -> list[str]:
    notes = [note for note in getattr(error, "__notes__", ()) if "task with name '" in note]
    return [note.split("'")[1] for note in notes[-1:]]
