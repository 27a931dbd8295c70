"""Keeps a builder's versions in a file, with a line for each edit, Undo and Redo.

A line holds the whole design that its move led to. So any number of tabs and servers can add to one file.
"""

import json
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, ValidationError

from loopscope.builder.draft import Aside
from loopscope.builder.versions import MOST_UNDONE, Move, Version, Versions
from loopscope.files.data import make_designs_folder
from loopscope.files.private import create_private_file, write_private_file
from loopscope.model.errors import LoopscopeError


class _Line(BaseModel):
    format: Literal[1] = 1
    move: Move
    folder: str
    aside: Aside
    design: dict[str, Any]


def read_versions(file: Path, blank: Version) -> Versions:
    """A line that a kill or a full disk has cut short is passed over."""
    versions = Versions(blank)
    with _keeping(file):
        lines = file.read_bytes().splitlines() if file.exists() else []
        for text in lines:
            with suppress(ValidationError):
                line = _Line.model_validate_json(text)
                versions.move_to(Version(json.dumps(line.design), line.folder, line.aside), line.move)
        if len(lines) > 3 * MOST_UNDONE:
            write_private_file(file, b"".join(_line(*move) for move in _moves_that_give(versions)))
    return versions


def keep_move(file: Path, version: Version, move: Move) -> None:
    with _keeping(file):
        make_designs_folder()
        create_private_file(file)
        with file.open("ab", buffering=0) as lines:
            lines.write(_line(version, move))


def _moves_that_give(versions: Versions) -> Iterator[tuple[Version, Move]]:
    undone = [versions.current, *reversed(versions.future)]
    yield from ((version, "edit") for version in (*versions.past, *undone))
    yield from ((version, "undo") for version in reversed(undone[:-1]))


def _line(version: Version, move: Move) -> bytes:
    """It starts with the line break, so that it never joins one that was cut short."""
    line = _Line(move=move, folder=version.folder, aside=version.aside, design=json.loads(version.text))
    return b"\n" + json.dumps(line.model_dump()).encode()


@contextmanager
def _keeping(file: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise LoopscopeError(
            f"The builder cannot keep its design in {file}: {error.strerror}. "
            "Until that is fixed, download a design that you want to keep."
        ) from None
