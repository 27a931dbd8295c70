"""Reads a project's langgraph.json, and sets its graphs up as a LangGraph server does."""

import os
import uuid
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from loopscope.files.environment import read_env_file
from loopscope.files.reader import parse_object, read_file
from loopscope.files.sources import short_path
from loopscope.model.errors import LoopscopeError

CONFIG_NAME = "langgraph.json"
_JAVASCRIPT = (".ts", ".mts", ".cts", ".js", ".mjs", ".cjs")
_ASSISTANTS = uuid.UUID("6ba7b821-9dad-11d1-80b4-00c04fd430c8")  # a server derives each graph's id from this
_NOT_APPLIED = {
    "auth": "auth is not applied, so a run has no authenticated user.",
    "checkpointer": "checkpointer is not applied: steps are stored in Loopscope's own database.",
}


@dataclass(frozen=True)
class Project:
    file: Path
    entries: dict[str, Any]  # checked one by one, so that a broken entry does not hide the others
    roots: tuple[Path, ...]  # folders that its packages are imported from
    env: str | dict[str, Any] | None
    index: dict[str, Any] | None  # of the store, for semantic search
    notes: tuple[str, ...]  # what a server would apply, and Loopscope does not

    @property
    def folder(self) -> Path:
        return self.file.parent

    @property
    def env_file(self) -> Path | None:
        return None if isinstance(self.env, dict) else self.folder / (self.env or ".env")

    @property
    def first_graph(self) -> str:
        """The first that is not JavaScript, if there is one."""
        return next(
            (name for name in self.entries if not self._is_javascript(name)), next(iter(self.entries))
        )

    def _is_javascript(self, name: str) -> bool:
        entry = self.entries[name]
        path = str(entry.get("path") if isinstance(entry, dict) else entry)
        return path.endswith(_JAVASCRIPT) or path.rpartition(":")[0].endswith(_JAVASCRIPT)

    def reference(self, name: str) -> str:
        if name not in self.entries:
            known = ", ".join(self.entries)
            raise LoopscopeError(
                f"{short_path(str(self.file))} has no graph {name!r}. Its graphs are: {known}."
            )
        entry = self.entries[name]
        path = entry.get("path") if isinstance(entry, dict) else entry
        if not isinstance(path, str):
            raise LoopscopeError(
                f'graphs.{name} in {self.file.name} must be like "./file.py:graph", or have such a "path".'
            )
        if self._is_javascript(name):
            raise LoopscopeError(
                f"{name} is a JavaScript graph ({path}). A LangGraph server can run it, but Loopscope runs "
                "only Python graphs. Choose another."
            )
        return path

    def description(self, name: str) -> str:
        entry = self.entries.get(name)
        return str(entry.get("description") or "") if isinstance(entry, dict) else ""

    def example(self, name: str) -> str | None:
        """An input to start with, from a file named after the graph in an `inputs` folder."""
        path = self.folder / "inputs" / f"{name}.json"
        return read_file(path) if path.parent.name == "inputs" and path.is_file() else None

    def variables(self) -> dict[str, str]:
        if isinstance(self.env, dict):
            return {name: str(value) for name, value in self.env.items()}
        return read_env_file(self.env_file) if self.env_file else {}

    def identity(self, name: str) -> dict[str, str]:
        """What a server adds to the config of every run of a graph."""
        return {"graph_id": name, "assistant_id": str(uuid.uuid5(_ASSISTANTS, name))}


def read_project(file: Path) -> Project:
    file = file.resolve()
    what = short_path(str(file))
    config = parse_object(read_file(file), what)
    graphs, dependencies, env = config.get("graphs"), config.get("dependencies") or [], config.get("env")
    if not isinstance(graphs, dict) or not graphs:
        raise LoopscopeError(f'{what} lists no graphs. Add "graphs": {{"agent": "./agent.py:graph"}}.')
    if not isinstance(dependencies, list) or not all(isinstance(one, str) for one in dependencies):
        raise LoopscopeError(f'dependencies in {what} must be a list of texts, such as ["."].')
    if not isinstance(env, str | dict | None):
        raise LoopscopeError(f"env in {what} must be the path of a file, or an object of variables.")
    store = config.get("store") or {}
    index = store.get("index") if isinstance(store, dict) else False
    if index is not None and not (
        isinstance(index, dict) and isinstance(index.get("embed"), str) and "dims" in index
    ):
        raise LoopscopeError(
            f'store.index in {what} must be like {{"embed": "./embed.py:embed", "dims": 1536}}.'
        )
    notes = [f"In {file.name}, {note}" for key, note in _NOT_APPLIED.items() if config.get(key)]
    notes += [f"In {file.name}, store.ttl is not applied, so nothing in the store expires."] * (
        "ttl" in store
    )
    # A dependency is local if there is such a folder, and otherwise a package's name.
    named = (file.parent / one.replace("\\", "/") for one in dependencies)
    local = [folder.resolve() for folder in named if os.path.isdir(folder)]  # noqa: PTH112 - any text will do
    roots = [
        root
        for folder in dict.fromkeys([*local, file.parent])
        # A dependency is a package itself, or holds packages directly or under src/.
        for root in ([folder.parent] if (folder / "__init__.py").is_file() else []) + [folder / "src", folder]
        if root.is_dir()
    ]
    return Project(file, graphs, tuple(dict.fromkeys(roots)), env, index, tuple(notes))


def is_in_a_project(file: Path, module: str, name: str) -> bool:
    """Whether the nearest langgraph.json lists a graph. `file` is where `module` would be, were it a path."""
    configs = (folder / CONFIG_NAME for folder in file.parents)
    try:
        project = read_project(next(config for config in configs if config.is_file()))
    except (StopIteration, OSError, LoopscopeError):  # the user did not ask for that file
        return False
    for entry in project.entries.values():
        where, _, listed = str(entry.get("path") if isinstance(entry, dict) else entry).rpartition(":")
        as_a_module = where.removesuffix(".py").replace("/", ".")
        as_files = [
            project.folder / where,
            *(root / f"{where.replace('.', '/')}.py" for root in project.roots),
        ]
        is_the_file = any(os.path.normpath(one) == str(file) for one in as_files)
        if listed == name and (is_the_file or f".{as_a_module}".endswith(f".{module}")):
            return True
    return False
