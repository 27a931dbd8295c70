"""The agent that is measured: each of its tool's results is 4 kB of new text, and it has no checkpointer.

`python -m benchmarks.agent` runs it, or the project named on the line, once for each line of its input.
"""

import json
import random
import re
import runpy
import sys
import time
from itertools import accumulate
from pathlib import Path
from typing import Any

from langchain.agents import create_agent
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, BaseMessage
from langchain_core.outputs import ChatGeneration, ChatResult
from langchain_core.tools import tool
from langgraph.store.memory import InMemoryStore

from benchmarks.figures import milliseconds

RESULT_BYTES = 4000
# Made-up words with English's letter frequencies, used by Zipf's law, so that they resemble prose.
_LETTERS = (
    "eeeeeeeeeeeetttttttttaaaaaaaaoooooooiiiiiiinnnnnnnsssssshhhhhhrrrrrrddddllllcccuuummwwffggyyppbvkjxqz"
)
_made = random.Random(0)
_WORDS = [
    "".join(_made.choices(_LETTERS, k=_made.randint(2, 4 + n.bit_length() // 2))) for n in range(20_000)
]
_WEIGHTS = list(accumulate(1 / (rank + 1) for rank in range(len(_WORDS))))


def prose(seed: object, size: int = RESULT_BYTES) -> str:
    return " ".join(random.Random(str(seed)).choices(_WORDS, cum_weights=_WEIGHTS, k=size // 3))[:size]


_pages: dict[int, str] = {}  # made before a run, so that making them is no part of its time


@tool
def read_page(number: int) -> str:
    """Read one page of the report."""
    return _pages.get(number) or prose(number)


class _Reader(BaseChatModel):
    """It reads as many pages as the first message says, and takes no time."""

    model_name: str = "gpt-4.1-mini"

    @property
    def _llm_type(self) -> str:
        return "reader"

    def bind_tools(self, tools: Any, **options: Any) -> Any:
        return self

    def _generate(self, messages: list[BaseMessage], *given: Any, **named: Any) -> ChatResult:
        done, usage = len(messages) // 2, {"input_tokens": len(messages) * 500, "output_tokens": 20}
        call = {"name": "read_page", "args": {"number": done}, "id": f"call_{random.getrandbits(96):024x}"}
        reply = AIMessage(
            "" if done < int(messages[0].text) else "That is the whole report.",
            tool_calls=[call] * (done < int(messages[0].text)),
            usage_metadata={**usage, "total_tokens": sum(usage.values())},
        )
        return ChatResult(generations=[ChatGeneration(message=reply)])


graph = create_agent(_Reader(), [read_page])


def asking_for(steps: int) -> Any:
    """A round is a step of the model and one of the tool."""
    _pages.update((number, prose((time.time(), number))) for number in range(steps // 2))
    return {"messages": [("user", str(steps // 2))]}


def _run_when_asked() -> None:
    """Prints each run's milliseconds, and the peak memory so far in MB."""
    projects: dict[str, Any] = {}
    for line in map(str.strip, sys.stdin):
        if line.isdecimal():
            agent, input = graph, asking_for(int(line))
        else:
            file, name, input_file = json.loads(line)
            projects[file] = projects.get(file) or runpy.run_path(file)
            agent, input = projects[file][name], json.loads(Path(input_file).read_text())
            agent.store = agent.store or InMemoryStore()  # as a server would supply one
        taken = milliseconds(lambda: agent.invoke(input))  # noqa: B023
        # getrusage would count the peak of the process that started this one.
        peak = re.findall(r"VmHWM:\s+(\d+)", Path("/proc/self/status").read_text())[0]
        print(taken, int(peak) / 1e3, flush=True)


if __name__ == "__main__":
    _run_when_asked()
