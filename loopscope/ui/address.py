"""From the page's address to the workspace that a new tab opens with, and back."""

from collections.abc import Mapping
from pathlib import Path

from loopscope.errors import LoopscopeError
from loopscope.loops.designs import from_link, to_link
from loopscope.loops.spec import LoopSpec
from loopscope.loops.support import supported
from loopscope.paths import EXAMPLES
from loopscope.targets.inputs import parse_input
from loopscope.targets.project import CONFIG_NAME, Project, read_project
from loopscope.targets.target import identify
from loopscope.ui.choices import BUILDER, EXAMPLE
from loopscope.ui.launch import Launch
from loopscope.ui.workspace import Workspace
from loopscope.view.sessions import NoSuchRun, Sessions


def workspace_at(link: Mapping[str, str], launch: Launch, sessions: Sessions) -> Workspace:
    space = Workspace(sessions)
    space.attempt(lambda: _choose_launched(space, launch))
    space.attempt(lambda: _list_local_project(space))
    space.choices.add_project(read_project(EXAMPLES / CONFIG_NAME), EXAMPLE)
    launched = (space.choice, space.design)
    if "run" in link:
        try:
            space.show(sessions.open(link["run"], space.preferences))
            return space
        except NoSuchRun:  # the link's design or graph still opens
            space.missing_run = True
        except LoopscopeError as error:
            space.warnings.append(str(error))
    if link.get("graph") in space.choices:  # only ever one of the listed graphs
        space.choose(link["graph"])
    elif link.get("graph") == BUILDER or set(link) & set(LoopSpec.model_fields):
        space.choice = BUILDER
        space.attempt(lambda: space.receive(from_link(link)))
    chosen = space.choices.get(space.choice)
    if chosen and launch.loaded and chosen.reference == launch.loaded.reference:
        space.target = launch.loaded
    if launch.input and (space.choice, space.design) == launched:
        space.attempt(lambda: setattr(space, "input", parse_input(space.load(), launch.input)))
    if "reading" in link:
        _resume_reading(space, link["reading"])
    return space


def link_to(space: Workspace) -> dict[str, str]:
    session = space.session
    if space.choice == BUILDER:
        link = to_link(space.offered or supported(space.design))
    else:
        link = {"graph": space.choice}
    if session and session.history.database.read_only:
        link["reading"] = session.id  # not the database's location, which may hold a password
    elif session and not space.offered:
        link["run"] = session.info.thread_id
    return link


def _resume_reading(space: Workspace, session_id: str) -> None:
    if watch := space.sessions.watch(session_id):
        space.show(watch.session)
        space.database = watch.session.history.database
    else:
        space.warnings.append("The thread that this page showed was closed. Open it on the Databases tab.")


def _choose_launched(space: Workspace, launch: Launch) -> None:
    found = identify(launch.target)[0] if launch.target else None
    if isinstance(found, LoopSpec):
        space.design = found
    elif isinstance(found, Project):
        space.choice = space.choices.add_project(found, found.folder.name)[0]
    if launch.loaded and not launch.loaded.design:
        space.choice = space.choices.name_of(launch.loaded)


def _list_local_project(space: Workspace) -> None:
    if Path(CONFIG_NAME).is_file():
        project = read_project(Path(CONFIG_NAME))
        space.choices.add_project(project, project.folder.name)
