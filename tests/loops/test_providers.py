import sys

import pytest
from support.provider_server import ProviderServer

import loopscope
from loopscope.debugger.commands import Advance, Retry
from loopscope.findings.cost import by_node, cost_table
from loopscope.history.journal import Failure
from loopscope.loops.designs import default_input
from loopscope.targets.target import design_target
from loopscope.view.session import Preferences
from loopscope.view.sessions import Sessions
from loopscope.view.share import run_html

KEY = "sk-test-0123456789"
providers = pytest.mark.parametrize("provider", ["openai", "anthropic"])


@pytest.fixture
def server(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    for name in ("OPENAI_API_KEY", "ANTHROPIC_API_KEY"):
        monkeypatch.setenv(name, KEY)
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    server = ProviderServer()
    yield server
    server.close()


@pytest.fixture
def start(server, tmp_path):
    sessions = Sessions(tmp_path / "runs.sqlite")

    def start(provider, stream=True, **options):
        spec = loopscope.LoopSpec(model=f"{provider}:m", base_url=server.url(provider), **options)
        return sessions.start(
            design_target(spec), Preferences(stream_tokens=stream), default_input(spec), {}, None
        )

    yield start
    sessions.close_all()


def go_on(session):
    if session.run.state.stop.reason == "error":
        session.run.do(Retry(session.here.id))
    failed = session.run.state.stop.reason == "error"
    return session.run.state.stop if failed else session.run.do(Advance("continue"))


def failure_text(session):
    failure = session.history.journal.of(session.here.id, Failure)[-1]
    return f"{failure.message} {failure.hint}"


@providers
@pytest.mark.parametrize("stream", [True, False])
@pytest.mark.parametrize("engine", ["prebuilt", "explicit", "create_agent"])
def test_a_real_client_calls_a_tool_and_reports_its_tokens(start, server, provider, stream, engine):
    session = start(provider, stream, engine=engine)
    assert server.requests == []  # building and starting spend nothing
    messages = go_on(session).values["messages"]
    assert (messages[1].tool_calls[0]["args"], messages[-1].text) == ({"a": 6, "b": 7}, "It is 42.")
    assert [bool(request.get("stream")) for request in server.requests] == [stream] * 2
    model = by_node(cost_table(session.history, session.here)).iloc[0]
    assert (model["input_tokens"], model["output_tokens"]) == ("22", "10")


@providers
@pytest.mark.parametrize(
    ("fault", "expected"),
    [
        (401, "refused the key"),
        (429, "rate limit"),
        ("hang", "did not answer in time"),
        ("cut", "ended before"),
    ],
)
def test_a_fault_is_a_clear_stop_that_can_be_retried(start, server, tmp_path, provider, fault, expected):
    server.fault = fault
    session = start(provider, timeout=0.5 if fault == "hang" else 60)
    stop = go_on(session)
    assert (stop.reason, len(stop.values["messages"])) == ("error", 1)
    assert expected in failure_text(session)
    assert KEY.encode() not in run_html(session) + b"".join(
        f.read_bytes() for f in tmp_path.glob("runs.sqlite*") if f.is_file()
    )
    server.fault = None
    assert go_on(session).values["messages"][-1].text == "It is 42."


@providers
def test_a_missing_key_is_named_and_retry_reads_dot_env(start, provider, monkeypatch, tmp_path):
    variable = f"{provider.upper()}_API_KEY"
    monkeypatch.setenv(variable, "")
    session = start(provider)
    assert go_on(session).reason == "error"
    assert f"Set {variable}" in failure_text(session)
    (tmp_path / ".env").write_text(f"{variable}={KEY}\n")
    assert go_on(session).reason == "finished"


def test_a_missing_package_gives_the_install_command(start, monkeypatch):
    monkeypatch.setitem(sys.modules, "langchain_ollama", None)
    session = start("ollama")
    assert go_on(session).reason == "error"
    assert "pip install langchain-ollama" in failure_text(session)
