"""A run as one file: JSON, or HTML that steps offline with the page's own components."""

import base64
import json
import re
from html import escape
from typing import Any

from loopscope.diagram.topology import owner_of
from loopscope.files.paths import COMPONENTS
from loopscope.model.ranges import unpack
from loopscope.privacy.names import secrecy_of
from loopscope.privacy.policy import Under, hide
from loopscope.sessions.content import folded_item, markup_of
from loopscope.sessions.drawing import drawing_of
from loopscope.sessions.session import Session

FORMAT_VERSION = 1
_BY_KEY = {"values", "wrote"}  # the parts of an entry that are by state key, and hold no value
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
        log, state = session.log, session.state()
        steps: dict[str, dict[str, Any]] = {}
        for entry in log.entries:
            steps.setdefault(entry["id"], {}).update(entry)
        left_out = set() if private else log.pool.private
        for step in () if private else steps.values():
            step.pop("output", None)
            step.pop("locals", None)
        items = [log.pool.whole.get(number, item) for number, item in enumerate(log.pool.items)]
        run = {
            "format": FORMAT_VERSION,
            "title": session.info.name,
            "model": state.model,
            "at": state.place.at,
            "notice": session.why_unfinished,
            "entries": list(steps.values()),
            "items": [{"value": None} if n in left_out else item for n, item in enumerate(items)],
            "drawing": drawing_of(session.topology({owner_of(scope) for scope in log.observed})),
        }
        folded = {number: log.pool.items[number]["folded"] for number in log.pool.whole}
    return _with_views(hide(_with_names(run)), folded)


def _with_names(run: dict[str, Any]) -> dict[str, Any]:
    """Entries name the state's keys and items hold their values. A secret is told by the two together."""
    names: dict[int, str] = {}
    for entry in run["entries"]:
        for key, place in entry.get("values", {}).items():
            if secrecy_of(key):
                numbers = [place["item"]] if "item" in place else unpack(place.get("list", []))
                names |= dict.fromkeys(numbers, key)
        for part in entry.keys() & _BY_KEY:
            entry[part] = {key: Under("", one) for key, one in entry[part].items()}
    for number, key in names.items():
        run["items"][number] = {"value": Under(key, run["items"][number]["value"])}
    return run


def _with_views(run: dict[str, Any], folded: dict[int, int]) -> dict[str, Any]:
    """Previews and Markdown are made from what is left. They cut and escape a text, and any secret in it."""
    items, said = run["items"], dict[str, int]()
    messages = {number: item for number, item in enumerate(items) if "role" in item}
    for message in messages.values():  # a short password could be guessed from this digest
        message["says"] = str(said.setdefault(message["says"], len(said)))
    markup = [(number, html) for number, message in messages.items() if any(html := markup_of(message))]
    whole = {number: items[number] for number in folded}
    for number, size in folded.items():
        items[number] = folded_item(items[number], size)
    return run | {"markup": markup, "whole": whole}


def run_json(session: Session, *, private: bool = False) -> bytes:
    return json.dumps(run_data(session, private=private)).encode()


def run_html(session: Session, *, private: bool = False) -> bytes:
    run, modules = run_data(session, private=private), {}
    for file in sorted(COMPONENTS.glob("*.js")):
        # A module in a data: URL cannot import by a relative path.
        source = re.sub(r'from "\./', 'from "loopscope/', file.read_text(encoding="utf-8"))
        modules[f"loopscope/{file.name}"] = (
            "data:text/javascript;base64," + base64.b64encode(source.encode()).decode()
        )
    page = _PAGE.format(
        policy=_POLICY,
        title=escape(run["title"]),
        style=stylesheet(),
        modules=json.dumps({"imports": modules}),
        run=json.dumps(run).replace("<", "\\u003c"),
    )
    return page.encode(errors="replace")


def stylesheet() -> str:
    return "\n".join(file.read_text(encoding="utf-8") for file in sorted(COMPONENTS.glob("*.css")))
