"""The text in the requests of models and in their replies, and what middleware did to both."""

from loopscope.model.namespaces import Namespace
from loopscope.model.spans import ModelSpan
from loopscope.model.steps import Step
from loopscope.queries.follow.contents import Content, Holder, items_of, part_of
from loopscope.queries.follow.trail import OF_ITS_OWN, Moment, Request, Trail, Visit, listed, origin_unless

_PARTS = {
    "system_prompt": "the system prompt",
    "messages": "the messages",
    "tools": "the tools' descriptions",
    "response_format": "the response format",
    "tool_call": "the tool's arguments",
}
_Parts = dict[str, Content]  # of a request: those that have the text

# The last request of each caller, and how many moments came before it. A node may call several models.
_Last = dict[tuple[str, str, int], tuple[_Parts, int]]


def place_of(part: str) -> str:
    return "arguments" if part == "tool_call" else f"request.{part}"


class Requests:
    """Owns what the last request of each caller had, along each branch."""

    def __init__(self, trail: Trail) -> None:
        self._trail = trail
        self._matches = trail.matches
        self._last: dict[str, _Last] = {}  # by checkpoint
        # By graph: the first request that lacked what the messages have. None once any request has had it.
        self._unsent: dict[str, Moment | None] = {}

    # Models

    def begin_model(self, call: Visit) -> None:
        trail, parts = self._trail, self._parts_of_call(call)
        call.given = bool(parts)
        self._note_their_origin(call, parts)
        for part, content in parts.items():
            clause = f"{call.title} was sent it in {_PARTS[part]}"
            trail.note("carried", call, place_of(part), content, clause)
        if call.at is None or call.outer is None:
            return
        last = self._last_at(call.at)
        caller = call.span.node, call.outer.span.name, call.outer.calls["model"]
        if parts:
            if moment := self._unsent.get(call.at.namespace):  # that was a call on the side
                moment.is_withdrawn = True
            self._unsent[call.at.namespace] = None
        elif not any(one.dropped for one in call.around()):
            self._note_its_absence(call, *last.get(caller, ({}, 0)))
        self._last[call.at.id] = {**last, caller: (parts, len(trail.moments))}

    def end_model(self, call: Visit) -> Content | None:
        trail, reply = self._trail, self._trail.index.values(call.span).get("output")
        has = reply in self._matches
        trail.requests.append(Request(call, trail.root_after(call.at), call.given, has, len(trail.moments)))
        if not has:
            return None
        call.turn.replies.setdefault((Namespace(call.span.task).parent, call.span.node), call)
        where = "its reply" if self._matches.is_sent(reply) else "the metadata of its reply"
        if part_of(reply, "content") not in self._matches and part_of(reply, "tool_calls") in self._matches:
            named = [part_of(one, "name") for _, one in self._matches.entries(part_of(reply, "tool_calls"))]
            where = f"a call of {getattr(named[0], 'value', 'a tool')}"
        if call.given:
            trail.note("carried", call, "reply", reply, f"{call.title} repeated it in {where}")
        else:
            may = "computed it" if self._matches.needle.number else "reworded something"
            clause = f"{call.title} wrote it in {where}, and had not been sent it"
            trail.note("origin", call, "reply", reply, clause, f"It may have {may}, or made it up.")
        return reply

    def note_a_possible_leak(self, task: Visit) -> None:
        """For a reply that its node did not keep, in a turn whose caller's stream is not recorded."""
        call = task.got_from
        if call and isinstance(call.span, ModelSpan) and call.span.nostream is False:
            modes = "`messages`" + " with its subgraphs" * bool(call.graphs)
            clause = f"the call of {call.title} in {task.span.name} has no `nostream` tag"
            more = f"A caller that streams {modes} is sent its reply."
            self._trail.note("carried", call, "stream", task.got, clause, more)

    def _parts_of_call(self, call: Visit) -> _Parts:
        values, parts = self._trail.index.values(call.span), {}
        messages = values.get("input")
        # The first and the last are enough to tell the prompt from the rest, however many have it.
        first = next((one for _, one in self._matches.entries(messages) if self._matches.is_sent(one)), None)
        if messages and first:
            for message in (first, self._matches.message(messages) or first):
                is_the_prompt = isinstance(message, Holder) and message.role == "system"
                if self._matches.is_sent(message):
                    parts["system_prompt" if is_the_prompt else "messages"] = message
        others = {"tools": values.get("tools"), "response_format": values.get("schema")}
        return parts | {part: one for part, one in others.items() if one and one in self._matches}

    def _last_at(self, step: Step) -> _Last:
        passed = []
        for earlier in self._trail.history.ancestors(step):
            if earlier.id in self._last:
                break
            passed.append(earlier.id)
        known = self._last.get(earlier.id, {})
        self._last.update(dict.fromkeys(passed, known))
        return known

    def _note_its_absence(self, call: Visit, before: _Parts, since: int) -> None:
        """Unless what took it away has been named since."""
        trail, task = self._trail, call.around()[-1]
        assert call.at
        keys = trail.keys_at(call.at)
        chats = [key for key in keys if self._matches.message(trail.state_at(call.at, key))]
        held = f"The state has it in {listed(keys)}." if keys else ""
        if before:
            if not any(one.event == "lost" and one.graphs == call.graphs for one in trail.moments[since:]):
                part, sent = next(iter(before.items()))
                clause = f"{task.title} called {call.title} without it, unlike the time before"
                trail.note("lost", task, place_of(part), sent, clause, held)
        elif chats and call.at.namespace not in self._unsent:
            content = trail.state_at(call.at, chats[0])
            clause = f"{task.title} called {call.title} without it"
            if not self._matches.is_sent(content):
                held = "It is in a part of a message that a model does not get, such as a tool's artifact."
            self._unsent[call.at.namespace] = trail.note(
                "lost", task, "request.messages", content, clause, held
            )

    def _note_their_origin(self, inner: Visit, parts: _Parts) -> None:
        for part, content in parts.items():
            self._trail.note_its_giver(inner, place_of(part), content, f"put it into {_PARTS[part]}")

    # Middleware

    def begin_middleware(self, hook: Visit) -> None:
        parts = self._having(self._trail.index.values(hook.span).get("input"))
        self._note_their_origin(hook, parts)
        hook.given = bool(parts)

    def changes_by(self, hook: Visit) -> list[Content]:
        """The parts that it changed, for each time that it passed its request on."""
        output = self._trail.index.values(hook.span).get("output")
        return [one for _, one in items_of(part_of(output, "passed_on"))]

    def pass_on(self, hook: Visit) -> None:
        trail, values, changes = self._trail, self._trail.index.values(hook.span), self.changes_by(hook)
        if not changes:
            return
        change = changes[min(hook.passes, len(changes) - 1)]
        hook.passes += 1
        before, changed = self._having(values.get("input")), {part for part, _ in items_of(change)}
        after = {part: one for part, one in before.items() if part not in changed} | self._having(change)
        hook.dropped = bool(before) and not after
        for part in before.keys() - after.keys():
            clause = f"{hook.title} took it out of {_PARTS[part]}"
            trail.note("lost", hook, place_of(part), before[part], clause, trail.failure_in(hook))
        for part in [part for part in after if part not in before]:
            clause, keys = f"{hook.title} put it into {_PARTS[part]}", trail.keys_at(hook.at)
            if trail.is_at_hand(hook, hook.at):
                more = f"The state has it in {listed(keys)}." if keys and not hook.got else ""
                trail.note("carried", hook, place_of(part), after[part], clause, more)
            else:
                trail.note("origin", hook, place_of(part), after[part], clause, OF_ITS_OWN)
                hook.given_by_itself = True

    def end_middleware(self, hook: Visit) -> Content | None:
        trail, output = self._trail, self._trail.index.values(hook.span).get("output")
        returned, received = part_of(output, "returned"), part_of(output, "received")
        if returned not in self._matches:
            if received in self._matches:
                trail.note("lost", hook, "result", received, f"{hook.title} took it out of the result")
            return None
        if hook.got is None:
            event = origin_unless(trail.is_at_hand(hook, hook.at))
            more = trail.failure_in(hook) or OF_ITS_OWN * (event == "origin")
            trail.note(event, hook, "result", returned, f"{hook.title} put it into the result", more)
        return returned

    def _having(self, request: Content | None) -> _Parts:
        if request not in self._matches:
            return {}
        return {part: one for part, one in items_of(request) if part in _PARTS and self._matches.is_sent(one)}
