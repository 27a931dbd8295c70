"""Opening a thread of a real `langgraph dev`. It needs the venv that `make stacks` builds for the tests."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from langgraph_sdk import get_sync_client

from benchmarks.figures import Figure, alternating_medians, milliseconds
from benchmarks.servers import serving
from loopscope.queries.runs import runs_at
from loopscope.queries.tree import rows_of

_ROOT = Path(__file__).parents[1]
_STEPS = 200
_QUIET = {"LANGGRAPH_CLI_NO_ANALYTICS": "1", "LANGGRAPH_NO_VERSION_CHECK": "true", "LOG_LEVEL": "warning"}
# The measured agent. The server's venv has no LangChain, so LangGraph's own builder makes it.
_AGENT = """
import sys, types
from langgraph.prebuilt import create_react_agent

sys.modules["langchain.agents"] = types.SimpleNamespace(create_agent=create_react_agent)
from benchmarks.agent import graph
"""


def served(folder: Path) -> Iterator[Figure]:
    program = next((_ROOT / ".stacks").glob("*/bin/langgraph"), None)
    if program is None:
        raise SystemExit("This benchmark needs `langgraph dev`. Run `make stacks` first.")
    (folder / "agent.py").write_text(_AGENT)
    (folder / "langgraph.json").write_text(
        json.dumps({"dependencies": ["."], "graphs": {"g": "./agent.py:graph"}})
    )
    command = [program, "dev", "--no-browser", "--no-reload", "--port"]
    with (
        serving(command, folder, {**_QUIET, "PYTHONPATH": str(_ROOT)}) as (url, _),
        get_sync_client(url=url, api_key=None) as client,
    ):
        id = client.threads.create()["thread_id"]
        given: Any = {"messages": [{"role": "user", "content": str(_STEPS // 2)}]}
        client.runs.wait(id, "g", input=given, config={"recursion_limit": 2 * _STEPS})

        def open_it() -> None:
            with runs_at(url) as runs:
                found = runs.find(id)
                assert len(rows_of(found.source.call_tree(found.id))) > _STEPS

        times = alternating_medians(
            lambda: milliseconds(open_it),
            lambda: milliseconds(lambda: client.threads.get_history(id, limit=1000)),
            5,
        )
    what = (
        f"Opening a server's thread of {_STEPS} steps, with its tree and findings, against the SDK's history"
    )
    yield Figure(what, *times, "ms", 1.5)
