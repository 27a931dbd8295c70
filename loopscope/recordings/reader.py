"""Reads a recording's file, or says what is wrong with it. This imports and runs nothing."""

import json
import mmap
import re
from datetime import datetime
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ConfigDict, TypeAdapter, ValidationError

from loopscope.analysis.traces.forms import MESSAGE, MESSAGES, Message, value_of
from loopscope.analysis.traces.trace import TraceStep, walk
from loopscope.files.reader import MAX_BYTES, parse_json, read_file
from loopscope.model.errors import LoopscopeError, summary_of
from loopscope.model.readings import Surroundings
from loopscope.privacy.policy import with_bytes_changed
from loopscope.recordings.expectations import checked
from loopscope.recordings.recording import Recording, ignore_pattern
from loopscope.recordings.sharing import Unsharer, changed
from loopscope.recordings.writer import FORMAT_VERSION, KIND, checksum, places
from loopscope.values.exact import KIND as TAG
from loopscope.values.exact import is_bytes

MOST_REFERENCES = 20_000_000  # to messages and to the items of lists, over all steps and calls
_RESTORE = "Restore it from version control, or record the run again."
_MARK = rf'"kind"\s*:\s*"{KIND}"'
_STEPS = TypeAdapter(list[TraceStep])


class _File(BaseModel):
    model_config = ConfigDict(extra="forbid")

    format: int
    kind: str
    folder: str
    name: str
    target: str | None = None
    design: dict[str, Any] | None = None
    config: dict[str, Any] = {}
    context: Any = None
    withheld: list[str] = []
    keys: list[str] = []
    ran: tuple[datetime, datetime]
    surroundings: Surroundings | None = None
    ignore: list[str] = []
    expect: list[str] = []
    generated: list[str] = []
    steps: list[dict[str, Any]]
    messages: dict[int, dict[str, Any]]
    tools: dict[int, Any]
    values: dict[int, Any] = {}
    checksum: str


def load(path: Path) -> Recording:
    return parse(read_file(path), str(path), path.resolve().parent)


def looks_like_one(text: str) -> bool:
    """One that is damaged still counts. If it is no longer JSON, its beginning decides."""
    try:
        return _is_one(json.loads(text))
    except (ValueError, RecursionError):
        return bool(re.search(_MARK, text[:400]))


def may_be_one(path: Path) -> bool:
    """What cannot be read or parsed may be, and `load` says what is wrong with it."""
    try:
        if path.stat().st_size <= MAX_BYTES:
            return _is_one(json.loads(read_file(path)))
        with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
            return bool(re.search(_MARK.encode(), data))
    except (OSError, LoopscopeError, ValueError, RecursionError):
        return True


def _is_one(document: Any) -> bool:
    return isinstance(document, dict) and (
        document.get("kind") == KIND or document.keys() >= {"folder", "steps", "messages", "checksum"}
    )


def parse(text: str, what: str, beside: Path, folder: Path | None = None) -> Recording:
    """`beside` is the file's own folder. `folder` is the project's, for a file that has been moved."""
    document = _document(text, what)
    try:
        file = _File.model_validate(document)
        folder = folder or (beside / file.folder).resolve()
        tables = _Tables(file, folder)
        steps = _STEPS.validate_python(tables.steps(tables.unshared(file.steps)))
        _check_steps(steps)
        settings = tables.value([file.name, file.design, file.config, file.context])
    except ValidationError as error:
        first = error.errors()[0]
        where = ".".join(map(str, ["steps"] * (error.title != _File.__name__) + list(first["loc"])))
        is_extra = first["type"] in ("extra_forbidden", "unexpected_keyword_argument")
        problem = "there is no such field" if is_extra else first["msg"]
        raise LoopscopeError(f"{what} is not a whole recording. {where}: {problem}. {_RESTORE}") from None
    except Exception as error:  # any part of the file may be of any type
        problem = (
            str(error) if isinstance(error, LoopscopeError) else f"A value is damaged ({summary_of(error)})"
        )
        raise LoopscopeError(f"{what} is not a whole recording. {problem}. {_RESTORE}") from None
    for pattern in file.ignore:
        ignore_pattern(pattern)
    name, design, config, context = settings
    span = file.ran[0].timestamp(), file.ran[1].timestamp()
    lists = file.withheld, file.keys, file.ignore
    # A formatter that sorts keys leaves the checksum true, but changes how a node prints a dict.
    was_edited = file.checksum != checksum(document) or next(iter(document)) != "format"
    known = name, steps, span, folder, file.target, design, config, context, *lists, was_edited
    return Recording(*known, file.surroundings, frozenset(file.generated), checked(file.expect))


def _document(text: str, what: str) -> dict[str, Any]:
    try:
        document = parse_json(text, what)
    except LoopscopeError as error:
        if "<<<<<<< " in text:
            raise LoopscopeError(
                f"{what} holds the markers of a merge conflict. Keep one side of it."
            ) from None
        if looks_like_one(text) and '"checksum"' not in text[-200:] and "not valid JSON" in str(error):
            raise LoopscopeError(f"{what} is cut off before its end. {_RESTORE}") from None
        raise
    if not isinstance(document, dict) or document.get("kind") != KIND:
        raise LoopscopeError(
            f"{what} is not a recording. Make one with `loopscope record`, or Save as a test."
        )
    version = document.get("format")
    if type(version) is int and version > FORMAT_VERSION:
        raise LoopscopeError(
            f"{what} is a recording in format {version}, from a newer Loopscope. This one reads up to "
            f"{FORMAT_VERSION}. Upgrade Loopscope."
        )
    if type(version) is not int or version < 1:
        raise LoopscopeError(f"{what} has the format {json.dumps(version)}, which is unknown. {_RESTORE}")
    return document


def _check_steps(steps: list[TraceStep]) -> None:
    if not steps or steps[0].by not in ("input", "start") or steps[0].state is None:
        raise LoopscopeError("Its first step, which holds the input, is missing")
    for _, step in (inner for outer in steps for inner in walk(outer)):
        for call in step.calls:
            raised = call.raised or {"class": "", "message": ""}
            has_an_error = all(isinstance(raised.get(part), str) for part in ("class", "message"))
            is_a_reply = isinstance(call.result, Message) or call.result is None
            is_sound = (
                (is_a_reply and isinstance(call.input, list))
                if call.model
                else (call.tool or call.outside) and (is_a_reply or "returned" in call.result)
            )
            if not (has_an_error and is_sound):
                raise LoopscopeError(
                    f"A call at step {step.step} is not that of a model, a tool or a service"
                )


class _Tables:
    """Owns the file's messages and sets of tools, and puts each where it is referred to."""

    def __init__(self, file: _File, folder: Path) -> None:
        self._places = places(folder)
        self._left = MOST_REFERENCES
        self._messages: dict[int, Message] = {}
        self.unshared = Unsharer(file.values, self._spend).unshared
        for number, fields in self.unshared(file.messages).items():
            if not (isinstance(fields.get("type"), str) and isinstance(fields.get("content"), str | list)):
                raise LoopscopeError(f"Message {number} needs a type and a content")
            self._messages[number] = Message(self.value(fields))
        self._tools = {number: self.value(tools) for number, tools in self.unshared(file.tools).items()}

    def steps(self, entries: list[dict[str, Any]]) -> list[dict[str, Any]]:
        steps, state = [], dict[str, Any]()
        for entry in entries:
            step = self.value({name: part for name, part in entry.items() if name != "graphs"})
            step["graphs"] = [{**one, "steps": self.steps(one["steps"])} for one in entry.get("graphs", ())]
            for call in (call for call in step.get("calls", ()) if "tools" in call):
                call["tools"] = _entry(self._tools, call["tools"], "set of tools")
            if "next" in step:
                how = {
                    name: step.pop(name) for name in ("set", "added", "changed", "removed") if name in step
                }
                state = step["state"] = changed(state, how, self._spend)
            steps.append(step)
        return steps

    def value(self, data: Any) -> Any:
        if isinstance(data, str):
            for name, path in self._places.items() if "<" in data else ():
                data = data.replace(name, path)
            return data
        if isinstance(data, list):
            return list(map(self.value, data))
        if not isinstance(data, dict):
            return data
        if is_bytes(data):
            return with_bytes_changed(data, self.value)
        if MESSAGE in data:
            return _entry(self._messages, data[MESSAGE], "message")
        if MESSAGES in data:
            return [one for numbers in data[MESSAGES].split() for one in self._range(numbers)]
        whole = {self.value(key): self.value(item) for key, item in data.items()}
        if TAG in whole:
            value_of(whole)  # so that a damaged one is found now
        return whole

    def _range(self, numbers: str) -> list[Message]:
        first, _, last = numbers.partition("-")
        wanted = range(int(first), int(last or first) + 1)
        found = [_entry(self._messages, number, "message") for number in wanted]
        self._spend(len(found))
        return found

    def _spend(self, items: int) -> None:
        self._left -= items
        if self._left < 0:
            raise LoopscopeError(f"It refers to more than the limit of {MOST_REFERENCES:,} items")


def _entry(table: dict[int, Any], number: Any, noun: str) -> Any:
    if number not in table:
        raise LoopscopeError(f"It refers to {noun} {number}, which it does not hold")
    return table[number]
