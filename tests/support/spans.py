"""A run's call tree as `loopscope show` gives it, for a graph that is stepped or attached."""

import json
from dataclasses import dataclass

from support.running import cli


@dataclass
class Shown:
    db: str
    run: str = "last"

    def __post_init__(self):
        done = cli("show", self.run, "--db", self.db, "--json")
        assert done.status == 0, done.err
        *self.spans, self.summary = map(json.loads, done.out.splitlines())
        self._by_id = {span["id"]: span for span in self.spans}

    def of(self, kind, name=None):
        return [span for span in self.spans if span["kind"] == kind and name in (None, span["name"])]

    def detail(self, kind, name=None, position=0):
        id = self.of(kind, name)[position]["id"]
        return json.loads(cli("show", self.run, "--db", self.db, "--span", id, "--json", "--full").out)

    def path(self, span):
        """The kinds and names from below the turn down to the span."""
        parent = self._by_id.get(span["parent"])
        return [*self.path(parent), f"{span['kind']} {span['name']}"] if parent else []

    def paths(self, kind):
        return [" > ".join(self.path(span)) for span in self.of(kind)]


def listed(db, *words):
    done = cli("inspect", db, "--json", *words)
    assert done.status == 0, done.err
    return [json.loads(line) for line in done.out.splitlines()]
