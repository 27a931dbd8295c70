"""Keeps `sys.modules` true to the user's files, as they are edited and as projects take turns."""

import importlib
import linecache
import os
import sys
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from pathlib import Path
from types import ModuleType

from loopscope.files.paths import EXAMPLES
from loopscope.files.sources import is_library_file

_importing = threading.RLock()
_added: set[str] = set()  # the entries of sys.path that are there for a project
_read_at: dict[str, int] = {}  # for each imported file, its modification time when it was read


def stamp(file: str) -> int:
    try:
        return Path(file).stat().st_mtime_ns
    except OSError:
        return 0


def stamps(folders: Sequence[Path]) -> dict[str, int]:
    """The imported source files of a project, each with the time of the version that is loaded."""
    files = [file for file in _project_modules(folders).values() if file.endswith(".py")]
    for file in files:
        if file not in _read_at:
            _read_at[file] = stamp(file)
            # With no time in its entry, tracebacks quote the code that is loaded even after an edit.
            linecache.checkcache(file)
            lines = linecache.getlines(file)
            linecache.cache[file] = (len(lines), None, lines, file)
    return {file: _read_at[file] for file in files}


@contextmanager
def importing_current(folders: Sequence[Path]) -> Iterator[None]:
    with _importing:
        importlib.invalidate_caches()
        edited = any(stamp(file) != loaded for file, loaded in stamps(folders).items())
        with importing_afresh(folders) if edited else nullcontext():
            yield
            stamps(folders)


@contextmanager
def importing_afresh(folders: Sequence[Path]) -> Iterator[None]:
    """Forget a project's modules so that they are read again. If that fails, the old ones come back."""
    with _importing:
        old_stamps = stamps(folders)
        old_lines = {file: linecache.cache[file] for file in old_stamps if file in linecache.cache}
        old = {name: _forget(name) for name in _project_modules(folders)}
        linecache.checkcache()
        try:
            yield
        except BaseException:
            for name in _project_modules(folders):
                _forget(name)
            sys.modules.update(old)
            _read_at.update(old_stamps)
            linecache.cache.update(old_lines)
            raise


def put_first(folders: Sequence[Path]) -> None:
    """Put folders first on the import path, and forget another project's modules of the same names."""
    entries = list(dict.fromkeys(map(str, folders)))
    offered = {path.name.removesuffix(".py"): path for folder in folders[::-1] for path in folder.iterdir()}
    # A package with no __init__.py loses to a module of its name anywhere on the path.
    rivals = [
        f"{top}{end}" for top, path in offered.items() if path.is_dir() for end in (".py", "/__init__.py")
    ]
    dropped = {
        entry
        for entry in _added.intersection(sys.path)
        if any(Path(entry, rival).is_file() for rival in rivals)
    }
    _added.update(set(entries) - set(sys.path))
    sys.path[:] = [*entries, *(entry for entry in sys.path if entry not in (*entries, *dropped))]
    for top in set(offered) & set(sys.modules):
        home = Path(_home_of(sys.modules[top]) or "")
        if (
            not is_library(top)
            and not home.is_relative_to(offered[top])
            and home.parent != offered[top].parent
        ):
            for name in [name for name in list(sys.modules) if name.split(".")[0] == top]:
                _forget(name)


def is_library(top: str) -> bool:
    """Whether a top-level name is taken by something that must stay imported."""
    home = _home_of(sys.modules.get(top))
    return top in (*sys.stdlib_module_names, "__main__", "loopscope") or bool(home and is_library_file(home))


def _forget(name: str) -> ModuleType:
    module = sys.modules.pop(name)
    file = _home_of(module) or ""
    linecache.cache.pop(file, None)
    # Bytecode is matched by whole seconds and size, which a quick edit can leave unchanged.
    if _read_at.pop(file, None) != stamp(file) and (cached := vars(module).get("__cached__")):
        Path(cached).unlink(missing_ok=True)
    return module


def _project_modules(folders: Sequence[Path]) -> dict[str, str]:
    prefixes = tuple(str(folder).rstrip(os.sep) + os.sep for folder in folders)
    homes = {name: _home_of(module) for name, module in list(sys.modules.items())} if folders else {}
    return {
        name: home
        for name, home in homes.items()
        if home
        and home.startswith(prefixes)
        and not is_library_file(home)
        and name.split(".")[0] not in ("loopscope", "__main__")
        and (EXAMPLES in folders or not home.startswith(str(EXAMPLES)))
    }


def _home_of(module: ModuleType | None) -> str | None:
    known = getattr(module, "__dict__", {})
    folders = getattr(known.get("__path__"), "_path", known.get("__path__")) or ()
    home = known.get("__file__") or (folders[0] if isinstance(folders, list) and folders else None)
    return home if isinstance(home, str) else None
