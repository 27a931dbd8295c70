"""What to follow next, when a model wrote a number that it was not sent: the numbers that it was sent."""

from collections.abc import Iterator
from itertools import islice

from loopscope.queries.follow.contents import Content, Holder, Text, items_of, part_of
from loopscope.queries.follow.needle import numbers_in
from loopscope.queries.follow.trail import Moment, Trail

_MOST = 8
_MOST_TEXTS = 40  # of its request, from the newest back


def leads_of(trail: Trail, origin: Moment) -> tuple[str, ...]:
    """Newest first. For a number with a fraction, only those that have one too, if any do."""
    number = trail.matches.needle.number
    if not (number and origin.event == "origin" and origin.place == "reply" and origin.visit):
        return ()
    messages = [one for _, one in items_of(trail.index.values(origin.visit.span).get("input"))]
    texts = (text for message in reversed(messages) for text in _texts_in(part_of(message, "content")))
    shown = map(trail.matches.shown, islice(texts, _MOST_TEXTS))
    found = list(dict.fromkeys(one for text in shown for one in numbers_in(text)))
    alike = [one for one in found if "." in one] if "." in number else []
    return tuple((alike or found)[:_MOST])


def _texts_in(content: Content | None) -> Iterator[Text]:
    if isinstance(content, Text):
        yield content
    elif isinstance(content, Holder):
        for key, one in content.items():
            yield from _texts_in(one) if key in ("", "text") else ()
