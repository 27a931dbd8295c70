"""Writes the types of the list of runs from its Python records. `make types` runs this."""

import json
from typing import get_args

from support.typedefs import _is_a_record, _lines, _record, _type

from loopscope.files.paths import COMPONENTS
from loopscope.queries import run_list
from loopscope.web.runs import protocol

FILE = COMPONENTS / "runs" / "protocol.js"


def source():
    records = [one for one in vars(protocol).values() if _is_a_record(one)]
    records = [one for one in records if one.__module__ == protocol.__name__ and one.__name__[0] != "_"]
    records += [run_list.RunPage, run_list.RunRow, run_list.Fault, run_list.Excerpt, protocol.SavedTest]
    results = (
        f"{json.dumps(get_args(request.model_fields['do'].annotation)[0])}: {_type(result)}"
        for request, result in protocol.RESULTS.items()
    )
    types = {
        **{record.__name__: _record(record) for record in records},
        **{name: _type(getattr(protocol, name)) for name in ("Request", "Action", "Opener", "Order")},
        "Results": "{" + ", ".join(results) + "}",
    }
    lines = [line for name, text in types.items() for line in _lines(f"@typedef {{{text}}} {name}")]
    head = "// Written by `make types` from loopscope/web/runs/protocol.py, which explains each record."
    return "\n".join([head, "\n/**", *lines, " */\n", "export {};\n"])


if __name__ == "__main__":
    FILE.write_text(source(), encoding="utf-8")
