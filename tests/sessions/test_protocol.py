"""components/protocol.js and loopscope/sessions/protocol.py describe the same records."""

import dataclasses
import inspect
import re
from typing import get_args, is_typeddict

import pytest
from pydantic import BaseModel

from loopscope.debugger.commands import Plan
from loopscope.files.paths import COMPONENTS
from loopscope.sessions import protocol

SOURCE = (COMPONENTS / "protocol.js").read_text(encoding="utf-8").replace("\n *", "")
TYPEDEFS = {name: body for body, name in re.findall(r"@typedef \{([^@]*)\} (\w+)", SOURCE)}
RECORDS = [
    kind
    for name, kind in inspect.getmembers(protocol, inspect.isclass)
    if kind.__module__ == protocol.__name__ and not name.startswith("_")
]


def fields_in_javascript(name):
    """Each field's name, with a question mark if it may be left out."""
    return set(re.findall(r"(\w+\??):", TYPEDEFS[name]))


@pytest.mark.parametrize("record", [*RECORDS, Plan], ids=lambda record: record.__name__)
def test_a_record_has_the_same_fields_on_both_sides(record):
    found = fields_in_javascript(record.__name__)
    if issubclass(record, BaseModel):
        assert found == {name + "?" * (not f.is_required()) for name, f in record.model_fields.items()}
    else:
        names = (
            record.__annotations__ if is_typeddict(record) else [f.name for f in dataclasses.fields(record)]
        )
        assert {name.rstrip("?") for name in found} == set(names)


@pytest.mark.parametrize("name", ["Verb", "Kind", "StopReason"])
def test_a_choice_has_the_same_values_on_both_sides(name):
    assert set(re.findall(r'"(\w+)"', TYPEDEFS[name])) == set(get_args(getattr(protocol, name)))


def test_each_command_has_the_same_name_on_both_sides_and_a_result():
    for command in get_args(protocol.PageCommand):
        (name,) = get_args(command.model_fields["do"].annotation)
        assert f'do: "{name}"' in TYPEDEFS[command.__name__]
        assert re.search(rf'[{{ "]{name}"?:', TYPEDEFS["Results"])
