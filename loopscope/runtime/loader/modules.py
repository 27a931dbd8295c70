"""Keeps `sys.modules` right as `loopscope.load` and `build` import projects into the caller's process.

A worker has one project, and is replaced when a file changes.
"""

import os
import sys
from collections.abc import Sequence
from pathlib import Path
from types import ModuleType

from loopscope.files.paths import EXAMPLES
from loopscope.files.sources import is_library_file, short_path, stamp
from loopscope.model.errors import LoopscopeError
from loopscope.runtime.loader.sources import read_at

_NEVER_IMPORTED = ("conftest", "setup", "test", "tests")  # by a graph, though many projects have them


def forget_if_edited(folders: Sequence[Path]) -> None:
    """If a file under these folders has changed since it was imported, all of them are imported anew."""
    prefixes = tuple(str(folder).rstrip(os.sep) + os.sep for folder in folders)

    def is_ours(file: str | None) -> bool:
        is_an_example = EXAMPLES not in folders and str(file).startswith(str(EXAMPLES))
        return bool(file and file.startswith(prefixes) and not is_library_file(file) and not is_an_example)

    files = [file for file in list(read_at) if is_ours(file)]
    if any(stamp(file) != read_at[file] for file in files):
        for file in files:
            del read_at[file]
        for name, module in list(sys.modules.items()):
            if is_ours(_home_of(module)) and name.split(".")[0] not in ("loopscope", "__main__"):
                del sys.modules[name]


def put_first(folders: Sequence[Path]) -> None:
    """On the import path, unless Python would give their code another project's modules."""
    offered = {path.name.removesuffix(".py"): path for folder in folders[::-1] for path in folder.glob("*")}
    for top, path in offered.items():
        if top in _NEVER_IMPORTED or top not in sys.modules or is_library(top) or not _has_code(path):
            continue
        if (place := _place_of(top)).parent.resolve() != path.parent.resolve():
            raise LoopscopeError(
                f"{short_path(str(path))} cannot be imported, because this process has imported "
                f"{short_path(str(place))} as {top!r}. Load each project in a process of its own, or rename "
                "one of the two."
            )
    entries = list(dict.fromkeys(map(str, folders)))
    sys.path[:] = [*entries, *(entry for entry in sys.path if entry not in entries)]


def _has_code(path: Path) -> bool:
    return path.suffix == ".py" or (path.is_dir() and any(path.glob("*.py")))


def _place_of(top: str) -> Path:
    home = Path(_home_of(sys.modules[top]) or "")
    return home.parent if home.name == "__init__.py" else home


def is_library(top: str) -> bool:
    """Whether a top-level name is taken by something that must stay imported."""
    home = _home_of(sys.modules.get(top))
    return top in (*sys.stdlib_module_names, "__main__", "loopscope") or bool(home and is_library_file(home))


def _home_of(module: ModuleType | None) -> str | None:
    known = getattr(module, "__dict__", {})
    folders = getattr(known.get("__path__"), "_path", known.get("__path__")) or ()
    home = known.get("__file__") or (folders[0] if isinstance(folders, list) and folders else None)
    return home if isinstance(home, str) else None
