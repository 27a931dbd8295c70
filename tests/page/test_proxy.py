"""The page under a path prefix, and behind a forwarding proxy. Chromium takes *.localhost as loopback."""

import http.client
import os
import re
import shutil
from urllib.parse import urlsplit

import pytest
from support.proxy import Proxy, certificate
from support.running import write_files
from support.screen import Screen
from support.server import ROOT, SPY, Server

from loopscope.cli import main
from loopscope.web.launch import AllowedHost, allowed_host

PUBLIC = "demo.localhost"
UPGRADE = {
    "Connection": "Upgrade",
    "Upgrade": "websocket",
    "Sec-WebSocket-Version": "13",
    "Sec-WebSocket-Key": "AAAAAAAAAAAAAAAAAAAAAA==",
}


@pytest.fixture
def screen(browser):
    """In a window of its own, which has no cookie yet."""
    window = browser.new_context(viewport={"width": 1440, "height": 900}, ignore_https_errors=True)
    yield (screen := Screen(window.new_page()))
    window.close()
    assert screen.errors == []


@pytest.fixture(scope="module")
def allowing(tmp_path_factory):
    folder = write_files(tmp_path_factory.mktemp("allowing"), {"sitecustomize.py": SPY})
    env = {"PYTHONPATH": os.pathsep.join([str(folder), str(ROOT)]), "SPY_LOG": str(folder / "connections")}
    names = [
        "Demo.Localhost",
        "pinned.localhost:9000",
        "https://Hub.invalid/user/me/proxy/8501/?x=1",
        "t.invalid",
    ]
    server = Server(*(f"--allow-host={name}" for name in names), home=folder / "home", env=env)
    server.query = urlsplit(server.announced).query
    yield server
    server.stop()
    assert "Traceback" not in server.log
    assert all("127.0.0.1" in line for line in (folder / "connections").read_text().splitlines())


def printed(server):
    return re.findall(r"Through your proxy: (\S+)", server.log)


def ask(server, path, headers):
    connection = http.client.HTTPConnection("127.0.0.1", server.port, timeout=20)
    connection.request("GET", path, headers=headers)
    return connection.getresponse()


def use_everything(screen, proxy, url):
    screen.page.goto(url)
    screen.click("Step")
    screen.at(1)
    assert "token" not in screen.page.url
    screen.page.reload()
    screen.at(1)
    screen.click("Continue")
    screen.at(3, "Finished")
    assert b"<svg" in screen.download("Export", "SVG")
    screen.opener("A message history to check")
    screen.run("finished").first.wait_for()
    history = b'[{"role": "tool", "tool_call_id": "c7", "content": ""}]'
    screen.page.get_by_test_id("stDialog").locator("input[type=file]").set_input_files(
        {"name": "history.json", "mimeType": "application/json", "buffer": history}
    )
    screen.shows("The result for c7 follows no call")
    screen.close_opener()
    screen.tab("Debug")
    # The reload has left a session too, but a browser need not deliver what a closing page sends.
    with screen.page.expect_response(re.compile(r"/leave\?")) as left:
        screen.click("Restart")
    assert left.value.status == 204
    assert [one for one in proxy.answered if one[1] >= 400 and "/_loopscope/" in one[0]] == []


def test_behind_a_local_proxy_that_strips_a_prefix(server, screen):
    with Proxy("/proxy/8501") as proxy:
        proxy.upstream = server.port
        use_everything(screen, proxy, f"http://localhost:{proxy.port}/proxy/8501/")


def test_under_a_base_path_behind_a_proxy_that_keeps_it_and_rewrites_the_host(start, screen):
    with Proxy("/tools/scope", strip=False, keep_host=False, forwarded=False) as proxy:
        public = f"{PUBLIC}:{proxy.port}"
        server = start("--server.baseUrlPath", "/tools/scope/", "--", "--allow-host", public, streamlit=True)
        proxy.upstream, query = server.port, urlsplit(server.announced).query
        assert server.announced == f"{server.url}tools/scope/?{query}"
        assert printed(server) == [f"http://{public}/tools/scope/?{query}"]
        use_everything(screen, proxy, f"http://{public}/tools/scope?{query}")  # the last slash is left out


def test_loopscope_takes_a_base_path_from_the_environment(start, visit):
    server = start(env={"STREAMLIT_SERVER_BASE_URL_PATH": "foo"})
    assert server.announced.startswith(f"{server.url}foo/?token=")
    assert server.get("?scenario=endless").url == f"{server.url}foo/?scenario=endless"
    screen = visit(server.announced)
    screen.click("Step")
    screen.at(1)


@pytest.mark.skipif(not shutil.which("openssl"), reason="needs openssl, to make a certificate")
def test_over_https_with_the_host_rewritten_and_a_prefix_stripped(allowing, screen, tmp_path):
    with Proxy("/proxy/8501", keep_host=False, tls=certificate(tmp_path)) as proxy:
        proxy.upstream = allowing.port
        use_everything(screen, proxy, f"https://{PUBLIC}:{proxy.port}/proxy/8501/?{allowing.query}")
    (cookie,) = [one for one in screen.page.context.cookies() if one["name"].startswith("loopscope")]
    assert (cookie["path"], cookie["secure"], cookie["httpOnly"]) == ("/proxy/8501", True, True)


def test_an_allowed_host_needs_the_token_and_another_is_told_of_the_flag(allowing, screen):
    with Proxy() as proxy:
        proxy.upstream = allowing.port
        screen.page.goto(f"http://other.localhost:{proxy.port}/?{allowing.query}")
        screen.shows(f"--allow-host other.localhost:{proxy.port}")
        screen.page.goto(f"http://{PUBLIC}:{proxy.port}/")
        screen.shows("Open the address with the token")
        screen.page.goto(f"http://{PUBLIC}:{proxy.port}/?{allowing.query}")
        screen.click("Step")
        screen.at(1)
    assert allowing.get().status == 403


def test_an_address_is_printed_for_each_allowed_host(allowing):
    assert [url.removesuffix(f"?{allowing.query}") for url in printed(allowing)] == [
        f"http://{PUBLIC}/",
        "http://pinned.localhost:9000/",
        "https://hub.invalid/user/me/proxy/8501/",
        "https://t.invalid/",
    ]


@pytest.mark.parametrize(
    ("host", "forwarded", "origin", "allowed"),
    [
        (PUBLIC, None, f"https://{PUBLIC}", True),
        (f"{PUBLIC.upper()}:443", None, f"https://{PUBLIC}", True),
        (PUBLIC, None, f"http://{PUBLIC}:8080", True),  # nginx's $host has no port
        ("localhost", f"{PUBLIC}, inner.invalid", f"https://{PUBLIC}", True),
        ("localhost", None, "http://pinned.localhost:9000", True),
        ("localhost", None, "http://pinned.localhost:9001", False),
        (f"{PUBLIC}:8080", None, f"http://{PUBLIC}:8081", False),
        ("localhost", f"{PUBLIC}:8080", f"http://{PUBLIC}:8081", False),
        ("localhost", "other.invalid", "https://other.invalid", False),
        ("other.invalid", PUBLIC, "http://other.invalid", False),
        (PUBLIC, None, f"https://sub.{PUBLIC}", False),
        (PUBLIC, None, "null", False),
        (PUBLIC, None, "http://[", False),
        ("localhost:1", None, "http://localhost:2", False),
    ],
)
def test_only_allowed_hosts_and_origins_connect(allowing, host, forwarded, origin, allowed):
    name = f"loopscope_{allowing.port}"
    cookies = f"{name}={allowing.query.removeprefix('token=')}; {name}=stale"
    headers = {"Host": host, "Origin": origin, "Cookie": cookies}
    headers |= {"X-Forwarded-Host": forwarded} if forwarded else {}
    page, stream = ask(allowing, "/", headers), ask(allowing, "/_stcore/stream", headers | UPGRADE)
    assert (page.status, stream.status) == ((200, 101) if allowed else (403, 403))
    assert allowed or b"--allow-host" in page.read()


def test_without_the_flag_a_forwarded_host_is_refused_and_the_terminal_says_why(server):
    refusal = server.get(headers={"X-Forwarded-Host": PUBLIC})
    assert (refusal.status, f"--allow-host {PUBLIC}" in refusal.read().decode()) == (403, True)
    assert ask(server, "/_stcore/stream", {"Origin": "https://t.invalid", **UPGRADE}).status == 403
    assert "--allow-host t.invalid" in server.log


@pytest.mark.parametrize(
    ("typed", "host"),
    [
        (" Demo.Example.COM. ", AllowedHost("demo.example.com")),
        ("demo.example.com:8443/", AllowedHost("demo.example.com", 8443)),
        ("HTTPS://me:secret@Example.com/a/B/?token=x#y", AllowedHost("example.com", None, "https", "/a/B")),
        ("bücher.example", AllowedHost("xn--bcher-kva.example")),
        ("[::1]:80", AllowedHost("::1", 80)),
        ("::1", AllowedHost("::1")),
    ],
)
def test_a_host_is_read_as_people_type_it(typed, host):
    assert allowed_host(typed) == host


@pytest.mark.parametrize(
    ("typed", "cause"),
    [
        ("", "the host is missing"),
        ("*.example.com", "wildcard"),
        ("a.example,b.example", "Repeat the flag"),
        ("https://a.example/,https://b.example/", "Repeat the flag"),
        ("example.com:http", "the port is not a number"),
        ("ftp://example.com", "is not http"),
        ("https:/example.com", "not a host name"),
        ("a..example", "not a host name"),
        ("0.0.0.0", "an address to listen on"),
    ],
)
def test_a_bad_host_is_refused_with_the_cause_and_the_fix(typed, cause, capsys):
    with pytest.raises(SystemExit, match="2"):
        main(["--allow-host", typed])
    error = capsys.readouterr().err
    assert cause in error
    assert "as in --allow-host demo.example.com" in error
