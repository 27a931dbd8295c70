"""The one module that touches st.session_state."""

from collections.abc import Callable
from typing import Any

import streamlit as st

from loopscope.ui.workspace import Workspace

VIEW = "view"


def workspace(create: Callable[[], Workspace]) -> Workspace:
    if "workspace" not in st.session_state:
        st.session_state["workspace"] = create()
    space: Workspace = st.session_state["workspace"]
    return space


def value(key: str) -> Any:
    return st.session_state.get(key)


def switch_view(name: str) -> None:
    """From a widget's callback."""
    st.session_state[VIEW] = name
