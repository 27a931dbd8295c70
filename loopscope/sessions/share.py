"""A run as one file: JSON, or HTML that steps offline with the page's own components."""

import base64
import json
import posixpath
import re
from collections.abc import Iterable, Mapping
from html import escape
from typing import Any

from loopscope.diagram.topology import owner_of
from loopscope.files.paths import COMPONENTS
from loopscope.model.ranges import unpack
from loopscope.privacy.names import lists_secrets, secrecy_of
from loopscope.privacy.policy import Under, hide
from loopscope.sessions.content import folded_item, markup_of
from loopscope.sessions.drawing import drawing_of
from loopscope.sessions.session import Session

FORMAT_VERSION = 2
_BY_KEY = {"values", "wrote"}  # the parts of an entry that are by state key, and hold no value
_IMPORT = re.compile(r'from "(\.[^"]+)";')
_POLICY = "default-src 'none'; script-src 'unsafe-inline' data:; style-src 'unsafe-inline'; img-src data:"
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
        steps, spans = _merged(log.entries), _merged(log.spans.entries)
        left_out = set() if private else log.pool.private
        for step in () if private else steps:
            step.pop("output", None)
            step.pop("locals", None)
        items = [log.pool.whole.get(number, item) for number, item in enumerate(log.pool.items)]
        run = {
            "format": FORMAT_VERSION,
            "title": session.info.name,
            "model": state.model,
            "at": state.place.at,
            "notice": session.why_unfinished,
            "entries": steps,
            "spans": spans,
            "items": [{"value": None} if n in left_out else item for n, item in enumerate(items)],
            "drawing": drawing_of(session.topology({owner_of(scope) for scope in log.observed})),
        }
        folded = {number: log.pool.items[number]["folded"] for number in log.pool.whole}
    return _with_views(_hidden(run), folded)


def _merged(entries: Iterable[Mapping[str, Any]]) -> list[dict[str, Any]]:
    merged: dict[Any, dict[str, Any]] = {}
    for entry in entries:
        merged.setdefault(entry["id"], {}).update(entry)
    return list(merged.values())


def _hidden(run: dict[str, Any]) -> dict[str, Any]:
    """A secret is told by its name and its value together, so such an item is put under its name first."""
    items, names = run["items"], dict[int, str]()
    places = [place for entry in run["entries"] for place in entry.get("values", {}).items()]
    places += [(one.get("label", ""), one) for item in items for one in item.get("fields", ())]
    for name, place in places:
        for number in [place["item"]] if "item" in place else unpack(place.get("list", [])):
            value = items[number]["value"]
            if secrecy_of(name) or (isinstance(value, dict) and lists_secrets(name, value)):
                names[number] = name
    for entry in run["entries"]:
        for part in entry.keys() & _BY_KEY:
            entry[part] = {key: Under("", one) for key, one in entry[part].items()}
    for number, name in names.items():
        items[number] = {name: items[number]["value"]}
    run = hide(run)
    for number in names:
        run["items"][number] = {"value": next(iter(run["items"][number].values()))}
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
    run = run_data(session, private=private)
    modules = {f"loopscope/{name}": address for name, address in _modules("main.js", {}).items()}
    page = _PAGE.format(
        policy=_POLICY,
        title=escape(run["title"]),
        style=stylesheet(),
        modules=json.dumps({"imports": modules}),
        run=json.dumps(run).replace("<", "\\u003c"),
    )
    return page.encode(errors="replace")


def _modules(name: str, found: dict[str, str]) -> dict[str, str]:
    """A module and all that it imports, as data: addresses. One of those cannot import by a relative path."""

    def by_its_name(relative: re.Match[str]) -> str:
        imported = posixpath.normpath(posixpath.join(posixpath.dirname(name), relative[1]))
        _modules(imported, found)
        return f'from "loopscope/{imported}";'

    if name not in found:
        found[name] = ""
        source = _IMPORT.sub(by_its_name, (COMPONENTS / name).read_text(encoding="utf-8"))
        found[name] = "data:text/javascript;base64," + base64.b64encode(source.encode()).decode()
    return found


def stylesheet() -> str:
    return "\n".join(file.read_text(encoding="utf-8") for file in sorted(COMPONENTS.glob("*.css")))
