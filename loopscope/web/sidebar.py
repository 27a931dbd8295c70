"""The sidebar: which graph, and its options or its input."""

import streamlit as st

from loopscope.designs.designs import risks
from loopscope.sources.own_runs import IN_MEMORY_ONLY
from loopscope.values.plain import counted
from loopscope.web import state, text
from loopscope.web.builder import builder
from loopscope.web.choices import BUILDER, BUILDERS, EXAMPLE, EXAMPLES, PROGRAM, RECORDING
from loopscope.web.copy_offer import copy_form
from loopscope.web.inputs import input_form
from loopscope.web.program import program_panel
from loopscope.web.recording import recording_panel
from loopscope.web.workspace import Workspace


def sidebar(space: Workspace) -> None:
    st.markdown("### Loopscope")
    _picker(space)
    if space.is_reading:
        copy_form(space)
        return
    if space.session and space.session.history.database.is_in_memory:
        st.info(text.plain_text(IN_MEMORY_ONLY))
    if space.choice == PROGRAM:
        program_panel(space)
        return
    if space.choice == RECORDING:
        recording_panel(space)
        return
    if space.choice == BUILDER and (own := len(space.choices.own())):
        st.info(f"This list also has {counted(own, 'graph')} of yours.")
    if space.choice in BUILDERS:
        builder(space)
    else:
        for note in space.target.notes if space.target else ():
            st.info(text.plain_text(note))
        text.caption(space.choices[space.choice].description)
        input_form(space)

    def stream() -> None:
        space.preferences.stream_tokens = state.value("stream")
        if space.session and space.session.run:
            space.session.stream_tokens(space.preferences.stream_tokens)
            space.stale = not space.session.info.stepped

    state.remember("stream", space.preferences.stream_tokens)  # an opened run brings its own
    asks = state.watched(
        st.toggle,
        "Stream tokens",
        key="stream",
        changed=stream,
        help="Off, models are called as `invoke` calls them, and tokens show for those that stream anyway. "
        "On, every model is asked to stream, and Cancel stops it at once. It applies from the next turn.",
    )
    if asks:
        st.caption("`invoke` does not ask models to stream, so replies may differ, as in their token usage.")


def _picker(space: Workspace) -> None:
    """The user's own graphs come first. The examples are one entry, which has a list of its own."""
    reading, examples = space.is_reading, space.choices.examples()
    has_program = space.choice == PROGRAM or (space.registry.program is not None and not reading)
    names = [*[RECORDING] * (space.choice == RECORDING), *[PROGRAM] * has_program, *space.choices.own()]
    names += [*BUILDERS, *[EXAMPLES] * bool(examples)]

    def select(label: str, options: list[str], chosen: str) -> None:
        key = f"{label}-{space.forms}"

        def choose() -> None:
            space.choose(examples[0] if state.value(key) == EXAMPLES else state.value(key))
            if reading:  # the thread stays open, so that it can be copied with this graph
                space.stale = False

        place = options.index(chosen)
        state.watched(
            st.selectbox, label, options, place, key=key, changed=choose, label_visibility="collapsed"
        )

    select("Graph", names, EXAMPLES if space.choice in examples else space.choice)
    if space.choice in examples:
        select(EXAMPLE, examples, space.choice)


def consent(space: Workspace) -> None:
    offered = space.offered
    if offered is None:
        return
    st.warning(f"This design has not been opened yet, because it would:\n{text.listed(risks(offered))}")
    with st.container(horizontal=True):
        st.button("I trust it: open", on_click=space.replace, args=(offered,), type="primary")
        st.button("Discard it", on_click=setattr, args=(space, "offered", None))
