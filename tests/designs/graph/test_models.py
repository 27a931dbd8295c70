"""Real clients on a loopback server, and a person as the model."""

import json
from contextlib import closing

import pytest
from support.graph_designs import END, START, design, path, texts
from support.provider_server import ProviderServer
from support.replays import difference, saved

import loopscope

STATE = [{"name": "score", "type": "int"}, {"name": "why"}]
FIELDS = [{"key": "score", "description": "From 1 to 5"}, {"key": "why"}]


def asking_everywhere(**model):
    """A model router, a model call with fields, one with tools, and an agent."""
    nodes = [
        {
            "name": "grade",
            "type": "model",
            "system": "Be fair.",
            "output": "fields",
            "fields": FIELDS,
            **model,
        },
        {"name": "ask", "type": "model", "prompt": "It got {score}.", **model},
        {"name": "tools", "type": "tools", "tools": ["multiply"]},
        {"name": "helper", "type": "agent", "loop": {"engine": "explicit", **model}},
    ]
    router = {"from": START, "routes": [{"to": "grade", "description": "For essays"}, {"to": END}], **model}
    return design(nodes, [router, *path("grade", "ask", "tools", "helper", END)], STATE)


@pytest.mark.parametrize("provider", ["openai", "anthropic"])
def test_a_real_client_routes_fills_fields_and_calls_tools_and_is_replayed(
    provider, project, monkeypatch, tmp_path
):
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    with closing(ProviderServer()) as server, monkeypatch.context() as keys:
        keys.setenv(f"{provider.upper()}_API_KEY", "sk-test-0123456789")
        server.structured = json.dumps({"route": "grade", "score": 4, "why": "Clear"})
        spec = asking_everywhere(model=f"{provider}:m", base_url=server.url(provider))
        graph = loopscope.build(spec)
        with loopscope.Debugger(graph) as debugger:
            debugger.start({"messages": ["An essay"]})
            assert server.requests == []
            stop = debugger.run()
            assert stop.reason == "finished", stop.error
            recording = saved(debugger, tmp_path / "run.json")
    assert (stop.values["score"], stop.values["why"], texts(stop.values)[-1]) == (4, "Clear", "It is 42.")
    sent = list(map(json.dumps, server.requests))
    assert [words in one for words, one in zip(["For essays", "From 1 to 5", "It got 4."], sent)] == [
        True
    ] * 3
    assert difference(recording, graph) is None


def test_a_missing_key_fails_the_step_and_not_the_build(project):
    with loopscope.Debugger(
        loopscope.build(asking_everywhere(model="openai:m", base_url="http://127.0.0.1:1"))
    ) as debugger:
        debugger.start({"messages": ["An essay"]})
        assert "Set OPENAI_API_KEY" in str(debugger.run().error)


@pytest.mark.parametrize(
    "grade",
    [
        {"tool_calls": [{"name": "Answer", "args": {"score": 4, "why": "Clear"}}]},
        '{"score": 4, "why": "Clear"}',
    ],
)
def test_a_person_can_be_each_model(grade):
    call = {"tool_calls": [{"name": "multiply", "args": {"a": 6, "b": 7}}]}
    with loopscope.Debugger(loopscope.build(asking_everywhere(), "human")) as debugger:
        stop, offered = debugger.start({"messages": ["An essay"]}), []
        for answer in ["grade", grade, call, "Done"]:
            offered.append(debugger.run().interrupts[0].value["tools"][0]["function"]["name"])
            stop = debugger.answer(answer)
        values = (stop if stop.reason == "finished" else debugger.run()).values
    assert offered == ["Route", "Answer", "multiply", "multiply"]
    assert (values["score"], texts(values)[-2:]) == (4, ["42", "Done"])
