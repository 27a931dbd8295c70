"""What a browser tab does, without a browser: it speaks the page's protocol, as JSON."""

import json
import time
import uuid

from support.small_graphs import PATIENCE

from loopscope.model.ranges import unpack
from loopscope.sessions import protocol
from loopscope.sessions.exchange import as_json, exchange

LISTS = ("items", "markup", "entries", "spans")


class Tab:
    def __init__(self, registry, session, name=None, settled=True):
        self.registry, self.viewers, self.name = (
            registry,
            registry.viewers_of(session.id),
            name or uuid.uuid4().hex,
        )
        self.steps, self.spans, self.items, self.results = {}, {}, [], {}
        self.shown = None  # the step that was moved to; otherwise it follows the run
        self.size = 0  # of what has come since the last command
        self._has, self._number = dict.fromkeys(LISTS, 0), 0
        self.settle() if settled else self.exchange()

    @property
    def step(self):
        return self.steps[self.shown or self.state["place"]["at"]]

    def value(self, item):
        return self.items[item]["value"]

    def whole(self, stored):
        """The value that is made of these items. A message is given by its text."""
        if "fields" in stored:
            item = self.items[stored["fields"]]
            parts = list(map(self.whole, item["fields"]))
            return (
                parts
                if item["form"] == "list"
                else dict(zip((one["label"] for one in item["fields"]), parts))
            )
        numbers = unpack(stored.get("list", stored.get("messages", [])))
        if "item" not in stored and "message" not in stored:
            return [self.whole({"item": number}) for number in numbers]
        item = self.items[number := stored.get("item", stored.get("message"))]
        item = self.send("unfold", items=[number])["value"][0] if item.get("folded") else item
        return "".join(block["text"] for block in item["blocks"]) if "role" in item else item["value"]

    def spans_of(self, kind):
        return [span for _, span in sorted(self.spans.items()) if span["kind"] == kind]

    def exchange(self, commands=(), idle=False):
        request = {"tab": self.name, "commands": list(commands), "received": list(self.results), "idle": idle}
        parsed = protocol.parse(protocol.REQUEST, request | self._has)
        reply = json.loads(as_json(exchange(self.registry, self.viewers, parsed)))
        self.size += len(json.dumps([reply[key] for key in (*LISTS, "drawing")]))
        self.items += reply["items"]
        for entry in reply["entries"]:
            self.steps.setdefault(entry["id"], {}).update(entry)
        for entry in reply["spans"]:
            self.spans.setdefault(entry["id"], {}).update(entry)
        self._has |= {key: self._has[key] + len(reply[key]) for key in LISTS}
        self._has |= {"drawing": reply["drawing"]["key"]} if reply["drawing"] else {}
        self.results |= {int(number): outcome for number, outcome in reply["results"].items()}
        self.state = reply["state"]
        assert self.state["problem"] is None
        assert self.state["place"]["at"] in (None, *self.steps), "the state is ahead of the log"

    def until(self, done):
        """Poll, as the page does."""
        deadline = time.monotonic() + PATIENCE
        self.exchange(idle=True)
        while not done():
            assert time.monotonic() < deadline, self.state
            self.exchange(idle=True)

    def settle(self):
        self.until(lambda: not (self.state["busy"] or self.state["loading"] or self.state["running"]))

    def numbered(self, command):
        self._number += 1
        return {"number": self._number, "command": command}

    def result_of(self, numbered):
        self.size, deadline = 0, time.monotonic() + PATIENCE
        self.exchange([numbered])
        while numbered["number"] not in self.results or self.state["loading"]:
            assert time.monotonic() < deadline, self.state
            self.exchange()
        return self.results[numbered["number"]]

    def send(self, do, **details):
        return self.result_of(self.numbered({"do": do, **details}))

    def aimed(self, do, **details):
        """A command that is meant for what is shown."""
        at = self.shown or self.state["place"]["at"]
        return {"do": do, "at": at, "revision": self.state["revision"], **details}

    def control(self, verb, **details):
        return self.aimed("control", verb=verb, **details)

    def follow(self, command):
        """Send a command that moves, and show where it ends. Gives that place, a plan, or an error."""
        outcome = self.result_of(self.numbered(command))
        value = outcome.get("value") or outcome
        self.shown = value.get("at", self.shown)
        return value

    def move(self, do, **details):
        return self.follow(self.aimed(do, **details))

    def press(self, verb, **details):
        return self.follow(self.control(verb, **details))

    def back(self):
        self.shown = self.step["parent"] or self.step["owner"] or self.step["id"]

    def home(self):
        self.shown = next(iter(self.steps))

    def break_at(self, kind, target, *path):
        assert self.send("breakpoint", kind=kind, target=target, path=list(path)) == {"value": None}

    def questions(self):
        """(question, answer) for each at the shown step. What is missing is None."""
        parts = [(one["value"], one["answer"]) for one in self.step["questions"]]
        return [tuple(None if item is None else self.value(item) for item in pair) for pair in parts]

    def answering(self, position, text, **details):
        return self.aimed("answer", answers={self.step["questions"][position]["key"]: text}, **details)

    def answer(self, position, text, **details):
        return self.follow(self.answering(position, text, **details))
