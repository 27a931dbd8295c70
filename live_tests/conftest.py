"""Tests against the real model that the environment names. They spend tokens, so CI does not run them."""

import os

import pytest
from support import tab

from loopscope.designs.designs import to_design
from loopscope.designs.providers import is_real
from loopscope.sessions.registry import Registry
from loopscope.sessions.session import Preferences
from loopscope.sources.own_runs import OwnRuns

MODEL = os.environ.get("LOOPSCOPE_LIVE_MODEL", "")
BASE_URL = os.environ.get("LOOPSCOPE_LIVE_BASE_URL") or None
TIMEOUT = 120


def pytest_collection_modifyitems():
    if not (MODEL and is_real(MODEL)):
        raise pytest.UsageError(
            "Set LOOPSCOPE_LIVE_MODEL to a real model, such as openai:gpt-5, and set its provider's key. "
            "For a server of your own, also set LOOPSCOPE_LIVE_BASE_URL."
        )


@pytest.fixture(params=["prebuilt", "explicit", "create_agent"])
def engine(request):
    return request.param


@pytest.fixture(params=[False, True], ids=["whole", "streamed"])
def stream(request):
    return request.param


@pytest.fixture
def open_tab(tmp_path, monkeypatch, engine, stream):
    """Opens a run of the live model, paused before its first node."""
    monkeypatch.setenv("LOOPSCOPE_HOME", str(tmp_path))
    monkeypatch.setattr(tab, "PATIENCE", 2 * TIMEOUT)
    registry = Registry(OwnRuns(tmp_path / "runs.sqlite"))

    def open_tab(messages, **options):
        live = {"model": MODEL, "base_url": BASE_URL, "timeout": TIMEOUT, "engine": engine}
        # The limit bounds what a model that keeps calling tools can spend.
        design = to_design({**live, "tools": ["weather"], "recursion_limit": 12, **options})
        preferences = Preferences(stream_tokens=stream)
        session = registry.start(
            registry.loader.design(design), preferences, {"messages": messages}, {}, None
        )
        return tab.Tab(registry, session), session

    yield open_tab
    registry.close_all()
