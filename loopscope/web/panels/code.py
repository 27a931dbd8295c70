"""The design as code."""

import streamlit as st

from loopscope.designs.bundle import bundle_of
from loopscope.designs.code import module_source, wiring_source
from loopscope.web import state, text
from loopscope.web.download import download_button
from loopscope.web.workspace import Workspace

_DATA = "data-files"


def panel(space: Workspace) -> None:
    if space.target is None:
        st.info("This design has no code until it compiles. The Debug tab shows what it lacks.")
        return
    design, lacking = space.shared_design()
    source, bundle = module_source(design), bundle_of(design, state.value(_DATA) or ())
    with st.container(horizontal=True, vertical_alignment="center"):
        download_button(f"Download {bundle.module}", bundle.module, source.encode, type="primary")
        download_button("Download as a project", "agent.zip", bundle.zipped)
        whole = st.toggle("Show the whole module")
    st.caption(
        "This is the code that the Debug tab runs. The module also holds the tools, hooks and model that it "
        "uses, and imports nothing of Loopscope's. Run it with `python`, or the project with `langgraph dev`."
    )
    requirements = ", ".join(bundle.files["requirements.txt"].decode().split())
    text.caption(f"The project holds: {', '.join(bundle.files)}\nIt requires: {requirements}")
    if bundle.data:
        st.pills("Data files to include", bundle.data, selection_mode="multi", key=_DATA)
    if left_out := [*bundle.left_out, *filter(None, [lacking])]:
        st.warning("Not included:\n" + text.listed(left_out))
    st.code(source if whole else wiring_source(design, without=("SCRIPT",)), "python", line_numbers=True)
