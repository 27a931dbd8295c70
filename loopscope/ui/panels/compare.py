"""Two runs or branches, side by side."""

from html import escape

import streamlit as st
from langchain_core.messages import BaseMessage

from loopscope.analysis.compare import Comparison, Side, compare
from loopscope.designs.spec import real_models
from loopscope.designs.support import unsupported
from loopscope.sessions.comparing import history_of, run_both, variants
from loopscope.stores.runs import list_runs
from loopscope.ui import text
from loopscope.ui.panels.branches import pick_branch
from loopscope.ui.panels.runs import run_title
from loopscope.ui.workspace import Workspace
from loopscope.values.messages import one_line, role_of
from loopscope.values.plain import counted, shorten

_SAME_RUN = "Another branch of the open run"
_MOST_MESSAGES = 400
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
        st.info("Start a run first.")
        return
    _offer_variants(space)
    runs = list_runs(space.registry.database, 100)
    titles = {run.thread_id: run_title(run) for run in runs if run.thread_id != session.info.thread_id}
    if len(session.history.tips()) > 1:
        titles = {session.info.thread_id: _SAME_RUN, **titles}
    if not titles:
        st.info("There is nothing to compare with yet. Fork this run, step another, or use a button above.")
        return
    ids = list(titles)
    left, right = st.columns(2)
    left.selectbox("A", [f"The open run: {run_title(session.info)}"], disabled=True)
    second_run = space.second_run and space.second_run.thread_id
    first = next((ids.index(id) for id in (second_run, session.info.thread_id) if id in ids), None)
    other = right.selectbox(
        "B",
        ids,
        first,
        lambda id: f"{ids.index(id) + 1}. {titles[id]}",
        key=f"b-{second_run}-{first}",
        placeholder="Choose a run",
    )
    if other is None:
        return
    with left:
        a = Side(session.history, pick_branch(session.history, "a"))
    with right:
        same = other == session.info.thread_id
        history = session.history if same else history_of(space.registry, other)
        b = Side(history, pick_branch(history, "b", 0 if same else -1))
    _show(compare(a, b), a.totals(), b.totals())


def _offer_variants(space: Workspace) -> None:
    session = space.session
    design = session and session.design
    if not (session and design):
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


def _show(found: Comparison, ours: dict[str, str], theirs: dict[str, str]) -> None:
    if parting := found.parting:
        where = f"They part after {counted(parting.position, 'step')}: {parting.what}."
        st.warning(text.plain_text(f"{where} A {parting.left}; B {parting.right}."))
    else:
        ending = ours["at its last step"]
        extent = "at every step" if ending == "stops" else f"as far as they have run (each now {ending})"
        st.success(text.plain_text(f"They agree {extent}, in messages, shared state keys and next nodes."))
    rows = [(name, escape(ours[name]), escape(theirs[name]), ours[name] != theirs[name]) for name in ours]
    if found.only_left is None or found.only_right is None:
        rows.append(("graph", "One graph's code is not loaded.", "", False))
    else:
        sides = ["<br>".join(map(escape, only)) or "nothing" for only in (found.only_left, found.only_right)]
        rows.append(("only in its graph", sides[0], sides[1], bool(found.only_left or found.only_right)))
    numbered = list(enumerate(found.messages, 1))
    if len(numbered) > _MOST_MESSAGES:
        st.caption(f"Only the first {_MOST_MESSAGES} messages that differ are listed.")
        numbered = [pair for pair in numbered if not pair[1][2]][:_MOST_MESSAGES]
    rows += [(f"message {number}", _cell(a), _cell(b), not equal) for number, (a, b, equal) in numbered]
    body = "".join(
        f'<tr class="{"differs" * differs}"><td>{name}{" ≠" * differs}</td><td>{a}</td><td>{b}</td></tr>'
        for name, a, b, differs in rows
    )
    st.html(f'<table class="compare"><tr><th></th><th>A</th><th>B</th></tr>{body}</table>')
    st.html(_STYLE)


def _cell(message: BaseMessage | None) -> str:
    return (
        ""
        if message is None
        else f"<small>{role_of(message)}</small>{escape(shorten(one_line(message), 600))}"
    )
