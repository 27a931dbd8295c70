"""What is sent to a server, and what the user is told when it does not answer."""

import json
import logging
import threading
from contextlib import ExitStack
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from support.postgres import free_port
from support.running import cli
from support.runtimes import venv_of

from loopscope import LoopscopeError
from loopscope.queries.runs import runs_at
from loopscope.sources.agent_server.server import AgentServer

SECRET = "hunter-two-9"


@pytest.fixture
def answering():
    """Starts a server that gives one answer to everything. Gives its URL, and the headers that it gets."""
    with ExitStack() as servers:

        def start(status=200, body="[]", headers=(), *, hangs=False):
            heard, done = [], threading.Event()

            class Handler(BaseHTTPRequestHandler):
                def do_POST(self):
                    heard.append((dict(self.headers), self.rfile.read(int(self.headers["content-length"]))))
                    if hangs:
                        done.wait()
                        return
                    self.send_response(status)
                    for header in (*headers, ("content-length", len(body))):
                        self.send_header(*header)
                    self.end_headers()
                    self.wfile.write(body.encode())

                def log_message(self, *_):
                    pass

            server = servers.enter_context(ThreadingHTTPServer(("127.0.0.1", 0), Handler))
            threading.Thread(target=server.serve_forever, args=[0.01]).start()
            servers.callback(server.shutdown)
            servers.callback(done.set)
            return f"http://127.0.0.1:{server.server_port}", heard

        yield start


def test_no_key_is_sent_and_no_proxy_is_used_unless_the_user_names_one(answering, monkeypatch):
    (url, heard), (proxy, heard_by_the_proxy) = answering(), answering()
    for prefix in ("LANGGRAPH", "LANGSMITH", "LANGCHAIN"):
        monkeypatch.setenv(f"{prefix}_API_KEY", SECRET)
    monkeypatch.setenv("http_proxy", proxy)
    monkeypatch.setenv("no_proxy", "")
    assert cli("inspect", url).status == 0
    assert (
        cli("inspect", url, "--key-env", "LANGSMITH_API_KEY", "--header-env", "X-A=LANGGRAPH_API_KEY").status
        == 0
    )
    (unasked, _), (asked, _) = heard
    assert (SECRET in str(unasked), heard_by_the_proxy) == (False, [])
    assert (asked["x-api-key"], asked["x-a"]) == (SECRET, SECRET)


def test_a_redirect_is_not_followed(answering, monkeypatch):
    other, heard = answering()
    url, _ = answering(307, "", [("location", f"{other}/threads/search?token=abc")])
    monkeypatch.setenv("MINE", SECRET)
    result = cli("inspect", url, "--key-env", "MINE")
    assert (result.status, heard) == (2, [])
    assert f"redirects to {other}/threads/search. " in result.err


@pytest.mark.parametrize(
    "text", ["1234567890" * 3, "1e999", "NaN", f"[{'9' * 30}]", "[" * 5000], ids=range(5)
)
def test_a_value_that_is_no_ordinary_number_is_searched_for_as_text(answering, text):
    url, heard = answering()
    assert cli("inspect", url, "--search", f"user={text}").status == 0
    assert [json.loads(body)["metadata"] for _, body in heard] == [{"user": text}]


@pytest.mark.parametrize("search", ["user=\udcff", "\udcff=1"], ids=["value", "key"])
def test_a_search_that_cannot_be_encoded_is_refused(answering, search):
    url, heard = answering()
    with runs_at(url) as runs, pytest.raises(LoopscopeError, match="not UTF-8"):
        runs.listed(search)
    assert heard == []


def test_reading_the_store_gives_no_item_longer_to_live(answering):
    url, heard = answering(body='{"items": []}')
    assert AgentServer(url).store(0).items == []
    assert b'"refresh_ttl":false' in heard[0][1]


@pytest.mark.parametrize(
    ("answer", "said"),
    [
        (
            (429, "{}", [("retry-after", "30")]),
            "too many requests (429: Too Many Requests). Try again in 30 s.",
        ),
        ((403, '{"detail": "abc is revoked"}'), "refused what is in MINE (403: *** is revoked). Check"),
        ((502, "<html>"), "could not answer (502: Bad Gateway). Look in the server's log"),
        ((200, "<html>"), "does not answer as an Agent Server does"),
        ((200, '{"threads": []}'), "does not answer as an Agent Server does"),
    ],
)
def test_an_answer_that_is_no_list_of_threads_gives_its_cause(answering, monkeypatch, answer, said):
    monkeypatch.setenv("MINE", "abc")
    result = cli("inspect", answering(*answer)[0], "--key-env", "MINE")
    assert (result.status, result.out) == (2, "")
    assert said in result.err


def test_a_server_that_is_down_or_silent_gives_its_cause(answering, monkeypatch):
    assert (
        "refused. Check the URL, and that the server is running"
        in cli("inspect", f"http://127.0.0.1:{free_port()}").err
    )
    monkeypatch.setenv("LOOPSCOPE_SERVER_SECONDS", "0.2")
    assert "timed out: it gave no answer in 0.2 s" in cli("inspect", answering(hangs=True)[0]).err
    monkeypatch.setenv("LOOPSCOPE_SERVER_SECONDS", "soon")
    with pytest.raises(LoopscopeError, match="must be a number of seconds"):
        AgentServer(answering()[0])


@pytest.mark.parametrize(
    ("words", "said"),
    [
        (["{url}", "--key-env", SECRET], "is not a variable's name"),
        (["{url}", "--key-env", SECRET.replace("-", "_")], "is empty or not set"),
        (["{url}", "--header-env", f"Authorization: {SECRET}"], "as HEADER=VARIABLE"),
        (["{url}", "--key-env", "BROKEN"], "BROKEN has a line break"),
        (["{url}", "--key-env", "PATH", "--header-env", "X-Api-Key=PATH"], "given twice"),
        ([f"{{url}}?key={SECRET}"], "may have no user, password"),
        ([f"http://ada:{SECRET}@127.0.0.1:{{port}}"], "may have no user, password"),
        (["http://127.0.0.1:port"], "not a server's URL"),
        (["runs.sqlite", "--key-env", "PATH"], "are for an Agent Server"),
    ],
)
def test_a_wrong_address_or_name_is_refused_before_any_request_and_is_not_repeated(
    answering, monkeypatch, words, said
):
    url, heard = answering()
    monkeypatch.setenv("BROKEN", f"{SECRET}\nmore")
    result = cli("inspect", *(word.format(url=url, port=url.rpartition(":")[2]) for word in words))
    assert (result.status, heard, "hunter" in result.err) == (2, [], False)
    assert said in result.err


@pytest.mark.slow
def test_a_server_with_its_own_auth_is_read_with_a_key_or_a_header(tmp_path, monkeypatch, home, caplog):
    from support.agent_server import KEY, TEAM, dev_server

    venv_of("server")
    caplog.set_level(logging.DEBUG)
    with dev_server(tmp_path, with_auth=True, graphs=["asking"]) as server:
        id, url = server.thread("asking", {"log": [f"my key is {KEY}"]}), server.url
        for name, value in {"LANGSMITH_API_KEY": KEY, "MINE": KEY, "OURS": TEAM, "OLD": SECRET}.items():
            monkeypatch.setenv(name, value)
        unnamed, wrong = cli("inspect", url), cli("show", id, "--db", url, "--key-env", "OLD")
        assert "wants a key, and none was sent (401" in unnamed.err
        assert "refused what is in OLD (401: Unknown key b'***')" in wrong.err
        assert "refused what is in OLD" in cli("mcp", "--db", url, "--key-env", "OLD").err
        for options in (["--key-env", "MINE"], ["--header-env", "X-Team=OURS"]):
            assert 'asks: "Sure?"' in (printed := cli("inspect", url, "--thread", id, *options).out)
            assert "my key is ***" in printed
            assert cli("follow", id, "my key", "--db", url, *options).status == 0
    assert [key for key in (KEY, TEAM, SECRET) if key in caplog.text] == list(home.iterdir()) == []
