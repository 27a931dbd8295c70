"""Real commands and servers, stopped as people stop them."""

import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from support.projects import eventually, is_running, noted, risky_project
from support.running import cli, counter_source
from support.small_graphs import PATIENCE


def stuck_command(project, mode):
    folder = project(risky_project(mode))
    command = subprocess.Popen(
        [sys.executable, "-m", "loopscope", "run", "agent.py:graph", "--input", '{"n": 0}'],
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    return command, eventually(lambda: dict(noted(folder)).get("risky"))


@pytest.mark.slow
@pytest.mark.parametrize("mode", ["sleep", "spin"])
def test_ctrl_c_ends_a_stuck_run_and_its_worker(project, mode):
    command, worker = stuck_command(project, mode)
    os.killpg(command.pid, signal.SIGINT)  # a terminal signals the whole group
    errors = command.communicate(timeout=PATIENCE)[1]
    assert (command.returncode, "Traceback" in errors, is_running(worker)) == (130, False, False)


@pytest.mark.matrix
@pytest.mark.parametrize("mode", ["sleep", "spin"])
def test_no_worker_outlives_a_host_that_is_killed(project, mode):
    command, worker = stuck_command(project, mode)
    command.kill()
    command.communicate()
    assert eventually(lambda: not is_running(worker))


def test_a_crash_on_the_command_line_is_a_failure_of_the_graph(project):
    project(risky_project("segfault"))
    result = cli("run", "agent.py:graph", "--input", '{"n": 0}', "--json")
    end = json.loads(result.out.splitlines()[-1])
    assert (result.status, end["failure"]["nodes"], end["values"]) == (1, ["risky"], {"n": 1})


def test_the_channel_is_not_stdout_and_uses_no_port(project, loader, capfd):
    noisy = "import os\nos.write(1, bytes(range(256)))\nprint('loaded')\nos.close(1)\n"
    project({"agent.py": noisy + counter_source()})
    driver = loader.target("agent.py:graph").graph.driver
    links = [str(file.readlink()) for file in Path(f"/proc/{driver.process.pid}/fd").iterdir()]
    sockets = [link.removeprefix("socket:[")[:-1] for link in links if link.startswith("socket:")]
    local = [line.split() for line in Path("/proc/net/unix").read_text().splitlines()]
    assert sockets and set(sockets) <= {row[6] for row in local}
    loader.workers.close()
    assert "loaded" in capfd.readouterr().out


def test_help_imports_no_library():
    program = (
        "import sys; from loopscope.cli import main\ntry: main(['--help'])\nfinally: print(*sys.modules)"
    )
    modules = subprocess.check_output([sys.executable, "-c", program], text=True).splitlines()[-1].split()
    assert not {"langgraph", "langchain_core", "pydantic", "streamlit"} & set(modules)
