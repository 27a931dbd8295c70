"""From the page's address to the workspace that a new tab opens with, and back."""

from collections.abc import Mapping
from functools import partial
from pathlib import Path

from loopscope.designs.graph.spec import GraphSpec
from loopscope.designs.spec import LoopSpec
from loopscope.editing.editor import Editor
from loopscope.files.paths import EXAMPLES
from loopscope.files.reading import read_file
from loopscope.records.errors import LoopscopeError
from loopscope.sessions.registry import NoSuchRun, Registry
from loopscope.targets.inputs import parse_input
from loopscope.targets.naming import identify
from loopscope.targets.project import CONFIG_NAME, Project, read_project
from loopscope.ui.choices import BUILDER, EXAMPLE, GRAPH_BUILDER, PROGRAM
from loopscope.ui.launch import Launch
from loopscope.ui.long_designs import KEPT, address_of, design_at
from loopscope.ui.workspace import Workspace


def workspace_at(link: Mapping[str, str], launch: Launch, registry: Registry) -> Workspace:
    space = Workspace(registry, began_with_a_recording=launch.recording is not None)
    space.attempt(lambda: _choose_launched(space, launch))
    if launch.target:
        space.attempt(lambda: _list_local_project(space))
    space.choices.add_project(read_project(EXAMPLES / CONFIG_NAME), EXAMPLE)
    if registry.program:
        space.choice = PROGRAM
    launched = (space.choice, space.design, space.editor.design)
    if "run" in link:
        try:
            space.show(registry.open(link["run"], space.preferences))
            if "kind" not in link or space.choice == GRAPH_BUILDER:  # else it no longer builds, and is edited
                return space
        except NoSuchRun:  # the link's design or graph still opens
            space.missing_run = True
        except LoopscopeError as error:
            space.warnings.append(str(error))
    if launch.recording and not link:
        space.attempt(partial(_open_launched, space, launch.recording))
    if link.get("graph") in space.choices:  # only ever one of the listed graphs
        space.choose(link["graph"])
    elif link.get("graph") == BUILDER or set(link) & {KEPT, "kind", *LoopSpec.model_fields}:
        space.choice = BUILDER
        space.attempt(lambda: space.receive(design_at(link)))
    chosen = space.choices.get(space.choice)
    if chosen and launch.loaded and chosen.reference == launch.loaded.reference:
        space.target = launch.loaded
    if launch.input and (space.choice, space.design, space.editor.design) == launched:
        space.attempt(lambda: setattr(space, "input", parse_input(space.load(), launch.input)))
    if "reading" in link:
        _resume_reading(space, link["reading"])
    return space


def link_to(space: Workspace) -> dict[str, str]:
    session = space.session
    if space.choice in (BUILDER, GRAPH_BUILDER):
        link: dict[str, str] = {}
        space.attempt(lambda: link.update(address_of(space.offered or space.shared_design()[0])))
        # An empty address would open one of those.
        if not link and (space.choices.count_own() or space.registry.program or space.began_with_a_recording):
            link = {"graph": BUILDER}
    else:
        link = {"graph": space.choice}
    if session and session.history.database.read_only:
        link["reading"] = session.id  # not the database's location, which may hold a password
    elif session and not space.offered:
        link["run"] = session.info.thread_id
    return link


def _open_launched(space: Workspace, recording: Path) -> None:
    """It was named on the command line, so it is trusted as any target there is."""
    space.show(space.registry.open_recording(read_file(recording), recording, trusted=True))


def _resume_reading(space: Workspace, session_id: str) -> None:
    if viewers := space.registry.viewers_of(session_id):
        space.show(viewers.session)
        space.database = viewers.session.history.database
    else:
        space.warnings.append("The thread that this page showed was closed. Open it on the Databases tab.")


def _choose_launched(space: Workspace, launch: Launch) -> None:
    beside = CONFIG_NAME if Path(CONFIG_NAME).is_file() else None
    found = identify(named)[0] if (named := launch.target or beside) else None
    if isinstance(found, LoopSpec):
        space.design = found
    elif isinstance(found, GraphSpec):
        space.editor, space.choice = Editor(found), GRAPH_BUILDER
    elif isinstance(found, Project):
        space.choice = space.choices.add_project(found, found.folder.name)[found.first_graph]
    if launch.loaded and not launch.loaded.design:
        space.choice = space.choices.name_of(launch.loaded)


def _list_local_project(space: Workspace) -> None:
    if Path(CONFIG_NAME).is_file():
        project = read_project(Path(CONFIG_NAME))
        space.choices.add_project(project, project.folder.name)
