"""The entry point for `streamlit run app.py`."""

import streamlit as st

from loopscope.web.launch import script_launch
from loopscope.web.server import app_options

app = st.App(**app_options(script_launch(__file__)))
