"""Describes the exception that ended a stream."""

import traceback
from collections.abc import Iterator
from itertools import islice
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
from loopscope.values.source_keys import without_source_keys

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
    nested = list(islice(_down_to_its_first_member(error), _MOST_FRAMES))
    places = [place for one in nested for place in _places(one)][-_MOST_FRAMES:]
    frames = [_frame(*place) for place in places if not place[0].filename.startswith(_OUR_FRAMES)]
    message, cause = text_of(error), error.__cause__
    hint = hint_for(nested[-1], shape, stepped=stepped)
    if nested[-1] is not error:
        member = redact(summary_of(nested[-1])[:_LONGEST_MESSAGE])
        hint = f"The frames lead to the first error of this group, {member}. {hint}".rstrip()
    if cause is not None and text_of(cause) not in message:
        message += f"\nCaused by {summary_of(cause)}"
    return Failure(
        "",
        type(error).__name__,
        redact(message[:_LONGEST_MESSAGE]),
        _noted_nodes(error),
        frames,
        hint,
    )


def _down_to_its_first_member(error: BaseException) -> Iterator[BaseException]:
    """A group's own traceback ends where its tasks were awaited, and not where one of them raised."""
    yield error
    # By name, because Python 3.10 has the class only from a backport.
    while any(kind.__name__ == "BaseExceptionGroup" for kind in type(error).__mro__):
        error = error.exceptions[0]  # type: ignore[attr-defined]
        yield error


def _places(error: BaseException) -> Iterator[tuple[traceback.FrameSummary, FrameType]]:
    live = [frame for frame, _ in traceback.walk_tb(error.__traceback__)][-_MOST_FRAMES:]
    return zip(traceback.extract_tb(error.__traceback__, -_MOST_FRAMES), live)


def _frame(summary: traceback.FrameSummary, live: FrameType) -> dict[str, Any]:
    is_the_users = not is_library_file(summary.filename)
    return {
        "file": short_path(summary.filename),
        "line": summary.lineno,
        "function": summary.name,
        "code": without_source_keys(summary.line or ""),
        "user": is_the_users,
        **({"locals": describe_variables(live.f_locals)} if is_the_users else {}),
    }


def _noted_nodes(error: BaseException) -> list[str]:
    notes = [note for note in getattr(error, "__notes__", ()) if "task with name '" in note]
    return [note.split("'")[1] for note in notes[-1:]]
