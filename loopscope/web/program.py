"""The sidebar for a program's runs: what holds them, and those that are held."""

from functools import partial

import streamlit as st

from loopscope.programs.program import Program
from loopscope.programs.rows import Row
from loopscope.sessions.attached import AttachedSession
from loopscope.values.plain import counted, shorten
from loopscope.web import state, text
from loopscope.web.copy_offer import copy_offer
from loopscope.web.workspace import Workspace

_MOST_PAUSED = 5


def program_panel(space: Workspace) -> None:
    program, session = space.registry.program, space.session
    outline = _outline(space)
    if program is None:
        st.caption("A run that your program made under `loopscope exec` or `attach()`.")
    if isinstance(session, AttachedSession) and session.history.order:
        copy_offer(space, session)
    if program:
        _live(space, program, outline)


def _outline(space: Workspace) -> object:
    """When this changes, the whole page is drawn again."""
    has_steps = space.session is not None and bool(space.session.history.order)
    return space.session and space.session.id, has_steps


@st.fragment(run_every=1)
def _live(space: Workspace, program: Program, drawn: object) -> None:
    space.registry.hear_from_a_page()
    has_its_first_graph = space.found_no_graph and space.session is None and program.catalog.graphs()
    if space.warnings or has_its_first_graph or _outline(space) != drawn:
        st.rerun()
    if program.ending:
        st.info(text.plain_text(program.ending))
    for note in program.notes.read().reasons:
        st.warning(text.plain_text(note))
    if program.stopped:
        st.warning(
            text.plain_text(f"Recording has stopped, and breakpoints hold no new call. {program.stopped}")
        )
        st.button("Record again", on_click=space.attempt, args=(program.record_again,))
    if not program.ending:
        state.remember("pause", program.pause)  # Detach, or another tab, may have changed it
        state.watched(
            st.toggle,
            "Pause each new call",
            key="pause",
            changed=lambda: program.set_pause(state.value("pause")),
            help="Each call of a graph waits before its first node, until you step or continue it.",
        )
    _graphs(space, program)
    _runs(space, program.catalog.listed())


def _graphs(space: Workspace, program: Program) -> None:
    graphs = program.catalog.graphs()
    with st.expander("Graphs and their breakpoints", expanded=len(graphs) > 1 and not program.catalog.rows):
        st.caption("Open one to set breakpoints ahead. They hold for every call of that graph.")
        for graph in graphs:
            held = sum(point.enabled for point in program.guards.of(graph.key))
            label = text.plain_text(graph.label) + f" · {counted(held, 'breakpoint')}" * bool(held)
            if st.button(label, key=f"graph-{graph.key}", width="stretch"):
                space.show(space.registry.await_call(graph.key))
                st.rerun()


def _runs(space: Workspace, rows: list[Row]) -> None:
    """The Runs tab lists them. Only those for which the program waits are here too."""
    counts = {status: sum(row.status == status for row in rows) for status in ("running", "paused", "faulty")}
    said = [counted(len(rows), "run"), *(f"{count} {status}" for status, count in counts.items() if count)]
    about = "List them on the Runs tab."
    if st.button(
        " · ".join(said),
        key="program-runs",
        help=about,
        on_click=state.switch_view,
        args=("Runs",),
        width="stretch",
    ):
        st.rerun()
    shown = space.session.info.thread_id if space.session else None
    for row in [row for row in rows if row.status == "paused" and row.thread_id != shown][:_MOST_PAUSED]:
        label = (
            f":orange[❚❚] {text.plain_text(shorten(row.name, 34))}  \n:small[{text.plain_text(row.detail)}]"
        )
        if st.button(
            label, key=f"run-{row.thread_id}", on_click=state.switch_view, args=("Debug",), width="stretch"
        ):
            space.attempt(partial(space.open_run, row.thread_id))
            st.rerun()
