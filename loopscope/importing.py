"""Imports the user's code from `file.py:name` or `package.module:name`."""

import importlib
import importlib.util
import linecache
import sys
import threading
import traceback
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from types import ModuleType
from typing import Any

from langgraph.graph import StateGraph
from langgraph.pregel import Pregel

from loopscope.errors import LoopscopeError
from loopscope.paths import EXAMPLES
from loopscope.redaction import redact
from loopscope.sources import is_library_file, short_path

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
    return f"Its graphs are: {', '.join(names)}." if names else "Check the name; it defines no graph."


def import_module(where: str, base: Path | None = None, roots: Sequence[Path] = ()) -> ModuleType:
    base = (base or Path.cwd()).resolve()
    with _importing, user_code(f"Importing {where}"):
        importlib.invalidate_caches()
        if where.endswith(".py") or "/" in where or "\\" in where:
            return _import_file((base / Path(where.replace("\\", "/")).expanduser()).resolve(), base, roots)
        folders = [folder for folder in (*roots, base, base / "src") if folder.is_dir()]
        _put_on_path(folders)
        top = where.split(".")[0]
        if home := next((f for f in folders if (f / top).is_dir() or (f / f"{top}.py").is_file()), None):
            _evict_namesake(top, home)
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
    _put_on_path([root, *roots, *([base] if base in file.parents else [])])
    if file.suffix == ".py" and not any("." in part for part in parts) and _evict_namesake(parts[0], root):
        return importlib.import_module(".".join(parts))
    name = f"loopscope_user_{file.stem.replace('.', '_')}"
    spec = importlib.util.spec_from_file_location(name, file)
    if spec is None or spec.loader is None:
        raise LoopscopeError(f"{file.name} is not a Python file. Name a .py file.")
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def _imports_relatively(file: Path) -> bool:
    return any(line.lstrip().startswith(b"from .") for line in file.read_bytes().splitlines())


def _put_on_path(folders: Sequence[Path]) -> None:
    names = list(dict.fromkeys(map(str, folders)))
    sys.path[:] = [*names, *(entry for entry in sys.path if entry not in names)]


def _evict_namesake(top: str, root: Path) -> bool:
    """Make way for a module whose name another project has used. A library's name stays taken."""
    home = _home_of(sys.modules.get(top))
    if top not in sys.modules or (home and Path(home).is_relative_to(root / top)):
        return True
    if home == str(root / f"{top}.py"):
        return True
    if top in sys.stdlib_module_names or top == "__main__" or (home and is_library_file(home)):
        return False
    for name in [name for name in sys.modules if name.split(".")[0] == top]:
        del sys.modules[name]
    return True


def _home_of(module: ModuleType | None) -> str | None:
    known = getattr(module, "__dict__", {})
    folders = getattr(known.get("__path__"), "_path", known.get("__path__")) or ()
    home = known.get("__file__") or (folders[0] if isinstance(folders, list) and folders else None)
    return home if isinstance(home, str) else None


def user_modules(folders: Sequence[Path]) -> dict[str, str]:
    """The file of each imported module that belongs to a project."""
    prefixes = tuple(str(folder / "_")[:-1] for folder in folders)
    homes = {name: _home_of(module) for name, module in list(sys.modules.items())}
    return {
        name: home
        for name, home in homes.items()
        if home
        and home.startswith(prefixes)
        and not is_library_file(home)
        and name.split(".")[0] not in ("loopscope", "__main__")
        and (EXAMPLES in folders or not home.startswith(str(EXAMPLES)))
    }


@contextmanager
def importing_afresh(folders: Sequence[Path]) -> Iterator[None]:
    """Forget a project's modules so that they are read again. If that fails, the old ones come back."""
    with _importing:
        old = {name: sys.modules.pop(name) for name in user_modules(folders)}
        for module in old.values():
            # Bytecode is matched by whole seconds and size, which a quick edit can leave unchanged.
            if cached := vars(module).get("__cached__"):
                Path(cached).unlink(missing_ok=True)
        linecache.checkcache()
        try:
            yield
        except BaseException:
            for name in user_modules(folders):
                del sys.modules[name]
            sys.modules.update(old)
            raise


@contextmanager
def user_code(doing: str, passing: type[Exception] = LoopscopeError) -> Iterator[None]:
    """Report a failure in the user's code with their own line, and the fix where it is known."""
    try:
        yield
    except (LoopscopeError, passing):
        raise
    except (Exception, SystemExit) as error:
        raise LoopscopeError(redact(f"{doing} failed: {_describe(error)}")) from error


def _describe(error: BaseException) -> str:
    lines = [f"{type(error).__name__}: {getattr(error, 'msg', None) or error}"]
    frames = [f for f in traceback.extract_tb(error.__traceback__) if not is_library_file(f.filename)]
    if isinstance(error, SyntaxError) and error.filename:
        lines.append(f"  {short_path(error.filename)}, line {error.lineno}: {(error.text or '').strip()}")
    elif frames:
        lines.append(f"  {short_path(frames[-1].filename)}, line {frames[-1].lineno}: {frames[-1].line}")
    if isinstance(error, ModuleNotFoundError) and error.name:
        top = error.name.split(".")[0]
        package = _DISTRIBUTIONS.get(top, top.replace("_", "-"))
        lines.append(f"If it is a package, install it into this environment: pip install {package}")
    elif "api_key" in str(error).lower() or (isinstance(error, KeyError) and str(error).isupper()):
        lines.append("Set that variable in the environment, or in the project's .env file.")
    return "\n".join(lines)
