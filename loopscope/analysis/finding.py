"""A finding, and what all findings with one code have in common."""

from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass, replace
from typing import Any, Literal

from loopscope.model.shape import Source

Level = Literal["fault", "note"]


@dataclass(frozen=True)
class Kind:
    fix: str
    level: Level = "fault"


@dataclass(frozen=True)
class Finding:
    code: str
    message: str
    step: int | None = None  # the step that introduced it; None in a saved message history
    node: str | None = None
    path: tuple[str, ...] = ()  # the enclosing nodes, in a subgraph
    checkpoint_id: str | None = None
    where: str = "run"  # state, model_input or run
    message_id: str | None = None
    message_index: int | None = None
    call_id: str | None = None
    file: str | None = None  # the code that is to blame, where that is known
    line: int | None = None
    own_fix: str | None = None  # these two take the place of its kind's
    own_level: Level | None = None
    subject: str | None = None  # findings with the same code and subject are one, however often it happens
    # Not if it follows from the inputs, replies and requests that a replay serves or compares anyway. With
    # those unchanged, it can be new only because the recording is older than its check.
    fails_a_replay: bool = True

    @property
    def fix(self) -> str:
        return self.own_fix or kinds()[self.code].fix

    @property
    def level(self) -> Level:
        """A note is not counted, and breaks only when a breakpoint names its code."""
        return self.own_level or kinds()[self.code].level

    def located(self, source: Source | None) -> "Finding":
        """The same finding, pointing at a node's, a router's or a tool's code, if that is the user's."""
        return replace(self, file=source.file, line=source.line) if source and not source.in_library else self


def kinds() -> Mapping[str, Kind]:
    """Every kind, by its code."""
    from loopscope.analysis.families import KINDS  # the checks import this module

    return KINDS


def faults_among(findings: Iterable[Finding]) -> list[Finding]:
    return [finding for finding in findings if finding.level == "fault"]


def without_outgrown_notes(findings: list[Finding]) -> list[Finding]:
    """A note of one turn may have become a fault in a later one."""
    faults = {(one.code, one.subject) for one in faults_among(findings) if one.subject is not None}
    return [one for one in findings if one.level == "fault" or (one.code, one.subject) not in faults]


def finding_data(finding: Finding) -> dict[str, Any]:
    data = asdict(finding)
    del data["own_fix"], data["own_level"], data["subject"], data["fails_a_replay"]
    return {**data, "level": finding.level, "fix": finding.fix}
