"""Python imports this as it starts. It then makes way for the program's own sitecustomize."""

import sys

__import__("_loopscope_start").start()

_ours = sys.modules.pop("sitecustomize")
try:
    __import__("sitecustomize")
except ImportError as error:
    if error.name != "sitecustomize":
        raise
finally:
    sys.modules.setdefault("sitecustomize", _ours)  # the import that runs this file looks for one
