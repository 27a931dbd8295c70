"""Notes which version of each of the user's files is imported, whenever that happens."""

import linecache
import os
import sys
from collections.abc import Callable, Iterable
from contextlib import suppress
from importlib import machinery
from importlib.util import cache_from_source
from pathlib import Path
from types import CodeType

from loopscope.files.sources import is_library_file, stamp
from loopscope.model.events import SourceRead, SourceWritten

read_at: dict[str, int] = {}  # for each imported file, its modification time when it was read
listeners: list[Callable[[SourceRead | SourceWritten], None]] = []
project_folders: set[str] = set()  # where the user's code is, and so where its prompts and settings may be
_watched: set[str] = set()


class NotingLoader(machinery.SourceFileLoader):
    def get_code(self, fullname: str) -> CodeType | None:
        file = self.path
        read_at[file] = stamp(file)
        note_project([Path(file).parent])
        tell(SourceRead(file, read_at[file]))
        # Bytecode is matched by whole seconds and size, which a quick edit can leave unchanged.
        if 0 < stamp(cached := cache_from_source(file)) <= read_at[file]:
            with suppress(OSError):
                Path(cached).unlink()
        # With no time in its entry, tracebacks quote the code that is loaded even after an edit.
        linecache.cache.pop(file, None)
        lines = linecache.getlines(file)
        linecache.cache[file] = (len(lines), None, lines, file)
        return super().get_code(fullname)


def note_project(folders: Iterable[Path]) -> None:
    project_folders.update(map(str, folders))


def tell(event: SourceRead | SourceWritten) -> None:
    for listener in listeners:
        listener(event)


def watch(folders: Iterable[str]) -> None:
    """Files under these folders, except those of libraries. An empty name stands for every folder."""
    if not _watched:
        sys.path_hooks.insert(0, _finder_for)
    _watched.update(folder and os.path.join(folder, "") for folder in folders)  # noqa: PTH118 - adds the slash
    for entry in list(sys.path_importer_cache):
        if _is_watched(entry):
            sys.path_importer_cache.pop(entry, None)


def _is_watched(entry: str) -> bool:
    return (str(entry) + os.sep).startswith(tuple(_watched)) and not is_library_file(str(entry))


def _finder_for(entry: str) -> machinery.FileFinder:
    if not (_is_watched(entry) and Path(entry).is_dir()):
        raise ImportError("This entry is for Python's own finders.")
    return machinery.FileFinder(
        entry,
        (machinery.ExtensionFileLoader, machinery.EXTENSION_SUFFIXES),
        (NotingLoader, machinery.SOURCE_SUFFIXES),
        (machinery.SourcelessFileLoader, machinery.BYTECODE_SUFFIXES),
    )
