"""The main toggles.

Any click on a Streamlit widget makes the browser render the whole page several times over. So these are a
component of our own, whose click is one request. Streamlit runs only if more than the debugger changed.
"""

from typing import Any, Literal

import streamlit as st
from pydantic import BaseModel, TypeAdapter

from loopscope.designs.designs import lacks_its_scenarios_options
from loopscope.designs.spec import LoopSpec
from loopscope.designs.support import supported, switched_off
from loopscope.files.paths import COMPONENTS
from loopscope.runtime.recording.hints import V1_POST_HOOK
from loopscope.ui.builder.controls import Controls
from loopscope.ui.builder.sections import tool_names
from loopscope.ui.choices import BUILDER
from loopscope.ui.debugger import debugger_data
from loopscope.ui.mounting import component
from loopscope.ui.workspace import Workspace

_TOGGLES = {
    "pre_model_hook": ("Pre-model hook", "Adds a node before each model call"),
    "post_model_hook": ("Post-model hook", "Adds a node between the reply and its tools"),
    "structured_output": ("Structured output", "Makes the final answer data in a schema"),
}


class Flip(BaseModel):
    option: Literal["pre_model_hook", "post_model_hook", "structured_output"]
    on: bool


FLIP = TypeAdapter(Flip)


def draw(form: Controls) -> None:
    component("toggles", _stylesheet)(key="toggles", data=_shown(form.space), on_redraw_change=lambda: None)
    for option in _TOGGLES:
        form.show_problem(option)
    if _meets_the_v1_bug(form.design):
        st.warning(f"The run crashes on the first tool call. {V1_POST_HOOK}")


def flip(space: Workspace, wanted: Flip) -> dict[str, Any]:
    """Change the design, and give what the page needs to show that."""
    with space.turns.alone():
        if space.choice == BUILDER:  # unless the click was overtaken by the choice of another graph
            space.change(wanted.option, _value(space, wanted))
            space.refresh()
        debugger = debugger_data(space)
        redraw = space.drawn is None or space.drawn != rest_of_the_page(space)
        return {"toggles": _shown(space), "debugger": debugger, "redraw": redraw}


def rest_of_the_page(space: Workspace) -> tuple[object, ...] | None:
    """All that a toggle can change outside the debugger, or None if the page shows more than that."""
    if space.refused or space.warnings or space.offered or space.session is None or space.target is None:
        return None
    design, tools = supported(space.design), tool_names(space)
    notices = (
        _meets_the_v1_bug(design),
        lacks_its_scenarios_options(design),
        switched_off(space.design, tools),
    )
    return space.forms, space.target.notes, tools, notices


def _value(space: Workspace, wanted: Flip) -> Any:
    if wanted.option == "structured_output":
        return wanted.on
    stock = (
        "trim"
        if wanted.option == "pre_model_hook"
        else "approval"
        if space.design.approve_tools
        else "policy"
    )
    return (
        (getattr(space.design, wanted.option) or space.last_hooks.get(wanted.option, stock))
        if wanted.on
        else None
    )


def _shown(space: Workspace) -> dict[str, Any]:
    toggles = []
    for option, (label, about) in _TOGGLES.items():
        value = getattr(space.design, option)
        said = f"{about}: {value}." if isinstance(value, str) else f"{about}."
        toggles.append({"option": option, "label": label, "about": said, "on": bool(value)})
    return {"workspace": space.id, "changes": space.changes, "toggles": toggles}


def _meets_the_v1_bug(design: LoopSpec) -> bool:
    return design.engine == "prebuilt" and design.version == "v1" and bool(design.post_model_hook)


def _stylesheet() -> str:
    return (COMPONENTS / "toggles.css").read_text(encoding="utf-8")
