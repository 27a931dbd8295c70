"""The sidebar while another program's thread is open: copying it, with its settings, to step on."""

import streamlit as st

from loopscope.history.thread import History
from loopscope.records.errors import LoopscopeError
from loopscope.sessions.adopting import Fit, Settings, fit_of, settings_of
from loopscope.ui import text
from loopscope.ui.inputs import settings_widgets
from loopscope.ui.workspace import Workspace


def copy_form(space: Workspace) -> None:
    assert space.session
    history = space.session.history
    reading = f"Reading thread {history.thread_id} of {history.database.label}. Nothing is written there."
    st.info(text.plain_text(reading))
    st.caption("To step on from any of its checkpoints, choose the graph that wrote it above, and copy it.")
    _form(space, history, settings_of(history))
    st.button("Close this thread", on_click=space.choose, args=(space.choice,), width="stretch")


def _form(space: Workspace, history: History, settings: Settings) -> None:
    try:
        target = space.target = space.target or space.load_for(settings.config, settings.context)
        fit, fields = fit_of(history, target), target.schemas.context
    except LoopscopeError as error:  # its factory may need a setting that is typed below
        text.error(str(error))
        fit, fields = Fit(), None
    if fit.refusal:
        st.warning(text.plain_text(fit.refusal))
    elif fit.doubts:
        st.warning("This may not be the graph that wrote it:" + text.listed(fit.doubts))
    key = f"copy-{space.forms}-{space.opened}"
    # The form keeps its key, so that a click is not lost while another graph's worker starts.
    with st.form("copy", border=False, enter_to_submit=False):
        anyway = bool(fit.doubts) and st.checkbox("Copy it anyway")
        with (actions := st.container(key="start")):
            copied = st.form_submit_button("Copy to my runs", type="primary", width="stretch")
        text.caption(_what_is_known(settings))
        read_settings = settings_widgets(fields, settings.config, settings.context, key)
    if not copied:
        return
    bar = actions.progress(0.0, "Copying")
    try:
        config, context = read_settings()
        target = space.load_for(config, context)
        copy = space.registry.adopt(
            history, target, space.preferences, config, context, bar.progress, anyway=anyway
        )
        if space.target:
            space.target.release(space.id)
        space.target = None  # so that the page takes the copy's input and settings
        space.show(copy)
        st.rerun()
    except LoopscopeError as error:
        bar.empty()
        with actions:
            text.error(str(error))


def _what_is_known(settings: Settings) -> str:
    said = "The run's own context and config are filled in below."
    if not settings.whole:
        said = (
            "The text, numbers and flags of the thread's last config are filled in below. Checkpoints hold "
            "no other config and no context, so add what the graph needs."
        )
    return f"{said} Left out: {', '.join(settings.withheld)}." if settings.withheld else said
