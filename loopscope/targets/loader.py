"""Loads targets, each in the runtime where it belongs."""

import os
import uuid
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from langgraph.pregel import Pregel

from loopscope.designs.compiler import build, load_design
from loopscope.designs.designs import Design, loops_of, real_models, references, to_design
from loopscope.designs.providers import module_of
from loopscope.designs.spec import LoopSpec
from loopscope.drivers.driver import Driver
from loopscope.drivers.in_process import InProcessDriver
from loopscope.drivers.interpreters import choose
from loopscope.drivers.workers import Workers
from loopscope.files.environment import LOCAL_ENV, environment_with, read_env_file, set_variables, shell_notes
from loopscope.files.paths import EXAMPLES
from loopscope.files.sources import stamp
from loopscope.files.zones import zone_of_the_machine
from loopscope.model.commands import ImportAsRecorded, LoadGraph, Memory
from loopscope.model.errors import LoopscopeError
from loopscope.model.readings import HASH_SEED, Surroundings
from loopscope.stores.own.runs import RECORDED, RunInfo
from loopscope.targets.recipes import identify, recipe_for
from loopscope.targets.target import Target

# A graph from `load` has no owner, and its factory's context manager must stay open with it.
_kept_open: list[ExitStack] = []
_HASH_SEED = "0"  # a worker's, so that a replay can have the same


def load(target: str | os.PathLike[str]) -> Pregel:
    """The compiled graph that a target names, imported into this process."""
    text = os.fspath(target)
    found, name = identify(text)
    if isinstance(found, Design):
        return build(found)
    recipe, driver = recipe_for(found, name, text), InProcessDriver()
    set_variables(recipe.variables)
    graph = driver.live(driver.load(_for_a_run(recipe.command, {}, None, str(uuid.uuid4()))))
    _kept_open.append(graph.resources)
    return graph.compiled


@dataclass(frozen=True)
class Loader:
    """Decides where each target runs. The user's code runs in a worker, and never in this process."""

    workers: Workers
    starting: Callable[[Driver], object] = lambda driver: None  # hears of a worker before it loads anything
    stand_ins: Mapping[str, str] = field(default_factory=dict)  # for the variables that have no value
    worker: Driver | None = None  # to load in, whatever has changed since it was started
    working_folder: Path | None = None  # of its workers, if that is not this process's
    replaying: ImportAsRecorded | None = None  # how its workers are to be like a recorded run's process

    def target(
        self,
        text: str,
        config: Mapping[str, Any] | None = None,
        context: Any = None,
        thread_id: str | None = None,
        *,
        replacing: Target | None = None,
        fresh: bool = False,
        python: str = "",
        folder: Path | None = None,
    ) -> Target:
        """The settings are for a factory, whose thread id is new by default. `fresh` forces a new worker.

        `python` is an interpreter to try before the project's own. `folder` is what the text is named from.
        """
        python, folder = (
            (replacing.python, replacing.folder) if replacing else (python, folder or self.working_folder)
        )
        folder = None if folder == Path.cwd() else folder
        found, name = identify(text, folder)
        if isinstance(found, Design):
            return self.design(found)
        recipe, told = recipe_for(found, name, text, folder), thread_id or str(uuid.uuid4())
        stamps = _stamps(recipe.env_file)
        # The examples are written for Loopscope's own environment.
        folders, needs = ((), ["langchain"]) if recipe.folders[0] == EXAMPLES else (recipe.folders, [])
        project = os.pathsep.join(map(str, [*recipe.folders, *recipe.command.roots]))
        missing = self._missing(recipe.variables)
        driver, notes = self._worker(project, folders, needs, recipe.variables | missing, fresh, python)
        notes += shell_notes(recipe.variables, recipe.variables_source, self.workers.shell)
        store, stored = _store_after(replacing, driver)
        command = _for_a_run(recipe.command, config or {}, context, told)
        graph = driver.load(replace(command, store=store, stored=stored.contents))
        untaken = told if graph.from_factory and not thread_id else None
        details = (store, stamps, (*notes, *recipe.notes, *graph.notes), stored.lost, untaken, python)
        return Target(
            graph,
            recipe.label,
            recipe.reference,
            None,
            *details,
            folder,
            tuple(missing),
            self._is_as_recorded,
        )

    def design(self, design: Design, *, replacing: Target | None = None, fresh: bool = False) -> Target:
        """One that uses only our own samples is built in this process, which keeps a toggle instant."""
        models, notes, stamps = real_models(design), list[str](), dict[str, int]()
        missing: dict[str, str] = {}
        if references(design) or models or self.workers.python:
            env_file = (self.working_folder or Path()) / LOCAL_ENV
            stamps, variables = _stamps(env_file.resolve()), read_env_file(env_file)
            engines = [loop.engine for loop in loops_of(design)]
            needs = ["langchain"] * bool(models or "create_agent" in engines)
            needs += dict.fromkeys(filter(None, map(module_of, models)))
            # A design may come from a link or an upload, so where its files are does not choose a venv.
            files = sorted({reference.rpartition(":")[0] for reference in references(design)})
            missing = self._missing(variables)
            driver, notes = self._worker(f"design {files}", [self._here], needs, variables | missing, fresh)
            notes += shell_notes(variables, LOCAL_ENV.name, self.workers.shell)
        else:
            driver = InProcessDriver()
        store, stored = _store_after(replacing, driver)
        graph = load_design(design, driver, store, stored=stored.contents)
        label = design.name or (f"{design.engine} loop" if isinstance(design, LoopSpec) else "graph design")
        return Target(
            graph,
            label,
            "",
            design,
            store,
            stamps,
            tuple(notes),
            stored.lost,
            stand_ins=(*missing,),
            is_as_recorded=self._is_as_recorded,
        )

    def origin_of(self, run: RunInfo, *, is_new: bool = False) -> Target:
        """With `is_new`, it is for another run with the same settings."""
        origin = run.origin
        if RECORDED in origin:
            raise LoopscopeError("This run was opened from a recording, so it has no graph to go on with.")
        if "design" in origin:
            return self.design(to_design(origin["design"], "The run's design"))
        if "target" not in origin:
            raise LoopscopeError("This run was made from Python, so it does not say where its graph is.")
        return self.target(
            origin["target"],
            run.config,
            run.context,
            None if is_new else run.thread_id,
            python=origin.get("python", ""),
            folder=Path(origin["folder"]) if "folder" in origin else None,
        )

    def again(
        self,
        target: Target,
        config: Mapping[str, Any],
        context: Any,
        design: Design | None = None,
        thread_id: str | None = None,
        *,
        fresh: bool = False,
    ) -> Target:
        """From its current source, or with another design. If that fails, the old target is untouched."""
        if target.design:
            return self.design(design or target.design, replacing=target, fresh=fresh)
        return self.target(target.reference, config, context, thread_id, replacing=target, fresh=fresh)

    def in_its_worker(
        self, target: Target, config: Mapping[str, Any], context: Any, design: Design | None, thread_id: str
    ) -> Target:
        """As `again`, with the code and the environment that its worker has."""
        new = replace(self, worker=target.graph.driver).again(target, config, context, design, thread_id)
        new.env_stamps, new.stand_ins = target.env_stamps, target.stand_ins
        return new

    def current(self, target: Target, config: Mapping[str, Any], context: Any) -> Target:
        """For a new run: the target itself if it can be used, and otherwise the same one loaded again."""
        return target if target.is_current else self.again(target, config, context)

    @property
    def _here(self) -> Path:
        return self.working_folder or Path.cwd()

    @property
    def _is_as_recorded(self) -> bool:
        """Whether a worker is then otherwise than a new run is to find it."""
        return bool(
            self.replaying
            and (
                self.replaying.offline or self.replaying.surroundings.at_import or self._recorded_variables()
            )
        )

    def _recorded_variables(self) -> dict[str, str]:
        """The variables that a worker would otherwise have other values of."""
        recorded, usual = (
            self.replaying.surroundings if self.replaying else Surroundings(),
            _usual(self.workers.shell),
        )
        wanted = {
            "TZ": recorded.zone,
            HASH_SEED: "" if recorded.hash_seed is None else str(recorded.hash_seed),
        }
        return {name: value for name, value in wanted.items() if value and value != usual[name]}

    def _missing(self, variables: Mapping[str, str]) -> dict[str, str]:
        known = environment_with(variables, self.workers.shell) if self.stand_ins else {}
        return {name: value for name, value in self.stand_ins.items() if not known.get(name)}

    def _worker(
        self,
        project: str,
        folders: Sequence[Path],
        needs: Collection[str],
        variables: Mapping[str, str],
        fresh: bool,
        python: str = "",
    ) -> tuple[Driver, list[str]]:
        choice = choose(self.workers.python, folders, needs, python, self._here)
        environment = (
            environment_with({HASH_SEED: _HASH_SEED, **variables}, self.workers.shell)
            | self._recorded_variables()
        )
        replaying = self.replaying if self._is_as_recorded else None
        if replaying:  # modules keep what they read as they were imported
            project += f" {replaying.offline} {replaying.surroundings.at_import}"
        driver = self.worker or self.workers.driver(
            project, choice.interpreter, environment, self._here, fresh=fresh
        )
        self.starting(driver)
        if replaying:
            driver.ask(replaying)
        return driver, list(choice.notes)


def _usual(shell: Mapping[str, str]) -> dict[str, str]:
    return {"TZ": shell.get("TZ") or zone_of_the_machine(), HASH_SEED: shell.get(HASH_SEED) or _HASH_SEED}


def _for_a_run(command: LoadGraph, config: Mapping[str, Any], context: Any, thread_id: str) -> LoadGraph:
    configurable = {**(command.identity or {}), **(config.get("configurable") or {}), "thread_id": thread_id}
    return replace(command, config={**config, "configurable": configurable}, context=context)


def _store_after(old: Target | None, driver: Driver) -> tuple[str, Memory]:
    """The name of the store to supply, and what it is to start with."""
    if old is None:
        return uuid.uuid4().hex, Memory()
    if old.graph.driver is driver:
        return old.store, Memory()
    return uuid.uuid4().hex, old.graph.driver.memory(old.store)


def _stamps(env_file: Path | None) -> dict[str, int]:
    return {str(env_file): stamp(str(env_file))} if env_file else {}
