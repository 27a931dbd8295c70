"""The main toggles.

Redrawing the sidebar is most of what a change costs. So these are drawn by the debugger's fragment, and a
click on one runs only that, unless it changes something else on the page.
"""

from functools import partial

import streamlit as st

from loopscope.designs.designs import lacks_its_scenarios_options
from loopscope.designs.support import supported, switched_off
from loopscope.runtime.stepping.hints import V1_POST_HOOK
from loopscope.ui import state
from loopscope.ui.builder import sections
from loopscope.ui.builder.controls import Controls
from loopscope.ui.workspace import Workspace

OPTIONS = ("pre_model_hook", "post_model_hook", "structured_output", "return_direct")


def main_toggles(space: Workspace) -> None:
    form, after = Controls(space), partial(_redraw_the_rest_if_changed, space)
    design = form.design
    _hook(form, "Pre-model hook", "pre_model_hook", "Adds a node before each model call")
    _hook(form, "Post-model hook", "post_model_hook", "Adds a node between the reply and its tools")
    if design.engine == "prebuilt" and design.version == "v1" and design.post_model_hook:
        st.warning(f"The run crashes on the first tool call. {V1_POST_HOOK}")
    form.toggle(
        "Structured output", "structured_output", "Makes the final answer data in a schema.", after=after
    )
    known = sections.tool_names(space)
    form.bind(
        st.pills,
        "return_direct",
        "return_direct",
        about="The result of a chosen tool ends the run.",
        options=list(dict.fromkeys([*known, *design.return_direct])),
        default=design.return_direct,
        selection_mode="multi",
        after=after,
    )


def _hook(form: Controls, label: str, option: str, about: str) -> None:
    space, current = form.space, getattr(form.design, option)
    stock = "trim" if option == "pre_model_hook" else "approval" if form.design.approve_tools else "policy"
    about, after = (
        f"{about}: {current}." if current else f"{about}.",
        partial(_redraw_the_rest_if_changed, space),
    )
    form.toggle(label, option, about, on=space.last_hooks.get(option, stock), off=None, after=after)


def _redraw_the_rest_if_changed(space: Workspace) -> None:
    space.refresh()
    if (drawn := state.value(state.DRAWN)) is None or drawn != rest_of_the_page(space):
        st.rerun()


def rest_of_the_page(space: Workspace) -> tuple[object, ...] | None:
    """All that a main toggle can change outside the fragment, or None if the page shows more than that."""
    shows_more = state.value(state.SECTION) or state.value(state.VIEW) not in (None, "Debug")
    if shows_more or space.refused or space.warnings or space.offered or space.target is None:
        return None
    off = switched_off(space.design, sections.tool_names(space))
    return space.forms, space.target.notes, lacks_its_scenarios_options(supported(space.design)), off
