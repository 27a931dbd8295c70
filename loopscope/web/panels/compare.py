"""Two runs or branches, side by side."""

from contextlib import suppress
from datetime import datetime
from html import escape

import streamlit as st
from langchain_core.messages import BaseMessage

from loopscope.analysis.compare import Comparison, Side, compare
from loopscope.analysis.cost import UNKNOWN
from loopscope.analysis.traces.excerpts import around_the_difference, headline, sides
from loopscope.designs.spec import LoopSpec, real_models
from loopscope.designs.support import unsupported
from loopscope.history.branches import branch_ends
from loopscope.model.errors import LoopscopeError
from loopscope.model.summary import RunSummary
from loopscope.queries.runs import Runs
from loopscope.sessions.second_run import history_of, run_both, side_of, variants
from loopscope.sessions.session import Session
from loopscope.sources.summary import label_of
from loopscope.stores.database import Database
from loopscope.values.messages import one_line, role_of
from loopscope.values.plain import counted, shorten
from loopscope.web import text
from loopscope.web.panels.branches import pick_branch
from loopscope.web.workspace import Workspace

Key = tuple[str, Database | None]  # a run's id, and its database if that is another program's
_SAME_RUN = "Another branch of the open run"
_MOST_MESSAGES, _LONGEST = 400, 600
_STYLE = """<style>
table.compare { width: 100%; table-layout: fixed; border-collapse: collapse; }
table.compare :is(td, th) { padding: 4px 10px; border-bottom: 1px solid #8884; text-align: left;
  vertical-align: top; overflow-wrap: anywhere; }
table.compare tr > :first-child { width: 10rem; opacity: 0.75; }
table.compare .differs { background: #e08a0022; }
table.compare small { opacity: 0.7; font-family: monospace; margin-right: 8px; }
</style>"""


def panel(space: Workspace) -> None:
    session = space.session
    if session is None or not session.history.order:
        st.info("Step the run first." if session else "Start a run first.")
        return
    _offer_variants(space)
    titles, itself = _other_runs(space, session), _key_of(session)
    if not titles:
        other_way = "edit the graph and step it again" if space.is_editing else "use a button above"
        st.info(f"There is nothing to compare with yet. Fork this run, step another, or {other_way}.")
        return
    # By their ids, since a run that is active meanwhile moves the others down.
    keys = {f"{id} {database.label if database else ''}": (id, database) for id, database in titles}
    left, right = st.columns(2)
    made_by = session.history.database.label if space.is_reading else label_of(session.info)
    left.selectbox("A", [f"The open run: {session.info.name} ({made_by})"], disabled=True)
    second_run = space.second_run and (space.second_run.thread_id, space.second_run.database)
    likely = (second_run, itself, space.is_editing and (space.run_before_edits, None))
    first = next((list(titles).index(key) for key in likely if key in titles), None)
    chosen = right.selectbox(
        "B",
        list(keys),
        first,
        lambda key: f"{list(keys).index(key) + 1}. {titles[keys[key]]}",
        key=f"b-{space.opened}-{second_run and second_run[0]}-{first}",
        placeholder="Choose a run, or select two on the Runs tab",
    )
    if chosen is None:
        return
    with left:
        a = side_of(session.history, pick_branch(session.history, "a"))
    with right:
        same = keys[chosen] == itself
        history = session.history if same else history_of(space.registry, *keys[chosen])
        b = side_of(history, pick_branch(history, "b", 0 if same else -1))
    _show(compare(a, b), a, b)


def _key_of(session: Session) -> Key:
    database = session.history.database
    return session.info.thread_id, database if database.read_only else None


def _other_runs(space: Workspace, session: Session) -> dict[Key, str]:
    """The user's latest, and the one that was selected, however old it is."""
    own = space.registry.listed()
    titles: dict[Key, str] = {(run.thread_id, None): _title(run) for run in own.listed(limit=100)}
    if second := space.second_run:
        runs = Runs.in_database(second.database) if second.database else own
        with suppress(LoopscopeError):  # it was deleted
            titles[second.thread_id, second.database] = _title(runs.find(second.thread_id).summary)
    titles.pop(_key_of(session), None)
    return {_key_of(session): _SAME_RUN, **titles} if len(branch_ends(session.history)) > 1 else titles


def _title(run: RunSummary) -> str:
    thread = run.outcome.program_thread_id
    when = f"{datetime.fromtimestamp(run.active):%d %b %H:%M:%S}" if run.active else ""
    facts = filter(None, [thread and f"thread {shorten(thread, 20)}", run.outcome.graph, when])
    return f"{run.name} ({', '.join(facts)})"


def _offer_variants(space: Workspace) -> None:
    session = space.session
    design = session and session.design
    if not (session and isinstance(design, LoopSpec)):
        return
    with st.container(horizontal=True, vertical_alignment="center"):
        others = variants(design)
        chosen = [one for title, one in others.items() if st.button(f"Run under {title}")]
        real = bool(real_models(design))
        st.caption("Continues the open run too. Your breakpoints stop both." + " This spends tokens." * real)
    for title, one in others.items():
        if lacking := unsupported(one):
            text.caption(f"{title} lacks {', '.join(lacking)}, so it runs without.")
    if chosen:
        with st.spinner("Running both", show_time=True):
            space.second_run = run_both(space.registry, session, chosen[0])
    if space.second_run and space.second_run.held_at:
        fix = "To compare whole runs, switch the breakpoints off on the Debug tab, and run it again."
        st.info(text.plain_text("\n".join([*space.second_run.held_at, fix])))


Row = tuple[str, str, str, bool]  # its name, the two sides as HTML, and whether they differ


def _show(found: Comparison, a: Side, b: Side) -> None:
    ours, theirs = a.totals(), b.totals()
    _say_where_they_part(found, ours["at its last step"])
    rows: list[Row] = []
    if found.parting and (first := found.parting.difference):
        rows.append(_row("first difference", *sides(first, _LONGEST)))
    rows += [_row(name, ours[name], theirs[name]) for name in ours]
    rows += [(*_row(one.what, *sides(one, _LONGEST))[:3], differs) for one, differs in found.settings]
    if found.only_left is None or found.only_right is None:
        rows.append(("graph", "One graph's code is not loaded.", "", False))
    else:
        parts = ["<br>".join(map(escape, only)) or "nothing" for only in (found.only_left, found.only_right)]
        rows.append(("only in its graph", parts[0], parts[1], bool(found.only_left or found.only_right)))
    rows += [_row(f"state: {one.what}", *sides(one, _LONGEST)) for one in found.state]
    rows.append(_row("system prompt", a.system_prompt(), b.system_prompt()))
    numbered = list(enumerate(found.messages, 1))
    if len(numbered) > _MOST_MESSAGES:
        st.caption(f"Only the first {_MOST_MESSAGES} messages that differ are listed.")
        numbered = [pair for pair in numbered if not pair[1][2]][:_MOST_MESSAGES]
    rows += [_message_row(number, *pair) for number, pair in numbered]
    body = "".join(
        f'<tr class="{"differs" * differs}"><td>{escape(name)}{" ≠" * differs}</td>'
        f"<td>{left}</td><td>{right}</td></tr>"
        for name, left, right, differs in rows
    )
    st.html(f'<table class="compare"><tr><th></th><th>A</th><th>B</th></tr>{body}</table>')
    st.html(_STYLE)


def _say_where_they_part(found: Comparison, ending: str) -> None:
    unknown = f" Not recorded for some steps, and so unknown: {', '.join(found.unknown)}." * bool(
        found.unknown
    )
    if parting := found.parting:
        what = headline(parting.difference) if parting.difference else "One run is further on"
        where = f"They part after {counted(parting.position, 'step')}. {what}."
        st.warning(text.plain_text(f"{where} A {parting.left}; B {parting.right}.{unknown}"))
        return
    extent = "at every step" if ending == "stops" else f"as far as they have run (each now {ending})"
    if other := " and ".join(one.what for one, differs in found.settings if differs):
        st.warning(
            text.plain_text(f"They were given another {other}. Their steps are alike {extent}.{unknown}")
        )
    elif unknown:
        st.info(text.plain_text(f"What is known of them agrees {extent}.{unknown}"))
    else:
        compared = "in state, requests to models and tools, errors and next nodes"
        st.success(
            text.plain_text(
                f"They agree {extent}, {compared}. Ids and exact times that each run generated do not count."
            )
        )


def _row(name: str, ours: str, theirs: str) -> Row:
    left, right = map(escape, around_the_difference(ours, theirs, _LONGEST))
    return name, left, right, ours != theirs and UNKNOWN not in (ours, theirs)


def _message_row(number: int, a: BaseMessage | None, b: BaseMessage | None, equal: bool) -> Row:
    name, *cells, _ = _row(f"message {number}", *(one_line(one) if one else "" for one in (a, b)))
    left, right = (f"<small>{role_of(one)}</small>{cell}" if one else "" for one, cell in zip((a, b), cells))
    return name, left, right, not equal
