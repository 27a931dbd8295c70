"""Checks an uploaded message history."""

import streamlit as st

from loopscope.analysis.saved import check_history
from loopscope.files.reading import decode
from loopscope.ui.text import plain_text
from loopscope.ui.workspace import Workspace
from loopscope.values.plain import counted

_MOST_SHOWN = 100


def panel(space: Workspace) -> None:
    st.caption(
        "Find the tool calls and results that a provider would refuse. The file can be in OpenAI, "
        "Anthropic or LangChain form: a list of messages, a request body, or JSON Lines."
    )
    file = st.file_uploader("Message history")
    if file is None:
        return
    checked = check_history(decode(file.getvalue(), file.name), file.name)
    found = [(one, finding) for one in checked for finding in one.findings]
    if not found:
        st.success(f"No faults in {counted(sum(one.messages for one in checked), 'message')}.")
    for one, finding in found[:_MOST_SHOWN]:
        what = plain_text(f"at {one.place(finding)}: {finding.message}\nFix: {finding.fix}")
        st.error(f"`{finding.code}` {what}")
    if len(found) > _MOST_SHOWN:
        st.caption(f"These are the first {_MOST_SHOWN} of {len(found):,}. `loopscope check` prints them all.")
