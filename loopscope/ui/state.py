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
    # Reading one key lets a newer click end the script, and a callback that ends there loses what was typed.
    return st.session_state.to_dict().get(key)


def preset(key: str, first: Any) -> None:
    """Give a widget its first value. One that is given it as an argument cannot be emptied."""
    if key not in st.session_state:
        st.session_state[key] = first


def remember(key: str, value: Any) -> None:
    """For a widget's key, before the widget is drawn."""
    st.session_state[key] = value


def switch_view(name: str) -> None:
    """From a widget's callback."""
    st.session_state[VIEW] = name
