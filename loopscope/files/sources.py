"""Locates source code, and tells the user's files from those of libraries."""

import inspect
import sysconfig
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from loopscope.files.paths import EXAMPLES, PACKAGE

_LIBRARIES = (
    *(sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib")),
    str(PACKAGE),
    "<frozen",
)
# Sample tools, hooks and examples stand in for the user's code, although they are installed with us.
_STAND_INS = (str(PACKAGE / "runtime" / "parts"), str(EXAMPLES))


@dataclass(frozen=True)
class Source:
    name: str
    file: str
    line: int
    text: str
    summary: str


@cache
def is_library_file(file: str) -> bool:
    return (file.startswith(_LIBRARIES) or "site-packages" in file) and not file.startswith(_STAND_INS)


def short_path(file: str) -> str:
    path = Path(file)
    if "site-packages" in path.parts:
        return "/".join(path.parts[path.parts.index("site-packages") + 1 :])
    for base in (Path.cwd(), PACKAGE.parent):
        if path.is_relative_to(base):
            return path.relative_to(base).as_posix()
    return file


def source_of(function: Any) -> Source | None:
    try:
        function = inspect.unwrap(function)
        lines, line = inspect.getsourcelines(function)
        file = inspect.getfile(function)
    except (OSError, TypeError):
        return None
    summary = (inspect.getdoc(function) or "").split("\n\n")[0]
    return Source(function.__name__, short_path(file), line, inspect.cleandoc("\n" + "".join(lines)), summary)
