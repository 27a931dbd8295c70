"""The baseline: the least that a Streamlit page can do for a click."""

import streamlit as st

st.session_state["clicks"] = st.session_state.get("clicks", 0) + st.button("Click")
st.text(st.session_state["clicks"])
