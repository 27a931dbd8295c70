"""The dialogs of Open: another program's database, a server, a recording, and a message history to check."""

from pathlib import Path

import streamlit as st

from loopscope.files.paths import typed_path
from loopscope.files.reader import decode, read_file
from loopscope.model.errors import LoopscopeError
from loopscope.sources.agent_server.access import Access
from loopscope.sources.agent_server.server import AgentServer
from loopscope.stores.locations import open_database
from loopscope.web import state, text
from loopscope.web.runs.check import check_form
from loopscope.web.workspace import Workspace


def opener_dialog(space: Workspace) -> None:
    if space.opener is None:
        return
    title, form = _OPENERS[space.opener]

    def close() -> None:
        space.opener = None

    @st.dialog(title, width="medium", on_dismiss=close)
    def dialog() -> None:
        with space.turns.drawing():
            try:
                if form(space):
                    close()
                    st.rerun()
            except LoopscopeError as error:
                text.error(str(error))

    dialog()


def _database(space: Workspace) -> bool:
    st.caption(
        "List the threads of any LangGraph checkpoint database, without its code. Nothing is written to it."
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
        if not st.form_submit_button("Open database", type="primary"):
            return False
    space.places.add(open_database(_unquoted(location.strip()), read_only=True))
    return True


def _server(space: Workspace) -> bool:
    st.caption(
        "List the threads of a LangGraph deployment, or of `langgraph dev`. Nothing is changed there. A key "
        "is sent only if you name the environment variable that holds it."
    )
    with st.form("server", border=False):
        url = st.text_input("URL", placeholder="http://127.0.0.1:2024")
        key = st.text_input("Variable with its key", placeholder="Its name, such as LANGSMITH_API_KEY")
        headers = st.text_input("Other headers", placeholder="Authorization=MY_TOKEN, X-Tenant=MY_TENANT")
        if not st.form_submit_button("Open server", type="primary"):
            return False
    server = AgentServer(url, Access.of(key.strip() or None, filter(str.strip, headers.split(","))))
    server.count()  # so that a wrong URL or key is refused here, where it can be corrected
    space.places.add(server)
    return True


def _unquoted(location: str) -> str:
    """A path is often pasted in quotes. A connection string may end with one that belongs to it."""
    return location[1:].removesuffix(location[0]) if location.startswith(("'", '"')) else location


def _recording(space: Workspace) -> bool:
    st.caption("It becomes one of your runs. None of its code is imported until you agree.")
    with st.form("recording", border=False), st.container(horizontal=True, vertical_alignment="bottom"):
        typed = st.text_input("Path of a recording", placeholder="tests/recordings/refund.json").strip()
        is_sent = st.form_submit_button("Open recording", type="primary")
    file = st.file_uploader("Or upload one", "json")
    if is_sent and typed:
        session = space.registry.open_recording(read_file(typed_path(typed)), typed_path(typed))
    elif file:  # it has left its project, which is taken to be the working folder
        session = space.registry.open_recording(
            decode(file.getvalue(), file.name), Path(file.name), Path.cwd()
        )
    else:
        return False
    space.show(session)
    state.switch_view("Debug")
    return True


def _messages(space: Workspace) -> bool:
    check_form()
    return False  # it has only findings to show


_OPENERS = {
    "database": ("Open a database", _database),
    "server": ("Open an Agent Server", _server),
    "recording": ("Open a recording", _recording),
    "messages": ("Check a message history", _messages),
}
