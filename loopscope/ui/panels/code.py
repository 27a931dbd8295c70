"""The design as code."""

import streamlit as st

from loopscope.loops.code import module_name, module_source, project_zip, wiring_source
from loopscope.ui.workspace import Workspace


def panel(space: Workspace) -> None:
    target = space.target
    if target is None or (design := target.design) is None:
        st.info(
            "This tab exports designs from the loop builder. For this graph's source, click a node on Debug."
        )
        return
    source, name = module_source(design), module_name(target.stamps)
    with st.container(horizontal=True, vertical_alignment="center"):
        st.download_button(
            f"Download {name}", source, name, "text/x-python", on_click="ignore", type="primary"
        )
        st.download_button(
            "Download as a project", project_zip(design, target.stamps), "agent.zip", on_click="ignore"
        )
        whole = st.toggle("Show the whole module")
    st.caption(
        "This is the code that the Debug tab runs. The module also holds the tools, hooks and model that it "
        "uses, and imports nothing of Loopscope's. The project adds `langgraph.json` and `requirements.txt`."
    )
    st.code(source if whole else wiring_source(design, without=("SCRIPT",)), "python", line_numbers=True)
