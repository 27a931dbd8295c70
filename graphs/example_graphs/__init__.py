"""Example graphs. This folder is an ordinary LangGraph project, and imports nothing of Loopscope."""
