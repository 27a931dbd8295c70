"""Starts a worker's process, connects to it, and passes on what it prints."""

import codecs
import os
import secrets
import signal
import socket
import subprocess
import sys
import tempfile
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from multiprocessing.connection import Client, Connection, Listener
from pathlib import Path
from typing import IO, Any

from loopscope.drivers.interpreters import Interpreter, own_interpreter
from loopscope.drivers.keeper import Keeper
from loopscope.files.paths import PACKAGE
from loopscope.model.errors import LoopscopeError
from loopscope.model.program_messages import address_in
from loopscope.privacy.policy import hide

_BOOT = PACKAGE / "runtime" / "boot.py"
_OUTPUT_KEPT = 40_000  # characters
_LAST_LINES, _FATAL_LINES, _LONGEST_LINE = 10, 8, 500
_DRAIN_SECONDS = 0.5  # a process that the worker started may hold its output open
_keeper = Keeper()


@contextmanager
def private_listener() -> Iterator[tuple[Listener, Path]]:
    """With its folder, which only this user can enter."""
    with (
        tempfile.TemporaryDirectory(prefix="loopscope-") as folder,
        Listener(address_in(Path(folder)), backlog=socket.SOMAXCONN) as listener,
    ):
        yield listener, Path(folder)


class WorkerProcess:
    """Owns one child process: its connection, its last output, and its place on the keeper's list."""

    def __init__(self, interpreter: Interpreter, variables: Mapping[str, str], folder: Path) -> None:
        self._folder = folder
        self._output = {"stdout": "", "stderr": ""}  # apart, because their order is lost between two pipes
        token = secrets.token_hex(32)
        try:
            with private_listener() as (listener, _):  # it is gone once it is used
                self._start(interpreter, {**variables, "LOOPSCOPE_CHANNEL": f"{token} {listener.address}"})
                self.connection = self._accept(listener, token)
        except OSError as error:
            raise LoopscopeError(
                f"A worker cannot be started with {interpreter.name}: {error}. Check the interpreter, and "
                f"that the temporary folder {tempfile.gettempdir()} is writable and has a short path."
            ) from None

    def _start(self, interpreter: Interpreter, variables: Mapping[str, str]) -> None:
        if interpreter != own_interpreter():  # as activating it would, for tools that start a command
            path = os.pathsep.join([str(Path(interpreter.path).parent), variables.get("PATH", os.defpath)])
            variables = {**variables, "PATH": path}
        pipe = subprocess.PIPE
        self._process = subprocess.Popen(
            [interpreter.path, "-u", _BOOT], env=variables, cwd=self._folder, stdout=pipe, stderr=pipe
        )
        self.pid = self._process.pid
        _keeper.add(self.pid)
        self._relays = [
            threading.Thread(target=self._relay, args=(source, name), name="loopscope-output", daemon=True)
            for source, name in ((self._process.stdout, "stdout"), (self._process.stderr, "stderr"))
        ]
        for relay in self._relays:
            relay.start()

    def _accept(self, listener: Listener, token: str) -> Connection:
        """If the process ends first, the connection that this gives is closed at its other end."""

        def unblock_when_it_ends(address: Any) -> None:
            self._process.wait()
            _keeper.remove(self.pid)
            with suppress(OSError):
                Client(address).close()

        self._reaper = threading.Thread(target=unblock_when_it_ends, args=(listener.address,), daemon=True)
        self._reaper.start()
        while True:
            connection: Any = listener.accept()
            with suppress(EOFError, OSError):
                if secrets.compare_digest(connection.recv_bytes(len(token)), token.encode()):
                    return connection
            if self.has_ended:
                return connection
            connection.close()

    def _relay(self, source: IO[bytes], name: str) -> None:
        decoder = codecs.getincrementaldecoder("utf-8")("replace")
        with source:
            while data := os.read(source.fileno(), 65536):
                text, target = decoder.decode(data).replace("\r\n", "\n"), getattr(sys, name)
                self._output[name] = (self._output[name] + text)[-_OUTPUT_KEPT:]
                with suppress(OSError, ValueError):  # our own output is closed, which must not stop a node
                    encoding = target.encoding or "utf-8"
                    target.write(text.encode(encoding, "backslashreplace").decode(encoding))
                    target.flush()

    @property
    def has_ended(self) -> bool:
        return self._process.returncode is not None

    def stop_within(self, seconds: float) -> None:
        """Wait that long for it to end, and then kill it."""
        self._reaper.join(seconds)
        self._process.kill()
        self._reaper.join()

    def last_output(self) -> str:
        """Once it has ended."""
        for relay in self._relays:
            relay.join(_DRAIN_SECONDS)
        return "\n".join(line for text in self._output.values() for line in _last_lines(text))

    def how_it_ended(self) -> str:
        return ending_text(self._process.returncode)


def ending_text(status: int) -> str:
    if status >= 0:
        return f"exited with status {status}"
    with suppress(ValueError):
        return f"was killed by {signal.Signals(-status).name}"
    return f"was killed by signal {-status}"


def _last_lines(text: str) -> list[str]:
    lines = hide(text).strip().splitlines()
    # Python reports a fatal signal with the innermost frame first, and then goes on for long.
    fatal = [number for number, line in enumerate(lines) if line.startswith("Fatal Python error")]
    lines = lines[: fatal[-1] + _FATAL_LINES] if fatal else lines
    return [line[:_LONGEST_LINE] for line in lines[-_LAST_LINES:]]
