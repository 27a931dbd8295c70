import json
import shutil
from urllib.parse import urlencode, urljoin

import pytest
from playwright.sync_api import sync_playwright
from support.screen import Screen
from support.server import Server, usual_port

# The headless shell opens a page with a third less work than the whole browser.
CHROMIUMS = ("chromium-headless-shell", "chromium", "chromium-browser", "google-chrome")


@pytest.fixture(scope="session")
def browser():
    chromium = next(filter(None, map(shutil.which, CHROMIUMS)), None)
    if chromium is None:
        pytest.skip("browser tests need Chromium on the PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=["--disable-gpu"])


@pytest.fixture
def server(shared_server):
    """Its builders have forgotten the designs of earlier tests."""
    shutil.rmtree(shared_server.home / "designs", ignore_errors=True)
    return shared_server


@pytest.fixture(scope="session")
def shared_server(browser, tmp_path_factory):
    server = Server(home=tmp_path_factory.mktemp("served"))
    yield server
    server.stop()
    assert "Traceback" not in server.log


@pytest.fixture
def start(home):
    """Starts a server for one test. The first gets the usual port, whose scripts the browser has kept."""
    started = []

    def start(*words, **options):
        options.setdefault("port", None if started else usual_port())
        started.append(Server(*words, home=home, **options))
        return started[-1]

    yield start
    for server in started:
        server.stop()
        assert "Traceback" not in server.log


@pytest.fixture(scope="session")
def window(browser):
    """Shared, so that Streamlit's scripts are fetched and compiled once."""
    return browser.new_context(viewport={"width": 1440, "height": 900})


@pytest.fixture
def visit(window, request, start):
    """Opens the page in a new tab, with design options in its address.

    It asks for `start` so that the tabs are closed before the servers that they load from are stopped.
    """
    screens = []

    def visit(where=None, ready=True, **options):
        where = where or request.getfixturevalue("server")
        query = urlencode({k: v if isinstance(v, str) else json.dumps(v) for k, v in options.items()})
        screens.append(screen := Screen(window.new_page()))
        address = getattr(where, "url", where)
        if len(screens) == 1 and address.startswith("http"):  # an earlier test may have used that port
            kept = {"origin": urljoin(address, "/").rstrip("/"), "storageTypes": "local_storage"}
            window.new_cdp_session(screen.page).send("Storage.clearDataForOrigin", kept)
        screen.page.goto(address + (query and f"?{query}"))
        if ready:
            screen.page.locator("[data-node]").first.wait_for()
        return screen

    yield visit
    for screen in screens:
        screen.page.close()
    window.set_offline(False)
    assert [error for screen in screens for error in screen.errors] == []
