"""Lets a test name a graph by the function that builds it, so that a worker can build the same one."""

import json
import threading
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path

_writing = threading.Lock()


@dataclass(frozen=True)
class Notes:
    """A list that is kept in a file, so that a test sees what a worker's nodes append."""

    file: str

    def append(self, note):
        with _writing, Path(self.file).open("a", encoding="utf-8") as file:
            file.write(json.dumps(note) + "\n")

    def __len__(self):
        return len(self.read())

    def read(self):
        path = Path(self.file)
        return list(map(json.loads, path.read_text(encoding="utf-8").splitlines())) if path.exists() else []


def graph(config):
    module, function, arguments, options = config["configurable"]["call"]
    return getattr(import_module(module), function)(*arguments, **options)
