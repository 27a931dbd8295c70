"""Runs a user's program, with and without Loopscope."""

import os
import subprocess
import sys
from pathlib import Path

from support.small_graphs import PATIENCE
from support.stored import list_runs

from loopscope.history.history import History
from loopscope.programs.environment import attaching_variables
from loopscope.stores.locations import open_database

ROOT = Path(__file__).parents[2]
EXEC = [sys.executable, "-m", "loopscope", "exec"]

# first > sub(x > y) > last. Each node notes its name in the file `notes`.
GRAPH = """
    import operator
    from typing import Annotated
    from typing_extensions import TypedDict
    from langgraph.graph import START, StateGraph

    class State(TypedDict, total=False):
        log: Annotated[list, operator.add]
        n: int

    class Inner(TypedDict):
        n: int

    def noting(name):
        def node(state):
            with open("notes", "a") as notes:
                print(name, file=notes)
            return {"n": state["n"] + 1}
        return name, node

    sub = StateGraph(Inner).add_sequence([noting("x"), noting("y")]).add_edge(START, "x").compile()
    builder = StateGraph(State).add_sequence([noting("first"), ("sub", sub), noting("last")])
    graph = builder.add_edge(START, "first").compile(name="counter")
"""


def notes(folder):
    file = Path(folder, "notes")
    return file.read_text().split() if file.exists() else []


def finish(words, **options):
    return subprocess.run(
        list(map(str, words)),
        capture_output=True,
        text=True,
        timeout=PATIENCE * 8,
        start_new_session=True,
        **options,
    )


def recorded(db, *words, **options):
    """Runs a command under `exec --no-page`."""
    return finish([*EXEC, "--no-page", "--db", db, "--", *words], **options)


def start_attached(program, *words, env=None):
    """Starts Python, attached to a Program of this process."""
    environment = {**os.environ, **(env or {})}
    environment |= attaching_variables(environment, program.channel)
    pipe = subprocess.PIPE
    words = [str(word) for word in words]
    return subprocess.Popen(words, env=environment, stdin=pipe, stdout=pipe, stderr=pipe, text=True)


def stored_runs(db):
    """Each run with its history, oldest first."""
    database, found = open_database(db), []
    for run in reversed(list_runs(database)):
        found.append((run, history := History(database, run.thread_id)))
        history.refresh()
    return found
