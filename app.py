"""The entry point for `streamlit run app.py`."""

import streamlit as st

from loopscope.ui.server import app_options

app = st.App(**app_options())
