"""Imports the user's code from `file.py:name` or `package.module:name`."""

import importlib
import importlib.util
import sys
import threading
import traceback
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from types import ModuleType
from typing import Any

from langchain_core.runnables import Runnable
from langgraph.graph import StateGraph
from langgraph.pregel import Pregel

from loopscope.files.paths import typed_path
from loopscope.files.sources import is_library_file, short_path
from loopscope.model.errors import LoopscopeError, text_of
from loopscope.runtime.loader import modules, sources

_importing = threading.RLock()
_DISTRIBUTIONS = {"dotenv": "python-dotenv", "yaml": "pyyaml", "bs4": "beautifulsoup4", "PIL": "pillow"}


def import_object(reference: str, base: Path | None = None, roots: Sequence[Path] = ()) -> Any:
    """`base` is what a relative path starts from; `roots` are folders that packages are imported from."""
    where, _, name = reference.strip().rpartition(":")
    if not where or not all(part.isidentifier() for part in name.split(".")):
        raise LoopscopeError(f"{reference!r} does not name an object. Write it as file.py:name.")
    found: Any = import_module(where, base, roots)
    for part in name.split("."):
        with user_code(f"Reading {reference}", passing=AttributeError):
            try:
                found = getattr(found, part)
            except AttributeError:
                raise LoopscopeError(f"{where} has no attribute {name!r}. {graphs_in(found)}") from None
    return found


def graphs_in(module: Any) -> str:
    names = [name for name, value in vars(module).items() if isinstance(value, Pregel | StateGraph)]
    if names:
        return f"Its graphs are: {', '.join(names)}."
    own = [
        name
        for name, value in vars(module).items()
        if isinstance(value, Runnable)
        or getattr(value, "__module__", None) == getattr(module, "__name__", "")
    ]
    return f"It defines: {', '.join(own) or 'no graph, tool or function'}."


def import_module(where: str, base: Path | None = None, roots: Sequence[Path] = ()) -> ModuleType:
    """Always the code as it is on disk now."""
    base = (base or Path.cwd()).resolve()
    is_file = where.endswith(".py") or "/" in where or "\\" in where
    file = (base / typed_path(where.replace("\\", "/"))).resolve() if is_file else None
    with _importing, user_code(f"Importing {where}"):
        importlib.invalidate_caches()
        sources.note_project([base, *roots])
        if not sources.listeners:  # in a worker, the host hears of edits and starts another
            modules.forget_if_edited([base, *roots, *([file.parent] if file else [])])
        if file:
            return _import_file(file, base, roots)
        _put_first([folder for folder in (*roots, base, base / "src") if folder.is_dir()])
        # import_module, not getattr: a package that re-exports `graph` hides its own submodule `graph`.
        return importlib.import_module(where)


def _import_file(file: Path, base: Path, roots: Sequence[Path]) -> ModuleType:
    if not file.is_file():
        raise LoopscopeError(f"There is no file {short_path(str(file))}. Check the path.")
    # Its real module name matters: relative imports need it, and checkpoints store types under it.
    root = file.parent
    while (root / "__init__.py").is_file():
        root = root.parent
    if root == file.parent and _imports_relatively(file):
        root = next((r for r in (*roots, base / "src", base) if r in root.parents), root.parent)
    parts = file.relative_to(root).with_suffix("").parts
    parts = parts[:-1] if parts[-1] == "__init__" else parts
    _put_first([root, *roots, *([base] if base in file.parents else [])])
    if file.suffix == ".py" and not any("." in part for part in parts) and not modules.is_library(parts[0]):
        return importlib.import_module(".".join(parts))
    name = f"loopscope_user_{file.stem.replace('.', '_')}"
    spec = importlib.util.spec_from_file_location(name, file, loader=sources.NotingLoader(name, str(file)))
    if file.suffix != ".py" or spec is None or spec.loader is None:
        raise LoopscopeError(f"{file.name} is not a Python file. Name a .py file.")
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def _put_first(folders: Sequence[Path]) -> None:
    sources.watch(map(str, folders))
    modules.put_first(folders)


def _imports_relatively(file: Path) -> bool:
    return any(line.lstrip().startswith(b"from .") for line in file.read_bytes().splitlines())


@contextmanager
def user_code(doing: str, passing: type[Exception] = LoopscopeError) -> Iterator[None]:
    """Report a failure in the user's code with their own line, and the fix where it is known."""
    try:
        yield
    except (LoopscopeError, passing):
        raise
    except (Exception, SystemExit) as error:
        raise LoopscopeError(f"{doing} failed: {_describe(error)}") from error


def _describe(error: BaseException) -> str:
    text = text_of(error)
    lines = [f"{type(error).__name__}: {getattr(error, 'msg', None) or text}"]
    frames = [f for f in traceback.extract_tb(error.__traceback__) if not is_library_file(f.filename)]
    if isinstance(error, SyntaxError) and error.filename:
        lines.append(f"  {short_path(error.filename)}, line {error.lineno}: {(error.text or '').strip()}")
    elif frames:
        lines.append(f"  {short_path(frames[-1].filename)}, line {frames[-1].lineno}: {frames[-1].line}")
    if isinstance(error, ModuleNotFoundError) and error.name:
        top = error.name.split(".")[0]
        package = _DISTRIBUTIONS.get(top, top.replace("_", "-"))
        where = short_path(sys.prefix)
        lines.append(f"If it is a package, install it into the environment {where}: pip install {package}")
    elif "api_key" in text.lower() or (isinstance(error, KeyError) and text.isupper()):
        lines.append("Set that variable in the environment, or in the project's .env file.")
    return "\n".join(lines)
