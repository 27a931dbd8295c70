"""All that a walk through a run has seen of a text, before its repeats are folded."""

from collections import Counter
from dataclasses import dataclass, field

from loopscope.history.history import History
from loopscope.model.spans import Span
from loopscope.model.steps import Step
from loopscope.queries.follow.contents import Content
from loopscope.queries.follow.index import Index
from loopscope.queries.follow.matches import Matches
from loopscope.queries.follow.story import EventKind, where
from loopscope.values.plain import shorten

OF_ITS_OWN = "It is from its code, or from something that is not recorded, such as the context or a file."
_LONGEST_QUOTE = 100


@dataclass(eq=False)
class Visit:
    """A span, and what it has had of the text so far."""

    span: Span
    step: int | None
    outer: "Visit | None"
    graphs: tuple[str, ...]
    at: Step | None  # that its task ran from
    given: bool = False  # it had the text as it began
    given_by_itself: bool = False  # its code is an origin, which has been noted
    got: Content | None = None  # what a call of its own gave it, with the text
    got_from: "Visit | None" = None
    dropped: bool = False  # a middleware took it out of the request, or a task did not keep what it got
    subgraph: "tuple[Visit, Content] | None" = None  # one that it ran, and what had the text at its end
    failed: Span | None = None  # a call of its own
    passes: int = 0  # of a middleware: how often it has passed its request on
    calls: Counter[str] = field(default_factory=Counter)  # that it has made, by kind
    # Of a turn: the first model call whose reply had the text, by its graph's namespace and its node.
    replies: dict[tuple[str, str], "Visit"] = field(default_factory=dict)
    ends_at: Step | None = None  # of a graph: the newest of its steps

    @property
    def has(self) -> bool:
        return self.given or self.given_by_itself or self.got is not None

    @property
    def turn(self) -> "Visit":
        return self.outer.turn if self.outer else self

    @property
    def is_a_task(self) -> bool:
        """And not the call of a @task function."""
        return self.span.kind == "node" and (self.outer is None or self.outer.span.kind in ("turn", "graph"))

    @property
    def title(self) -> str:
        kind, name = self.span.kind, self.span.name
        titles = {"turn": "the turn", "graph": f"the subgraph {name}", "store": f"the store's {name}"}
        return titles.get(kind) or f"the {'HTTP request' if kind == 'http' else kind} {name}"

    def around(self) -> list["Visit"]:
        """Itself, and those that it runs in, up to its task."""
        visits = [self]
        while not visits[-1].is_a_task and (outer := visits[-1].outer) and outer.span.kind != "turn":
            visits.append(outer)
        return visits


@dataclass(eq=False)
class Moment:
    event: EventKind
    visit: Visit | None
    place: str
    content: Content | None  # that has the text
    clause: str  # what happened, without a capital or a full stop
    more: str  # whole sentences
    step: int | None
    graphs: tuple[str, ...]
    root: Step | None  # the step of the root graph that it helped to make, which tells its branch
    shown_by: Step | None  # of a change to the state
    number: int  # its place among all
    is_withdrawn: bool = False  # what came later has shown that it was no loss

    @property
    def where(self) -> str:
        return where(self.step, self.graphs)


@dataclass(frozen=True)
class Request:
    """One model call, whether it has the text or not."""

    visit: Visit
    root: Step | None
    has: bool
    reply_has: bool
    moments: int  # how many came before its reply


@dataclass
class Trail:
    index: Index
    matches: Matches
    moments: list[Moment] = field(default_factory=list)
    requests: list[Request] = field(default_factory=list)

    @property
    def history(self) -> History:
        return self.index.history

    def note(
        self,
        event: EventKind,
        visit: Visit | None,
        place: str,
        content: Content | None,
        clause: str,
        more: str = "",
        shown_by: Step | None = None,
    ) -> Moment:
        step: int | None
        root: Step | None
        if shown_by:
            step, root = max(shown_by.number, 0), self.history.root_of(shown_by)
            root = self.root_after(root) if shown_by.namespace else root
        else:
            step, root = (visit.step, self.root_after(visit.at)) if visit else (None, None)
        graphs = visit.graphs if visit else shown_by.path if shown_by else ()
        if shown_by and shown_by.namespace and visit and visit.span.kind == "graph":
            graphs = (*graphs, visit.span.name)
        when = step, graphs, root, shown_by, len(self.moments)
        moment = Moment(event, visit, place, content, clause, more.strip(), *when)
        self.moments.append(moment)
        return moment

    def note_its_giver(self, inner: Visit, place: str, content: Content | None, did: str) -> None:
        """A text that is first seen in what a span was given is from the code that called it."""
        if (giver := inner.outer) and not self.is_at_hand(giver, inner.at):
            self.note("origin", giver, place, content, f"{giver.title} {did}", OF_ITS_OWN)
            giver.given_by_itself = True

    def root_after(self, step: Step | None) -> Step | None:
        """The step of the root graph that the work from this one led to, or is to lead to."""
        root = step and self.history.root_of(step)
        return root and (self.history.led_to(root) or root)

    def is_at_hand(self, visit: Visit | None, at: Step | None) -> bool:
        """Whether the code of a span could have taken the text from its task, or from the state."""
        return bool(visit and any(one.has for one in visit.around())) or bool(self.keys_at(at))

    def keys_at(self, step: Step | None) -> list[str]:
        """Those of its state that have the text."""
        known = self.index.steps.get(step.id) if step else None
        return [key for key, content in known.state.items() if content in self.matches] if known else []

    def state_at(self, step: Step | None, key: str) -> Content | None:
        known = self.index.steps.get(step.id) if step else None
        return known.state.get(key) if known else None

    def failure_in(self, visit: Visit | None) -> str:
        """A sentence, or nothing. An error that is caught often explains what is written next."""
        if visit is None or (call := visit.failed) is None:
            return ""
        error = self.said(call.error or "an error").rstrip(".")
        return f"Its call of the {call.kind} {call.name} had failed with {error}."

    def said(self, text: str) -> str:
        """Hidden first, since a part of a secret is not known as one."""
        return shorten(self.index.contents.hider.hide(text), _LONGEST_QUOTE)


def origin_unless(had_it: object) -> EventKind:
    """What gives a text is its origin, unless it had it from elsewhere."""
    return "carried" if had_it else "origin"


def listed(names: list[str]) -> str:
    """Such as `a`, `b` and `c`."""
    *first, last = (f"`{name}`" for name in sorted(names))
    return f"{', '.join(first)} and {last}" if first else last
