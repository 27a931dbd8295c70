"""A run as one file: JSON, or HTML that steps offline with the page's own components."""

import base64
import json
import re
from html import escape
from typing import Any

from loopscope.diagram.topology import owner_of
from loopscope.files.paths import COMPONENTS
from loopscope.sessions.drawing import drawing_of
from loopscope.sessions.session import Session
from loopscope.values.redaction import hide_keys

FORMAT_VERSION = 1
_POLICY = "default-src 'none'; script-src 'unsafe-inline' data:; style-src 'unsafe-inline'"
_PAGE = """<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="{policy}">
<meta name="viewport" content="width=device-width">
<title>{title} - Loopscope</title>
<style>{style}</style>
<script type="importmap">{modules}</script>
<script type="application/json" id="run">{run}</script>
<body class="offline">
<script type="module">
import {{ mountOffline }} from "loopscope/main.js";
mountOffline(document.body, JSON.parse(document.getElementById("run").textContent));
</script>
</html>
"""


def run_data(session: Session, *, private: bool = False) -> dict[str, Any]:
    """Output and local variables are left out, unless `private` is set."""
    with session.reading:
        session.catch_up()
        log = session.log
        steps: dict[str, dict[str, Any]] = {}
        for entry in log.entries:
            steps.setdefault(entry["id"], {}).update(entry)
        left_out = set() if private else log.pool.private
        for step in () if private else steps.values():
            step.pop("output", None)
            step.pop("locals", None)
        return {
            "format": FORMAT_VERSION,
            "title": session.info.name,
            "model": session.state().model,
            "at": session.state().place.at,
            "entries": list(steps.values()),
            "items": [{"value": None} if n in left_out else item for n, item in enumerate(log.pool.items)],
            "markup": list(log.pool.markup),
            "whole": dict(log.pool.whole),
            "drawing": drawing_of(session.topology({owner_of(scope) for scope in log.observed})),
        }


def run_json(session: Session, *, private: bool = False) -> bytes:
    return json.dumps(hide_keys(run_data(session, private=private))).encode()


def run_html(session: Session, *, private: bool = False) -> bytes:
    modules = {}
    for file in sorted(COMPONENTS.glob("*.js")):
        # A module in a data: URL cannot import by a relative path.
        source = re.sub(r'from "\./', 'from "loopscope/', file.read_text(encoding="utf-8"))
        modules[f"loopscope/{file.name}"] = (
            "data:text/javascript;base64," + base64.b64encode(source.encode()).decode()
        )
    page = _PAGE.format(
        policy=_POLICY,
        title=escape(hide_keys(session.info.name)),
        style=stylesheet(),
        modules=json.dumps({"imports": modules}),
        run=run_json(session, private=private).decode().replace("<", "\\u003c"),
    )
    return page.encode(errors="replace")


def stylesheet() -> str:
    return "\n".join(file.read_text(encoding="utf-8") for file in sorted(COMPONENTS.glob("*.css")))
