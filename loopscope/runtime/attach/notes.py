"""Tells the user why something is not recorded: on the program's stderr, and through the host on the page."""

import sys
import threading
from contextlib import suppress
from pathlib import Path

from loopscope.files.event_loops import is_on_a_loop
from loopscope.model.program_messages import Meeting
from loopscope.privacy.policy import hide

_MOST = 20  # a reason may quote an error, which may differ in each call


def say(text: str) -> None:
    with suppress(Exception):  # the program may have closed its stderr
        print(f"loopscope: {text}", file=sys.stderr, flush=True)


class Notes:
    """Owns the reasons that were given. They go through a file, since the link may be what has failed."""

    def __init__(self, meeting: Meeting) -> None:
        self._meeting = meeting
        self._given: set[str] = set()

    def explain(self, why: str) -> None:
        why = " ".join(hide(why).split())
        if why not in self._given and len(self._given) < _MOST:
            self._given.add(why)
            say(why)
            self.leave(self._meeting.notes, f"{why}\n")

    def leave(self, file: Path, text: str = "") -> None:
        def append() -> None:
            with suppress(OSError), file.open("ab") as opened:  # the host may have ended
                opened.write(text.encode(errors="replace"))

        with suppress(RuntimeError):  # no thread can be started
            threading.Thread(target=append, daemon=False).start() if is_on_a_loop() else append()
