"""Ends the workers of a host that was killed.

A worker exits by itself when its channel closes, but not while a node holds the GIL in C code. So one small
process, which runs this file, keeps the list of workers. Its input closes however the host ends.
"""

import os
import signal
import subprocess
import sys
import threading
import time
from contextlib import suppress

_GRACE_SECONDS = 2.5  # a little longer than a worker allows itself to quit


class Keeper:
    """Owns that process, on the host's side."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._process: subprocess.Popen[bytes] | None = None
        self._workers: set[int] = set()

    def add(self, pid: int) -> None:
        with self._lock:
            self._workers.add(pid)
            self._send()

    def remove(self, pid: int) -> None:
        with self._lock:
            self._workers.discard(pid)
            self._send()

    def _send(self) -> None:
        if self._process is None or self._process.poll() is not None:
            silent = subprocess.DEVNULL
            command = [sys.executable, "-I", "-S", __file__]
            self._process = subprocess.Popen(
                command, stdin=subprocess.PIPE, stdout=silent, stderr=silent, bufsize=0
            )
        assert self._process.stdin
        with suppress(OSError):  # Ctrl-C ended it while it was starting
            self._process.stdin.write(" ".join(map(str, self._workers)).encode() + b"\n")
        if not self._workers:
            self._process.communicate()
            self._process = None


def _keep() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    workers: list[str] = []
    for line in sys.stdin:
        workers = line.split()
    if workers:
        time.sleep(_GRACE_SECONDS)
    for pid in workers:
        with suppress(OSError):
            os.kill(int(pid), getattr(signal, "SIGKILL", signal.SIGTERM))  # on Windows, SIGTERM is as final


if __name__ == "__main__":
    _keep()
