"""Lets a panel pick one branch of a run."""

import streamlit as st

from loopscope.history.thread import History
from loopscope.records.steps import Step


def pick_branch(history: History, key: str, default: int = -1) -> Step:
    tips = history.tips()
    if len(tips) == 1:
        return tips[0]
    labels = [f"Branch {number} (to step {tip.number})" for number, tip in enumerate(tips, 1)]
    chosen = st.selectbox("Branch", labels, default % len(tips), key=f"{key}-{history.thread_id}-{len(tips)}")
    return tips[labels.index(chosen)]
