"""The one module that touches st.session_state."""

from collections.abc import Callable
from typing import Any

import streamlit as st

from loopscope.web.workspace import Workspace

VIEW = "view"


def workspace(create: Callable[[], Workspace]) -> Workspace:
    if "workspace" not in st.session_state:
        st.session_state["workspace"] = create()
    space: Workspace = st.session_state["workspace"]
    return space


def value(key: str) -> Any:
    # Reading one key lets a newer click end the script, and a callback that ends there loses what was typed.
    return st.session_state.to_dict().get(key)


def watched(
    widget: Callable[..., Any], *given: Any, key: str, changed: Callable[[], object], **settings: Any
) -> Any:
    """Draw a widget, and call `changed` when the user changes it. Use this in place of `on_change`.

    Streamlit forgets the value of a widget that is no longer drawn, but keeps its callback. A page that has
    not been redrawn yet still sends that value, and Streamlit takes it for a change.
    """
    known = st.session_state.get(key)  # for a run of the script that ends inside the widget's call

    def if_it_differs() -> None:
        nonlocal known
        if (sent := value(key)) != known:
            known = sent
            changed()

    result = widget(*given, key=key, on_change=if_it_differs, **settings)
    known = st.session_state.get(key)
    return result


def preset(key: str, first: Any) -> None:
    """Give a widget its first value. One that is given it as an argument cannot be emptied."""
    if key not in st.session_state:
        st.session_state[key] = first


def remember(key: str, value: Any) -> None:
    """For a widget's key, before the widget is drawn."""
    st.session_state[key] = value


def switch_view(name: str) -> None:
    """From a callback or a dialog, or before the tabs are drawn."""
    st.session_state[VIEW] = name
