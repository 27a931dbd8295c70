"""The page: the sidebar chooses what to debug, and the tabs show it."""

from contextlib import suppress

import streamlit as st

from loopscope.model.errors import LoopscopeError
from loopscope.sessions.registry import Registry
from loopscope.sessions.results import unexpected
from loopscope.sources.own_runs import MOVING
from loopscope.web import state, text
from loopscope.web.address import workspace_at
from loopscope.web.debugger import debugger
from loopscope.web.launch import Launch
from loopscope.web.panels import code, compare
from loopscope.web.runs import panel as runs
from loopscope.web.sidebar import consent, sidebar
from loopscope.web.workspace import Workspace

_PANELS = {"Runs": runs.panel, "Compare": compare.panel}
# Streamlit's own margins would push the newest message off a laptop's screen.
_STYLE = """<style>
[data-testid="stMainBlockContainer"] { padding: 0.4rem 1.3rem 0; }
[data-testid="stHeader"] { background: none; pointer-events: none; }
[data-testid="stHeader"] * { pointer-events: none; }
[data-testid="stHeader"] button, [data-testid="stHeader"] button * { pointer-events: auto; }
[data-testid="stApp"]:has([data-testid="stExpandSidebarButton"]) [role="tablist"] { margin-left: 2.4rem; }
[data-testid="stSidebarHeader"] { position: absolute; right: 0.6rem; z-index: 1; }
[data-testid="stSidebarContent"] { padding-inline: 0.5rem; }
[data-testid="stSidebar"] textarea { font: 12px/1.4 "Source Code Pro", monospace; }
[data-testid="stSidebar"] hr { margin: 0.4rem 0; }
[data-testid="stSidebarUserContent"] { padding: 0.6rem 0 2rem; }
[data-testid="stSidebar"] [data-testid="stVerticalBlock"] { gap: 0.55rem; }
[data-testid="stSidebar"] [data-testid="stCaptionContainer"] { margin-top: -0.35rem; line-height: 1.3; }
[data-testid="stForm"] textarea { field-sizing: content; height: auto !important; max-height: 16rem; }
[data-testid="stForm"] textarea { min-height: 2.4rem !important; padding-block: 0.55rem; }
:has(> .st-key-start) { position: sticky; top: 0; bottom: 0; z-index: 2; }
.st-key-input-fold [data-testid="stExpanderDetails"] { padding: 0.4rem 0 0; border: 0; }
.st-key-input-fold details { border: 0; overflow: visible !important; }
.st-key-input-fold summary { padding: 0.2rem 0; background: none; }
.st-key-start { padding-block: 0.3rem; backdrop-filter: blur(14px); }
[data-testid="stElementContainer"][data-stale="true"] { opacity: 1; }
</style>"""
_ICON = (
    "<svg xmlns='http://www.w3.org/2000/svg' viewBox='0 0 16 16'><circle cx='8' cy='8' r='6' fill='none' "
    "stroke='#3b6cf0' stroke-width='2.5'/><circle cx='8' cy='8' r='2' fill='#e08a00'/></svg>"
)


def page(launch: Launch, registry: Registry) -> None:
    st.set_page_config("Loopscope", _ICON, layout="wide", initial_sidebar_state=320)
    st.html(_STYLE)
    _move_older_runs(registry)
    space = state.workspace(lambda: workspace_at(st.query_params.to_dict(), launch, registry))
    with space.turns.drawing():
        space.drawn, space.sidebar_is_behind = None, False
        _draw(space)


def _move_older_runs(registry: Registry) -> None:
    """The bar appears only if there are any. If the database cannot be used, what needs it says so."""
    bar = None

    def show(share: float) -> None:
        nonlocal bar
        bar = (bar or st.empty()).progress(share, MOVING)

    with suppress(LoopscopeError):
        registry.runs.open(show)
    if bar:
        bar.empty()


def _draw(space: Workspace) -> None:
    space.refresh()
    with st.container():
        while space.warnings:
            text.error(space.warnings.pop(0))
        consent(space)
    panels = {**_PANELS, "Code": code.panel} if space.is_building else _PANELS
    if state.value(state.VIEW) not in (None, *panels):
        state.switch_view("Debug")
    debug, *others = st.tabs(["Debug", *panels], key=state.VIEW, on_change="rerun")
    with debug:
        debugger(space)
    for tab, panel in zip(others, panels.values()):
        if tab.open:
            with tab:
                try:
                    panel(space)
                except LoopscopeError as error:
                    text.error(str(error))
    with st.sidebar:
        sidebar(space)


def show_fault(error: Exception) -> bool:
    text.error(str(error) if isinstance(error, LoopscopeError) else unexpected(error))
    return True
