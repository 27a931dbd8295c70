"""Describes the exception that ended a stream."""

import linecache
import traceback
from collections.abc import Iterator
from itertools import islice
from types import FrameType
from typing import Any

from loopscope.files.paths import PACKAGE
from loopscope.files.sources import is_library_file, short_path
from loopscope.model.errors import summary_of, text_of
from loopscope.model.journal import Failure
from loopscope.model.shape import GraphShape
from loopscope.runtime.instruments.descriptions import describe_variables
from loopscope.runtime.instruments.hints import hint_for
from loopscope.values.source_keys import without_source_keys

_OUR_FRAMES = tuple(
    str(PACKAGE / name)
    for name in (
        "runtime/stream",
        "runtime/instruments",
        "runtime/replay",
        "compat/loops.py",
        "compat/calls.py",
        "compat/tools.py",
    )
)
_MOST_FRAMES = 100
_LONGEST_MESSAGE = 20_000


class NotedError:
    """Holds what may change once the error goes on its way: its frames, and their variables."""

    def __init__(self, error: BaseException) -> None:
        """This reads no file, so it may be done on an event loop."""
        self._error = error
        self._nested = list(islice(_down_to_its_first_member(error), _MOST_FRAMES))
        places = [place for one in self._nested for place in traceback.walk_tb(one.__traceback__)]
        self._frames = [
            _frame(live, line)
            for live, line in places[-_MOST_FRAMES:]
            if not live.f_code.co_filename.startswith(_OUR_FRAMES)
        ]

    def failure(self, shape: GraphShape, *, stepped: bool = True) -> Failure:
        """The host adds the checkpoint, and knows the failed nodes better where their errors were stored."""
        error, innermost = self._error, self._nested[-1]
        message, cause = text_of(error), error.__cause__
        hint = hint_for(innermost, shape, stepped=stepped)
        if innermost is not error:
            member = _cut(summary_of(innermost))
            hint = f"The frames lead to the first error of this group, {member}. {hint}".rstrip()
        if cause is not None and text_of(cause) not in message:
            message += f"\nCaused by {summary_of(cause)}"
        frames = list(map(_with_its_code, self._frames))
        return Failure("", type(error).__name__, _cut(message), _noted_nodes(error), frames, hint)


def _cut(text: str) -> str:
    return text if len(text) <= _LONGEST_MESSAGE else f"{text[:_LONGEST_MESSAGE]}…"


def _down_to_its_first_member(error: BaseException) -> Iterator[BaseException]:
    """A group's own traceback ends where its tasks were awaited, and not where one of them raised."""
    yield error
    # By name, because Python 3.10 has the class only from a backport.
    while any(kind.__name__ == "BaseExceptionGroup" for kind in type(error).__mro__):
        error = error.exceptions[0]  # type: ignore[attr-defined]
        yield error


def frames_of_running_code(places: list[tuple[FrameType, int]]) -> list[dict[str, Any]]:
    """Without their variables, which the code may be changing."""
    theirs = [place for place in places if not place[0].f_code.co_filename.startswith(str(PACKAGE))]
    return [_with_its_code(_frame(live, line, with_locals=False)) for live, line in theirs[-_MOST_FRAMES:]]


def _frame(live: FrameType, line: int, *, with_locals: bool = True) -> dict[str, Any]:
    file = live.f_code.co_filename
    is_the_users = not is_library_file(file)
    linecache.lazycache(file, live.f_globals)  # for a module in a zip
    return {
        "file": file,
        "line": line,
        "function": live.f_code.co_name,
        "code": "",
        "user": is_the_users,
        **({"locals": describe_variables(live.f_locals)} if is_the_users and with_locals else {}),
    }


def _with_its_code(frame: dict[str, Any]) -> dict[str, Any]:
    linecache.checkcache(frame["file"])
    code = linecache.getline(frame["file"], frame["line"] or 0).strip()
    return frame | {"file": short_path(frame["file"]), "code": without_source_keys(code)}


def _noted_nodes(error: BaseException) -> list[str]:
    notes = [note for note in getattr(error, "__notes__", ()) if "task with name '" in note]
    return [note.split("'")[1] for note in notes[-1:]]
