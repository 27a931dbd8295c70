"""The ways to reach another host that need no connection."""

import socket

import pytest
from langgraph.graph import START, MessagesState, StateGraph
from support.replays import difference, recorded

from loopscope.runtime.outside import unrecordable

ELSEWHERE = "provider.invalid"  # a name that is reserved, and is refused before it is looked up


def graph_of(work):
    return StateGraph(MessagesState).add_node("work", work).add_edge(START, "work").compile()


def sends_a_message():
    with socket.socket(type=socket.SOCK_DGRAM) as sender:
        sender.sendmsg([b"x"], [], 0, (ELSEWHERE, 443))


@pytest.mark.parametrize(
    ("reach", "named"),
    [
        (lambda: socket.gethostbyname(ELSEWHERE), ELSEWHERE),
        (lambda: socket.gethostbyname_ex(ELSEWHERE), ELSEWHERE),
        (lambda: socket.gethostbyaddr(ELSEWHERE), ELSEWHERE),
        (lambda: socket.getnameinfo((ELSEWHERE, 443), 0), f"{ELSEWHERE}:443"),
        (sends_a_message, f"{ELSEWHERE}:443"),
    ],
)
def test_it_is_refused_and_blamed_on_its_node(reach, named, tmp_path):
    path = recorded(graph_of(lambda _: {}), tmp_path / "run.json", {"messages": []})
    found = difference(path, graph_of(lambda _: reach()))
    assert (found.node, found.kind, named in found.got, "None" in found.got) == ("work", "error", True, False)


def test_a_message_to_a_peer_on_this_machine_passes():
    one, other = socket.socketpair()
    with one, other, unrecordable.refusing_on_this_thread():
        one.sendmsg([b"x"])
        assert other.recv(1) == b"x"


def test_this_machines_own_names_are_not_elsewhere(monkeypatch):
    monkeypatch.setenv("no_proxy", "localhost")
    assert [unrecordable._elsewhere(name, None) for name in ("localhost", socket.gethostname())] == ["", ""]
