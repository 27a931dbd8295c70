"""The call tree is the same whether a graph is stepped or attached."""

import os
import sys
from pathlib import Path

import pytest
from support.fake_model import ask
from support.programs import recorded
from support.span_graphs import GRAPHS
from support.spans import Shown, listed
from support.stored import everything_in

from loopscope import Debugger


@pytest.fixture(scope="module", params=["stepped", "invoke", "ainvoke"])
def shown(request, tmp_path_factory):
    db = tmp_path_factory.mktemp("spans") / "runs.sqlite"
    if request.param == "stepped":
        for name, make in GRAPHS.items():
            with Debugger(make(), db) as debugger:
                debugger.start(ask(name))
                assert debugger.run().reason == "finished"
    else:
        environment = {**os.environ, "PYTHONPATH": str(Path(__file__).parents[1])}
        done = recorded(db, sys.executable, "-m", "support.span_graphs", request.param, env=environment)
        assert done.returncode == 0, done.stderr
    ids = {row["first_input"]: row["thread_id"] for row in listed(db)}
    return lambda name: Shown(db, ids[name])


@pytest.mark.matrix
def test_each_call_is_under_what_called_it_and_parents_come_first(shown):
    run = shown("delegating")
    inner = "node tools > tool consult > graph expert"
    assert run.paths("tool") == ["node tools > tool consult", f"{inner} > node tools > tool multiply"] * 2
    assert run.paths("model").count(f"{inner} > node agent > model fake") == 4
    order = [span["id"] for span in run.spans]
    assert all(order.index(span["parent"]) < order.index(span["id"]) for span in run.spans[1:])
    assert {span["status"] for span in run.spans} == {"ok"}
    assert [span["step"] for span in shown("agent").of("node")] == [1, 2, 3]


@pytest.mark.matrix
def test_a_failure_that_was_retried_or_caught_is_still_there_and_makes_no_fault(shown):
    run = shown("retried_and_caught")
    assert [(span["name"], span["status"], span["error"]) for span in run.spans[1:]] == [
        ("work", "error", "ConnectionError: first try"),
        ("work", "ok", None),
        ("broken", "error", "KeyError: 'no such row'"),
    ]
    assert (run.summary["status"], run.summary["faulty"]) == ("ok", False)


def test_a_router_shows_what_it_received_without_what_is_untracked(shown):
    run = shown("routed")
    narrow = run.detail("router", "narrow")
    assert (narrow["input"], narrow["output"]) == ({"score": 3}, "last")
    assert run.detail("router", "wide")["input"]["handle"] == "<not stored: untracked>"
    assert b"never-stored" not in everything_in(Path(run.db).parent)


def test_what_is_untracked_is_not_stored_as_a_message_or_as_a_tools_argument(shown):
    run = shown("private")
    assert run.detail("tool")["input"] == {"who": "<not stored: untracked>"}
    assert b"never-stored" not in everything_in(Path(run.db).parent)


def test_a_node_that_the_graphs_cache_answers_has_a_span(shown):
    run = shown("cached")
    assert [(span["step"], span["served"]) for span in run.of("node", "work")] == [(1, False), (3, True)]
    assert run.detail("node", "work", 1)["output"] == {"score": 7}


def test_middleware_shows_another_model_of_the_same_name_and_settings_beside_a_secret(shown):
    [passed_on] = shown("swapping").detail("middleware")["output"]["passed_on"]
    assert passed_on == {
        "model": {"name": "Model", "temperature": 1.5},
        "model_settings": {"extra_headers": {"Authorization": "***", "x-tenant": "acme"}},
    }


def test_middleware_shows_what_it_changed_in_the_request_and_the_reply(shown):
    run = shown("with_middleware")
    polite, shouting = run.detail("middleware", "polite"), run.detail("middleware", "shouting")
    assert polite["input"]["system_prompt"] is None
    assert (polite["output"]["changed"], polite["output"]["passed_on"]) == (
        ["system_prompt"],
        [{"system_prompt": "Be polite."}],
    )
    said = [shouting["output"][side]["result"][0]["content"] for side in ("received", "returned")]
    assert (shouting["output"]["changed"], said) == (["reply"], ["hello you", "HELLO YOU"])
    assert (
        run.paths("model")[0]
        == "node model > middleware polite > middleware ModelRetryMiddleware > model fake"
    )
    assert [span["status"] for span in run.of("model")] == ["error", "ok", "ok"]
    assert run.of("middleware", "ModelRetryMiddleware")[0]["note"] == "tried 2 times"


def test_a_tool_shows_what_its_function_received_beside_what_was_asked(shown):
    tool = shown("with_middleware").detail("tool")
    assert tool["arguments"] == {"times": "2", "config": "night"}
    assert tool["input"].pop("state")["messages"][0]["content"] == "with_middleware"
    assert tool["input"] == {"times": 2, "name": "you"}  # LangChain keeps `config` for itself


def test_retrievers_embeddings_and_the_store_have_spans(shown):
    run = shown("retrieving")
    assert [" > ".join(run.path(span)[1:]) for span in run.spans[2:]] == [
        "retriever VectorStoreRetriever",
        "retriever VectorStoreRetriever > embedding DeterministicFakeEmbedding",
        "store put",
        "store get",
    ]
    assert run.detail("retriever")["output"][0]["page_content"] == "Tea is 3 EUR."
    assert run.detail("embedding")["output"] == {"vectors": 1, "dimensions": 8}
    assert run.detail("store", "put")["input"]["key"] == "tea"
    assert run.detail("store", "get")["output"]["value"] == {"text": "Tea is 3 EUR."}


def test_tokens_and_cost_add_up_with_the_cache_and_what_is_unknown_stays_so(shown):
    run = shown("priced")
    paid, cached, unknown = run.of("model")
    assert paid["tokens"] == {
        "input": 1000,
        "output": 100,
        "cache_read": 400,
        "cache_write": 200,
        "reasoning": 30,
    }
    assert paid["cost"] == pytest.approx((400 * 3 + 400 * 0.3 + 200 * 3.75 + 100 * 15) / 1e6)
    assert (cached["served"], cached["cost"], set(cached["tokens"].values())) == (True, 0, {0})
    assert [span["cost"] for span in (*run.of("node"), unknown, *run.of("turn"))] == [
        paid["cost"],
        None,
        None,
        None,
    ]
    assert (run.summary["tokens"]["input"], run.summary["cost"]) == (2000, None)
    assert shown("agent").summary["tokens"] is None


def test_a_turn_says_that_its_graph_has_no_checkpointer(shown):
    turn = shown("agent").detail("turn")
    assert (turn["input"]["checkpointer"], turn["input"]["loaded"]) == (None, None)
    assert turn["output"]["state"]["messages"][-1]["content"] == "It is 42"
