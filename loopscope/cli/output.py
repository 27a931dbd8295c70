"""Prints lines of text or of JSON, with secrets hidden."""

import json
import re
import sys
from collections.abc import Mapping, Sequence
from typing import Any

from loopscope.privacy.policy import Hider

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


class Output:
    def __init__(self, as_json: bool) -> None:
        self.as_json = as_json
        self.hider = Hider()
        self._out = sys.stdout  # kept, because the graph's own prints may be sent elsewhere

    def emit(self, data: Any, lines: Sequence[str]) -> None:
        """`data` is JSON data."""
        data = self.hider.hide(data)  # first, because the lines quote it without its names
        self.write(json.dumps(data) if self.as_json else self.hider.hide("\n".join(lines)))

    def write(self, text: str) -> None:
        """A tool's output must not be able to move the terminal's cursor or change its title."""
        encoding = self._out.encoding or "utf-8"
        safe = _CONTROL.sub(" ", text).encode(encoding, "backslashreplace").decode(encoding)
        print(safe, file=self._out, flush=True)


def say(text: str) -> None:
    print(f"loopscope: {text}", file=sys.stderr, flush=True)


def finding_line(finding: Mapping[str, Any], place: str = "") -> str:
    """By default the place is its step."""
    place = place or f"step {finding['step']}" + (
        f" of {' > '.join(finding['path'])}" if finding["path"] else ""
    )
    mark = "note: " if finding["level"] == "note" else ""
    source = f"\n  {finding['file']}, line {finding['line']}" if finding["file"] else ""
    return f"{mark}{finding['code']} at {place}: {finding['message']}{source}\n  Fix: {finding['fix']}"
