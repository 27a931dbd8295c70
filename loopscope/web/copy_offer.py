"""Copies another program's thread, or an attached program's run, with its settings, to step on."""

import streamlit as st

from loopscope.history.history import History
from loopscope.model.errors import LoopscopeError
from loopscope.sessions.attached import AttachedSession
from loopscope.sessions.fit import CopyDiffers, Fit, Settings, fit_of, settings_of, why_not_copied
from loopscope.sessions.session import Preferences
from loopscope.web import state, text
from loopscope.web.inputs import settings_widgets
from loopscope.web.workspace import Workspace

_IMPORTS = "A worker imports this file, so its top-level code runs again."
_NOT_A_GLOBAL = (
    "This graph is not a global of a file that can be imported without running your program. Name one that "
    "is the same, or a function that builds it."
)


def copy_form(space: Workspace) -> None:
    assert space.session
    history = space.session.history
    reading = f"Reading thread {history.thread_id} of {history.database.label}. Nothing is written there."
    st.info(text.plain_text(reading))
    if refusal := why_not_copied(history):
        st.warning(refusal)
    else:
        st.caption(
            "To step on from any of its checkpoints, choose the graph that wrote it above, and copy it."
        )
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
    if differences := state.value(f"{key}-differences") or []:
        st.warning(
            "Nothing was copied yet. The copy would differ from the server:" + text.listed(differences)
        )
    # The form keeps its key, so that a click is not lost while another graph's worker starts.
    with st.form("copy", border=False, enter_to_submit=False):
        anyway = bool(fit.doubts or differences) and st.checkbox("Copy it anyway")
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
            history, target, space.preferences, config, context, bar.progress, anyway=anyway, seen=differences
        )
        if space.target:
            space.target.release(space.id)
        space.target = None  # so that the page takes the copy's input and settings
        space.show(copy)
        st.rerun()
    except CopyDiffers as error:
        state.remember(f"{key}-differences", error.differences)
        if error.differences != differences:
            st.rerun()
        bar.empty()
        with actions:
            text.error("Tick Copy it anyway, or choose another graph.")
    except LoopscopeError as error:
        bar.empty()
        with actions:
            text.error(str(error))


def copy_offer(space: Workspace, session: AttachedSession) -> None:
    """One click, if the graph is a global of a file and the copy would lack nothing."""
    origin, settings = session.attached.origin, settings_of(session.history)
    key = f"copy-{space.forms}"
    with st.form("copy-attached", border=False, enter_to_submit=False):
        actions, doubts = st.container(), state.value(f"{key}-doubts")
        with st.expander("What the copy runs with", expanded=bool(state.value(f"{key}-open"))):
            text.caption(_IMPORTS if origin.reference else _NOT_A_GLOBAL)
            reference = st.text_input("Graph to load", origin.reference, key=key, placeholder="file.py:graph")
            text.caption(_what_is_known(settings))
            read_settings = settings_widgets(None, settings.config, settings.context, key)
        with actions:
            if problem := state.value(f"{key}-open"):
                text.error(problem)
            anyway = bool(doubts) and st.checkbox("Copy it anyway")
            copied = st.form_submit_button(
                "Copy to my runs",
                help="To edit, fork or answer. Your program's run stays as it is.",
                width="stretch",
            )
    if not copied:
        return
    try:
        if not reference.strip():
            raise LoopscopeError("Name the graph to load, below.")
        config, context = read_settings()
        target = space.registry.loader.target(reference, config, context, python=origin.interpreter)
        state.remember(f"{key}-doubts", fit_of(session.history, target).doubts)
        copy = space.registry.adopt(session.history, target, Preferences(), config, context, anyway=anyway)
        if settings.withheld:
            copy.notice += (
                f" Not stored, so not copied: {', '.join(settings.withheld)}. Fill in what it needs."
            )
        space.show(copy)
    except LoopscopeError as error:
        state.remember(f"{key}-open", str(error))
    st.rerun()


def _what_is_known(settings: Settings) -> str:
    said = "The run's own context and config are filled in below."
    if not settings.whole:
        said = (
            "The text, numbers and flags of the thread's last config are filled in below. Checkpoints hold "
            "no other config and no context, so add what the graph needs."
        )
    return f"{said} Left out: {', '.join(settings.withheld)}." if settings.withheld else said
