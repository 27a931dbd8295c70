"""What a target names: `file.py:attr`, `package.module:attr`, a project and a `:name`, or a design."""

import os
from dataclasses import dataclass
from pathlib import Path

from loopscope.designs.designs import Design, to_design
from loopscope.files.environment import LOCAL_ENV, read_env_file
from loopscope.files.paths import typed_path
from loopscope.files.reader import parse_object, read_file
from loopscope.files.sources import short_path
from loopscope.model.commands import LoadGraph
from loopscope.model.errors import LoopscopeError
from loopscope.targets.project import CONFIG_NAME, Project, is_in_a_project, read_project


@dataclass(frozen=True)
class Recipe:
    """All that is known of the user's own graph before any of its code is imported."""

    label: str
    reference: str  # names it again from any folder
    command: LoadGraph  # without the settings of a run
    folders: tuple[Path, ...]  # its project's, where a venv is looked for
    env_file: Path | None
    variables: dict[str, str]
    variables_source: str  # the name of the file that has them
    notes: list[str]


def recipe_for(found: Project | str, name: str, text: str, folder: Path | None = None) -> Recipe:
    """From what `identify` gave for the text."""
    if isinstance(found, Project):
        return _of_a_project(found, name, text)
    return _of_a_module(found, name, folder or Path.cwd())


def _of_a_project(project: Project, name: str, text: str) -> Recipe:
    if not name and len(project.entries) > 1:
        raise LoopscopeError(
            f"{text} has several graphs: {', '.join(project.entries)}. Choose one, as in "
            f"{text}:{next(iter(project.entries))}."
        )
    label = name or next(iter(project.entries))
    inner, roots, variables = project.reference(label), tuple(map(str, project.roots)), project.variables()
    command = LoadGraph(inner, inner, str(project.folder), roots, project.identity(label), project.index)
    notes, source = list(project.notes), (project.env_file or project.file).name
    return Recipe(
        label,
        f"{project.file}:{label}",
        command,
        (project.folder,),
        project.env_file,
        variables,
        source,
        notes,
    )


def _of_a_module(where: str, name: str, here: Path) -> Recipe:
    env_file = LOCAL_ENV if here == Path.cwd() else here / LOCAL_ENV  # as an error is to name it
    file, variables = (here / typed_path(where)).resolve(), read_env_file(env_file)
    label, folders = f"{short_path(where)}:{name}", (file.parent, here) if file.is_file() else (here,)
    reference = f"{file if file.is_file() else where}:{name}"
    command = LoadGraph(f"{where}:{name}", label, str(here), is_listed=is_in_a_project(file, where, name))
    return Recipe(label, reference, command, folders, env_file.resolve(), variables, LOCAL_ENV.name, [])


def identify(text: str, folder: Path | None = None) -> tuple[Design | Project | str, str]:
    """What the text names, from a folder, and the name after its colon. This imports nothing."""
    text, base = text.strip(), folder or Path()
    where, colon, name = text.rpartition(":")
    if not colon or _exists(base / text) or "/" in name or "\\" in name:
        where, name = text, ""
    path = base / typed_path(where)
    if not where or "\0" in where or len(where) > 1000:
        raise LoopscopeError("That is not a target. Name file.py:graph, a project's folder, or a design.")
    if _exists(path / CONFIG_NAME):
        project = read_project(path / CONFIG_NAME)
        if name in ("", *project.entries) or not _exists(path / "__init__.py"):
            return project, name
    if path.suffix.lower() == ".json":
        options = parse_object(read_file(path), where)
        if options.get("kind") == "recording":
            raise LoopscopeError(
                f"{where} is a recording, not a graph. Run it with `loopscope replay {where}`, "
                f"or look at it with `loopscope {where}`."
            )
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
