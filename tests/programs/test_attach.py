"""`loopscope.attach()`."""

import os
import re
import signal
import sys
import urllib.request
from contextlib import suppress
from pathlib import Path

import pytest
from support.programs import GRAPH, finish, recorded, stored_runs

SCRIPT = """
    import os, subprocess, sys
    import loopscope
    from agent import graph

    before = dict(os.environ)
    graph.invoke({"n": 0})
    for n in (1, 2):
        with loopscope.attach(db="runs.sqlite") as attached:
            graph.invoke({"n": n})
    graph.invoke({"n": 3})
    assert dict(os.environ) == before and "streamlit" not in sys.modules
    loopscope.attach(db="runs.sqlite")
    subprocess.run([sys.executable, "-c", "from agent import graph; graph.invoke({'n': 4})"])
    graph.invoke({"n": 5})
    print(attached.url)
"""


@pytest.fixture
def pages(tmp_path):
    """Ends the pages that were left running in the test's folder."""
    yield
    for process in filter(str.isdigit, (folder.name for folder in Path("/proc").iterdir())):
        with suppress(OSError), open(f"/proc/{process}/cmdline") as words:  # noqa: PTH123
            if "loopscope.cli.beside" in words.read() and tmp_path.samefile(f"/proc/{process}/cwd"):
                os.kill(int(process), signal.SIGKILL)


def test_it_records_while_it_is_attached_and_its_one_page_outlasts_the_program(project, pages):
    project({"agent.py": GRAPH, "main.py": SCRIPT})
    done = finish([sys.executable, "main.py"])
    url = done.stdout.strip()
    assert done.stderr == f"Loopscope is at {url}\n" * 3
    assert [run.name for run, _ in stored_runs("runs.sqlite")] == [f'{{"n": {n}}}' for n in (1, 2, 4, 5)]
    assert urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url).status == 200


def test_under_exec_it_starts_no_second_loopscope(project, tmp_path):
    code = "import loopscope, agent\nwith loopscope.attach(pause=True): agent.graph.invoke({'n': 1})"
    project({"agent.py": GRAPH, "main.py": code})
    done = recorded("outer.sqlite", sys.executable, "main.py")
    assert re.fullmatch(r"loopscope: 1 run stored in outer.sqlite.\n", done.stderr)


@pytest.mark.slow
def test_a_database_that_cannot_be_used_is_refused(project):
    project({"main.py": "import loopscope\nloopscope.attach(db='main.py')"})
    assert "LoopscopeError: Cannot use main.py" in finish([sys.executable, "main.py"]).stderr
