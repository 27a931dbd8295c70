"""A real `langgraph dev` on loopback, which serves the graphs of `served_graphs`."""

import json
import os
import signal
import subprocess
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx
from langgraph_sdk import get_sync_client
from support import served_graphs
from support.postgres import free_port
from support.stacks import STACKS

KEY, TEAM = "opensesame-4711", "blue-team-0815"
# Either of the two lets a client in.
_AUTH = f"""
from langgraph_sdk import Auth

auth = Auth()

@auth.authenticate
async def check(headers):
    if headers.get(b"x-api-key") != b"{KEY}" and headers.get(b"x-team") != b"{TEAM}":
        raise Auth.exceptions.HTTPException(401, f"Unknown key {{headers.get(b'x-api-key')}}")
    return "ada"
"""
_QUIET = {
    "LANGGRAPH_CLI_NO_ANALYTICS": "1",
    "LANGGRAPH_NO_VERSION_CHECK": "true",
    "LANGSMITH_TRACING": "false",
    "LOG_LEVEL": "warning",
}
_STARTING_SECONDS = 120


class DevServer:
    def __init__(self, url, key):
        self.url = url
        self.client = get_sync_client(url=url, api_key=key)

    def thread(self, graph, input, *, metadata=None, **options):
        """The id of a new thread, once its run has ended, failed or asked."""
        id = self.client.threads.create(metadata=metadata)["thread_id"]
        self.run(id, graph, input, **options)
        return id

    def forget_everything(self):
        for item in self.client.store.search_items([], limit=1000)["items"]:
            self.client.store.delete_item(item["namespace"], item["key"])
        while threads := self.client.threads.search(limit=100, select=["thread_id"]):
            for one in threads:
                self.client.threads.delete(one["thread_id"])

    def run(self, id, graph, input=None, **options):
        self.client.runs.wait(id, graph, input=input, raise_error=False, **options)


@contextmanager
def dev_server(folder, *, with_auth=False, graphs=served_graphs.NAMES):
    config = {"dependencies": ["."], "graphs": {name: f"support.served_graphs:{name}" for name in graphs}}
    if with_auth:
        (folder / "auth.py").write_text(_AUTH)
        config["auth"] = {"path": "./auth.py:auth", "disable_studio_auth": True}
    (folder / "langgraph.json").write_text(json.dumps(config))
    port, program = free_port(), STACKS["server"].folder / "bin" / "langgraph"
    own = {name: value for name, value in os.environ.items() if not name.startswith("LANG")}
    with (folder / "log").open("wb") as log:
        process = subprocess.Popen(
            [program, "dev", "--port", str(port), "--no-browser", "--no-reload", "--n-jobs-per-worker", "8"],
            cwd=folder,
            env={**own, **_QUIET, "PYTHONPATH": str(Path(__file__).parents[1])},
            stdout=log,
            stderr=log,
            start_new_session=True,
        )
    try:
        url, deadline = f"http://127.0.0.1:{port}", time.monotonic() + _STARTING_SECONDS
        while not _answers(url):
            assert process.poll() is None and time.monotonic() < deadline, (folder / "log").read_text()
            time.sleep(0.2)
        server = DevServer(url, KEY if with_auth else None)
        with server.client:
            yield server
    finally:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)  # it holds nothing that is worth saving
        process.wait()


def _answers(url):
    with suppress(httpx.TransportError):
        return httpx.get(f"{url}/ok", trust_env=False).is_success
    return False
