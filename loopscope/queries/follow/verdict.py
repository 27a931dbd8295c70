"""Sums up a trail in a few sentences: where the text came from, and what had become of it at the end."""

from collections.abc import Iterator

from loopscope.model.channels import START
from loopscope.model.steps import Step
from loopscope.queries.follow.chain import sentence_of
from loopscope.queries.follow.story import where
from loopscope.queries.follow.trail import OF_ITS_OWN, Moment, Request, Trail, listed

# It is the same for a secret and for a wrong guess at one, and never quotes the text.
NOWHERE = (
    "It is nowhere in the record of this run. Try fewer words, since a model may have reworded it. "
    "Secrets are hidden, and cannot be followed."
)


def verdict_of(trail: Trail, tip: Step | None, branches: dict[str, str]) -> str:
    """Of the branch that ends at the tip, or else of the last one that has the text."""
    if not trail.moments:
        return NOWHERE
    sentences = list(_Verdict(trail, tip).sentences())
    if not sentences:
        root = trail.moments[-1].root
        name = branches.get(root.id) if root else None
        ends = [step for step in trail.history.tips() if branches.get(step.id) == name]
        sentences = [f"It is not on this branch, but on {f'`{name}`' if name else 'another'}."]
        sentences += _Verdict(trail, ends[-1] if ends else root).sentences()
    return trail.index.contents.hider.hide(" ".join(sentences))


class _Verdict:
    def __init__(self, trail: Trail, tip: Step | None) -> None:
        self._trail = trail
        self._tip = tip
        steps = {step.id for step in trail.history.ancestors(tip)}
        self._moments = [one for one in trail.moments if one.root is None or one.root.id in steps]
        self._requests = [one for one in trail.requests if one.root is None or one.root.id in steps]
        self._keys = [key for key in trail.keys_at(tip) if key != START]

    def sentences(self) -> Iterator[str]:
        if not self._moments:
            return
        origins = [one for one in self._moments if one.event == "origin"]
        first = origins[0] if origins else self._moments[0]
        yield _told(first, first.more.removesuffix(OF_ITS_OWN))
        sources = {(one.visit.span.kind, one.visit.span.name) if one.visit else None for one in origins}
        if (others := len(sources) - 1) > 0:
            yield f"It has {others} other origin{'s' * (others > 1)}."
        yield from self._in_requests(first)
        yield from self._losses()
        if streamed := [one for one in self._moments if one.place == "stream"]:
            yield sentence_of(streamed[0].clause, streamed[0].more)
        if self._is_in_the_store() and not any(one.place == "store" for one in origins):
            yield "It is in the store."

    def _in_requests(self, origin: Moment) -> Iterator[str]:
        state = f"in {listed(self._keys)}" if self._keys else ""
        sent = [one for one in self._requests if one.has]
        if not sent:
            later = [
                one for one in self._requests if one.moments > origin.number and one.visit is not origin.visit
            ]
            if later:
                yield f"It is {state}, but in no request." if state else "It is in no request."
            else:
                yield f"It is {state} at the end." if state else "The last state lacks it."
            return
        replies, last = sum(one.reply_has for one in sent), sent[-1].visit
        told = f"It was sent to a model {_times(len(sent))}"
        if self._goes_on_without(sent[-1]):
            after = f"in no request after {where(last.step, last.graphs)}"
            yield f"It is still {state}, but {after}." if state else f"{told}, and is {after}."
            return
        if replies:
            yield f"{told}, and repeated in {replies:,} {'reply' if replies == 1 else 'replies'}."
        else:
            other = "computed with it" if self._trail.matches.needle.number else "reworded it"
            yield f"{told}, and repeated in no reply. The model may have ignored it, or {other}."
        if state:
            yield f"It is {state} at the end."

    def _goes_on_without(self, last: Request) -> bool:
        """Whether a later call of the same graph lacks it. Another agent's may have been made beside it."""
        later = self._requests[self._requests.index(last) + 1 :]
        graph = last.visit.at.namespace if last.visit.at else ""
        return any((one.visit.at.namespace if one.visit.at else "") == graph for one in later)

    def _losses(self) -> Iterator[str]:
        """The last one that nothing made good."""
        regained: set[tuple[str, tuple[str, ...]]] = set()
        is_sent_later = False
        for moment in reversed(self._moments):
            if moment.event != "lost":
                regained.add((moment.place, moment.graphs))
                is_sent_later |= moment.place.startswith("request.")
            elif moment.place == "store" and not self._is_in_the_store():
                yield _told(moment, "A model was still sent it after that." * is_sent_later)
                return
            elif (moment.place, moment.graphs) not in regained and not is_sent_later:
                yield _told(moment, self._trail.failure_in(moment.visit))
                return

    def _is_in_the_store(self) -> bool:
        uses = [one for one in self._moments if one.place == "store"]
        return bool(uses) and uses[-1].event != "lost"


def _told(moment: Moment, more: str) -> str:
    return sentence_of(f"at {moment.where}, {moment.clause}" if moment.where else moment.clause, more)


def _times(count: int) -> str:
    return {1: "once", 2: "twice"}.get(count, f"{count:,} times")
