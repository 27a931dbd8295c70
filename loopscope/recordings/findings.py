"""The findings of a recording that is open as a run."""

from collections.abc import Iterator

from loopscope.analysis.finding import Finding, kinds
from loopscope.analysis.findings import Findings
from loopscope.history.history import History
from loopscope.model.steps import Step
from loopscope.recordings.history import RecordedHistory


class RecordedFindings(Findings):
    """Those that its steps show, and the faults that it lists: some could be seen only while it ran."""

    def __init__(self, history: RecordedHistory) -> None:
        super().__init__(history)
        self._listing = [step for step in history.traced if step.findings]

    def at(self, step: Step) -> list[Finding]:
        found = super().at(step)
        shown = {(one.code, part) for one in found for part in (one.node, one.message)}
        listed = self._listed(step)
        return found + [
            one for one in listed if shown.isdisjoint({(one.code, one.node), (one.code, one.message)})
        ]

    def _listed(self, step: Step) -> Iterator[Finding]:
        history = self._history
        branch = history.ancestors(history.root_of(step)) if self._listing else ()
        numbered = {one.number: one for one in branch if not one.namespace}
        for traced in self._listing:
            # Work that failed led to no step, and shows at the one that it began from.
            at = numbered.get(traced.step - (traced.state is None))
            if at is None or (traced.state is None and (at != step or history.led_to(at))):
                continue
            for one in traced.findings:
                if one.code in kinds():
                    yield Finding(
                        one.code, one.message, at.number, one.node, checkpoint_id=at.id, own_level="fault"
                    )


def findings_of(history: History) -> Findings:
    return RecordedFindings(history) if isinstance(history, RecordedHistory) else Findings(history)
