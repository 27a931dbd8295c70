"""Finds what a design's code needs by reading its imports. Nothing is run."""

import ast
import importlib.util
import os
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache
from importlib.metadata import files, packages_distributions
from pathlib import Path

from loopscope.designs.designs import Design, references
from loopscope.files.paths import typed_path
from loopscope.files.sources import is_library_file, short_path
from loopscope.runtime.parts.toolbox import import_folders

_NEVER_TRUE_ON_IMPORT = ("TYPE_CHECKING", "typing.TYPE_CHECKING", "__name__ == '__main__'")
_IMPORTERS = ("import_module", "__import__")


@dataclass
class Needs:
    files: set[Path] = field(default_factory=set)  # the user's own source
    data: set[Path] = field(default_factory=set)  # other files that this source names
    packages: set[str] = field(default_factory=set)  # installed distributions
    unknown: list[str] = field(default_factory=list)  # a sentence for each import that cannot be followed

    def add_file(self, file: Path, folders: Sequence[Path]) -> None:
        if file in self.files:
            return
        self.files.add(file)
        for package in file.parents:
            if package in folders or not any(folder in package.parents for folder in folders):
                break
            if (package / "__init__.py").is_file():
                self.add_file(package / "__init__.py", folders)
        try:
            tree = ast.parse(file.read_bytes())
        except (OSError, SyntaxError, ValueError) as error:
            self.unknown.append(f"What {short_path(str(file))} imports: it cannot be read ({error}).")
            return
        for node in _reachable(tree):
            self._follow(node, file, folders)
            self.data.update(_named_files(node, file))

    def add_libraries(self, source: str) -> None:
        """Of a module that imports none of the user's files by name."""
        for node in _reachable(ast.parse(source)):
            for module in _imported(node):
                self.packages.update(_distributions(module))

    def _follow(self, node: ast.AST, file: Path, folders: Sequence[Path]) -> None:
        place = f"{short_path(str(file))}, line {getattr(node, 'lineno', 0)}"
        if _is_import_call(node) and not _imported(node):
            self.unknown.append(f"Whatever {place} imports: its name is worked out while it runs.")
        level = getattr(node, "level", 0)
        for module in _imported(node):
            top = module.partition(".")[0]
            if not level and top in sys.stdlib_module_names:
                continue
            starts = file.parents[level - 1 : level] if level else folders
            if own := [found for start in starts for found in _source_of(start, module)]:
                self.add_file(own[0], folders)
            elif not level and not any(_holds_source(start / top) for start in starts):
                self._add_installed(module, place)

    def _add_installed(self, module: str, place: str) -> None:
        top = module.partition(".")[0]
        spec = importlib.util.find_spec(top) if top.isidentifier() and top != "__main__" else None
        home = spec and (spec.origin or next(iter(spec.submodule_search_locations or ()), None))
        if home and is_library_file(home) and top in _owners() and top != "loopscope":
            self.packages.update(_distributions(module))
            return
        why = f"is at {short_path(home)}, in no published package" if home else "is not installed here"
        if (problem := f"{top}, which {place} imports: it {why}.") not in self.unknown:
            self.unknown.append(problem)


def needs_of(spec: Design) -> Needs:
    """Those of the user's own code that the design names."""
    needs = Needs()
    for reference in references(spec):
        file = typed_path(reference.rpartition(":")[0].replace("\\", "/")).resolve()
        if file.is_file():
            needs.add_file(file, import_folders(file, Path.cwd()))
    needs.data -= needs.files
    return needs


def _reachable(node: ast.AST) -> Iterator[ast.AST]:
    """Imports inside functions count too, though they may not have run yet."""
    waiting = [node]
    while waiting:
        yield (node := waiting.pop())
        skipped = isinstance(node, ast.If) and ast.unparse(node.test) in _NEVER_TRUE_ON_IMPORT
        waiting += reversed(getattr(node, "orelse", []) if skipped else list(ast.iter_child_nodes(node)))


def _is_import_call(node: ast.AST) -> bool:
    return isinstance(node, ast.Call) and ast.unparse(node.func).rpartition(".")[2] in _IMPORTERS


def _imported(node: ast.AST) -> list[str]:
    """In `from a import b`, b may be a module too."""
    match node:
        case ast.Import(names=names):
            return [alias.name for alias in names]
        case ast.ImportFrom(module=module, names=names):
            inner = [f"{module}.{alias.name}" if module else alias.name for alias in names]
            return [module or "__init__", *inner]
        case ast.Call(args=[ast.Constant(value=str(name)), *_]) if _is_import_call(node) and name[:1] != ".":
            return [name]
    return []


def _source_of(folder: Path, module: str) -> list[Path]:
    path = folder.joinpath(*module.split("."))
    return [file for file in (path / "__init__.py", path.with_name(f"{path.name}.py")) if file.is_file()]


def _holds_source(path: Path) -> bool:
    return path.with_suffix(".py").is_file() or (path.is_dir() and any(path.rglob("*.py")))


def _named_files(node: ast.AST, file: Path) -> Iterator[Path]:
    """A text in the code that names a file, alone or as in `HERE / "data" / "a.txt"`."""
    parts: list[str] = []
    while (
        isinstance(node, ast.BinOp) and isinstance(node.op, ast.Div) and isinstance(node.right, ast.Constant)
    ):
        parts, node = [str(node.right.value), *parts], node.left
    if isinstance(node, ast.Constant) and isinstance(node.value, str):
        parts = [node.value]
    name = "/".join(parts)
    if 0 < len(name) < 200 and name.isprintable():
        paths = (folder / name for folder in (file.parent, Path.cwd()))
        yield from (path.resolve() for path in paths if os.path.isfile(path))  # noqa: PTH113 - any text will do


def _distributions(module: str) -> list[str]:
    """Several can share a top-level name, as langgraph and langgraph-prebuilt do."""
    parts = module.split(".")
    owners = list(dict.fromkeys(_owners().get(parts[0], ())))
    return [name for name in owners if len(owners) == 1 or name == parts[0] or _provides(name, parts)]


def _provides(distribution: str, parts: Sequence[str]) -> bool:
    path = "/".join(parts)
    return not {f"{path}.py", f"{path}/__init__.py"}.isdisjoint(_files_of(distribution))


@cache
def _owners() -> dict[str, list[str]]:
    return dict(packages_distributions())


@cache
def _files_of(distribution: str) -> frozenset[str]:
    return frozenset(file.as_posix() for file in files(distribution) or ())
