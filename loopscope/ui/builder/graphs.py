"""The graph builder's sidebar, and its edits. Like the main toggles, an edit is a request of its own."""

from typing import Any

import streamlit as st

from loopscope.editing.changes import renamed_nodes
from loopscope.editing.edits import Edit
from loopscope.files.paths import COMPONENTS
from loopscope.records.errors import LoopscopeError
from loopscope.ui import state, text
from loopscope.ui.builder.sections import design_files
from loopscope.ui.debugger import debugger_data
from loopscope.ui.long_designs import fits_a_link
from loopscope.ui.mounting import component
from loopscope.ui.workspace import Workspace


def graph_builder(space: Workspace) -> None:
    if not space.is_editing:
        st.info("The open run is not of the design that you were drawing.")
        st.button("Back to the design", on_click=setattr, args=(space, "stale", True))
        return
    component("editor/panel", _stylesheet)(key="properties", on_redraw_change=lambda: None)
    for note in space.target.notes if space.target else ():
        st.info(text.plain_text(note))
    st.divider()
    design_files(space)
    if state.value(state.VIEW) in (None, "Debug"):
        space.drawn = _rest_of_the_page(space)


def edit(space: Workspace, wanted: Edit) -> dict[str, Any]:
    """Change the design, and give what the page needs to show that."""
    with space.turns.alone():
        if not space.is_editing:  # the click was overtaken by the choice of another graph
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
    """All that an edit can change outside the two components."""
    notes = space.target.notes if space.target else ()
    return space.forms, notes, fits_a_link(space.editor.design), tuple(space.warnings)


def _stylesheet() -> str:
    files = ("base.css", "editor/diagram.css", "editor/panel.css")
    return "\n".join((COMPONENTS / file).read_text(encoding="utf-8") for file in files)
