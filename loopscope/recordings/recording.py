"""A recording, and how one is made of a run."""

import json
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from loopscope.analysis.traces.generated import ID, Generated, Period, made_by_langgraph
from loopscope.analysis.traces.likeness import Likeness
from loopscope.analysis.traces.trace import TraceStep, all_steps, readings_in, walk
from loopscope.analysis.traces.tracer import Tracer, period_of
from loopscope.history.history import History
from loopscope.model.errors import LoopscopeError
from loopscope.model.readings import Surroundings, ids_in
from loopscope.model.steps import Step
from loopscope.privacy.marks import STAND_IN
from loopscope.sources.origin import origin_of
from loopscope.stores.own.runs import RunInfo
from loopscope.targets.project import CONFIG_NAME
from loopscope.values.settings import stored_settings


@dataclass(eq=False)
class Recording:
    name: str
    steps: list[TraceStep]
    span: Period
    folder: Path  # the project's. Code is imported and run from there
    target: str | None = None  # as on the command line, from that folder
    design: dict[str, Any] | None = None
    config: Any = field(default_factory=dict)  # this and the context are as `values.exact` writes them
    context: Any = None
    withheld: list[str] = field(default_factory=list)  # what of those could not be stored
    keys: list[str] = field(default_factory=list)  # the names of the environment variables that held keys
    ignore: list[str] = field(default_factory=list)
    was_edited: bool = False  # its file is no longer as Loopscope wrote it
    surroundings: Surroundings | None = None  # None if its readings and requests were not recorded
    generated: frozenset[str] = frozenset()  # the ids that LangGraph made up
    expect: list[str] = field(default_factory=list)  # conditions on the final state

    @property
    def ids_read(self) -> set[str]:
        return {id for one in readings_in(self.steps) for id in ids_in(one.taken)}

    def hands_over_stand_ins(self, *, with_tool_results: bool = True) -> bool:
        """Whether a replay gives the graph a stand-in, where the run had a secret."""
        steps = all_steps(self.steps)
        calls = [call for step in steps for call in step.calls if with_tool_results or not call.tool]
        given = [
            self.config,
            self.context,
            *(step.input for step in self.steps),
            *(step.state for step in steps if step.by in ("edit", "start")),
            *(question.answer for step in steps for question in step.questions),
            *((call.result, call.raised, call.effects) for call in calls),
        ]
        return STAND_IN in json.dumps(given)

    def likeness(self, replay: Generated) -> Likeness:
        ours, ignored = Generated(set(self.generated)), list(map(ignore_pattern, self.ignore))
        if self.surroundings:
            ours.ids.update(self.ids_read)
            return Likeness(ours, replay, ignored)
        # A later input or an answer may only repeat an id that the code had made.
        first = [self.config, self.context, *(step.input for step in self.steps[:1])]
        ours.given = frozenset(ID.findall(json.dumps(first))) - ours.ids
        return Likeness(ours, replay, ignored, unrecorded_clock=self.span)

    def unrecorded(self) -> list[str]:
        """A sentence for each node that used what no replay can serve."""
        used = {"An import": dict.fromkeys(self.surroundings.unrecorded)} if self.surroundings else {}
        for path, step in (inner for outer in self.steps for inner in walk(outer)):
            for node, things in step.unrecorded.items():
                used.setdefault(" › ".join([*path, node]), {}).update(dict.fromkeys(things))
        return [
            f"{node} used {' and '.join(things)}, which cannot be recorded."
            for node, things in used.items()
            if things
        ]


def ignore_pattern(text: str) -> re.Pattern[str]:
    try:
        return re.compile(text)
    except re.error as error:
        raise LoopscopeError(f"{text!r} is not a regular expression: {error}. Correct the pattern.") from None


def record(history: History, tip: Step, info: RunInfo) -> Recording:
    """Of the branch that ends at a step of the root graph."""
    if history.why_no_recording:
        raise LoopscopeError(history.why_no_recording)
    steps = (tracer := Tracer(history)).branch(tip)
    _check_known(steps)
    settings, withheld = stored_settings(_with_thread_id(info), info.context)
    folder, target = _place_of(info)
    return Recording(
        info.name,
        steps,
        period_of(history, tip),
        folder,
        target,
        info.origin.get("design"),
        {name: part for name, part in settings["config"].items() if part},
        settings["context"],
        list(dict.fromkeys([*info.withheld, *withheld])),
        history.journal.key_names(),
        surroundings=history.journal.surroundings(),
        generated=generated_by(history, tracer, settings["config"]),
    )


def generated_by(history: History, tracer: Tracer, config: Any) -> frozenset[str]:
    """A program's thread id is among them, since a check on the page has one of its own."""
    thread_id = str(config.get("configurable", {}).get("thread_id"))
    return frozenset([*made_by_langgraph(history, tracer.forms), *ID.findall(thread_id)])


def _with_thread_id(info: RunInfo) -> dict[str, Any]:
    """Nodes may read it."""
    attached = origin_of(info)
    thread_id = attached.thread_id if attached else info.thread_id
    if thread_id is None:
        return dict(info.config)
    return {**info.config, "configurable": {**info.config.get("configurable", {}), "thread_id": thread_id}}


def _check_known(steps: list[TraceStep]) -> None:
    unknown = {what for step in all_steps(steps) for what in step.unknown}
    causes = {
        "state": "A checkpoint of this run cannot be read",
        "calls": "Loopscope did not see this run's calls, because another program made it",
        "tool calls": "An earlier Loopscope made this run, and did not record its tool calls",
    }
    for what in unknown:
        raise LoopscopeError(f"{causes[what]}, so it cannot be replayed. Run it again, and save that run.")


def _place_of(info: RunInfo) -> tuple[Path, str | None]:
    """The project's folder, and the target as it is named from there."""
    attached = origin_of(info)
    here = Path(attached.folder) if attached else Path.cwd()
    reference = attached.reference if attached else info.origin.get("target")
    where, _, name = (reference or "").rpartition(":")
    if not Path(where).is_absolute():
        return here, reference or None
    file = Path(where)
    is_below = here in file.parents and here != Path(here.anchor) and file.name != CONFIG_NAME
    folder = here if is_below else file.parent
    return folder, f"{file.relative_to(folder).as_posix()}:{name}"
