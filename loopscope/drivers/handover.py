"""Takes what a run holds only in memory from one runtime to the next."""

from collections.abc import Sequence

from loopscope.drivers.driver import LoadedGraph
from loopscope.model.commands import GiveUntracked

_MOST_NAMED = 5


def hand_over_untracked(old: LoadedGraph, new: LoadedGraph, thread_id: str) -> list[str]:
    """Gives what was lost on the way."""
    if old.driver is new.driver:
        return []
    memory = old.driver.memory(thread_id)
    unbuilt = new.driver.ask(GiveUntracked(thread_id, memory.contents)) if memory.contents else []
    return [*memory.lost, *(f"the class of an untracked {name}, which is now plain data" for name in unbuilt)]


def losses_text(lost: Sequence[str]) -> str:
    more = [f"{len(lost) - _MOST_NAMED} more"] * (len(lost) > _MOST_NAMED)
    return f"Lost with the last worker: {'; '.join([*lost[:_MOST_NAMED], *more])}." if lost else ""
