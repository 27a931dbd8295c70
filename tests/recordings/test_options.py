"""Which of a model's options a recording keeps."""

from loopscope.analysis.traces.calls import provider_options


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
