"""Lets a panel pick one branch of a run."""

import streamlit as st

from loopscope.history.branches import branch_ends, branch_of, tried_on
from loopscope.history.history import History
from loopscope.model.steps import Step


def pick_branch(history: History, key: str, default: int = -1) -> Step:
    tips = branch_ends(history)
    if len(tips) == 1:
        return tips[0]
    labels = [_label(history, tip) for tip in tips]
    # Streamlit keeps showing a choice's old label, so new labels make a new widget.
    own_key = f"{key}-{history.thread_id}-{hash(tuple(labels))}"
    return tips[st.selectbox("Branch", range(len(tips)), default % len(tips), labels.__getitem__, own_key)]


def _label(history: History, tip: Step) -> str:
    tried = ", with a tried reply" if tried_on(history, tip) else ""
    return f"{branch_of(history, tip).name} (to step {tip.number}{tried})"
