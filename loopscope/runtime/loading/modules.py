"""Lets several projects be loaded into the caller's own process, as far as one process can keep them apart.

This is for `loopscope.load` and `build`. A worker has one project, and is replaced when a file changes.
"""

import os
import sys
import warnings
from collections.abc import Sequence
from pathlib import Path
from types import ModuleType
from weakref import WeakKeyDictionary

from langgraph.pregel import Pregel

from loopscope.files.paths import EXAMPLES
from loopscope.files.sources import is_library_file, short_path, stamp
from loopscope.runtime.loading.sources import read_at

_added: set[str] = set()  # the entries of sys.path that are there for a project
_first: list[Path] = []  # the folders that were last put first
_set_aside: dict[Path, dict[str, ModuleType]] = {}  # by the file or folder of their top-level module
_folders: WeakKeyDictionary[Pregel, list[Path]] = WeakKeyDictionary()  # of each graph that is still in use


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
        for place in [place for place in _set_aside if is_ours(str(place))]:
            del _set_aside[place]


def put_first(folders: Sequence[Path]) -> list[Path]:
    """Put folders first on the import path. Gives the modules of the same names that made way."""
    _first[:] = folders
    entries = list(dict.fromkeys(map(str, folders)))
    offered = {path.name.removesuffix(".py"): path for folder in folders[::-1] for path in folder.glob("*")}
    # A package with no __init__.py loses to a module of its name anywhere on the path.
    hiding = [
        f"{top}{end}" for top, path in offered.items() if path.is_dir() for end in (".py", "/__init__.py")
    ]
    dropped = {
        entry for entry in _added.intersection(sys.path) if any(Path(entry, one).is_file() for one in hiding)
    }
    _added.update(set(entries) - set(sys.path))
    sys.path[:] = [*entries, *(entry for entry in sys.path if entry not in (*entries, *dropped))]
    displaced = []
    for top, path in offered.items():
        if top in sys.modules and not is_library(top) and (place := _place_of(top)).parent != path.parent:
            names = [name for name in list(sys.modules) if name.split(".")[0] == top]
            _set_aside[place] = {name: sys.modules.pop(name) for name in names}
            displaced.append(place)
        if top not in sys.modules:
            sys.modules.update(_set_aside.pop(path, {}))
    return displaced


def warn_if_in_use(displaced: Sequence[Path]) -> None:
    in_use = {folder for folders in _folders.values() for folder in folders}
    if shared := [short_path(str(place)) for place in displaced if place.parent in in_use]:
        warnings.warn(
            "One process cannot keep two projects apart that have modules of the same name. "
            f"{', '.join(shared)}, of a graph that was loaded earlier, had to make way. A Debugger brings "
            "its own graph's modules back for each move. If you invoke the graphs, or run them at the same "
            "time, give each its own process.",
            RuntimeWarning,
            stacklevel=2,
        )


def note_loaded(graph: Pregel) -> None:
    """The graph has just been imported."""
    _folders[graph] = list(_first)


def take_turn(graph: Pregel) -> None:
    """The graph's code is about to run, and may import a module, or look a class up by name."""
    if (folders := _folders.get(graph)) and folders != _first:
        put_first(folders)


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
