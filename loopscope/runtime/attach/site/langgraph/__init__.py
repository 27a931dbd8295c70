"""The way in where Python has not run our sitecustomize. It then makes way for the real LangGraph.

Python runs only the first sitecustomize on its path, and a launcher such as opentelemetry-instrument puts its
own ahead. This folder is then still on the path, so importing LangGraph finds this package first.
"""

import sys

__import__("_loopscope_start").start()

del sys.modules["langgraph"]
__import__("langgraph")
