"""Finds the runs that have a text. The database's index names candidates, and each is then checked."""

from collections import defaultdict

from loopscope.model.errors import LoopscopeError
from loopscope.privacy.policy import Hider
from loopscope.stores.database import Database, trigrams_of
from loopscope.stores.own.parts import folded, part_in
from loopscope.values.tree import LONGEST_SEARCH, text_in

_FIRST_TRIED = 4  # one of a run's first candidates is nearly always a match


class Search:
    """Owns the candidates. They are checked only as runs are asked about, so a first page is quick."""

    def __init__(self, database: Database, text: str) -> None:
        if len(text) > LONGEST_SEARCH:
            raise LoopscopeError(
                f"A search takes at most {LONGEST_SEARCH} characters. Use a part of the text."
            )
        self.text = folded(text)
        self._database = database
        self._found: dict[int, str] = {}  # the text of each checked part, or "" if it is no match
        self._candidates: dict[int, list[int]] | None = None  # by run. One or two letters have no trigram
        if trigrams := trigrams_of(self.text):
            matching, words = database.matching(trigrams)
            self._candidates = defaultdict(list)
            for run, part in database.query(
                f"SELECT run, part FROM loopscope_uses WHERE part IN ({matching})", [words]
            ):
                self._candidates[run].append(part)

    def found_in(self, run: int) -> str:
        """The text of one of its parts that is a match, without its secrets, or "" if none is."""
        if self._candidates is None:
            rows = self._database.query("SELECT part FROM loopscope_uses WHERE run = ?", [run])
            parts = [part for (part,) in rows]
        else:
            parts = self._candidates.get(run, [])
        if found := next(filter(None, map(self._found.get, parts)), ""):
            return found
        unknown = [part for part in parts if part not in self._found]
        return self._first_match(unknown[:_FIRST_TRIED]) or self._first_match(unknown[_FIRST_TRIED:])

    def _first_match(self, parts: list[int]) -> str:
        for id, body in self._database.query_among(
            "SELECT id, body FROM loopscope_parts WHERE id IN ()", parts
        ):
            is_a_match = self.text in folded(text_in(part := part_in(body)))
            self._found[id] = text_in(part, Hider().hide) if is_a_match else ""
            if self._found[id]:
                return self._found[id]
        return ""
