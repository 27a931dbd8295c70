"""Starts a server on loopback for the length of a measurement."""

import os
import socket
import subprocess
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def serving(
    command: Sequence[object], folder: Path, environment: Mapping[str, str] | None = None
) -> Iterator[tuple[str, int]]:
    """The command must end in its port flag. Gives the URL and the process id. No key is passed on,
    and the designs that the user has kept are neither opened nor changed."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
    kept = {name: os.environ[name] for name in ("PATH", "HOME", "LANG") if name in os.environ}
    process = subprocess.Popen(
        [*map(str, command), str(port)],
        cwd=folder,
        env={**kept, "LOOPSCOPE_HOME": str(folder), **(environment or {})},
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
    )
    try:
        while not _is_listening(port):
            if process.poll() is not None:
                raise RuntimeError(f"{command} did not start")
            time.sleep(0.1)
        yield f"http://127.0.0.1:{port}", process.pid
    finally:
        process.terminate()
        process.wait()


def _is_listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def megabytes(process_id: int) -> float:
    return int(subprocess.check_output(["ps", "-o", "rss=", "-p", str(process_id)])) / 1024
