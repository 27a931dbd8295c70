"""The Streamlit page, its panels, and the server around it."""
