"""Shows text in Streamlit's Markdown elements as the text that it is."""

import re
from collections.abc import Iterable

import streamlit as st

# Markdown finds addresses in the text that is left after escaping, but not across an element.
_INSIDE_AN_ADDRESS = re.compile(
    r"(?:(?<=http)|(?<=https))(?=\\:\\/)|(?<=www)(?=\\\.)|(?<=\S)(?=\\@\w)", re.IGNORECASE
)
_EMPTY_ELEMENT = ":gray[]"


def plain_text(text: str) -> str:
    escaped = re.sub(r"([!-/:-@\[-`{-~])", r"\\\1", text)
    unlinked = _INSIDE_AN_ADDRESS.sub(_EMPTY_ELEMENT, escaped)
    return "  \n".join(line.lstrip() for line in unlinked.split("\n"))


def label(name: str) -> str:
    """Screen readers are given a label's backslashes too, so an ordinary name gets none."""
    return name if re.fullmatch(r"[^\W_]+(_[^\W_]+)*", name) else plain_text(name)


def listed(items: Iterable[str]) -> str:
    return "".join(f"\n- {plain_text(item)}" for item in items)


def error(text: str) -> None:
    st.error(plain_text(text))


def caption(text: str) -> None:
    st.caption(plain_text(text))
