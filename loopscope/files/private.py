"""Keeps Loopscope's own files from the other users of the machine. Runs hold prompts, results and state."""

import os
import stat
from contextlib import suppress
from pathlib import Path
from tempfile import NamedTemporaryFile

_OF_OTHERS = stat.S_IRWXG | stat.S_IRWXO


def make_private_folder(folder: Path) -> None:
    """If it is missing. One that exists may be the user's, with other things in it."""
    folder.mkdir(stat.S_IRWXU, parents=True, exist_ok=True)


def create_private_file(file: Path) -> None:
    """If it is missing. Closing a file that SQLite has open in this process would drop its locks."""
    with suppress(FileExistsError):
        os.close(os.open(file, os.O_CREAT | os.O_EXCL | os.O_WRONLY, stat.S_IRUSR | stat.S_IWUSR))


def write_private_file(file: Path, content: bytes) -> None:
    """A reader finds the old content or the new, and never a part."""
    with NamedTemporaryFile(dir=file.parent, suffix=".part", delete=False) as part:
        part.write(content)
    Path(part.name).replace(file)


def make_private(path: Path) -> None:
    """What is missing, is another user's, or lies on a disk that has no modes stays as it is."""
    with suppress(OSError):
        if (mode := stat.S_IMODE(path.stat().st_mode)) & _OF_OTHERS:
            path.chmod(mode & ~_OF_OTHERS)


def make_database_private(file: Path) -> None:
    """SQLite gives the files that it makes beside a database the mode of that."""
    for ending in ("", "-wal", "-shm", "-journal", "-locks"):
        make_private(Path(f"{file}{ending}"))
