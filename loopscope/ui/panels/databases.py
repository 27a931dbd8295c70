"""Other programs' checkpoint databases, opened read-only."""

import streamlit as st

from loopscope.stores.catalog import list_threads
from loopscope.stores.database import Database
from loopscope.stores.opening import open_database
from loopscope.ui import state, text
from loopscope.ui.workspace import Workspace
from loopscope.values.plain import counted

_PAGE = 15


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
    with st.container(horizontal=True, vertical_alignment="bottom"):
        search = st.text_input(
            "Search thread ids", key=f"search-{database.label}", persist_state="session"
        ).strip()
        page = st.number_input(
            "Page", 1, key=f"page-{database.label}-{search}", width=140, persist_state="session"
        )
        newest = st.toggle(
            "Newest first",
            help="Slower on a large database: every thread is looked at.",
            key="newest-first",
            persist_state="session",
        )
    threads = list_threads(database, search=search, page=page - 1, newest_first=newest, size=_PAGE)
    if not threads:
        st.info("No threads here.")

    def open_thread(thread_id: str) -> None:
        space.attempt(lambda: space.show(space.registry.inspect(database, thread_id, space.preferences)))
        state.switch_view("Debug")

    for thread in threads:
        name, first, facts, action = st.columns([4, 4, 3, 2.4], vertical_alignment="center")
        name.text(thread.thread_id)
        first.text(thread.first_input)
        when = f" · {thread.updated.astimezone():%d %b %Y %H:%M}" if thread.updated else ""
        facts.caption(counted(thread.checkpoints, "checkpoint") + when)
        action.button(
            "Open thread", key=f"thread-{thread.thread_id}", on_click=open_thread, args=(thread.thread_id,)
        )
