"""Small projects whose nodes misbehave, and ways to watch their processes."""

import os
import time
from pathlib import Path

from support.small_graphs import PATIENCE

# first > risky > last. Each node notes its name and its process. `risky` does what the file `mode` says.
RISKY = """
    import ctypes, os, re, signal, time
    from pathlib import Path
    from typing import Annotated
    from typing_extensions import TypedDict
    from langgraph.channels import UntrackedValue
    from langgraph.graph import START, StateGraph

    class State(TypedDict, total=False):
        n: int
        scratch: Annotated[object, UntrackedValue]
        seen: list

    def note(name):
        with open("notes", "a") as notes:
            print(name, os.getpid(), file=notes)

    def first(state, store):
        note("first")
        store.put(("shop",), "cart", {"items": 3})
        return {"n": state["n"] + 1, "scratch": {"tries": 2}}

    def risky(state):
        print("about to try")
        note("risky")
        mode = Path("mode").read_text() if Path("mode").exists() else ""
        if mode == "segfault":
            ctypes.string_at(0)
        elif mode == "exit":
            os._exit(7)
        elif mode == "kill":
            os.kill(os.getpid(), signal.SIGKILL)
        elif mode == "sleep":
            time.sleep(1e6)
        elif mode == "spin":  # in C, holding the GIL
            re.match("(a+)+$", "a" * 80 + "b")
        import step_size
        return {"n": state["n"] + step_size.size()}

    def last(state, store):
        note("last")
        cart = store.get(("shop",), "cart")
        return {"seen": [state.get("scratch"), cart and cart.value]}

    graph = StateGraph(State).add_sequence([first, risky, last]).add_edge(START, "first").compile()
"""


def risky_project(mode="", size="10"):
    return {"agent.py": RISKY, "step_size.py": f"def size(): return {size}", "mode": mode}


def noted(folder):
    """(node, process id) for each node that has begun."""
    file = Path(folder, "notes")
    lines = file.read_text().splitlines() if file.exists() else []
    return [(name, int(pid)) for name, pid in map(str.split, lines)]


def eventually(check):
    deadline = time.monotonic() + PATIENCE
    while not (found := check()):
        assert time.monotonic() < deadline
        time.sleep(0.02)
    return found


def is_running(pid):
    try:
        os.kill(pid, 0)
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    except (ProcessLookupError, FileNotFoundError):
        return False
