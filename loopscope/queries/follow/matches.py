"""Which of a run's values have the text that is followed."""

import re
from collections.abc import Iterator

from loopscope.queries.follow.contents import KEY, Content, Contents, Holder, Text
from loopscope.queries.follow.needle import LONGEST, Needle, forms_of
from loopscope.values.tree import LONGEST_SEARCH

_SHORTEST_IN_BASE64 = 12  # a picture has any shorter word somewhere, by chance
_BASE64 = re.compile(r"(data:[^,]{0,100},)?(?=.{0,200}[A-Z])(?=.{0,200}[0-9+/])[A-Za-z0-9+/=]{400,}")
# These keys are those of messages, calls and our own records. Like the state's, they count only with a value.
_FIELDS = {"type", "role", "name", "id", "args", "content", "text", "messages", "system_prompt", "tools"}
_FIELDS |= {"graph", "update", "resume", "goto", "node", "arg", "question", "namespace", "key", "value"}
_FIELDS |= {"input", "state", "data", "result", "returned", "wrote", "stored", "streamed", "tool_call"}
_MARGIN = 2 * LONGEST  # half a piece
_OF_A_NUMBER = "0123456789.,"


class Matches:
    """It looks only at texts whose secrets are hidden. So no guess at a part of one is ever confirmed."""

    def __init__(self, contents: Contents, needle: Needle, state_keys: set[str]) -> None:
        self.needle = needle
        self._fields = _FIELDS | state_keys
        self._hider = contents.hider
        self._excerpts: dict[Text, str] = {}
        long_texts: set[Holder] = set()  # one piece of each is enough
        for text in [text for text in contents.texts if needle.anchor in text.folded]:
            is_a_piece = text.before or text.after
            if not (is_a_piece and long_texts.issuperset(text.holders)) and (found := self._excerpt_of(text)):
                self._excerpts[text] = found
                long_texts.update(text.holders if is_a_piece else ())
        self._anywhere = self._holders(as_sent=False)
        self._sent = self._holders(as_sent=True)

    def __contains__(self, content: Content | None) -> bool:
        return content in self._anywhere

    def is_sent(self, content: Content | None) -> bool:
        """Whether it is in what a model gets of it, and not just in a tool's artifact, say."""
        return content in self._sent

    def way_into(self, content: Content | None) -> list[tuple[str, Content]]:
        """The keys and contents from this one down to its last match, which in a list is the newest."""
        way = [("", content)] if content and content in self else []
        while way and isinstance(holder := way[-1][1], Holder):
            found = [entry for entry in holder.entries if entry[1] in self]
            way.append(found[0] if holder.role or holder.form == "pieces" else found[-1])
        return way

    def excerpt(self, content: Content | None) -> str:
        way = self.way_into(content)
        return self._excerpts[text] if way and isinstance(text := way[-1][1], Text) else ""

    def message(self, content: Content | None) -> Holder | None:
        """The one that holds its last match."""
        return next((one for _, one in self.way_into(content) if isinstance(one, Holder) and one.role), None)

    def entries(self, content: Content | None) -> Iterator[tuple[str, Content]]:
        """Those of a list or a dict that have it. It takes no look at a group that has none."""
        for key, one in content.entries if isinstance(content, Holder) else ():
            if one in self and key != KEY:
                is_a_group = isinstance(content, Holder) and content.form == "groups"
                yield from self.entries(one) if is_a_group else [(key, one)]

    def shown(self, text: Text) -> str:
        """Without its secrets. A piece comes with enough of its neighbours for what lies across a cut."""
        whole = self._hidden(_with_its_sides(text))
        if text.before:  # a neighbour's far end may have half a secret, or half a number
            whole = whole[_MARGIN:].lstrip(_OF_A_NUMBER)
        return whole[:-_MARGIN].rstrip(_OF_A_NUMBER) if len(text.after) > 2 * _MARGIN else whole

    def _hidden(self, text: str) -> str:
        """A secret may have its form only once its escapes are gone."""
        hidden = self._hider.hide(text)
        plain = forms_of(hidden)[-1]
        return hidden if plain == hidden or (again := self._hider.hide(plain)) == plain else again

    def _excerpt_of(self, text: Text) -> str | None:
        if self.needle.size < _SHORTEST_IN_BASE64 and _BASE64.fullmatch(text.text):
            return None
        key_ends = len(text.key) if text.key in self._fields else 0
        if not self.needle.excerpt(_with_its_sides(text), key_ends):  # hiding takes far longer
            return None
        found = self.needle.excerpt(self.shown(text), key_ends)
        return found.removeprefix(f"{text.key}: ") if found and key_ends else found

    def _holders(self, *, as_sent: bool) -> set[Content]:
        found: set[Content] = set(self._excerpts)
        waiting = list(found)
        while waiting:
            content = waiting.pop()
            for holder in content.holders:
                if holder not in found and (not as_sent or holder.sends(content)):
                    found.add(holder)
                    waiting.append(holder)
        return found


def _with_its_sides(text: Text) -> str:
    return text.before[:-LONGEST_SEARCH] + text.text + text.after[LONGEST_SEARCH:]
