"""Finds the interpreter that runs a project's graphs."""

import json
import os
import platform
import shutil
import subprocess
import sys
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from importlib.metadata import version
from pathlib import Path

from loopscope.compat.versions import notes_if_newer, why_too_old
from loopscope.files.paths import typed_path
from loopscope.files.sources import short_path, stamp
from loopscope.model.errors import LoopscopeError

_IN_A_FOLDER = ("bin/python", "Scripts/python.exe", "python.exe")
_VENV_NAMES = (".venv", "venv")
_ACTIVE = ("VIRTUAL_ENV", "CONDA_PREFIX")
_PROJECT_MARKS = ("pyproject.toml", "langgraph.json", "requirements.txt")
_PROBE_SECONDS = 30
# It imports no package of the environment, and also runs on a Python that is too old for the runtime.
_PROBE = """
import sys
sys.path[:] = [entry for entry in sys.path if entry]
import json, pkgutil, sysconfig
try:
    from importlib.metadata import version
    langgraph = version("langgraph")
except ImportError:
    langgraph = ""
modules = [name for _, name, _ in pkgutil.iter_modules() if name.startswith("langchain")]
python = "%d.%d.%d" % sys.version_info[:3]
print("\\n" + json.dumps([python, langgraph, modules, sysconfig.get_path("purelib")]))
"""


@dataclass(frozen=True)
class Interpreter:
    path: str  # with its links kept, because a venv is known by where its link is
    python: str
    langgraph: str  # empty if it has none
    modules: frozenset[str] = frozenset()  # its top-level packages whose names begin with langchain
    packages: str = ""  # the folder that they are installed in
    packages_stamp: int = 0

    @property
    def name(self) -> str:
        return "Loopscope's own environment" if self == own_interpreter() else short_path(self.path)


@dataclass(frozen=True)
class Choice:
    interpreter: Interpreter
    notes: tuple[str, ...]  # what was passed over, and releases that are newer than those tested


@cache
def own_interpreter() -> Interpreter:
    return Interpreter(sys.executable, platform.python_version(), version("langgraph"))


def named_interpreter(typed: str) -> Interpreter:
    """From `--python`: an interpreter, a venv's folder, or a command on the PATH."""
    path = typed_path(typed.strip()).absolute()
    is_a_folder = os.path.isdir(path)  # noqa: PTH112 - Path.is_dir raises for a name that is too long
    found = _python_in(path) if is_a_folder else shutil.which(path) or shutil.which(typed.strip())
    if not (found and typed.strip()):
        cause = (
            "holds no bin/python or Scripts/python.exe" if is_a_folder else "is no program that can be run"
        )
        raise LoopscopeError(f"--python {typed} {cause}. Name a Python interpreter, or the folder of a venv.")
    interpreter = _supported(_probed(str(Path(found).absolute())))
    if not interpreter.langgraph:
        raise LoopscopeError(
            f"--python {typed} has no LangGraph. Install your project there, or name another interpreter."
        )
    return interpreter


def choose(
    named: str | None,
    folders: Sequence[Path],
    needs: Collection[str] = (),
    preferred: str = "",
    here: Path | None = None,
) -> Choice:
    """The first that has LangGraph and the modules in `needs`, or else our own.

    The order is: the named one, the preferred one, a venv of the project in these folders, and the active
    environment.
    """
    notes, chosen = [], own_interpreter()
    for path in (
        [named_interpreter(named).path]
        if named
        else filter(None, [preferred, *_candidates(folders, here or Path.cwd())])
    ):
        try:
            found = _probed(path)
        except LoopscopeError as error:  # a venv whose Python was removed, say
            notes.append(f"{error} It is not used.")
            continue
        lacking = [name for name in needs if name not in found.modules] if found.langgraph else ["LangGraph"]
        if not lacking or found == chosen:
            chosen = _supported(found)
            break
        notes.append(f"{found.name} is not used, because it has no {' or '.join(lacking)}.")
    return Choice(chosen, (*notes, *notes_if_newer(chosen.python, chosen.langgraph)))


def _candidates(folders: Sequence[Path], here: Path) -> list[str]:
    venvs = [
        place / name
        for folder in folders
        for place in _up_to_the_project(folder, here)
        for name in _VENV_NAMES
    ]
    active = [Path(os.environ[name]) for name in _ACTIVE if os.environ.get(name)] if folders else []
    return list(dict.fromkeys(filter(None, map(_python_in, [*venvs, *active]))))


def _up_to_the_project(folder: Path, here: Path) -> Iterator[Path]:
    """The folder, and those around it that belong to its project. A venv further out is someone else's."""
    places = [folder, *folder.parents]
    marked = (
        next((place for place in places if any((place / mark).exists() for mark in marks)), folder)
        for marks in ((".git",), _PROJECT_MARKS)
    )
    ends = [*marked, *({here} & set(places))]
    yield from places[: max(map(places.index, ends)) + 1]


def _python_in(folder: Path) -> str | None:
    paths = (folder / name for name in _IN_A_FOLDER)
    return next((str(path) for path in paths if os.path.lexists(path)), None)


def _supported(interpreter: Interpreter) -> Interpreter:
    if why := why_too_old(interpreter.python, interpreter.langgraph):
        raise LoopscopeError(
            f"{interpreter.name} {why}. Upgrade it, or name another interpreter with --python."
        )
    return interpreter


_known: dict[str, Interpreter] = {}


def _probed(path: str) -> Interpreter:
    """What an interpreter has. It is asked again only once something was installed there, or removed."""
    if path == sys.executable:
        return own_interpreter()
    known = _known.get(path)
    if known and known.packages_stamp == stamp(known.packages):
        return known
    try:
        answer = subprocess.run(
            [path, "-c", _PROBE], stdin=subprocess.DEVNULL, capture_output=True, timeout=_PROBE_SECONDS
        )
        python, langgraph, modules, packages = json.loads(answer.stdout.rstrip().rpartition(b"\n")[2])
    except (OSError, subprocess.TimeoutExpired) as error:
        raise LoopscopeError(
            f"{short_path(path)} cannot be run: {getattr(error, 'strerror', 'it hangs')}."
        ) from None
    except (ValueError, TypeError):
        said = answer.stderr.decode(errors="replace").strip().rpartition("\n")[2][:200]
        raise LoopscopeError(
            f"{short_path(path)} does not answer as a Python does{said and ': '}{said}."
        ) from None
    _known[path] = Interpreter(path, python, langgraph, frozenset(modules), packages, stamp(packages))
    return _known[path]
