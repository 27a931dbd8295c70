"""Runs the command of `loopscope exec` as the shell would have: with its streams, signals and exit status."""

import os
import signal
import subprocess
import sys
import threading
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from typing import Any

from loopscope.model.errors import LoopscopeError

_PASSED_ON = ("SIGINT", "SIGTERM", "SIGHUP", "SIGQUIT", "SIGUSR1", "SIGUSR2")
_FROM_THE_KEYBOARD = ("SIGINT", "SIGQUIT")
_MEANT_TO_END_ALL = ("SIGTERM", "SIGHUP")
_WAKING_SECONDS = 0.2


class Command:
    """Owns the command's process, and this process's signal handlers while it runs.

    In a terminal, the two share a process group, so that the command can read from it and gets Ctrl-C by
    itself. Otherwise it has a group of its own, so that a signal for our whole group reaches it only once.
    """

    def __init__(
        self, words: Sequence[str], environment: Mapping[str, str], signalled: Callable[[], None]
    ) -> None:
        self._signalled = signalled
        self.was_told_to_end = False  # and Loopscope with it, as by a supervisor or a closed terminal
        self._has_own_group = os.name == "posix" and _foreground_group() is None
        self._words = words
        self._environment = environment
        self._process: subprocess.Popen[bytes] | None = None
        self._early: list[int] = []

    def run(self) -> int:
        """Its exit status, which is negative if a signal ended it."""
        numbers = [getattr(signal, name) for name in _PASSED_ON if hasattr(signal, name)]
        # One that is ignored, as under nohup, stays so for the command.
        wanted = [number for number in numbers if signal.getsignal(number) != signal.SIG_IGN]
        before = {number: signal.signal(number, self._pass_on) for number in wanted}
        try:
            self._process = self._start()
            for number in self._early:
                self._send(number)
            _give_up_streams()
            return _status_of(self._process)
        finally:
            for number, handler in before.items():
                signal.signal(number, handler)

    def _start(self) -> "subprocess.Popen[bytes]":
        group: dict[str, Any] = {"process_group": 0} if self._has_own_group else {}
        try:
            return subprocess.Popen(self._words, env=self._environment, close_fds=False, **group)
        except OSError as error:
            raise LoopscopeError(
                f"{self._words[0]} cannot be run: {error.strerror}. Name a program, as in "
                "loopscope exec -- python script.py"
            ) from None

    def _pass_on(self, number: int, frame: Any) -> None:
        name = signal.Signals(number).name
        self.was_told_to_end |= name in _MEANT_TO_END_ALL
        self._signalled()
        if self._process is None:
            self._early.append(number)
        elif not (name in _FROM_THE_KEYBOARD and (os.name == "nt" or _foreground_group() == os.getpgrp())):
            self._send(number)

    def _send(self, number: int) -> None:
        assert self._process
        with suppress(OSError):
            (os.killpg if self._has_own_group else os.kill)(self._process.pid, number)


def _status_of(process: "subprocess.Popen[bytes]") -> int:
    """A signal may land on any thread. Its handler then runs only when the main one wakes, so that must."""
    waiter = threading.Thread(target=process.wait, name="loopscope-command", daemon=True)
    waiter.start()
    while waiter.is_alive():
        waiter.join(_WAKING_SECONDS)
    return process.wait()


def _foreground_group() -> int | None:
    """Of this process's terminal, if it has one."""
    try:
        with open("/dev/tty", "rb", buffering=0) as terminal:  # noqa: PTH123
            return os.tcgetpgrp(terminal.fileno())
    except OSError:
        return None


def _give_up_streams() -> None:
    """Whatever is piped to or from the command then ends with it, and not with the page."""
    with suppress(OSError), open(os.devnull, "rb") as nothing:  # noqa: PTH123
        os.dup2(nothing.fileno(), 0)
        os.dup2(2, 1)


def end_as(status: int) -> int:
    """End this process as the command ended. A signal does not return."""
    if status < 0:
        sys.stderr.flush()
        with suppress(OSError):  # SIGKILL has no handler
            signal.signal(-status, signal.SIG_DFL)
        if os.name == "posix":
            import resource

            resource.setrlimit(resource.RLIMIT_CORE, (0, 0))  # ours would replace the command's
        signal.raise_signal(-status)
    return status if status >= 0 else 128 - status
