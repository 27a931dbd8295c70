"""What a program knows of one of its runs, which is more than the stored summary says."""

from dataclasses import dataclass
from typing import Literal

from loopscope.model.channels import START
from loopscope.programs.run import AttachedRun
from loopscope.values.plain import counted

Status = Literal["running", "paused", "faulty", "waiting", "ended"]


@dataclass(frozen=True)
class Row:
    thread_id: str
    name: str
    created: float
    active: float  # when it last began a turn, paused or ended
    status: Status
    detail: str
    is_incomplete: bool  # the end of its last call was not recorded
    is_in_memory: bool


def row_of(run: AttachedRun) -> Row:
    """On the run's own thread."""
    info = run.state.info
    name = info.name or "(resumed)"
    return Row(
        info.thread_id,
        name,
        info.created,
        run.active,
        *_status(run),
        is_incomplete=run.origin.is_incomplete,
        is_in_memory=run.history.database.is_in_memory,
    )


def _status(run: AttachedRun) -> tuple[Status, str]:
    state, stop = run.state, run.state.stop
    upcoming = " › ".join([*stop.path, ", ".join(dict.fromkeys(node for node in stop.next if node != START))])
    if state.busy:
        return "running", "running"
    if run.is_open:
        return "paused", f"paused before {upcoming}" if stop.next else f"paused after {stop.path[-1]}"
    if stop.reason == "error" or stop.checkpoint_id is None:
        return "faulty", "failed"
    if run.origin.unfinished:
        return "faulty", "cut off"
    if faults := sum(one["level"] == "fault" for one in run.outcome.findings or ()):
        return "faulty", counted(faults, "finding")
    if run.outcome.faulty:
        return "faulty", "an earlier turn failed"
    if stop.reason == "finished":
        return "ended", "finished"
    return "waiting", "waits for an answer" if stop.reason == "interrupt" else f"ended before {upcoming}"
