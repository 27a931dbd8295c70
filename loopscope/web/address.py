"""From the page's address to the workspace that a new tab opens with, and back."""

from collections.abc import Mapping
from functools import partial
from pathlib import Path

from loopscope.designs.designs import Design, risks
from loopscope.designs.spec import LoopSpec
from loopscope.files.paths import EXAMPLES
from loopscope.files.reader import read_file
from loopscope.model.errors import LoopscopeError
from loopscope.sessions.registry import NoSuchRun, Registry
from loopscope.targets.inputs import parse_input
from loopscope.targets.project import CONFIG_NAME, Project, read_project
from loopscope.targets.recipes import identify
from loopscope.web.choices import BUILDER, BUILDERS, EXAMPLE, GRAPH_BUILDER, PROGRAM, builder_of
from loopscope.web.launch import Launch
from loopscope.web.long_designs import KEPT, address_of, design_at
from loopscope.web.workspace import Workspace


def workspace_at(link: Mapping[str, str], launch: Launch, registry: Registry) -> Workspace:
    space = Workspace(registry)
    launched = _choose_launched(space, launch)
    if launch.target:
        space.attempt(lambda: _list_local_project(space))
    space.choices.add_project(read_project(EXAMPLES / CONFIG_NAME), EXAMPLE)
    if registry.program:
        space.choice = PROGRAM
    first_choice, linked = space.choice, space.attempt(lambda: _design_in(link))
    # One that the user has had here before needs no consent.
    is_open = linked is not None and space.builders.of(linked).return_to(linked)
    if linked and not is_open and not risks(linked):
        space.builders.of(linked).open(linked)
        is_open = True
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
    elif linked:
        space.choose(builder_of(linked) if is_open else BUILDER)
        space.offered = None if is_open else linked
    elif launched:
        space.builders.of(launched).open(launched)
    elif set(link) == {"run"} and space.choice == BUILDER:  # a link lists no option that has its default
        space.builders.loop.open(LoopSpec())
    chosen = space.choices.get(space.choice)
    if chosen and launch.loaded and chosen.reference == launch.loaded.reference:
        space.target = launch.loaded
    if launch.input and space.choice == first_choice and linked in (None, launched):
        space.attempt(lambda: setattr(space, "input", parse_input(space.load(), launch.input)))
    if "reading" in link:
        _resume_reading(space, link["reading"])
    return space


def _design_in(link: Mapping[str, str]) -> Design | None:
    has_one = link.get("graph") == BUILDER or set(link) & {KEPT, "kind", *LoopSpec.model_fields}
    return design_at(link) if has_one else None


def link_to(space: Workspace) -> dict[str, str]:
    session = space.session
    if space.choice in BUILDERS:
        # An empty address would open the latest design, or what the server was started with.
        link = space.attempt(lambda: address_of(space.offered or space.editor.design)) or {"graph": BUILDER}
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
        space.places.add(viewers.session.history.database)
    else:
        space.warnings.append(
            "The thread that this page showed was closed. Open its database on the Runs tab."
        )


def _choose_launched(space: Workspace, launch: Launch) -> Design | None:
    """Gives the design that the server was started with, if it was."""
    named = launch.target or (CONFIG_NAME if Path(CONFIG_NAME).is_file() else None)
    found = space.attempt(lambda: identify(named)[0]) if named else None
    if isinstance(found, Design):
        space.choice = builder_of(found)
        return found
    if isinstance(found, Project):
        space.choice = space.choices.add_project(found, found.folder.name)[found.first_graph]
    if launch.loaded and not launch.loaded.design:
        space.choice = space.choices.name_of(launch.loaded)
    return None


def _list_local_project(space: Workspace) -> None:
    if Path(CONFIG_NAME).is_file():
        project = read_project(Path(CONFIG_NAME))
        space.choices.add_project(project, project.folder.name)
