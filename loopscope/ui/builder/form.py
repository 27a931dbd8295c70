"""The main toggles, and the sections that hold the other options."""

from functools import partial

import streamlit as st

from loopscope.designs.designs import for_scenario, to_design
from loopscope.designs.scenarios import SCENARIOS
from loopscope.designs.spec import LoopSpec
from loopscope.designs.support import supported, switched_off
from loopscope.runtime.stepping.hints import V1_POST_HOOK
from loopscope.ui import state, text
from loopscope.ui.builder import sections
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
    quick = partial(_redraw_only_the_graph, space)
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
    _hook(form, "Pre-model hook", "pre_model_hook", "Adds a node before each model call")
    _hook(form, "Post-model hook", "post_model_hook", "Adds a node between the reply and its tools")
    if _meets_the_v1_bug(design):
        st.warning(f"The run crashes on the first tool call. {V1_POST_HOOK}")
    form.toggle(
        "Structured output", "structured_output", "Makes the final answer data in a schema.", after=quick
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
        after=quick,
    )
    _scenario(form)
    if off := switched_off(space.design, known):
        st.info("Set, but off:" + text.listed(f"{option}: {why}" for option, why in off.items()))
    if space.earlier:
        about = "Go back to the design and the run that a preset, a scenario's options or a file replaced."
        st.button("Undo", on_click=space.undo, help=about, width="stretch")
    if space.faulty_option in _SECTION_OF and space.problem != state.value(_POINTED_AT):
        state.remember(_SECTION, _SECTION_OF[space.faulty_option])
    state.remember(_POINTED_AT, space.problem)
    # One widget, not an expander each: Streamlit redraws every element on every toggle.
    if section := st.pills("More options", list(_SECTIONS), key=_SECTION):
        _SECTIONS[section](form)
        st.divider()
    space.forget_refused(form.shown)
    state.remember(state.DRAWN, _beside_the_toggles(space))


def _redraw_only_the_graph(space: Workspace) -> None:
    """After a main toggle. The browser has flipped it, and redrawing the sidebar is what takes time."""
    space.refresh()
    if (drawn := state.value(state.DRAWN)) and drawn == _beside_the_toggles(space):
        st.rerun([state.DEBUGGER])


def _beside_the_toggles(space: Workspace) -> tuple[object, ...] | None:
    """All that a main toggle can change outside the debugger, or None if the page shows more."""
    shows_more = state.value(_SECTION) or state.value(state.VIEW) not in (None, "Debug")
    if shows_more or space.refused or space.warnings or space.offered or space.target is None:
        return None
    design, tools = supported(space.design), sections.tool_names(space)
    return (
        space.forms,
        space.target.notes,
        [_hook_when_on(space, hook) for hook in ("pre_model_hook", "post_model_hook")],
        list(dict.fromkeys([*tools, *design.return_direct])),
        _meets_the_v1_bug(design),
        _lacks_its_scenarios_options(design),
        switched_off(space.design, tools),
    )


def _meets_the_v1_bug(design: LoopSpec) -> bool:
    return design.engine == "prebuilt" and design.version == "v1" and bool(design.post_model_hook)


def _lacks_its_scenarios_options(design: LoopSpec) -> bool:
    options = SCENARIOS[design.scenario].options
    wanted = to_design({"scenario": design.scenario, **options}) if options else design
    return any(getattr(wanted, name) != getattr(design, name) for name in options)


def _hook_when_on(space: Workspace, option: str) -> str:
    stock = "trim" if option == "pre_model_hook" else "approval" if space.design.approve_tools else "policy"
    return getattr(space.design, option) or space.last_hooks.get(option, stock)


def _hook(form: Controls, label: str, option: str, about: str) -> None:
    hook, quick = _hook_when_on(form.space, option), partial(_redraw_only_the_graph, form.space)
    form.toggle(label, option, f"{about}: {hook}.", on=hook, off=None, after=quick)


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
    if _lacks_its_scenarios_options(design):
        st.button(
            "Use this scenario's options",
            on_click=lambda: space.replace(for_scenario(space.design)),
            help=f"Sets `{'`, `'.join(scenario.options)}`, and switches off what other scenarios use.",
            width="stretch",
        )
