"""What a worker costs, and how quickly the command line starts."""

import shutil
import subprocess
import sys
from collections.abc import Iterator
from contextlib import chdir
from functools import partial
from pathlib import Path
from typing import Any

from benchmarks.figures import Figure, alternating_medians, milliseconds
from benchmarks.servers import megabytes
from benchmarks.talker import conversation
from loopscope.debugger.commands import Advance
from loopscope.sessions.registry import Registry
from loopscope.sessions.session import Preferences
from loopscope.sources.own_runs import OwnRuns

_STEPS = 20
_TIMES = 9
_INVOKE = f"""
import talker
talker.talker({_STEPS + 1}).compile().invoke(talker.conversation(1))
print(flush=True)
input()
"""


def _python(*words: str) -> float:
    return milliseconds(partial(subprocess.run, [sys.executable, *words], check=True, capture_output=True))


def starting(folder: Path) -> Iterator[Figure]:
    times = alternating_medians(
        partial(_python, "-m", "loopscope", "--help"),
        partial(_python, "-c", "import langgraph.graph"),
        _TIMES,
    )
    yield Figure("`loopscope --help`, against `import langgraph.graph`", *times, "ms", 0.25)


def worker(folder: Path) -> Iterator[Figure]:
    shutil.copy(Path(__file__).with_name("talker.py"), folder)
    registry = Registry(OwnRuns(folder / "runs.sqlite"))
    with chdir(folder):
        try:
            session = registry.start(
                registry.loader.target("talker.py:graph"), Preferences(), conversation(1), {}, None
            )
            for _ in range(_STEPS):
                session.driven.do(Advance("step"))
            driver: Any = session.loaded.graph.driver
            used = megabytes(driver.process.pid), _plain_megabytes()
            yield Figure(
                "The worker's memory, against a process that imports and invokes the graph", *used, "MB", 1.2
            )

            def reload() -> float:
                taken = milliseconds(lambda: session.reload(session.driven.state.revision).result())
                registry.tidy()
                return taken

            times = alternating_medians(reload, partial(_python, "-c", "import talker"), _TIMES)
            yield Figure(
                "Reload code to ready, against importing the project in a new interpreter", *times, "ms", 1.2
            )
        finally:
            registry.close_all()


def _plain_megabytes() -> float:
    with subprocess.Popen(
        [sys.executable, "-c", _INVOKE], stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as plain:
        assert plain.stdout
        plain.stdout.readline()
        used = megabytes(plain.pid)
        plain.communicate(b"\n")
    return used
