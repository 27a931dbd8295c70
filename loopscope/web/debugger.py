"""Mounts the browser component."""

from typing import Any

import streamlit as st

from loopscope.builder.arrows import draft_topology
from loopscope.builder.view import view_of
from loopscope.designs.graph.problems import loop_problems, problems_of
from loopscope.designs.graph.spec import GraphSpec
from loopscope.files.paths import COMPONENTS
from loopscope.sessions.drawing import drawing_of
from loopscope.sessions.exchange import as_json, exchange
from loopscope.sessions.protocol import Request
from loopscope.sessions.share import stylesheet
from loopscope.values.plain import counted
from loopscope.web import state, text
from loopscope.web.address import link_to
from loopscope.web.choices import PROGRAM
from loopscope.web.component import component
from loopscope.web.workspace import Workspace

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
        if space.session or space.is_editing:
            component("main", _stylesheet)(key=_KEY, data=debugger_data(space), on_session_change=follow)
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


def debugger_data(space: Workspace, *, with_first_reply: bool = True) -> dict[str, Any]:
    """What the component is told of the workspace's run, if it has one, and of the design being built."""
    # The component sets the address itself. st.query_params adds a history entry and a redraw each time.
    data: dict[str, Any] = {
        "session": space.session and space.session.id,
        "workspace": space.id,
        "opened": space.opened,
        "link": link_to(space),
        "changes": space.changes,
    }
    if space.at is not None:
        data["at"] = space.at
    if space.find:
        data["find"] = space.find
    if space.is_building:
        data["builder"] = builder_view(space)
    if space.session is None or not with_first_reply:
        return data
    viewers = space.registry.viewers_of(space.session.id)
    if viewers and not viewers.accepted and not space.session.info.stepped and space.session.run:
        # Sent along, so that a toggle is drawn in the same frame and not a request later.
        data["first"] = as_json(exchange(space.registry, viewers, Request(tab="")))
    return data


def builder_view(space: Workspace) -> dict[str, Any]:
    design, session, builders = space.editor.design, space.session, space.builders
    # It grows with all that changes the view, so that the page can tell which of two is newer.
    revision = builders.loop.revision + builders.graph.revision + space.forms + space.changes
    known_as: dict[str, Any] = {"workspace": space.id, "revision": revision}
    in_the_design = problems_of(design) if isinstance(design, GraphSpec) else loop_problems(design)
    problems = list(dict.fromkeys([*space.design_problems, *in_the_design]))
    view = view_of(space.editor, problems, session.shape if session else None) | known_as
    if not isinstance(design, GraphSpec):
        return view
    draft, blocking = None, len(view["problems"])
    if session is None:
        drawing = drawing_of(draft_topology(design))
        status = f"Not compiled: {counted(blocking, 'problem')}" if blocking else "Not compiled"
        draft = {**drawing, "key": f"draft {drawing['key']}", "draft": status}
    return view | {
        "draft": draft,
        "failure": None if blocking else space.problem,
        # The cause is then outside the design, as a missing file or key is.
        "can_retry": session is None and not any(problem.blocks for problem in in_the_design),
    }


def _stylesheet() -> str:
    return stylesheet() + (COMPONENTS / "builder/diagram.css").read_text(encoding="utf-8")
