"""Makes a module of `components/` a Streamlit component."""

from collections.abc import Callable
from functools import cache
from typing import Any

import streamlit as st

# The modules are served as they are, from our own route, so there is no build step.
# The address is relative, as Streamlit's own are: only the browser knows a prefix that a proxy strips.
# A browser does not ask again for a module that failed to load, so only a reload helps then.
_LOADER = """
const loading = import(new URL("_loopscope/components/NAME.js", location.href).href).catch(() => null);
const failure = Object.assign(document.createElement("p"), {
  role: "alert",
  textContent: "This part of the page did not load. Check that Loopscope is running, and reload the page.",
});
export default function (component) {
  loading.then((module) => (module ? module.mount(component) : component.parentElement.append(failure)));
}
"""


@cache
def component(name: str, stylesheet: Callable[[], str] | None = None) -> Any:
    known_as = f"loopscope_{name.replace('/', '_')}"
    return st.components.v2.component(
        known_as, js=_LOADER.replace("NAME", name), css=stylesheet and stylesheet()
    )
