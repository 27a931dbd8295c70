"""Mounts the browser component."""

from functools import cache
from typing import Any

import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from loopscope.sessions.exchange import as_json, exchange
from loopscope.sessions.protocol import Request
from loopscope.sessions.share import stylesheet
from loopscope.ui import state, text
from loopscope.ui.address import link_to
from loopscope.ui.builder.toggles import main_toggles
from loopscope.ui.choices import BUILDER
from loopscope.ui.workspace import Workspace

_KEY = "debugger"
# The modules are served as they are, from our own route, so there is no build step.
# The address is relative, as Streamlit's own are: only the browser knows a prefix that a proxy strips.
_LOADER = """
const loading = import(new URL("_loopscope/components/main.js", location.href).href);
export default function (component) {
  loading.then((main) => main.mount(component));
}
"""


@cache
def _component() -> Any:
    return st.components.v2.component("loopscope_debugger", js=_LOADER, css=stylesheet())


@st.fragment
def debugger(space: Workspace, toggles: DeltaGenerator) -> None:
    """`toggles` is the place in the sidebar for the builder's main toggles."""

    def follow() -> None:
        viewers = space.registry.viewers_of(str(state.value(_KEY).get("session")))
        if viewers and not space.stale:
            space.show(viewers.session, by_component=True)

    space.refresh()
    if space.session:
        # The component sets the address itself. st.query_params adds a history entry and a redraw each time.
        data: dict[str, Any] = {
            "session": space.session.id,
            "opened": f"{space.id} {space.opened}",
            "link": link_to(space),
            "changes": space.changes,
        }
        viewers = space.registry.viewers_of(space.session.id)
        if viewers and not viewers.accepted and not space.session.info.stepped and space.session.run:
            # Sent along, so that a toggle is drawn in the same frame and not a request later.
            data["first"] = as_json(exchange(space.registry, viewers, Request(tab="")))
        _component()(key=_KEY, data=data, on_session_change=follow)
    else:
        st.query_params.from_dict(link_to(space))
        text.error(space.problem or "")
        st.button("Try again", on_click=setattr, args=(space, "target", None))
    if space.choice == BUILDER and not space.is_reading:
        with toggles:
            main_toggles(space)
