"""Reads a project's langgraph.json."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from loopscope.environment import load_env_file, set_variables
from loopscope.errors import LoopscopeError
from loopscope.reading import parse_object, read_file
from loopscope.sources import short_path

CONFIG_NAME = "langgraph.json"


@dataclass(frozen=True)
class Project:
    file: Path
    entries: dict[str, Any]  # checked one by one, so that a broken entry does not hide the others
    roots: tuple[Path, ...]  # folders that its packages are imported from
    env: str | dict[str, Any] | None

    @property
    def folder(self) -> Path:
        return self.file.parent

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
        return path

    def description(self, name: str) -> str:
        entry = self.entries.get(name)
        return str(entry.get("description") or "") if isinstance(entry, dict) else ""

    def example(self, name: str) -> str | None:
        """An input to start with, from a file named after the graph in an `inputs` folder."""
        path = self.folder / "inputs" / f"{name}.json"
        return read_file(path) if name.isidentifier() and path.is_file() else None

    def load_env(self) -> None:
        """A missing file is not an error: .env is seldom committed, and the shell may have the keys."""
        if isinstance(self.env, dict):
            set_variables({name: str(value) for name, value in self.env.items()})
        elif (path := self.folder / (self.env or ".env")).is_file():
            load_env_file(path)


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
    local = [(file.parent / one.replace("\\", "/")).resolve() for one in dependencies if one.startswith(".")]
    roots = [
        root
        for folder in dict.fromkeys([*local, file.parent])
        # A dependency is a package itself, or holds packages directly or under src/.
        for root in ([folder.parent] if (folder / "__init__.py").is_file() else []) + [folder / "src", folder]
        if root.is_dir()
    ]
    return Project(file, graphs, tuple(dict.fromkeys(roots)), env)
