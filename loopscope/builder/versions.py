"""The designs that a builder has had, for Undo and Redo."""

import json
from collections import deque
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal

from loopscope.builder.draft import Aside, Selection
from loopscope.designs.designs import Design, changed_options, to_design

Move = Literal["edit", "undo", "redo"]
MOST_UNDONE = 500


@dataclass(frozen=True)
class Version:
    text: str  # the design's JSON. Of hundreds that are kept, only those that are returned to are read
    folder: str  # where its `file.py:name` references start from
    aside: Aside = field(default_factory=dict)
    selected: Selection = None

    def design(self) -> Design:
        return to_design(json.loads(self.text), "The kept design")


def version_of(design: Design, aside: Aside | None = None) -> Version:
    return Version(json.dumps(changed_options(design)), str(Path.cwd()), aside or {})


class Versions:
    def __init__(self, first: Version) -> None:
        self.current = first
        self.past: deque[Version] = deque(maxlen=MOST_UNDONE)
        self.future: deque[Version] = deque()

    def next_for(self, move: Move) -> Version | None:
        """The version that Undo or Redo would return to."""
        side = self.past if move == "undo" else self.future
        return side[-1] if side and move != "edit" else None

    def move_to(self, version: Version, move: Move = "edit") -> bool:
        """Gives whether it is another design. Anything but a step to a neighbour counts as an edit."""
        neighbour = self.next_for(move)
        if neighbour and neighbour.text == version.text:
            source, other = (self.past, self.future) if move == "undo" else (self.future, self.past)
            source.pop()
            other.append(self.current)
        elif version.text != self.current.text:
            self.past.append(self.current)
            self.future.clear()
        else:
            return False
        self.current = version
        return True

    def select(self, selected: Selection) -> None:
        self.current = replace(self.current, selected=selected)

    def find(self, design: Design) -> Version | None:
        """The latest version with this design, if it was in use in this folder."""
        wanted = version_of(design)
        versions = (self.current, *reversed(self.past), *self.future)
        return next((one for one in versions if (one.text, one.folder) == (wanted.text, wanted.folder)), None)
