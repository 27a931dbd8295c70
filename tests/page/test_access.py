"""Only the user who started Loopscope gets in without the token."""

import os
import socket
from urllib.parse import urlsplit

import pytest
from starlette.requests import HTTPConnection
from support.server import Server

from loopscope.web import access
from loopscope.web.peers import user_of

ME, OTHER = 1000, 1001


@pytest.mark.parametrize("host", ["127.0.0.1", "::1"])
def test_the_system_tells_whose_a_connection_is_until_it_is_closed(host):
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    with socket.create_server((host, 0), family=family) as listener:
        server = listener.getsockname()[:2]
        with socket.create_connection(server) as client, listener.accept()[0]:
            address = client.getsockname()[:2]
            assert user_of(address, server) == (os.geteuid() if hasattr(socket, "AF_NETLINK") else None)
            assert user_of(server, (host, 1)) is None  # only a listening socket has that address
            client.close()
            assert user_of(address, server) is None


@pytest.fixture
def ask(monkeypatch):
    monkeypatch.setattr(access, "own_user", lambda: ME)

    def ask(door, user, query="", **headers):
        monkeypatch.setattr(access, "user_of", lambda client, server: user)
        sent = [(name.replace("_", "-").encode(), value.encode()) for name, value in headers.items()]
        scope = {"type": "http", "path": "/", "query_string": query.encode(), "headers": sent}
        reply = door.check(HTTPConnection({**scope, "server": ("127.0.0.1", 8501)}))
        return (200, None) if reply is None else (reply.status_code, reply.headers.get("set-cookie"))

    return ask


@pytest.mark.parametrize("user", [OTHER, 0, None])
def test_anyone_else_needs_the_token(ask, user):
    door = access.Access(lambda: False)
    assert (ask(door, user)[0], ask(door, user, "token=guess")[0]) == (403, 403)
    status, cookie = ask(door, user, f"token={door.token}")
    assert (status, ask(door, user, cookie=cookie.split(";")[0])[0]) == (303, 200)
    assert ask(door, user, f"token=http://127.0.0.1:8501/?token%3D{door.token}%26run%3D1")[0] == 303


def test_the_same_user_needs_none_and_is_given_no_cookie(ask):
    door = access.Access(lambda: False)
    assert [ask(door, ME, query) for query in ("", "token=of-an-earlier-start")] == [(200, None), (303, None)]
    assert ask(door, ME, x_forwarded_for="127.0.0.1:5000")[0] == 403
    assert ask(access.Access(lambda: True), ME)[0] == 403


def test_the_pass_in_a_browsers_command_line_works_once_and_for_no_other_user(ask):
    door = access.Access(lambda: True)
    query = f"token={door.pass_for_a_browser()}"
    assert door.token not in query
    assert ask(door, OTHER, query, x_forwarded_for="127.0.0.1")[0] == 403
    assert [ask(door, user, query)[0] for user in (OTHER, ME, ME)] == [403, 303, 403]


def status_as_nobody(port, target):
    """A socket belongs to the user who made it."""
    os.seteuid(65534)
    try:
        client = socket.socket()
    finally:
        os.seteuid(0)
    with client:
        client.connect(("127.0.0.1", port))
        client.sendall(f"GET {target} HTTP/1.1\r\nHost: localhost\r\n\r\n".encode())
        return int(client.recv(100).split()[1])


@pytest.mark.matrix
@pytest.mark.parametrize("streamlit", [False, True])
def test_a_server_prints_its_token_and_asks_strangers_for_it(home, streamlit):
    server = Server(home=home, streamlit=streamlit)
    try:
        query = urlsplit(server.announced).query
        assert (query.startswith("token="), server.get().status) == (True, 200)
        refusal = server.get(headers={"X-Forwarded-For": "127.0.0.1"})
        assert (refusal.status, b'name="token"' in refusal.read()) == (403, True)
        if os.geteuid() == 0:  # only root can act as another user
            assert [status_as_nobody(server.port, path) for path in ("/", f"/?{query}")] == [403, 303]
    finally:
        server.stop()


def test_the_form_for_the_token_keeps_the_rest_of_the_address_as_text():
    query = b"run=abc&prompt=%22%3E%3Cb%3E&token=wrong"
    scope = {"type": "http", "path": "/", "query_string": query, "headers": [], "server": ("127.0.0.1", 8501)}
    page = access.Access(lambda: True).check(HTTPConnection(scope)).body.decode()
    assert '<input type="hidden" name="run" value="abc">' in page
    assert 'name="prompt" value="&quot;&gt;&lt;b&gt;">' in page
    assert "wrong" not in page
