"""Notes which version of each of the project's other files a worker has read, such as a prompt."""

import os
import sys
from pathlib import Path
from typing import Any

from loopscope.files.sources import is_library_file, stamp
from loopscope.model.events import SourceRead, SourceWritten
from loopscope.runtime.loader import sources

_WRITING = os.O_WRONLY | os.O_RDWR
_PATHS_CHANGED = {"os.rename": slice(2), "os.remove": slice(1), "os.truncate": slice(1)}
_EVENTS = frozenset({"open", *_PATHS_CHANGED})
_NOT_THE_PROJECTS = frozenset({"__pycache__", ".git"})
_THE_SYSTEMS = frozenset(
    Path("/", name) for name in ("dev", "etc", "lib", "opt", "proc", "run", "sys", "tmp", "usr", "var")
)
_read: set[str] = set()
_written: set[str] = set()


def watch() -> None:
    """Python's audit events tell of every way to open a file, without changing what `open` is."""
    sources.note_project([Path.cwd()])
    sys.addaudithook(_hear)


def _hear(event: str, arguments: tuple[Any, ...]) -> None:
    if event not in _EVENTS:  # most are of something else, and there are many
        return
    try:
        if event == "open":
            _note(arguments[0], is_written=bool(arguments[2] & _WRITING))
        else:
            for path in arguments[_PATHS_CHANGED[event]]:
                _note(path, is_written=True)
    except (OSError, ValueError, TypeError):  # the call itself is to say what is wrong with it
        pass


def _note(path: Any, *, is_written: bool) -> None:
    """A file that the worker writes is the graph's own data, and a change to it needs no reload."""
    if isinstance(path, int):
        return
    file = os.path.abspath(os.fsdecode(path))  # noqa: PTH100 - resolve() would follow a link that may be repointed
    if file in _written or (file in _read and not is_written) or not _is_the_projects(file):
        return
    (_written if is_written else _read).add(file)
    if not is_written:
        sources.tell(SourceRead(file, stamp(file)))
    elif file in _read:
        sources.tell(SourceWritten(file))


def _is_the_projects(file: str) -> bool:
    """Modules are left to `sources`, which also knows those outside the project."""
    path = Path(file)
    if not _is_inside(path) or file in sources.read_at or not _NOT_THE_PROJECTS.isdisjoint(path.parts):
        return False
    return not is_library_file(file) and (path.is_file() or not path.exists())


def _is_inside(path: Path) -> bool:
    """A project may be in the home folder or the root, beside the caches of every library."""
    home = Path(os.path.expanduser("~"))  # noqa: PTH111 - Path.home() raises where there is none
    for folder in path.parents:
        if str(folder) in sources.project_folders:
            return True
        holds_caches = folder.name.startswith(".") or folder.name in ("Library", "AppData")
        if folder in _THE_SYSTEMS or (holds_caches and folder.parent == home):
            return False
    return False
