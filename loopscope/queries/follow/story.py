"""What following a text gives. Secrets are hidden in all of it."""

from dataclasses import dataclass
from typing import Any, Literal

from loopscope.model.spans import SpanKind

EventKind = Literal["origin", "carried", "lost"]


@dataclass(frozen=True)
class Event:
    """One link of the chain. Its repeats are folded into it, and it describes the first."""

    event: EventKind
    span: int | None  # None if no span did it, as with an edit
    kind: SpanKind | None  # this and the name are the span's
    name: str | None
    node: str | None  # that it ran in
    step: int | None  # as the call tree numbers it, in its own graph
    place: str  # such as `result`, `state.todos` or `request.system_prompt`
    excerpt: str  # the text with what stands around it. Of a loss: as it last stood there
    sentence: str
    graphs: tuple[str, ...]  # the subgraphs around it, outermost first
    branch: str | None  # its name, if the run has several
    checkpoint_id: str | None  # of a change to the state: the step that shows it
    count: int  # how often it happened
    spans: tuple[int, ...]  # of each time
    last_step: int | None
    leads: tuple[str, ...]  # of a number that a model may have computed: those that it was sent

    @property
    def where(self) -> str:
        return where(self.step, self.graphs)

    def data(self) -> dict[str, Any]:
        names = ("kind", "name", "node", "step", "place", "excerpt", "sentence", "branch", "count")
        return {
            "event": self.event,
            "span": None if self.span is None else str(self.span),
            **{name: getattr(self, name) for name in names},
            "last_step": self.last_step,
            "graphs": list(self.graphs),
            "leads": list(self.leads),
        }


@dataclass(frozen=True)
class Story:
    verdict: str
    events: tuple[Event, ...]  # in order. Empty if the text is nowhere
    notes: tuple[str, ...]  # what the record cannot tell

    @property
    def leads(self) -> tuple[str, ...]:
        """What to follow next."""
        return next((event.leads for event in self.events if event.leads), ())


def where(step: int | None, graphs: tuple[str, ...]) -> str:
    """Such as `step 7 of researcher`."""
    return " of ".join(filter(None, ["" if step is None else f"step {step}", " > ".join(graphs)]))
