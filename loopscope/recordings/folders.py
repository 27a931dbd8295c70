"""Finds the recordings among files and in folders."""

import os
from collections.abc import Callable, Iterable
from pathlib import Path

from loopscope.files.reader import MAX_BYTES, MAX_MEGABYTES
from loopscope.model.errors import LoopscopeError
from loopscope.recordings import reader, writer


def recordings_at(paths: Iterable[Path], say: Callable[[str], None]) -> list[Path]:
    files = []
    for path in paths:
        inside = [one for one in _json_files(path) if _is_to_be_tried(one, say)] if path.is_dir() else [path]
        if not inside:
            raise LoopscopeError(f"{path} holds no recording. Make one with `loopscope run --record`.")
        files += inside
    return files


def _json_files(folder: Path) -> list[Path]:
    """With each broken link, and each folder that cannot be listed, so that they are reported."""
    found: list[Path] = []
    for parent, folders, names in os.walk(folder, onerror=lambda error: found.append(Path(error.filename))):
        folders[:] = [name for name in folders if not name.startswith(".")]
        files = (Path(parent, name) for name in names if name.endswith(".json") and not name.startswith("."))
        found.extend(file for file in files if os.path.isfile(file) or not os.path.exists(file))  # noqa: PTH110, PTH113 - Path's raise
    return sorted(found)


def _is_to_be_tried(file: Path, say: Callable[[str], None]) -> bool:
    if reader.may_be_one(file):
        return True
    if file.stat().st_size > MAX_BYTES:
        say(f'{file} is passed over: it has more than {MAX_MEGABYTES} MB, and no "kind": "{writer.KIND}".')
    return False
