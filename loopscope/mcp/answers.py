"""What each tool answers: a page of text, which ends with what to ask next."""

from collections.abc import Iterator
from dataclasses import dataclass

from loopscope.cli.follow import story_lines, story_of
from loopscope.cli.output import finding_line
from loopscope.cli.runs import values_of
from loopscope.cli.tree_text import detail_lines, summary_line, tree_lines
from loopscope.mcp.comparison import comparison_lines
from loopscope.mcp.pages import asking, page_of
from loopscope.model.errors import LoopscopeError
from loopscope.model.summary import RunSummary
from loopscope.privacy.policy import Hider
from loopscope.queries.follow import Story
from loopscope.queries.runs import FoundRun, runs_at
from loopscope.queries.span import learn_secrets, span_detail
from loopscope.queries.tree import rows_of
from loopscope.sources.agent_server.access import NO_ACCESS, Access
from loopscope.values.plain import shorten

_RUNS_A_PAGE = 10
_LONGEST_ANSWER = 160
_TEXT = "<a word, number or phrase>"


@dataclass(frozen=True)
class Answers:
    """The docstrings of its methods are what the agent reads. Each opens the database, to see new runs."""

    db: str | None
    access: Access = NO_ACCESS

    def list_runs(self, search: str = "", faulty: bool = False, page: int = 1) -> str:
        """List recorded LangGraph runs, last active first, with status, cost, first input and last answer.

        `search` finds ids and any text of a run. `faulty` keeps those that failed or have a finding. On an
        Agent Server, `search` finds ids, and metadata as key=value.
        """
        if page < 1:
            raise LoopscopeError("Pages are counted from 1.")
        with runs_at(self.db, self.access) as runs:
            skip = (page - 1) * _RUNS_A_PAGE
            found = list(runs.listed(search, faulty=faulty, skip=skip, limit=_RUNS_A_PAGE + 1))
        if not found:
            fix = "Ask with fewer conditions." if search or faulty or page > 1 else ""
            record = "In a shell, `loopscope exec --no-page -- COMMAND` records a program's runs."
            return page_of(["No runs found."], 1, [fix or record])
        hider = Hider()
        lines = [line for run in found[:_RUNS_A_PAGE] for line in _summary(run, hider)]
        more = [f"The same call with page={page + 1} has older runs."] * (len(found) > _RUNS_A_PAGE)
        return page_of(lines, 1, [*more, f"{asking('show_run', run=found[0].thread_id)} shows the first."])

    def show_run(self, run: str = "last", full: bool = False, page: int = 1) -> str:
        """Show a run's answer, its findings and its call tree. Each line of the tree begins with a span's id.

        `run` is an id, a unique start of one, the program's thread_id, or "last". `full` adds the middleware
        that changed nothing.
        """
        hider = Hider()
        with runs_at(self.db, self.access) as runs:
            found = runs.find(run)
            tree = found.source.call_tree(found.id)
            learn_secrets(hider, found, tree)
            rows, findings = rows_of(tree), hider.hide(tree.findings)
            drawn = list(tree_lines(found.summary, tree, rows, hider, whole=full))
        spans = [line for line in drawn[1:] if line.lstrip()[:1].isdigit()]  # the rest is for a terminal
        told = [*map(finding_line, findings)] or ["No findings."]
        told += filter(None, [found.summary.outcome.incomplete])
        lines = hider.hide([*_noted(found), *_summary(found.summary, hider), *told, "", *spans])
        failed = [row.span.id for row in rows if row.status == "error"]
        span = asking("show_span", run=found.id, span=str(failed[-1]) if failed else "<id>")
        hints = [
            f"{asking('follow', run=found.id, text=_TEXT)} tells where something wrong came from, or where "
            "something missing was lost.",
            f"{span} shows the input and output of {'the last failure' if failed else 'a span'}.",
        ]
        return page_of(lines, page, hints)

    def show_span(self, run: str, span: str | int, full: bool = False, page: int = 1) -> str:
        """Show one span's output and input, such as a model's reply and the exact request that it got.

        Long texts and lists lose their middle, unless `full` is set.
        """
        hider = Hider()
        with runs_at(self.db, self.access) as runs:
            found = runs.find(run)
            detail = span_detail(found, str(span), hider)
        values = values_of(detail, hider, whole=full)
        text = "\n".join(
            detail_lines(detail.row, {"output": values["output"], **values})
        )  # it is the shorter
        shown = detail.row.span
        hints = [f"{asking('follow', run=found.id, text=_TEXT)} tells where a part of this came from."]
        if shown.parent is not None:
            hints.append(f"{asking('show_span', run=found.id, span=str(shown.parent))} shows its caller.")
        if shown.kind == "model":
            command = f"loopscope try {found.arguments} {shown.id} --system TEXT"
            hints.append(f"In a shell, `{command}` sends it again with another prompt. That spends tokens.")
        lines = [*_noted(found), text.replace("cut; --full has them", "cut; full=true has them")]
        return page_of(hider.hide(lines), page, hider.hide(hints))

    def follow(self, run: str, text: str, page: int = 1) -> str:
        """Tell where a text or a number came from, where it was carried, and where it was lost.

        Use it on a wrong value in an answer, or on something that the agent should have remembered. It
        crosses turns and sub-agents. Case, spacing and the spelling of numbers do not matter. Each event
        begins with a span's id.
        """
        with runs_at(self.db, self.access) as runs:
            found = runs.find(run)
            story = story_of(found, text)
        return page_of([*_noted(found), *story_lines(story)], page, _after(story, found.id))

    def compare(self, run: str, other: str, page: int = 1) -> str:
        """Compare two runs: the first step at which they differ, their totals, last states and messages.

        Name one run twice to compare its two newest branches.
        """
        hider = Hider()
        with runs_at(self.db, self.access) as runs:
            a, b = runs.find(run), runs.find(other)
            for one in (a, b):
                learn_secrets(hider, one, one.source.call_tree(one.id))
            lines = hider.hide([*_noted(a), *_noted(b), *comparison_lines(a, b, hider)])
        return page_of(lines, page, [f"{asking('follow', run=b.id, text=_TEXT)} tells where B got a text."])


def _noted(run: FoundRun) -> list[str]:
    return [run.note] if run.note else []


def _summary(run: RunSummary, hider: Hider) -> Iterator[str]:
    yield shorten(hider.hide(summary_line(run)), 2 * _LONGEST_ANSWER)
    if answer := run.outcome.answer:
        yield f"  answer: {shorten(hider.hide(answer), _LONGEST_ANSWER)}"


def _after(story: Story, run: str) -> Iterator[str]:
    if not story.events:
        yield f"{asking('show_run', run=run)} shows what the run does have."
        return
    if story.leads:
        first = asking("follow", run=run, text=story.leads[0])
        yield f"{first}, and the same for the others, checks the numbers that the model was sent."
    origin = next((one for one in story.events if one.event == "origin"), story.events[0])
    loss = next((one for one in reversed(story.events) if one.event == "lost"), None)
    for event, what in ((origin, "it came from"), (loss, "it was lost")):
        if event and event.span is not None:
            yield f"{asking('show_span', run=run, span=str(event.span))} shows where {what}."
    if origin.span is None:
        yield f"{asking('show_run', run=run)} shows the call tree."
