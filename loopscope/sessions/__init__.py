"""What the browser component shows of a run, and the commands that it sends. No Streamlit here."""
