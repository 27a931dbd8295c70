"""The command `follow`."""

from argparse import Namespace
from collections.abc import Iterator

from loopscope.cli.output import Output, say
from loopscope.cli.runs import access_of, found_run
from loopscope.queries.follow import Event, Follower, Story
from loopscope.queries.runs import FoundRun, runs_at


def follow(args: Namespace) -> int:
    output = Output(args.json)
    with runs_at(args.db, access_of(args)) as runs:
        story = story_of(run := found_run(runs, args.run), args.text)
    if args.json:
        for line in (story.verdict, *story.notes):
            say(line)
        for event in story.events:
            output.emit(event.data(), [])
    else:
        hint = f"`loopscope show {run.arguments} --span ID` shows a span's input and output."
        output.emit(None, [*story_lines(story), *["", hint] * bool(story.events)])
    return 0 if story.events else 1


def story_of(run: FoundRun, text: str) -> Story:
    return Follower(run.source.history(run.id)).follow(text)


def story_lines(story: Story) -> Iterator[str]:
    """The verdict first. Each event begins with the id of its span."""
    yield story.verdict
    if story.leads:
        yield f"That model had been sent these numbers, newest first: {', '.join(story.leads)}"
    yield from story.notes
    width = max((len(str(event.span or "")) for event in story.events), default=0)
    branch: str | None = ""
    excerpt = ""
    for event in story.events:
        if event.branch != branch:
            yield from ["", f"On the branch {event.branch}:"] if event.branch else [""]
        yield f"{event.span or '':>{width}}  {event.event:<7}  {_line(event)}"
        if event.excerpt != excerpt:
            yield f"{'':>{width + 11}}| {event.excerpt}"
        branch, excerpt = event.branch, event.excerpt


def _line(event: Event) -> str:
    last = f", last in span {event.spans[-1]}" if len(event.spans) > 1 else ""
    repeats = f" ({event.count:,} times{last})" if event.count > 1 else ""
    return f"{event.where}: " * bool(event.where) + event.sentence + repeats
