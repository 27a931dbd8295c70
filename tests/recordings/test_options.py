"""Which of a model's options a recording keeps."""

import json

import pytest
from langgraph.graph import START, MessagesState, StateGraph
from support.fake_model import scripted
from support.replays import difference, recorded

from loopscope.analysis.traces.calls import provider_options


def asking(**options):
    def work(state):
        scripted("Hello").invoke("Hi", **options)

    return StateGraph(MessagesState).add_node(work).add_edge(START, "work").compile()


@pytest.mark.parametrize(
    ("before", "after", "where"),
    [
        ({"num_predict": 10}, {"num_predict": 500}, "num_predict"),
        ({}, {"num_predict": 500}, "num_predict"),
        ({"extra_body": {"a": 1}}, {"extra_body": {"a": 2}}, "extra_body.a"),
    ],
)
def test_a_changed_option_differs_unless_the_recording_kept_none(before, after, where, tmp_path):
    path = recorded(asking(**before), tmp_path / "run.json", {"messages": []})
    assert difference(path, asking(**before, timeout=5)) is None
    found = difference(path, asking(**after))
    assert (found.kind, found.what.split()[0]) == ("model_input", f"provider_options.{where}")
    data = json.loads(path.read_text())
    del data["steps"][1]["calls"][0]["provider_options"]
    path.write_text(json.dumps(data))
    assert difference(path, asking(**after)) is None


def test_only_what_shapes_a_reply_is_kept():
    schema = {"type": "object", "properties": {"url": {"type": "string"}, "token": {"type": "string"}}}
    sending = {
        "api_key": "made-up-0123456789",
        "extra_headers": {"X-Team": "a"},
        "request_timeout": 5,
        "base_url": "provider.invalid",
        "fallback": "https://provider.invalid/v1",
    }
    given = {
        **sending,
        "num_predict": 0,
        "model_kwargs": sending,
        "extra_body": {"min_p": 0.1, "guided_json": schema, "routes": [{"model": "b", **sending}], **sending},
    }
    assert provider_options(given) == {
        "num_predict": 0,
        "extra_body": {"min_p": 0.1, "guided_json": schema, "routes": [{"model": "b"}]},
    }
