"""Loads a target: `file.py:attr`, `package.module:attr`, a project with an optional `:name`, or a design."""

import copy
import os
from collections.abc import Mapping
from contextlib import ExitStack, nullcontext
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from langgraph.pregel import Pregel
from langgraph.store.base import BaseStore
from langgraph.store.memory import InMemoryStore

from loopscope import modules
from loopscope.environment import load_local_env
from loopscope.errors import LoopscopeError
from loopscope.importing import graphs_in, import_module, import_object, user_code
from loopscope.loops.building import build
from loopscope.loops.designs import changed_options, references, to_design
from loopscope.loops.spec import LoopSpec
from loopscope.paths import typed_path
from loopscope.reading import parse_object, read_file
from loopscope.sources import short_path
from loopscope.targets.factories import is_factory, resolve
from loopscope.targets.project import CONFIG_NAME, Project, read_project

# A graph from `load` may outlive its Target, and its factory's context manager must stay open with it.
_kept_open: list[ExitStack] = []


@dataclass(eq=False)
class Target:
    graph: Pregel
    label: str
    reference: str = ""  # names it again from any folder; empty for a design
    design: LoopSpec | None = None
    from_factory: bool = False
    folders: tuple[Path, ...] = ()  # where its source is
    stamps: dict[str, int] = field(default_factory=dict)
    resources: ExitStack = field(default_factory=ExitStack)  # what its factory opened
    _users: set[str] = field(default_factory=set)
    _closed: bool = False

    @property
    def origin(self) -> dict[str, Any]:
        """What a run stores, so that it can be opened again."""
        if self.design:
            return {"design": {"format": self.design.format, **changed_options(self.design)}}
        return {"target": self.reference}

    def changed_files(self) -> list[str]:
        return [short_path(file) for file, stamp in self.stamps.items() if modules.stamp(file) != stamp]

    def acquire(self, user: str) -> None:
        self._users.add(user)

    def release(self, user: str) -> None:
        """Tabs and runs share a target, so what its factory opened is closed with the last of them."""
        self._users.discard(user)
        if self.from_factory and not self._users:
            self._closed = True
            self.resources.close()

    def current(self, config: Mapping[str, Any], context: Any) -> "Target":
        """For a new run: this target, or a new one if it was closed or its source has changed."""
        return reloaded(self, config, context) if self._closed or self.changed_files() else self


def load(target: str | os.PathLike[str]) -> Pregel:
    """The compiled graph that a target names."""
    loaded = load_target(os.fspath(target))
    _kept_open.append(loaded.resources)
    return loaded.graph


def load_target(
    text: str, config: Mapping[str, Any] | None = None, context: Any = None, store: BaseStore | None = None
) -> Target:
    """`config` and `context` are for a factory. `store` is used if the graph has none."""
    found, name = identify(text)
    if isinstance(found, LoopSpec):
        return design_target(found)
    if isinstance(found, Project):
        if not name and len(found.entries) > 1:
            raise LoopscopeError(
                f"{text} has several graphs: {', '.join(found.entries)}. Choose one, as in "
                f"{text}:{next(iter(found.entries))}."
            )
        label = name or next(iter(found.entries))
        inner, reference = found.reference(label), f"{found.file}:{label}"
        found.load_env()
        named, folders = import_object(inner, found.folder, found.roots), found.roots
    else:
        load_local_env()
        if not name:
            raise LoopscopeError(
                f"Name the graph too, as in {found}:graph. {graphs_in(import_module(found))}"
            )
        label = inner = f"{short_path(found)}:{name}"
        named = import_object(f"{found}:{name}")
        file = typed_path(found).resolve()
        reference = f"{file if file.is_file() else found}:{name}"
        folders = (Path.cwd(), file.parent)
    store = store or InMemoryStore()
    with ExitStack() as resources, user_code(f"Building {inner}"):
        graph = resolve(named, inner, config or {}, context, store, resources)
        if graph.store is None:  # a LangGraph server gives every graph a store, and projects rely on it
            graph = copy.copy(graph)
            graph.store = store
        stamps = modules.stamps(folders)
        return Target(graph, label, reference, None, is_factory(named), folders, stamps, resources.pop_all())


def design_target(design: LoopSpec) -> Target:
    graph, label = build(design), design.name or f"{design.engine} loop"
    folders = tuple(typed_path(name.rpartition(":")[0]).resolve().parent for name in references(design))
    return Target(graph, label, design=design, folders=folders, stamps=modules.stamps(folders))


def origin_target(origin: Mapping[str, Any], config: Mapping[str, Any], context: Any) -> Target:
    if "design" in origin:
        return design_target(to_design(origin["design"], "The run's design"))
    if "target" not in origin:
        raise LoopscopeError("This run was made from Python, so it does not say where its graph is.")
    return load_target(origin["target"], config, context)


def reloaded(target: Target, config: Mapping[str, Any], context: Any) -> Target:
    """The same target from its current source. If that fails, the old one is untouched."""
    with modules.importing_afresh(target.folders) if target.changed_files() else nullcontext():
        if not target.design:
            return load_target(target.reference, config, context, target.graph.store)
        new = design_target(target.design)
        new.graph.store = target.graph.store
        return new


def identify(text: str) -> tuple[LoopSpec | Project | str, str]:
    """What the text names, and the name after its colon. This imports nothing."""
    text = text.strip()
    where, colon, name = text.rpartition(":")
    if not colon or _exists(text) or "/" in name or "\\" in name:
        where, name = text, ""
    path = typed_path(where)
    if not where or "\0" in where or len(where) > 1000:
        raise LoopscopeError("That is not a target. Name file.py:graph, a project's folder, or a design.")
    if _exists(path / CONFIG_NAME):
        project = read_project(path / CONFIG_NAME)
        if name in ("", *project.entries) or not _exists(path / "__init__.py"):
            return project, name
    if path.suffix.lower() == ".json":
        options = parse_object(read_file(path), where)
        is_project = path.name == CONFIG_NAME or "graphs" in options
        return (read_project(path) if is_project else to_design(options, where)), name
    if not name and path.suffix != ".py":
        raise LoopscopeError(
            f"{where} has no {CONFIG_NAME}. Add one, or name a graph as file.py:graph."
            if _exists(path)
            else f"There is no {where}. Name file.py:graph, module:graph, a project's folder, or a design."
        )
    return where, name


def _exists(path: str | Path) -> bool:
    return os.path.exists(path)  # noqa: PTH110 - Path.exists raises for a name that is too long
