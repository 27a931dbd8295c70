"""Loads a target: `file.py:attr`, `package.module:attr`, a project with an optional `:name`, or a design."""

import copy
import os
import uuid
from collections.abc import Mapping
from contextlib import ExitStack, nullcontext
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from langchain_core.runnables.config import merge_configs
from langgraph.pregel import Pregel
from langgraph.store.base import BaseStore
from langgraph.store.memory import InMemoryStore

from loopscope.designs.building import build
from loopscope.designs.designs import changed_options, references, to_design
from loopscope.designs.spec import LoopSpec, real_models
from loopscope.files.environment import LOCAL_ENV, load_env_file
from loopscope.files.paths import typed_path
from loopscope.files.reading import parse_object, read_file
from loopscope.files.sources import short_path
from loopscope.records.errors import LoopscopeError
from loopscope.runtime.loading import modules
from loopscope.runtime.loading.importing import graphs_in, import_module, import_object, user_code
from loopscope.stores.runs import RunInfo
from loopscope.targets.factories import Setting, is_factory, resolve
from loopscope.targets.project import CONFIG_NAME, Project, read_project
from loopscope.targets.stores import project_store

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
    notes: tuple[str, ...] = ()  # where it was loaded otherwise than the user may expect
    thread_id: str | None = None  # the one that its factory was told, until a run takes it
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
        """For a new run: this target, unless its source has changed or it was built for another run."""
        is_spent = self.from_factory and (self._closed or self.thread_id is None)
        return reloaded(self, config, context) if is_spent or self.changed_files() else self

    def take_thread_id(self) -> str | None:
        taken, self.thread_id = self.thread_id, None
        return taken


def load(target: str | os.PathLike[str]) -> Pregel:
    """The compiled graph that a target names."""
    loaded = load_target(os.fspath(target))
    _kept_open.append(loaded.resources)
    return loaded.graph


def load_target(
    text: str,
    config: Mapping[str, Any] | None = None,
    context: Any = None,
    store: BaseStore | None = None,
    thread_id: str | None = None,
) -> Target:
    """`store` is used if the graph has none. The rest is for a factory, whose thread id is new by default."""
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
        env_file, notes, identity = found.env_file, [*found.load_env(), *found.notes], found.identity(label)
        named, folders = import_object(inner, found.folder, found.roots), found.roots
        supplied, problems = project_store(found)
        store, notes = _carried_over(store, supplied), notes + problems
    else:
        env_file, notes, identity = LOCAL_ENV.resolve(), load_env_file(LOCAL_ENV), {}
        if not name:
            raise LoopscopeError(
                f"Name the graph too, as in {found}:graph. {graphs_in(import_module(found))}"
            )
        label = inner = f"{short_path(found)}:{name}"
        named = import_object(f"{found}:{name}")
        file = typed_path(found).resolve()
        reference = f"{file if file.is_file() else found}:{name}"
        folders, store = (Path.cwd(), file.parent), store or InMemoryStore()
    given = (config or {}).get("configurable") or {}
    configurable = {**identity, **given, "thread_id": thread_id or str(uuid.uuid4())}
    settings = {**(config or {}), "configurable": configurable}
    with ExitStack() as resources, user_code(f"Building {inner}"):
        setting = Setting(settings, context, store, isinstance(found, Project), resources, notes)
        graph = copy.copy(resolve(named, inner, setting))
        graph.store = graph.store or store  # a server gives every graph one, and projects rely on it
        if identity:
            graph.config = merge_configs({"configurable": identity, "metadata": identity}, graph.config)
        stamps = {**modules.stamps(folders), **_stamp_of(env_file)}
        untaken = configurable["thread_id"] if is_factory(named) and not thread_id else None
        details = (folders, stamps, resources.pop_all(), tuple(notes), untaken)
        return Target(graph, label, reference, None, is_factory(named), *details)


def _carried_over(old: BaseStore | None, new: InMemoryStore) -> BaseStore:
    """A reload keeps what the store holds, and takes the embeddings as they are now."""
    if not isinstance(old, InMemoryStore):
        return old or new
    old.index_config, old.embeddings = new.index_config, new.embeddings
    return old


def _stamp_of(env_file: Path | None) -> dict[str, int]:
    """Code reads its keys when it is imported, so a changed key calls for a reload too."""
    return {str(env_file): modules.stamp(str(env_file))} if env_file else {}


def design_target(design: LoopSpec) -> Target:
    graph, label = build(design), design.name or f"{design.engine} loop"
    own = [typed_path(name.rpartition(":")[0]).resolve().parent for name in references(design)]
    folders = (*own, Path.cwd()) if own else ()
    notes = tuple(load_env_file(LOCAL_ENV)) if real_models(design) else ()
    return Target(graph, label, design=design, folders=folders, stamps=modules.stamps(folders), notes=notes)


def origin_target(run: RunInfo) -> Target:
    origin = run.origin
    if "design" in origin:
        return design_target(to_design(origin["design"], "The run's design"))
    if "target" not in origin:
        raise LoopscopeError("This run was made from Python, so it does not say where its graph is.")
    return load_target(origin["target"], run.config, run.context, thread_id=run.thread_id)


def reloaded(
    target: Target,
    config: Mapping[str, Any],
    context: Any,
    design: LoopSpec | None = None,
    thread_id: str | None = None,
) -> Target:
    """From its current source, or with another design. If that fails, the old target is untouched."""
    with modules.importing_afresh(target.folders) if target.changed_files() else nullcontext():
        if not target.design:
            return load_target(target.reference, config, context, target.graph.store, thread_id)
        new = design_target(design or target.design)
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
