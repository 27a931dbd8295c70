import asyncio
import gc
import os
import signal
import sys
import uuid
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import pytest
from support.postgres import PostgresServer, find_programs
from support.rebuilt import Notes
from support.running import write_files
from support.runtimes import RUNTIMES, can_run, debugger_in, venv_of
from support.tiers import mark_slow_tests

from loopscope.drivers.workers import Workers
from loopscope.runtime.loader.modules import _home_of
from loopscope.targets.loader import Loader

_PROVIDERS = ("OPENAI_", "AZURE_OPENAI_", "ANTHROPIC_", "GOOGLE_API", "GEMINI_", "LANGSMITH_", "LANGCHAIN_")


@pytest.fixture(scope="session", autouse=True)
def ctrl_c_is_heard() -> None:
    """A shell's background job ignores SIGINT, and so would each program that a test interrupts."""
    signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(autouse=True)
def home(tmp_path_factory: pytest.TempPathFactory, monkeypatch: pytest.MonkeyPatch) -> Path:
    """No test sees the developer's own runs, or can reach a provider with their keys."""
    folder = tmp_path_factory.mktemp("home")
    monkeypatch.setenv("LOOPSCOPE_HOME", str(folder))
    for name in [name for name in os.environ if name.startswith(_PROVIDERS)]:
        monkeypatch.delenv(name)
    monkeypatch.delenv("MPLBACKEND", raising=False)  # which Streamlit sets, once some test has imported it
    return folder


@pytest.fixture(autouse=True)
def own_module(request: pytest.FixtureRequest, monkeypatch: pytest.MonkeyPatch) -> None:
    """A test's classes are built by name, from modules that are in `sys.modules`."""
    monkeypatch.setitem(sys.modules, request.module.__name__, request.module)


@pytest.fixture(autouse=True)
def no_browsers_loop(request: pytest.FixtureRequest) -> Iterator[None]:
    """Once started, Playwright's event loop counts as running in this thread, and `asyncio.run` refuses."""
    loop = None if "browser" in request.fixturenames else asyncio._get_running_loop()
    if loop:
        asyncio._set_running_loop(None)
    yield
    if loop:
        asyncio._set_running_loop(loop)


@pytest.fixture(scope="session")
def postgres_server() -> Iterator[PostgresServer]:
    """Each xdist worker has its own server, so a test may stop and restart it."""
    pytest.importorskip("langgraph.checkpoint.postgres", reason="the postgres extra is not installed")
    programs = find_programs()
    if programs is None:
        pytest.skip("no Postgres server: initdb is neither in /usr/lib/postgresql/*/bin nor on the PATH")
    server = PostgresServer(programs)
    try:
        server.start()
        yield server
    finally:
        server.remove()


@pytest.fixture
def postgres_url(postgres_server: PostgresServer) -> str:
    return postgres_server.new_database()


@pytest.fixture(scope="session")
def shared_agent_server(tmp_path_factory):
    from support.agent_server import dev_server  # it builds many graphs

    venv_of("server")
    with dev_server(tmp_path_factory.mktemp("agent-server")) as server:
        yield server


@pytest.fixture
def agent_server(shared_agent_server):
    """It has no threads, and its store is empty."""
    shared_agent_server.forget_everything()
    return shared_agent_server


@pytest.fixture(params=["sqlite", "postgres"])
def db(request: pytest.FixtureRequest, tmp_path: Path) -> str:
    """A SQLite path where no file exists yet, or the URL of an empty Postgres database."""
    if request.param == "postgres":
        return request.getfixturevalue("postgres_url")
    return str(tmp_path / "runs.sqlite")


@pytest.fixture(autouse=True)
def without_the_last_tests_modules(tmp_path_factory):
    """Many tests load an `agent.py` of their own into this process, which can have only one."""
    before, folder = set(sys.modules), str(tmp_path_factory.getbasetemp())
    yield
    for name in set(sys.modules) - before:
        if (_home_of(sys.modules.get(name)) or "").startswith(folder):
            del sys.modules[name]


@pytest.fixture
def project(tmp_path, monkeypatch):
    """Writes files into an empty working folder. What loading them changes in the process is undone."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    before = dict(os.environ)
    yield lambda files: write_files(tmp_path, files)
    for name in set(os.environ) - set(before):
        del os.environ[name]


@pytest.fixture(scope="session")
def shared_workers():
    with Workers() as workers:
        yield workers


@pytest.fixture(params=RUNTIMES)
def runtime(request):
    return request.param


@pytest.fixture
def debug(runtime, shared_workers):
    """Gives a Debugger for the graph that a function builds, in each runtime."""
    return partial(debugger_in, runtime, shared_workers)


@pytest.fixture
def notes(tmp_path):
    """Gives a new list each time, to which nodes in any process can append."""
    return lambda: Notes(str(tmp_path / uuid.uuid4().hex))


@pytest.fixture
def loader():
    with Workers() as workers:
        yield Loader(workers)


@pytest.hookimpl(tryfirst=True)  # before -m chooses by the marks
def pytest_collection_modifyitems(items):
    """A case that needs what a release lacks is not one of that release's tests."""
    runtimes = [getattr(item, "callspec", None) and item.callspec.params.get("runtime") for item in items]
    items[:] = [item for item, runtime in zip(items, runtimes) if can_run(runtime, item.name)]
    mark_slow_tests(items)


def pytest_collection_finish():
    """Otherwise each full collection of garbage searches all that the tests have imported."""
    gc.freeze()
