"""The user's stored runs."""

from datetime import datetime

import streamlit as st

from loopscope.model.summary import RunSummary
from loopscope.queries.runs import Runs
from loopscope.values.plain import counted
from loopscope.web import state, text
from loopscope.web.recording import recording_opener
from loopscope.web.workspace import Workspace

_PAGE = 15
_WORDS = {
    "ok": "finished",
    "error": "failed",
    "cut_off": "cut off",
    "waiting": "waiting",
    "running": "running",
}


def run_title(run: RunSummary) -> str:
    return f"{run.name} ({run.outcome.graph}, {_when(run)})"


def _when(run: RunSummary) -> str:
    return f"{datetime.fromtimestamp(run.active):%d %b %H:%M:%S}" if run.active else ""


def progress_of(run: RunSummary) -> str:
    outcome = run.outcome
    faults = sum(one["level"] == "fault" for one in outcome.findings or ())
    where = "" if outcome.step is None else f" at step {outcome.step}"
    has_failed_before = outcome.faulty and not faults and run.status in ("ok", "waiting", "running")
    extra = (
        f", {counted(faults, 'finding')}" if faults else ", an earlier turn failed" * bool(has_failed_before)
    )
    return f"{_WORDS[run.status] if run.status else 'unknown'}{where}{extra}"


def listed(runs: Runs, key: str, prompt: str) -> list[RunSummary]:
    """One page of them, below the controls that choose it."""
    with st.container(horizontal=True, vertical_alignment="bottom"):
        search = st.text_input(prompt, key=f"search-{key}", persist_state="session").strip()
        faulty = st.toggle("Faulty only", key=f"faulty-{key}", persist_state="session")
        page = st.number_input(
            "Page", 1, key=f"page-{key}-{search}-{faulty}", width=140, persist_state="session"
        )
    return list(runs.listed(search, faulty=faulty, skip=(page - 1) * _PAGE, limit=_PAGE))


def panel(space: Workspace) -> None:
    runs = space.registry.listed()
    text.caption(
        f"Stored in {runs.label}. A run that you start here is listed once it has been stepped. "
        "Type in a name to rename it."
    )
    recording_opener(space)
    if not (found := listed(runs, "runs", "Search any text of a run")):
        st.info("No run matches." if any(runs.listed(limit=1)) else "No runs here yet.")
    for run in found:
        _row(space, run)


def _row(space: Workspace, run: RunSummary) -> None:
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
    size = run.size or 0
    shown = f"{size / 1e6:.1f} MB" if size >= 1e6 else f"{size / 1e3:.0f} kB"
    shown += ", in memory only" * registry.runs.holding(id).is_in_memory
    live = registry.program and registry.program.catalog.rows.get(id)
    said = " · ".join(
        filter(None, [live.detail if live else progress_of(run), run.outcome.graph, _when(run), shown])
    )
    facts.caption(":red[✕] " * bool(run.outcome.faulty) + text.plain_text(said) + " · **open now**" * is_open)
    with actions.container(horizontal=True):
        st.button("Open run", key=f"open-{id}", on_click=space.attempt, args=(open_run,))
        with st.popover("Delete", key=f"ask-{id}"):
            st.button(
                "Delete for good", key=f"delete-{id}", on_click=space.attempt, args=(delete,), type="primary"
            )
