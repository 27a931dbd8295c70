"""A project's worker, from the page."""

import signal

import pytest
from support.projects import eventually, is_running, noted, risky_project
from support.running import write_files
from support.small_graphs import PATIENCE


@pytest.fixture
def risky(start, visit, tmp_path):
    def risky(mode):
        write_files(tmp_path, risky_project(mode))
        server = start("agent.py:graph", "--input", '{"n": 0}', cwd=tmp_path)
        screen = visit(server)
        screen.at(0, "before first")
        screen.click("Continue")
        return server, screen

    return risky


def test_a_crash_and_then_a_stuck_node_are_failures_that_retry_gets_past(risky, tmp_path):
    _, screen = risky("segfault")
    screen.at(1, "Failed in risky")
    screen.shows("The worker was killed by SIGSEGV while it ran risky")
    screen.shows("about to try")
    write_files(tmp_path, {"mode": "sleep"})
    screen.click("Retry")
    screen.shows("Lost with the last worker")
    screen.shows("has run for")
    screen.click("Cancel", "End the worker")
    screen.shows("The worker was ended while it ran risky")
    write_files(tmp_path, {"mode": ""})
    screen.click("Retry")
    screen.at(2, "before last")
    assert [node for node, _ in noted(tmp_path)] == ["first", "risky", "risky", "risky"]


def test_ctrl_c_ends_the_server_and_its_stuck_worker(risky, tmp_path):
    server, _ = risky("spin")
    worker = eventually(lambda: dict(noted(tmp_path)).get("risky"))
    server.process.send_signal(signal.SIGINT)
    server.process.wait(PATIENCE)
    assert not is_running(worker)
