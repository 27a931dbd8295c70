import runpy
import sys

import pytest
from langchain.chat_models.base import _BUILTIN_PROVIDERS
from support.provider_server import ProviderServer
from support.stored import everything_in

import loopscope
from loopscope.analysis.cost import cost_table, totals
from loopscope.debugger.commands import Advance, Retry
from loopscope.designs import providers as real
from loopscope.designs.code import module_source
from loopscope.designs.designs import default_input
from loopscope.model.journal import Failure
from loopscope.runtime.loader.models import chat_model, key_variable
from loopscope.runtime.parts.models import UnavailableModel
from loopscope.sessions.registry import Registry
from loopscope.sessions.session import Preferences
from loopscope.sessions.share import run_html
from loopscope.sources.own_runs import OwnRuns
from loopscope.values.objects import built

KEY = "sk-test-0123456789"
URL = "http://127.0.0.1:1"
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
    registry = Registry(OwnRuns(tmp_path / "runs.sqlite"))

    def start(provider, stream=True, **options):
        spec = loopscope.LoopSpec(model=f"{provider}:m", base_url=server.url(provider), **options)
        return registry.start(
            registry.loader.design(spec), Preferences(stream_tokens=stream), default_input(spec), {}, None
        )

    yield start
    registry.close_all()


def go_on(session):
    if session.run.state.stop.reason == "error":
        session.run.do(Retry(session.here.id))
    failed = session.run.state.stop.reason == "error"
    return session.run.state.stop if failed else session.run.do(Advance("continue"))


def failure_text(session):
    failure = session.history.journal.of(session.here.id, Failure)[-1]
    return f"{failure.message} {failure.hint}"


@pytest.mark.matrix
@providers
@pytest.mark.parametrize(
    ("engine", "stream"),
    [("prebuilt", True), ("prebuilt", False), ("explicit", True), ("create_agent", True)],
)
def test_a_real_client_calls_a_tool_and_reports_its_tokens(start, server, provider, stream, engine):
    session = start(provider, stream, engine=engine)
    assert server.requests == []  # building and starting spend nothing
    messages = built(go_on(session).values["messages"])
    assert (messages[1].tool_calls[0]["args"], messages[-1].text) == ({"a": 6, "b": 7}, "It is 42.")
    assert [bool(request.get("stream")) for request in server.requests] == [stream] * 2
    spent = totals(session.history, session.here, cost_table(session.history, session.here))
    assert (spent["input tokens"], spent["output tokens"]) == ("22", "10")


@pytest.mark.matrix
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
    assert KEY.encode() not in run_html(session) + everything_in(tmp_path)
    server.fault = None
    assert built(go_on(session).values["messages"])[-1].text == "It is 42."


@pytest.mark.slow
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


@pytest.mark.parametrize(
    ("name", "provider", "package"),
    [
        ("bedrock:amazon.nova-pro-v1:0", "bedrock", "langchain-aws"),
        ("azure_openai:m", "azure_openai", "langchain-openai"),
        ("azure_ai:m", "azure_ai", "langchain-azure-ai"),
        ("nvidia:meta/llama", "nvidia", "langchain-nvidia-ai-endpoints"),
        ("gpt-5", "openai", "langchain-openai"),
        ("claude-x", "anthropic", "langchain-anthropic"),
        ("nobody:m", "nobody", None),
    ],
)
def test_provider_and_package_are_langchains(name, provider, package):
    assert (real.provider_of(name), real.package_of(name)) == (provider, package)


def test_a_bare_name_gets_its_providers_key_and_arguments():
    assert key_variable("gpt-5") == "OPENAI_API_KEY"
    assert real.model_arguments("gpt-5", 5, URL) == real.model_arguments("openai:gpt-5", 5, URL)


def arguments_of(provider, timeout=2.5, base_url=URL):
    source = ", ".join(real.model_arguments(f"{provider}:m", timeout, base_url))
    return eval(f"dict({source})", {"RequireWholeReply": object})


@pytest.mark.parametrize(
    ("provider", "expected"),
    [
        ("openrouter", {"timeout": 2500, "base_url": URL}),
        ("ollama", {"client_kwargs": {"timeout": 2.5}, "base_url": URL}),
        ("cohere", {"timeout_seconds": 2.5, "base_url": URL}),
        ("mistralai", {"timeout": 3, "base_url": URL}),
        ("bedrock", {"timeout": 3, "endpoint_url": URL}),
        ("azure_openai", {"timeout": 2.5, "azure_endpoint": URL}),
        ("ibm", {"url": URL}),
    ],
)
def test_settings_have_the_name_and_unit_that_the_class_takes(provider, expected):
    assert arguments_of(provider) == expected


@pytest.mark.parametrize(
    ("provider", "seconds", "expected"),
    [("openrouter", 3600, 3_600_000), ("openrouter", 0.0001, 1), ("mistralai", 0.1, 1)],
)
def test_a_whole_timeout_is_an_int_and_never_zero(provider, seconds, expected):
    timeout = arguments_of(provider, seconds)["timeout"]
    assert (timeout, type(timeout)) == (expected, int)


def test_every_provider_of_langchain_has_been_looked_at():
    assert set(real._PROVIDERS) == set(_BUILTIN_PROVIDERS)


@pytest.mark.parametrize("provider", _BUILTIN_PROVIDERS)
def test_a_setting_is_either_passed_or_has_a_reason(provider):
    name = f"{provider}:m"
    has_timeout = real.model_arguments(name, 1, None) != real.model_arguments(name, 2, None)
    assert has_timeout == (real.why_not_applied(name, "timeout") is None)
    assert (URL in arguments_of(provider).values()) == (real.why_not_applied(name, "base_url") is None)


def test_a_provider_that_langchain_adds_later_gets_neither_setting(monkeypatch):
    monkeypatch.setitem(_BUILTIN_PROVIDERS, "later", ("langchain_later", "ChatLater", None))
    assert arguments_of("later", base_url=None) == {}
    assert "cannot be set" in real.why_not_applied("later:m", "timeout")
    assert "Clear the base URL" in real.refusal_of("later:m", URL)


def test_an_unknown_provider_is_named_as_the_fault_even_with_a_base_url(start):
    session = start("nobody")
    assert go_on(session).reason == "error"
    assert "Unable to infer model provider" in failure_text(session)


def test_a_base_url_that_cannot_be_applied_fails_the_step_and_the_export(start, monkeypatch, tmp_path):
    monkeypatch.setitem(sys.modules, "langchain_perplexity", None)  # so that no client can be made
    reason = real.why_not_applied("perplexity:m", "base_url")
    session = start("perplexity")
    assert go_on(session).reason == "error"
    assert reason in failure_text(session)
    (file := tmp_path / "agent.py").write_text(
        module_source(loopscope.LoopSpec(model="perplexity:m", base_url=URL))
    )
    with pytest.raises(ValueError, match=reason):
        runpy.run_path(str(file))["graph"].invoke({"messages": ["Hi"]})


@pytest.mark.parametrize(("gateway", "asks"), [(URL, False), ("false", True)])
def test_a_key_is_not_asked_for_behind_langsmiths_gateway(monkeypatch, gateway, asks):
    monkeypatch.setenv("LANGSMITH_GATEWAY", gateway)
    monkeypatch.setenv("LANGSMITH_GATEWAY_API_KEY", KEY)
    assert isinstance(chat_model("openai:m"), UnavailableModel) == asks
