"""Checks an uploaded message history."""

import streamlit as st

from loopscope.analysis.saved import FORMS, all_clear, check_history, not_understood
from loopscope.files.reader import decode
from loopscope.web.text import plain_text

_MOST_SHOWN = 100


def check_form() -> None:
    st.caption(
        f"Find the tool calls and results that a provider would refuse. The file can be in {FORMS} form: "
        "a list of messages, a request body, or JSON Lines. It can also be a run that was exported as JSON."
    )
    file = st.file_uploader("Message history")
    if file is None:
        return
    checked = check_history(decode(file.getvalue(), file.name), file.name)
    found = [(one, finding) for one in checked for finding in one.findings]
    if verdict := all_clear(checked):
        st.success(verdict)
    if problem := not_understood(checked, file.name):
        st.warning(plain_text(problem))
    for one, finding in found[:_MOST_SHOWN]:
        what = plain_text(f"at {one.place(finding)}: {finding.message}\nFix: {finding.fix}")
        st.error(f"`{finding.code}` {what}")
    if len(found) > _MOST_SHOWN:
        st.caption(f"These are the first {_MOST_SHOWN} of {len(found):,}. `loopscope check` prints them all.")
