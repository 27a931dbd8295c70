"""The sidebar of both builders, and their edits.

Any click on a Streamlit widget makes the browser render the whole page several times over. So the form is a
component of our own, whose edit is one request. Streamlit runs only if more than the components changed.
"""

from typing import Any

import streamlit as st

from loopscope.builder.changes import renamed_nodes
from loopscope.builder.edits import Edit
from loopscope.designs.designs import design_json, parse_design
from loopscope.designs.spec import LoopSpec
from loopscope.designs.support import unsupported
from loopscope.files.paths import COMPONENTS
from loopscope.files.reader import decode
from loopscope.model.errors import LoopscopeError
from loopscope.web import state, text
from loopscope.web.component import component
from loopscope.web.debugger import builder_view, debugger_data
from loopscope.web.download import download_button
from loopscope.web.long_designs import fits_a_link
from loopscope.web.workspace import Workspace


def builder(space: Workspace) -> None:
    if not space.is_building:
        st.info("The open run is not of this builder's design.")
        st.button("Back to the design", on_click=setattr, args=(space, "stale", True))
        return
    mount = component("builder/panel", _stylesheet)
    mount(key="properties", data=builder_view(space), on_redraw_change=lambda: None)
    for note in space.target.notes if space.target else ():
        st.info(text.plain_text(note))
    if space.is_editing:
        st.divider()
        _files(space)
    else:
        about = "Make this loop the first node of a graph, and add others around it. The loop stays here too."
        st.button(
            "Extend as a graph", on_click=space.attempt, args=(space.extend,), help=about, width="stretch"
        )
        with st.expander("Save and share"):
            _files(space)
    if state.value(state.VIEW) in (None, "Debug"):
        space.drawn = _rest_of_the_page(space)


def _files(space: Workspace) -> None:
    text.caption(_about_sharing(space))
    download_button(
        "Download design", "design.json", design_json(space.shared_design()[0]).encode, width="stretch"
    )
    key = f"design-upload-{space.forms}"

    def opened() -> None:
        if file := state.value(key):
            space.attempt(lambda: space.receive(parse_design(decode(file.getvalue(), file.name), file.name)))

    state.watched(st.file_uploader, "Open a design", "json", key=key, changed=opened)


def _about_sharing(space: Workspace) -> str:
    design, lacking = space.editor.design, space.shared_design()[1]
    said = ["The page's address is a link to this design."]
    if not fits_a_link(design):
        said = [
            "This design is too long for a link. The address opens it only here: download it to share it."
        ]
    if lacking:
        said.append(f"The link and the file have the design's question. {lacking}")
    if isinstance(design, LoopSpec) and (options := unsupported(design)):
        said.append(f"The file leaves out what this loop cannot have: {', '.join(options)}.")
    return " ".join(said)


def edit(space: Workspace, wanted: Edit) -> dict[str, Any]:
    """Change the design, and give what the page needs to show that."""
    with space.turns.alone():
        if not space.is_building:  # the click was overtaken by the choice of another graph
            return {"redraw": True}
        changes, before, answer = space.changes, space.editor.design, dict[str, Any]()
        try:
            answer["focus"] = space.edit(wanted)
        except LoopscopeError as error:
            answer["refused"] = str(error)
        changed = space.changes != changes
        if changed or space.stale:  # a selection must not import again a file that failed
            space.refresh()
        answer["renamed"] = renamed_nodes(before, space.editor.design)
        answer["debugger"] = debugger_data(space, with_first_reply=changed)
        return {**answer, "redraw": changed and space.drawn != _rest_of_the_page(space)}


def _rest_of_the_page(space: Workspace) -> tuple[object, ...]:
    """All that an edit can change outside the two components. A loop's problem is shown by Streamlit."""
    notes, problem = space.target.notes if space.target else (), None if space.is_editing else space.problem
    return space.forms, notes, problem, _about_sharing(space), tuple(space.warnings)


def _stylesheet() -> str:
    files = ("base.css", "builder/diagram.css", "builder/panel.css")
    return "\n".join((COMPONENTS / file).read_text(encoding="utf-8") for file in files)
