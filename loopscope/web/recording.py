"""The sidebar while a recording is shown."""

import streamlit as st

from loopscope.files.paths import typed_path
from loopscope.model.errors import LoopscopeError
from loopscope.sessions.recorded import RecordedSession
from loopscope.web import state, text
from loopscope.web.workspace import Workspace

_FROM_THE_FILE = (
    "A recording has each step's state, calls, questions and errors. It has no output, tracebacks or node "
    "timings. Findings are worked out again, and the faults that it lists are added."
)


def recording_panel(space: Workspace) -> None:
    session = space.session
    assert isinstance(session, RecordedSession)
    recording, key = session.recording, f"recording-{space.forms}"
    text.caption(f"{session.source.file}: {recording.name}")
    st.caption(_FROM_THE_FILE)
    if recording.was_edited:
        st.warning("This file was edited after Loopscope wrote it, so it may show what no run did.")
    try:
        risks = session.risks()
    except LoopscopeError:  # its design is not valid, which is why it is not drawn
        risks = []
    if risks:
        st.warning(f"Its graph has not been loaded yet, because that would:\n{text.listed(risks)}")
    elif session.why_undrawn:
        st.warning(text.plain_text(f"Only the nodes that ran are drawn. {session.why_undrawn}"))
    else:
        st.caption("The diagram is of today's code, which may differ from the code that was recorded.")

    def load() -> None:
        folder = typed_path((state.value(f"{key}-folder") or "").strip())
        target = (state.value(f"{key}-target") or "").strip() or None
        try:
            folder = folder.resolve(strict=True)
        except (OSError, ValueError):
            raise LoopscopeError(f"There is no folder {folder}. Type the project's folder.") from None
        space.show(space.registry.trust(session, folder, target))

    with st.form(key, border=False, enter_to_submit=False):
        if recording.design is None:
            st.text_input(
                "Graph to load", recording.target or "", key=f"{key}-target", placeholder="file.py:graph"
            )
        st.text_input("Project folder", session.source.folder, key=f"{key}-folder")
        st.form_submit_button(
            "Load its graph",
            type="primary" if session.why_undrawn else "secondary",
            help="Imports the code, to draw it and to check it. No node runs.",
            on_click=space.attempt,
            args=(load,),
            width="stretch",
        )
