"""Mounts the browser component."""

from typing import Any

import streamlit as st

from loopscope.sessions.exchange import as_json, exchange
from loopscope.sessions.protocol import Request
from loopscope.sessions.share import stylesheet
from loopscope.ui import state, text
from loopscope.ui.address import link_to
from loopscope.ui.choices import PROGRAM
from loopscope.ui.mounting import component
from loopscope.ui.workspace import Workspace

_KEY = "debugger"


@st.fragment
def debugger(space: Workspace) -> None:
    def follow() -> None:
        viewers = space.registry.viewers_of(str(state.value(_KEY).get("session")))
        if viewers and not space.stale:
            space.show(viewers.session, by_component=True)

    with space.turns.drawing():
        if space.sidebar_is_behind:  # only this fragment is being drawn
            st.rerun()
        space.refresh()
        if data := debugger_data(space):
            component("main", stylesheet)(key=_KEY, data=data, on_session_change=follow)
        elif space.choice == PROGRAM:
            st.query_params.clear()
            st.info(
                "Waiting for your program to compile or call a graph."
                if space.registry.program
                else "Choose a graph."
            )
        else:
            st.query_params.from_dict(link_to(space))
            text.error(space.problem or "")
            st.button("Try again", on_click=setattr, args=(space, "target", None))


def debugger_data(space: Workspace) -> dict[str, Any] | None:
    """What the component is told of the workspace's run, if it has one."""
    if space.session is None:
        return None
    # The component sets the address itself. st.query_params adds a history entry and a redraw each time.
    data: dict[str, Any] = {
        "session": space.session.id,
        "workspace": space.id,
        "opened": space.opened,
        "link": link_to(space),
        "changes": space.changes,
    }
    viewers = space.registry.viewers_of(space.session.id)
    if viewers and not viewers.accepted and not space.session.info.stepped and space.session.run:
        # Sent along, so that a toggle is drawn in the same frame and not a request later.
        data["first"] = as_json(exchange(space.registry, viewers, Request(tab="")))
    return data
