"""The user's stored runs."""

from datetime import datetime

import streamlit as st

from loopscope.files.sources import short_path
from loopscope.history.status import position_of, status_of
from loopscope.history.thread import History
from loopscope.programs.origin import origin_of, why_incomplete
from loopscope.records.steps import Step
from loopscope.sessions.recorded import source_of
from loopscope.sessions.registry import Registry
from loopscope.stores.runs import RunInfo, run_size
from loopscope.ui import state, text
from loopscope.ui.recording import recording_opener
from loopscope.ui.workspace import Workspace
from loopscope.values.plain import counted

_PAGE = 15


def run_title(run: RunInfo) -> str:
    return f"{run.name} ({_origin(run)}, {_when(run)})"


def _origin(run: RunInfo) -> str:
    if attached := origin_of(run):
        return f"your program: {attached.label}"
    if source := source_of(run):
        return f"recording {source.file}"
    if "design" in run.origin:
        design = run.origin["design"]
        if design.get("kind") == "graph":
            return f"graph of {counted(len(design.get('nodes', ())), 'node')}"
        engine = design.get("engine", "prebuilt")
        return engine if engine == "create_agent" else f"{engine} {design.get('version', 'v2')}"
    return short_path(run.origin.get("target", "from Python")).replace("langgraph.json:", "")[-48:]


def _when(run: RunInfo) -> str:
    return f"{datetime.fromtimestamp(run.created):%d %b %H:%M:%S}"


def _progress(registry: Registry, run: RunInfo) -> str:
    if registry.program and (row := registry.program.catalog.rows.get(run.thread_id)):
        return row.detail
    history = History(registry.runs.holding(run.thread_id), run.thread_id)
    history.refresh()
    if not history.order:
        return "empty"
    if why_incomplete(run):
        return f"incomplete after step {history.head().number}"
    words = {
        "step": "stopped" if origin_of(run) or source_of(run) else "paused",
        "interrupt": "waiting",
        "error": "failed",
        "finished": "finished",
    }
    return f"{words[status_of(history, _last(history)).reason]} at step {history.head().number}"


def _last(history: History) -> Step:
    """A subgraph's question counts even if its stream was left before the root had heard of it."""
    inside = position_of(history)
    return inside if status_of(history, inside).reason == "interrupt" else history.head()


def panel(space: Workspace) -> None:
    database = space.registry.runs.database
    text.caption(
        f"Stored in {database.label}. A run that you start here is listed once it has been stepped. "
        "Type in a name to rename it."
    )
    recording_opener(space)
    page = int(state.value("runs-page") or 1)
    runs = space.registry.runs.newest(_PAGE + 1, (page - 1) * _PAGE)
    if not runs:
        st.info("No runs here yet.")
    for run in runs[:_PAGE]:
        _row(space, run)
    if page > 1 or len(runs) > _PAGE:
        st.number_input("Page", 1, key="runs-page", width=140, persist_state="session")


def _row(space: Workspace, run: RunInfo) -> None:
    registry, id = space.registry, run.thread_id
    is_open = space.session is not None and space.session.info.thread_id == id

    def open_run() -> None:
        space.open_run(id)
        state.switch_view("Debug")

    def delete() -> None:
        registry.delete(id)

    def rename() -> None:
        registry.rename(id, state.value(f"name-{id}"))

    name, facts, actions = st.columns([3.3, 3.7, 3], vertical_alignment="center")
    state.watched(
        name.text_input,
        "Name",
        run.name,
        key=f"name-{id}",
        changed=lambda: space.attempt(rename),
        label_visibility="collapsed",
    )
    size = run_size(database := registry.runs.holding(id), id)
    shown = f"{size / 1e6:.1f} MB" if size >= 1e6 else f"{size / 1e3:.0f} kB"
    shown += ", in memory only" * database.is_in_memory
    facts.caption(
        text.plain_text(f"{_progress(registry, run)} · {_origin(run)} · {_when(run)} · {shown}")
        + " · **open now**" * is_open
    )
    with actions.container(horizontal=True):
        st.button("Open run", key=f"open-{id}", on_click=space.attempt, args=(open_run,))
        with st.popover("Delete", key=f"ask-{id}"):
            st.button(
                "Delete for good", key=f"delete-{id}", on_click=space.attempt, args=(delete,), type="primary"
            )
