"""Arranges to be told when LangGraph is imported, and takes this folder off the import path.

`loopscope exec` puts the folder on PYTHONPATH. So this runs in every Python process that the command starts,
of whatever version, and imports nothing until LangGraph is imported.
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


def _note(name: str, text: str = "") -> None:
    """As `model.attaching.Meeting` has it, which cannot be imported here."""
    try:
        folder = os.environ["LOOPSCOPE_ATTACH"].split(" ", 2)[2]
        with open(os.path.join(folder, name), "ab") as file:
            file.write(text.encode("utf-8", "replace"))
    except (LookupError, OSError):  # Loopscope has ended, or has detached
        pass


def _attach(module: object) -> None:
    try:
        if "loopscope" not in sys.modules:
            _definitions("boot")["register_package"]()
        from loopscope.runtime.attach import entry

        entry.hook_into_langgraph(saw_imports=True)
    except Exception as error:
        why = "A process of Python " + sys.version.split()[0] + " is not recorded: " + repr(error) + "\n"
        _note("notes", why)
        if sys.stderr:
            sys.stderr.write("loopscope: " + why)


def start() -> None:
    del sys.modules[__name__]
    sys.path[:] = [entry for entry in sys.path if entry != _HERE]
    _note("saw-python")
    _definitions("imports")["after_import"]("langgraph.pregel", _attach)
