"""One call of `interrupt()`. A task's record lists the fields of each."""

from dataclasses import dataclass
from typing import Literal

# asked: it paused the run. lost: another question, or an unrelated error, ended the task.
# served: a replay made it for one of several tools, whose own order it does not know.
Outcome = Literal["answered", "asked", "caught", "lost", "served"]


@dataclass(frozen=True)
class InterruptCall:
    number: int  # among the calls of its task. LangGraph hands out answers by this alone
    question: str  # as a short text
    outcome: Outcome
    tool: str | None  # the tool that made it, and the id of that tool's call
    call_id: str | None
    file: str | None  # the user's line that made it
    line: int | None
    task: str = ""  # the id of the one that numbered it. Each call of a @task function is its own
