import http.client
import os
import re
import resource
import sqlite3
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect
from support import awkward
from support.loaded import shape_of
from support.running import counter_source, write_files
from support.server import ROOT, SPY, Server, free_port

from loopscope.diagram.mermaid import to_mermaid
from loopscope.diagram.topology import topology

launchers = pytest.mark.parametrize("streamlit", [False, True], ids=["loopscope", "streamlit run"])
either_launcher = pytest.mark.parametrize("launched", [False], ids=["loopscope"], indirect=True)


@pytest.fixture(scope="module", params=[False, True], ids=["loopscope", "streamlit run"])
def launched(request, tmp_path_factory):
    files = {
        "sitecustomize.py": SPY,
        "quits.py": "import sys\n" + counter_source("sys.exit(1)"),
        "names.py": (ROOT / "tests/support/awkward.py").read_text(encoding="utf-8"),
        "inputs/quits.json": '{"n": 1}',
        "langgraph.json": '{"graphs": {"quits": "quits.py:graph", "names": "names.py:build"}}',
        # The user's own Streamlit settings must not loosen ours.
        ".streamlit/config.toml": "[server]\naddress = '127.0.0.2'\n[browser]\ngatherUsageStats = true",
    }
    folder = write_files(tmp_path_factory.mktemp("launched") / "mine", files)
    env = {"PYTHONPATH": os.pathsep.join([str(folder), str(ROOT)]), "SPY_LOG": str(folder / "connections")}
    server = Server(home=folder / "home", cwd=folder, streamlit=request.param, env=env)
    server.folder = folder
    yield server
    server.stop()


def status(server, path="/", method="GET", **headers):
    connection = http.client.HTTPConnection("127.0.0.1", server.port, timeout=20)
    connection.request(
        method, path, headers={name.replace("_", "-"): value for name, value in headers.items()}
    )
    return connection.getresponse().status


def socket_status(server, **headers):
    upgrade = {"Connection": "Upgrade", "Upgrade": "websocket", "Sec_WebSocket_Version": "13"}
    key = {"Sec_WebSocket_Key": "AAAAAAAAAAAAAAAAAAAAAA==", "Sec_WebSocket_Protocol": "streamlit"}
    return status(server, "/_stcore/stream", **upgrade, **key, **headers)


def test_only_the_apps_own_page_can_connect(launched):
    own, foreign = f"127.0.0.1:{launched.port}", f"other.invalid:{launched.port}"
    assert launched.announced.startswith(f"http://{own}/?token=")
    assert (status(launched), socket_status(launched, Origin=f"http://{own}")) == (200, 101)
    for headers in (
        {"Host": foreign},
        {"Host": foreign, "Origin": f"http://{foreign}"},
        {"Origin": "http://other.invalid"},
        {"Origin": f"http://127.0.0.1:{launched.port + 1}"},
        {"Origin": "null"},
    ):
        command = status(launched, "/_loopscope/sessions/x", "POST", **headers)
        assert (status(launched, **headers), socket_status(launched, **headers), command) == (403, 403, 403)


@launchers
def test_a_host_beyond_loopback_needs_the_printed_token(start, visit, streamlit):
    server = start("--server.address" if streamlit else "--host", "0.0.0.0", streamlit=streamlit)
    assert (status(server), status(server, "/?token=guess"), socket_status(server)) == (403, 403, 403)
    screen = visit(f"{server.url}?{urlsplit(server.announced).query}")
    screen.click("Step")
    screen.at(1)
    assert "token" not in screen.page.url


def test_output_loads_and_runs_nothing_and_the_server_contacts_nobody(launched, visit, tmp_path):
    elsewhere = f"http://127.0.0.1:{free_port()}"
    hostile = (
        f"![a]({elsewhere}/a.png) <img src='{elsewhere}/b.png' onerror='window.ran=1'> "
        "</script><script>window.ran=1</script> [click](javascript:window.ran=1) **bold**"
    )
    replies = [{"text": hostile, "calls": [{"name": "lookup", "args": {"term": hostile}}]}, {"text": hostile}]
    screen = visit(launched, script=[{"when": "What {x}", "replies": replies}], name=hostile[:40])
    screen.click("Continue")
    screen.says("Finished")
    (tmp_path / "run.html").write_bytes(screen.download("Export", "HTML"))
    for shown in (screen, visit((tmp_path / "run.html").as_uri())):
        expect(shown.messages("ai").last).to_contain_text("<img src=")
        expect(shown.messages("ai").last.locator("strong")).to_have_text("bold")
        assert shown.page.locator('.loopscope :is(img, script, a[href^="javascript"])').count() == 0
        assert shown.page.evaluate("window.ran") is None
    screen.tab("Compare")
    screen.click("Run under explicit")
    screen.shows("<img src=")
    screen.tab("Runs")
    expect(screen.runs.first).to_contain_text("<img src=")
    assert {urlsplit(request.url.removeprefix("blob:")).netloc for request in screen.requests} == {
        f"127.0.0.1:{launched.port}"
    }
    assert "img-src 'self' data: blob:" in launched.get().headers["content-security-policy"]
    assert all("127.0.0.1" in line for line in (launched.folder / "connections").read_text().splitlines())


@either_launcher
def test_names_draw_as_typed_on_the_page(launched, visit):
    screen = visit(launched, graph="mine: names")
    screen.chat("go")
    screen.shows("Paused before the start")
    screen.click("Step")
    screen.at(0)
    labels = screen.page.locator("[data-node][role] > text").all_text_contents()
    assert sorted(label.replace("\xa0", " ") for label in labels) == sorted(awkward.NAMES)


@pytest.mark.slow
def test_mermaid_parses_our_output_and_shows_names_as_typed(browser):
    library = ROOT / "node_modules/mermaid/dist/mermaid.min.js"
    if not library.is_file():
        pytest.skip("needs Mermaid: run npm install")
    page = browser.new_page()
    page.add_script_tag(path=library)
    labels = page.evaluate(
        """async (text) => {
            document.body.innerHTML = (await mermaid.render("drawn", text)).svg;
            return [...document.querySelectorAll(".node")].map((node) => node.textContent.trim());
        }""",
        to_mermaid(topology(shape_of(awkward.build()))),
    )
    page.close()
    # Mermaid wraps a long label, and the space at the break is not in the text.
    typed = ["start", "end", *awkward.NAMES]
    assert sorted(one.replace(" ", "") for one in labels) == sorted(one.replace(" ", "") for one in typed)


def test_a_node_that_calls_sys_exit_does_not_end_the_server(launched, visit):
    screen = visit(launched, graph="mine: quits")
    screen.click("Continue")
    screen.shows("The node called sys.exit()")
    screen.shows(re.compile(r"quits.py:\d+ in add"))
    assert launched.process.poll() is None


def test_oversized_and_deeply_nested_input_is_refused_and_kept(launched, visit):
    screen = visit(launched)
    deep = '{"messages": ' + "[" * 300
    screen.chat(deep + "]" * 300 + "}")
    screen.shows("limit of 100 levels")
    expect(screen.page.get_by_label("Message", exact=True)).to_have_value(re.compile(re.escape(deep)))
    session = screen.page.locator(".loopscope").get_attribute("data-session")
    assert status(launched, f"/_loopscope/sessions/{session}", "POST", Content_Length=str(21 * 2**20)) == 413


@either_launcher
def test_a_locked_database_is_explained_and_loses_no_step(launched, visit):
    screen = visit(launched, scenario="parallel")
    screen.click("Step")
    screen.at(1)
    other = sqlite3.connect(launched.folder / "home" / "runs.sqlite")
    other.execute("BEGIN IMMEDIATE")
    screen.click("Step")
    screen.shows("Close the program that holds the lock")
    other.close()
    screen.click("Continue")
    screen.at(3, "Finished")


def test_ten_tabs_stepping_at_once_stay_independent(visit):
    screens = [visit(scenario="endless", name=f"tab{number}") for number in range(10)]
    for number, screen in enumerate(screens):
        screen.button("Step").evaluate(f"button => {{ for (let i = 0; i <= {number}; i++) button.click(); }}")
    for number, screen in enumerate(screens):
        screen.at(number + 1)
        assert set(screen.messages("ai").locator(".name").all_inner_texts()) == {f"tab{number}"}


@pytest.mark.skipif(not hasattr(resource, "prlimit"), reason="needs Linux, to limit the server's file sizes")
@either_launcher
def test_a_disk_that_takes_no_more_is_explained_and_loses_no_step(launched, visit):
    screen = visit(launched, scenario="parallel")
    screen.click("Step")
    screen.at(1)
    limits = resource.prlimit(launched.process.pid, resource.RLIMIT_FSIZE)
    resource.prlimit(launched.process.pid, resource.RLIMIT_FSIZE, (1, limits[1]))
    try:
        screen.click("Step")
        screen.shows("has free space")
    finally:
        resource.prlimit(launched.process.pid, resource.RLIMIT_FSIZE, limits)
    screen.at(1)
    screen.click("Continue")
    screen.says("Finished")
    expect(screen.messages("tool")).to_have_count(2)


def test_without_graphvizs_libraries_the_page_gives_the_fix_and_still_steps(start, visit, tmp_path):
    write_files(
        tmp_path, {"pygraphviz.py": "raise ImportError('libXrender.so.1: cannot open shared object')"}
    )
    screen = visit(start(env={"PYTHONPATH": str(tmp_path)}), ready=False)
    screen.shows("apt-get install")
    screen.click("Step")
    screen.at(1)


def test_app_py_refuses_arguments_that_it_would_ignore(home):
    with pytest.raises(RuntimeError, match="takes only --db") as refusal:
        Server("--", "agent.py:graph", home=home, streamlit=True)
    assert "Traceback" not in str(refusal.value)


def test_streamlit_names_a_port_in_use(home, launched):
    with pytest.raises(RuntimeError, match=f"Port {launched.port} is not available"):
        Server(home=home, streamlit=True, port=launched.port)


def test_a_corrupt_database_is_explained(start, visit, home):
    (home / "runs.sqlite").write_bytes(b"not a database" * 100)
    screen = visit(start(), ready=False)
    screen.shows("If this one is damaged, move it away")
    (home / "runs.sqlite").unlink()
    screen.click("Try again")
    screen.at(0)


@launchers
def test_runs_in_postgres_survive_a_restart_and_the_password_is_not_shown(
    start, visit, postgres_server, postgres_url, streamlit
):
    server = start(*["--"] * streamlit, "--db", postgres_url, streamlit=streamlit)
    screen = visit(server)
    screen.click("Step")
    screen.at(1)
    postgres_server.restart()
    screen.click("Continue")
    screen.at(3, "Finished")
    screen.tab("Runs")
    screen.shows("B in postgresql://")
    assert urlsplit(postgres_url).password not in screen.page.content() + server.log
