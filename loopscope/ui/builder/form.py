"""The main toggles, and the sections that hold the other options."""

import streamlit as st

from loopscope.designs.designs import for_scenario, lacks_its_scenarios_options
from loopscope.designs.scenarios import SCENARIOS
from loopscope.designs.support import switched_off
from loopscope.ui import state, text
from loopscope.ui.builder import sections, toggles
from loopscope.ui.builder.controls import Controls
from loopscope.ui.workspace import Workspace

_ENGINES = {
    "prebuilt": "LangGraph's create_react_agent: deprecated, and widely deployed.",
    "explicit": "A plain StateGraph that answers every tool call.",
    "create_agent": "LangChain's successor, with hooks as middleware.",
}
_VERSIONS = {
    "v1": "One task runs all the tool calls of a reply.",
    "v2": "Each tool call is a task of its own. It draws like v1.",
}
_SECTIONS = {
    "Model": sections.model,
    "Hooks": sections.hooks,
    "Tools": sections.tools,
    "Schema": sections.answer,
    "State": sections.state_and_context,
    "Limits": sections.limits,
    "Presets and files": sections.files,
}
# Where the options are that can keep a design from being built.
_SECTION_OF = {
    "prompt": "Model",
    **dict.fromkeys(("pre_model_hook", "post_model_hook", "deny", "approve_tools"), "Hooks"),
    **dict.fromkeys(("tools", "tool_node", "own_nodes"), "Tools"),
    **dict.fromkeys(("interrupt_before", "interrupt_after"), "Limits"),
}
_SECTION, _POINTED_AT = "section", "pointed-at"


def builder(space: Workspace) -> None:
    form = Controls(space)
    design = form.design
    form.choice(
        "Engine",
        "engine",
        {name: name for name in _ENGINES},
        _ENGINES[design.engine],
        label_visibility="collapsed",
    )
    form.choice(
        "Version",
        "version",
        {name: name for name in _VERSIONS},
        _VERSIONS[design.version],
        label_visibility="collapsed",
    )
    toggles.draw(form)
    known = sections.tool_names(space)
    form.bind(
        st.pills,
        "return_direct",
        "return_direct",
        about="The result of a chosen tool ends the run.",
        options=list(dict.fromkeys([*known, *design.return_direct])),
        default=design.return_direct,
        selection_mode="multi",
    )
    _scenario(form)
    if off := switched_off(space.design, known):
        st.info("Set, but off:" + text.listed(f"{option}: {why}" for option, why in off.items()))
    if space.earlier:
        about = "Go back to the design and the run that a preset, a scenario's options or a file replaced."
        st.button("Undo", on_click=space.undo, help=about, width="stretch")
    st.button(
        "Extend as a graph",
        on_click=lambda: space.attempt(space.extend),
        help="Make this loop the first node of a graph, and add others around it. The loop stays here too.",
        width="stretch",
    )
    if space.faulty_option in _SECTION_OF and space.problem != state.value(_POINTED_AT):
        state.remember(_SECTION, _SECTION_OF[space.faulty_option])
    state.remember(_POINTED_AT, space.problem)
    # One widget, not an expander each: Streamlit redraws every element on every toggle.
    if section := st.pills("More options", list(_SECTIONS), key=_SECTION):
        _SECTIONS[section](form)
        st.divider()
    space.forget_refused(form.shown)
    if not section and state.value(state.VIEW) in (None, "Debug"):
        space.drawn = toggles.rest_of_the_page(space)


def _scenario(form: Controls) -> None:
    space, design = form.space, form.design
    by_title = {scenario.title: key for key, scenario in SCENARIOS.items()}
    scenario = SCENARIOS[design.scenario]
    form.bind(
        st.selectbox,
        "Scenario",
        "scenario",
        by_title.__getitem__,
        scenario.about,
        options=list(by_title),
        index=list(SCENARIOS).index(design.scenario),
    )
    if lacks_its_scenarios_options(design):
        st.button(
            "Use this scenario's options",
            on_click=lambda: space.replace(for_scenario(space.design)),
            help=f"Sets `{'`, `'.join(scenario.options)}`, and switches off what other scenarios use.",
            width="stretch",
        )
