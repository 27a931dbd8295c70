"""A download button whose file is made after the click."""

import base64
import uuid
from collections.abc import Callable
from functools import cache
from typing import Any

import streamlit as st

_SAVER = """
const saved = (window.loopscopeSaved ??= new Set());
export default function ({ data }) {
  if (saved.has(data.id)) return;
  saved.add(data.id);
  const bytes = Uint8Array.from(atob(data.content), (character) => character.charCodeAt(0));
  const href = URL.createObjectURL(new Blob([bytes]));
  Object.assign(document.createElement("a"), { href, download: data.name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60000);
}
"""


@cache
def _saver() -> Any:
    return st.components.v2.component("loopscope_download", js=_SAVER)


def download_button(label: str, name: str, make: Callable[[], bytes], **style: Any) -> None:
    """Streamlit's own sends the file that it was drawn with, so a field left by this click is not in it."""
    if st.button(label, **style):
        _saver()(data={"id": uuid.uuid4().hex, "name": name, "content": base64.b64encode(make()).decode()})
