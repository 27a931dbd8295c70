"""Other programs' checkpoint databases, opened read-only."""

from datetime import datetime

import streamlit as st

from loopscope.queries.runs import Runs
from loopscope.stores.database import Database
from loopscope.stores.locations import open_database
from loopscope.values.plain import counted
from loopscope.web import state, text
from loopscope.web.panels.runs import listed, progress_of
from loopscope.web.workspace import Workspace


def panel(space: Workspace) -> None:
    st.caption(
        "Read the threads of any LangGraph checkpoint database, without its code. Nothing is written to it."
    )
    kind = st.segmented_control(
        "Kind",
        ["SQLite", "Postgres"],
        default="SQLite",
        required=True,
        label_visibility="collapsed",
        key="database-kind",
        persist_state="session",
    )
    with st.form("database", border=False), st.container(horizontal=True, vertical_alignment="bottom"):
        if kind == "SQLite":
            location = st.text_input(
                "Path", placeholder="checkpoints.sqlite", key="database-path", persist_state="session"
            )
        else:
            location = st.text_input(
                "URL",
                type="password",
                placeholder="postgresql://user:password@host/database, or host=... dbname=...",
            )
        opened = st.form_submit_button("Open database", type="primary")
    if opened:
        if space.database:
            space.database.release()
        space.database = None
        space.database = open_database(_unquoted(location.strip()), read_only=True)
    if space.database:
        try:
            _threads(space, space.database)
        finally:
            space.database.release()


def _unquoted(location: str) -> str:
    """A path is often pasted in quotes. A connection string may end with one that belongs to it."""
    return location[1:].removesuffix(location[0]) if location.startswith(("'", '"')) else location


def _threads(space: Workspace, database: Database) -> None:
    text.caption(f"Threads in {database.label}")
    threads = listed(Runs.in_database(database), database.label, "Search thread ids")
    if not threads:
        st.info("No threads here.")

    def open_thread(thread_id: str) -> None:
        space.attempt(lambda: space.show(space.registry.inspect(database, thread_id, space.preferences)))
        state.switch_view("Debug")

    for thread in threads:
        name, first, facts, action = st.columns([4, 4, 3, 2.4], vertical_alignment="center")
        name.text(thread.thread_id)
        first.text(thread.outcome.first_input)
        when = f" · {datetime.fromtimestamp(thread.active):%d %b %Y %H:%M}" if thread.active else ""
        facts.caption(f"{progress_of(thread)} · {counted(thread.checkpoints, 'checkpoint')}{when}")
        action.button(
            "Open thread", key=f"thread-{thread.thread_id}", on_click=open_thread, args=(thread.thread_id,)
        )
