"""Tells the user's files from those of libraries."""

import sysconfig
from functools import cache
from pathlib import Path

from loopscope.files.event_loops import is_on_a_loop
from loopscope.files.paths import EXAMPLES, PACKAGE

_LIBRARIES = (
    *(sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib")),
    str(PACKAGE),
    "<frozen",
)
# Sample tools, hooks and examples stand in for the user's code, although they are installed with us.
_STAND_INS = (str(PACKAGE / "runtime" / "parts"), str(EXAMPLES))
_working_folder = PACKAGE.parent


@cache
def is_library_file(file: str) -> bool:
    is_installed = file.startswith(_LIBRARIES) or "site-packages" in file or "dist-packages" in file
    return is_installed and not file.startswith(_STAND_INS)


def working_folder() -> Path:
    """On an event loop, as it was last seen: `langgraph dev` refuses to let one ask."""
    global _working_folder
    if not is_on_a_loop():
        _working_folder = Path.cwd()
    return _working_folder


def short_path(file: str) -> str:
    path = Path(file)
    if "site-packages" in path.parts:
        return "/".join(path.parts[path.parts.index("site-packages") + 1 :])
    for base in (working_folder(), PACKAGE.parent):
        if path.is_relative_to(base):
            return path.relative_to(base).as_posix()
    return file


def stamp(file: str) -> int:
    """A file's modification time, or 0 if it is missing."""
    try:
        return Path(file).stat().st_mtime_ns
    except OSError:
        return 0
