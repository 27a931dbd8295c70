"""What a run made up by itself: ids, and readings of the clock. Only those may differ between two runs."""

import re
import uuid
from bisect import bisect
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime

from loopscope.analysis.traces.forms import UUID, Forms, is_made_up
from loopscope.history.history import History
from loopscope.model.readings import Taken, ids_in, times_in

Period = tuple[float, float]  # when a run began and ended, as `time.time()` has it

ID = re.compile(
    rf"{UUID}|(?<![0-9A-Za-z])[0-9a-f]{{12}}[1-8][0-9a-f]{{3}}[89ab][0-9a-f]{{15}}(?![0-9A-Za-z])"
    r"|\b(?:call|toolu|msg|resp|rs|fc|req|chatcmpl)[-_](?=[A-Za-z]*\d)[0-9A-Za-z]{16,}"
)
TIME = re.compile(
    r"(?<!\d)\d{4}-\d\d-\d\d[T ]\d\d:\d\d(?::\d\d(?:\.\d+)?)?"
    r"|(?<![\d.])[12]\d{9}(?:\d{3}|\d{9}|\.\d+)?(?!\d)|(?<![\d:])\d\d:\d\d:\d\d(?:\.\d+)?"
)
_ZONES = range(-14 * 3600, 14 * 3600 + 1, 900)


@dataclass
class Generated:
    """Owns the ids and the times that one run is known to have made up."""

    ids: set[str] = field(default_factory=set)
    times: list[float] = field(default_factory=list)  # in order
    more: Callable[[str], bool] = lambda id: False  # looks an id up in a run that goes on
    # If its readings were not recorded: the ids that it was given. It may have made up any other.
    given: frozenset[str] | None = None

    def add(self, taken: Iterable[Taken]) -> None:
        for one in taken:
            self.ids.update(ids_in(one))
            self.times += map(float, times_in(one))
        self.times.sort()

    def has(self, id: str) -> bool:
        with suppress(ValueError):
            id = str(uuid.UUID(id))
        return id in self.ids or self.more(id)

    def may_have(self, id: str) -> bool:
        return self.has(id) if self.given is None else id not in self.given

    def zones_of(self, text: str) -> set[int]:
        """In which the text is one of its readings, to the microsecond."""
        seconds, grain = seconds_in(text)
        return {zone for zone in _ZONES if self._has_read(seconds - zone)} if grain < 1 else set()

    def _has_read(self, seconds: float) -> bool:
        return bisect(self.times, seconds - 2e-6) != bisect(self.times, seconds + 2e-6)


def seconds_in(text: str) -> tuple[float, float]:
    """What a match of TIME says, as if in UTC, and how coarse it is."""
    whole, point, _ = text.partition(".")
    if whole.isdigit():
        return float(text) / 10 ** (len(whole) - 10), 0 if point or len(whole) > 10 else 1
    try:
        moment = datetime.fromisoformat(text if text[4] == "-" else f"1970-01-01T{text}")
    except ValueError:
        return float("nan"), 1
    return moment.replace(tzinfo=UTC).timestamp(), 0 if point else 1 if text.count(":") > 1 else 60


def made_by_langgraph(history: History, forms: Forms) -> set[str]:
    """The ids of the thread, its checkpoints and its tasks, and of the messages that `forms` has written."""
    tasks = {span.task for span in list(history.journal.spans.values())}
    steps = [step.id for step in list(history.order)]
    return set(
        ID.findall(" ".join([history.thread_id, *steps, *tasks, *filter(is_made_up, list(forms.by_id))]))
    )
