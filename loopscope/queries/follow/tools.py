"""The text in the calls of tools, retrievers, embeddings and HTTP, and in the store."""

from collections.abc import Iterator

from loopscope.model.channels import START
from loopscope.model.program_messages import PLACEHOLDER
from loopscope.model.spans import ToolSpan
from loopscope.queries.follow.contents import Content, Holder, Text, data_of, items_of, part_of
from loopscope.queries.follow.trail import Trail, Visit, origin_unless

_SHORTEST_NAME = 3  # of what an argument may name, such as a file
_DEEPEST_ITEM = 3  # a batch's results are lists of items


class Tools:
    """Owns which tool calls were given the text, and which of the store's items have it."""

    def __init__(self, trail: Trail) -> None:
        self._trail = trail
        self._matches = trail.matches
        self._given_with: dict[str, str] = {}  # the tool that got it, by each other argument of that call
        self._stored: dict[str, Content] = {}  # by namespace and key
        self._was_put: set[str] = set()

    def begin(self, call: Visit) -> None:
        trail, values = self._trail, self._trail.index.values(call.span)
        arguments = values.get("input")
        call.given = arguments in self._matches or (
            values.get("received") in self._matches and not _gets_the_state(values.get("received"))
        )
        if not call.given:
            return
        if arguments not in self._matches:  # a default, or what is injected
            event = origin_unless(trail.is_at_hand(call.outer, call.at))
            clause = f"{call.title} received it, though its call did not have it"
            trail.note(event, call, "arguments", values["received"], clause)
            return
        taker = "the store" if call.span.kind == "store" else call.title
        trail.note_its_giver(call, "arguments", arguments, f"gave it to {taker}")
        if call.span.kind != "store":
            trail.note("carried", call, "arguments", arguments, f"{call.title} was given it")

    def end(self, call: Visit) -> Content | None:
        """Gives its result, if that has the text."""
        trail, values = self._trail, self._trail.index.values(call.span)
        if call.span.kind == "store":
            return self._end_store(call, values.get("input"), values.get("output"))
        outcomes = {"result": "output", "question": "asked", "update": "effects"}
        place = next((place for place, name in outcomes.items() if values.get(name) in self._matches), None)
        made = values[outcomes[place]] if place else None
        if place and not (place == "update" and call.has):
            verb = {"result": "returned it", "question": "asked a question with it"}.get(place, "wrote it")
            source = self._source_of(call, values)
            event = origin_unless(source is not None)
            trail.note(event, call, place, made, f"{call.title} {verb}{source or ''}")
        elif call.got_from and call.got_from.span.kind != "graph" and call.span.status == "ok" and not place:
            clause = f"{call.title} got it from {call.got_from.title}, and did not return it"
            trail.note("lost", call, "result", call.got, clause)
        if call.given and call.span.kind == "tool":
            others = (one for _, one in items_of(values.get("input")) if one not in self._matches)
            self._given_with.update(dict.fromkeys(_names_among(others), call.span.name))
        return made if place != "update" or not call.has else None

    def _source_of(self, call: Visit, values: dict[str, Content]) -> str | None:
        """Where it had the text from, as the end of a clause. None if it is the origin."""
        if call.got_from:
            return f" from {call.got_from.title}"
        if call.given:
            return ", as it was given it"
        if not isinstance(call.span, ToolSpan):
            return None
        if call.span.ran_a_graph and not call.calls["graph"]:  # a recording has that graph beside it
            return " from the subgraph that it ran"
        trail, names = self._trail, set(_names_among(one for _, one in items_of(values.get("input"))))
        for key in trail.keys_at(call.at):
            content = trail.state_at(call.at, key)
            if key == START or self._matches.message(content):
                continue
            is_named = any(part_of(content, name) in self._matches for name in names)
            if is_named or _gets_the_state(values.get("received")):
                return f", which the state had in `{key}`"
        if writer := next((self._given_with[name] for name in names if name in self._given_with), None):
            return f", as it had been given to {writer}"
        return None

    def _end_store(self, call: Visit, asked: Content | None, result: Content | None) -> Content | None:
        trail, is_a_write = self._trail, call.span.name in ("put", "delete", "batch")
        if call.span.status != "ok" or not (call.given or result in self._matches or self._stored):
            return None
        for address, item in self._items_in(asked) if is_a_write else ():
            if call.span.name == "batch" and part_of(item, "index") is part_of(item, "value") is None:
                continue  # a get
            if item in self._matches:
                self._stored[address] = item
                self._was_put.add(address)
                trail.note("carried", call, "store", item, f"it was put into the store, at {address}")
            elif old := self._stored.pop(address, None):
                how = "deleted" if call.span.name == "delete" else "replaced with one that lacks it"
                trail.note("lost", call, "store", old, f"the store's item {address} was {how}")
        if call.given and not is_a_write:
            trail.note("carried", call, "arguments", asked, f"{call.title} was given it")
        if result not in self._matches:
            return None
        found = {address: item for address, item in self._items_in(result) if item in self._matches}
        self._stored |= found
        is_known = call.given or (bool(found) and found.keys() <= self._was_put)
        clause = "it was read from the store" + (f", at {', '.join(found)}" if found else "")
        trail.note(origin_unless(is_known), call, "store", result, clause)
        return result

    def _items_in(self, content: Content | None, depth: int = 0) -> Iterator[tuple[str, Content]]:
        """Each with its namespace and its key."""
        namespace, key = part_of(content, "namespace"), part_of(content, "key")
        if content and namespace and key:
            yield self._trail.said(f"{'.'.join(map(str, data_of(namespace)))} {data_of(key)}"), content
        elif depth < _DEEPEST_ITEM:
            for _, one in items_of(content):
                yield from self._items_in(one, depth + 1)


def _names_among(arguments: Iterator[Content]) -> Iterator[str]:
    values = (one.value for one in arguments if isinstance(one, Text))
    return (value for value in values if isinstance(value, str) and len(value) >= _SHORTEST_NAME)


def _gets_the_state(received: Content | None) -> bool:
    """As a ToolRuntime, or as InjectedState."""
    return any(
        part_of(one, "messages") if isinstance(one, Holder) else one.value == f"{PLACEHOLDER}ToolRuntime>"
        for _, one in items_of(received)
    )
