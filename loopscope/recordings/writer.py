"""Writes a recording's file. docs/recordings.md describes the format."""

import dataclasses
import hashlib
import json
import os
import re
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from loopscope.analysis.traces.forms import MESSAGE, MESSAGES, Message
from loopscope.analysis.traces.generated import ID
from loopscope.analysis.traces.trace import Subgraph, TracedCall, TraceStep, Write
from loopscope.files.reader import parse_json
from loopscope.model.errors import LoopscopeError
from loopscope.model.ranges import pack
from loopscope.model.readings import Surroundings
from loopscope.privacy.forms import AFTER_AN_ESCAPE
from loopscope.privacy.keys import as_in_json
from loopscope.privacy.marks import STAND_IN
from loopscope.privacy.names import secrecy_of
from loopscope.privacy.policy import Under, hide, with_bytes_changed
from loopscope.recordings.recording import Recording
from loopscope.recordings.sharing import changes, shared
from loopscope.values.exact import is_bytes

FORMAT_VERSION = 2
KIND = "recording"
PROJECT, HOME = "<project folder>", "<home folder>"  # these stand for absolute paths
_WIDTH = 110
# An error has stars for a key, and so has a file of an earlier Loopscope.
_MARKS = re.compile(rf"{STAND_IN}|(?<!\*)\*{{3}}(?!\*)|\*{{8}}")


def save(recording: Recording, path: Path) -> None:
    data = file_of(recording, path)
    draft = path.with_name(f".{path.name}.new")  # so that a full disk leaves the old one whole
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        draft.write_bytes(data)
        draft.replace(path)
    except OSError as error:
        if draft.is_file():
            draft.unlink()
        raise LoopscopeError(f"Cannot write {path}: {error.strerror}. Choose another path.") from None


def file_of(recording: Recording, path: Path) -> bytes:
    """As it is to be stored at that path."""
    hidden = hide(_contents(recording), STAND_IN)
    body = shared({name: hidden.pop(name) for name in ("steps", "messages", "tools")})
    quoted = (recording.generated - recording.ids_read).intersection(ID.findall(json.dumps([hidden, body])))
    document = {
        "format": FORMAT_VERSION,
        "kind": KIND,
        "folder": Path(os.path.relpath(recording.folder.resolve(), path.resolve().parent)).as_posix(),
        **hidden,
        "ignore": recording.ignore,
        "expect": recording.expect,
        "generated": sorted(quoted),
        **body,
        "checksum": "edited" if recording.was_edited else checksum(body),  # writing it again undoes no edit
    }
    text = _laid_out(document, "") + "\n"
    parse_json(text, "The recording")  # one that could not be read again is refused now
    return text.encode(errors="backslashreplace")


def _contents(recording: Recording) -> dict[str, Any]:
    """The parts of the file that come from the run, with their secrets still in them."""
    tables = _Tables(recording.folder)
    head = {
        "name": recording.name,
        "target": recording.target,
        "design": recording.design,
        "config": recording.config,
        "withheld": recording.withheld,
        "keys": recording.keys,
        "ran": [datetime.fromtimestamp(moment, UTC).isoformat() for moment in recording.span],
        "surroundings": recording.surroundings,
    }
    return {
        **{name: tables.value(part) for name, part in head.items() if part or name == "name"},
        **({} if recording.context is None else {"context": tables.value(recording.context)}),
        "steps": tables.steps(recording.steps),
        "messages": tables.messages,
        "tools": tables.tools,
    }


def has_hidden_text(recording: Recording) -> bool:
    """Whether anything in it may stand in place of a secret."""
    return bool(_MARKS.search(json.dumps(_contents(recording), default=vars)))


def writes_stand_ins(recording: Recording) -> bool:
    return STAND_IN in json.dumps(hide(_contents(recording), STAND_IN))


def checksum(body: dict[str, Any]) -> str:
    parts = [body[name] for name in ("steps", "messages", "tools", "values") if name in body]
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:16]


def places(folder: Path) -> dict[str, str]:
    """What each stand-in is for here. JSON text escapes the accents and backslashes of a path."""
    named: dict[str, str] = {}
    for name, path in ((PROJECT, folder.resolve()), (HOME, Path.home())):
        if path != Path(path.anchor):
            named |= {name: str(path), name.replace(">", " in JSON>"): as_in_json(str(path))}
    return named


class _Tables:
    """Owns the numbers of the messages and of the sets of tools."""

    def __init__(self, folder: Path) -> None:
        self.messages: dict[str, Any] = {}
        self.tools: dict[str, Any] = {}
        self._numbers: dict[int, int] = {}  # by object
        self._tool_numbers: dict[str, int] = {}
        self._paths = [
            (
                path,
                re.compile(rf"(?:(?<![\w.-])|{AFTER_AN_ESCAPE}){re.escape(path)}(?![\w-])", re.ASCII),
                name,
            )
            for name, path in places(folder).items()
        ]

    def steps(self, steps: list[TraceStep]) -> list[Any]:
        written, before = [], dict[str, Any]()
        for step in steps:
            entry: dict[str, Any] = {}
            for name, value in _set_fields(step).items():
                if name == "state":
                    entry |= self._changes(changes(before, value))
                    entry["next"], before = step.next, value
                elif name in ("routes", "unrecorded"):  # a node may be named reset_password
                    entry[name] = _unnamed(value)
                elif name == "readings":  # a function may be named make_token
                    entry[name] = [{**_set_fields(one), "taken": _unnamed(one.taken)} for one in value]
                elif name not in ("checkpoint_id", "next", "unwritten"):
                    entry[name] = self.value(value)
            written.append(entry)
        return written

    def _changes(self, found: dict[str, Any], key: str = "") -> dict[str, Any]:
        """What is inside a dict is still under that dict's key, which may name a secret."""
        inner = {
            self._text(name): Under("", self._changes(one, key if secrecy_of(key) else name))
            for name, one in found.get("changed", {}).items()
        }
        values = {name: Under(key, self.value(found[name])) for name in ("set", "added") if name in found}
        removed = {"removed": self.value(found["removed"])} if "removed" in found else {}
        return values | ({"changed": inner} if inner else {}) | removed

    def value(self, data: Any) -> Any:
        if isinstance(data, str):
            return self._text(data)
        if isinstance(data, Message):
            return {MESSAGE: self._number(data)}
        if isinstance(data, list):
            if data and all(isinstance(item, Message) for item in data):
                ranges = pack(map(self._number, data))
                return {MESSAGES: " ".join(f"{a}-{b - 1}" if b > a + 1 else str(a) for a, b in ranges)}
            return list(map(self.value, data))
        if is_bytes(data):
            return with_bytes_changed(data, self._text)
        if isinstance(data, dict):
            return {self._text(key): self.value(item) for key, item in data.items()}
        if isinstance(data, Write) and data.value:
            return {**self.value(_set_fields(data)), "value": Under(data.key, self.value(data.value))}
        if isinstance(data, Surroundings):
            return {**self.value(_set_fields(data)), "at_import": _unnamed(data.at_import)}
        if isinstance(data, Subgraph):
            return {"node": data.node, "steps": self.steps(data.steps)}
        if isinstance(data, TracedCall) and data.tools:
            return {**self.value({**_set_fields(data), "tools": None}), "tools": self._tools(data.tools)}
        return self.value(_set_fields(data)) if dataclasses.is_dataclass(data) else data

    def _text(self, text: str) -> str:
        for path, pattern, name in self._paths:
            text = pattern.sub(name, text) if path in text else text
        return text

    def _number(self, message: Message) -> int:
        if id(message) not in self._numbers:
            fields = self.value(dict(message))
            self._numbers[id(message)] = len(self.messages) + 1
            self.messages[str(len(self.messages) + 1)] = fields
        return self._numbers[id(message)]

    def _tools(self, tools: Any) -> int:
        number = self._tool_numbers.setdefault(json.dumps(tools), len(self.tools) + 1)
        self.tools.setdefault(str(number), self.value(tools))
        return number


def _set_fields(record: Any) -> dict[str, Any]:
    """Those that differ from their defaults."""

    def is_set(field: dataclasses.Field[Any]) -> bool:
        factory: Any = field.default_factory
        default, value = (
            field.default if factory is dataclasses.MISSING else factory(),
            getattr(record, field.name),
        )
        return type(value) is not type(default) or value != default

    return {field.name: getattr(record, field.name) for field in dataclasses.fields(record) if is_set(field)}


def _unnamed(entries: dict[str, Any]) -> dict[str, Any]:
    """Their keys are not the names of their values, so they say nothing of secrets."""
    return {key: Under("", value) for key, value in entries.items()}


def _laid_out(data: Any, indent: str) -> str:
    """What fits on a line stays on one, so that a step can be read at a glance."""
    line = json.dumps(data, ensure_ascii=False)
    if len(indent) + len(line) <= _WIDTH or not isinstance(data, dict | list):
        return line
    deeper = indent + "  "
    if isinstance(data, list):
        parts = [_laid_out(item, deeper) for item in data]
    else:
        parts = [
            f"{json.dumps(key, ensure_ascii=False)}: {_laid_out(item, deeper)}" for key, item in data.items()
        ]
    return f"{line[0]}\n{deeper}" + f",\n{deeper}".join(parts) + f"\n{indent}{line[-1]}"
