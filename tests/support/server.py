"""Starts Loopscope as a user would, in a process of its own."""

import os
import re
import socket
import subprocess
import sys
import tempfile
import time
import urllib.error
import urllib.request
from contextlib import suppress
from pathlib import Path
from urllib.parse import urlsplit

ROOT = Path(__file__).parents[2]
# Notes every connection and name lookup that the server makes.
SPY = """
    import os, sys

    def note(event, arguments):
        if event in ("socket.connect", "socket.sendto", "socket.getaddrinfo", "socket.gethostbyname"):
            with open(os.environ["SPY_LOG"], "a") as log:
                print(arguments[0] if "get" in event else arguments[1], file=log)

    sys.addaudithook(note)
    open(os.environ["SPY_LOG"], "a").close()
"""


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def usual_port():
    """The same for all tests of this process, or None if it is taken. The system gives out higher ones."""
    with suppress(OSError), socket.create_server(("127.0.0.1", 20_000 + os.getpid() % 10_000)) as listener:
        return listener.getsockname()[1]
    return None


class Server:
    def __init__(
        self, *words, home, cwd=ROOT, streamlit=False, program=None, port=None, env=None, stdin=None
    ):
        self.home, self.port = Path(home), port or free_port()
        if streamlit:
            command = [sys.executable, "-m", "streamlit", "run", ROOT / "app.py", "--server.port", self.port]
        else:
            command = [*(program or [sys.executable, "-m", "loopscope"]), "--no-browser", "--port", self.port]
        self._log = tempfile.NamedTemporaryFile()  # noqa: SIM115 - lives as long as the server
        self.process = subprocess.Popen(
            [str(word) for word in [*command, *words]],
            cwd=cwd,
            env={**os.environ, "LOOPSCOPE_HOME": str(home), **(env or {})},
            stdin=stdin,
            start_new_session=True,
            stdout=self._log,
            stderr=subprocess.STDOUT,
        )
        deadline = time.monotonic() + 90
        while not (found := re.search(r"Loopscope is at (\S+)", self.log)):
            if self.process.poll() is not None or time.monotonic() > deadline:
                self.stop()
                raise RuntimeError(f"The server did not start:\n{self.log}")
            time.sleep(0.1)
        self.announced, self.url = found[1], f"http://127.0.0.1:{self.port}/"
        self.get(urlsplit(self.announced).path[1:] + "_stcore/health")

    @property
    def log(self):
        return Path(self._log.name).read_text()

    def get(self, path="", headers=None, data=None):
        request = urllib.request.Request(self.url + path, data, headers or {})
        try:
            return urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request, timeout=30)
        except urllib.error.HTTPError as refusal:
            return refusal

    def stop(self):
        self.process.kill()
        self.process.wait()
