"""Python imports this as it starts, because `loopscope exec` has put this folder on PYTHONPATH.

It only arranges to be told when LangGraph is imported, and then makes way for the program's own
sitecustomize. It runs in every Python process that the command starts, of whatever version.
"""

import os
import sys

_HERE = os.path.dirname(__file__)
_RUNTIME = os.path.dirname(os.path.dirname(_HERE))


def _definitions(name: str) -> dict:
    """Those of one of the runtime's files, without importing the package around it."""
    names = {"__name__": "loopscope_" + name, "__file__": os.path.join(_RUNTIME, name + ".py")}
    with open(names["__file__"], "rb") as file:
        exec(compile(file.read(), file.name, "exec"), names)
    return names


def _attach(module: object) -> None:
    try:
        if "loopscope" not in sys.modules:
            _definitions("boot")["register_package"]()
        from loopscope.runtime.attaching import entry

        entry.hook_into(module)
    except Exception as error:
        sys.stderr.write("loopscope: This process is not recorded: " + repr(error) + "\n")


def _run_the_programs_own() -> None:
    sys.path[:] = [entry for entry in sys.path if entry != _HERE]
    ours = sys.modules.pop("sitecustomize")
    try:
        __import__("sitecustomize")
    except ImportError as error:
        if error.name != "sitecustomize":
            raise
    finally:
        sys.modules.setdefault("sitecustomize", ours)  # the import that runs this file looks for one


_definitions("imports")["after_import"]("langgraph.pregel.main", _attach)
_run_the_programs_own()
