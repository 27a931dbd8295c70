"""Conditions on the final state, and trying a change with the real model."""

import json

import pytest
from support.running import cli

from loopscope.recordings import reader

AGENT = """
    import pathlib
    from langchain_core.language_models import FakeListChatModel
    from langchain_core.messages import AIMessage
    from langchain_core.outputs import ChatGeneration, ChatResult
    from langgraph.graph import START, MessagesState, StateGraph

    class Model(FakeListChatModel):
        model_name: str = "gpt-4o"

        def _generate(self, messages, *given, **named):
            with open("calls", "a") as calls:
                calls.write(".")
            is_odd = pathlib.Path("calls").stat().st_size % 2
            said = {"Be kind.": "Refunded.", "Be strict.": "Declined."}.get(messages[0].text)
            usage = {"input_tokens": 1000, "output_tokens": 100, "total_tokens": 1100}
            reply = AIMessage(said or ("Declined." if is_odd else "Refunded."), usage_metadata=usage)
            return ChatResult(generations=[ChatGeneration(message=reply)])

    def answer(state):
        return {"messages": [Model(responses=[]).invoke([("system", "Be kind."), *state["messages"]])]}

    graph = StateGraph(MessagesState).add_node(answer).add_edge(START, "answer").compile()
"""
DECLINES = '"Declined" in messages[-1].text'


@pytest.fixture
def shop(project):
    folder = project({"shop.py": AGENT})
    said = cli("run", "shop.py:graph", "--input", "Refund?", "--record", "all/a.json", "--expect", DECLINES)
    assert (said.status, f"{DECLINES} does not hold for this run" in said.err) == (0, True)
    return folder


def prompt(shop, text):
    source = (shop / "shop.py").read_text().rpartition('("system", ')
    (shop / "shop.py").write_text(f'{source[0]}("system", "{text}"){source[2].partition(")")[2]}')


def verdicts(*words):
    result = cli("replay", "all", "--json", *words)
    return result.status, [json.loads(line) for line in result.out.splitlines()], result.err


@pytest.mark.slow
def test_an_update_is_accepted_only_if_it_meets_the_expectations(shop):
    before = (shop / "all/a.json").read_bytes()
    status, [found], _ = verdicts()
    assert (status, found["kind"], found["what"], found["got"]) == (1, "expectation", DECLINES, False)
    prompt(shop, "Be kind!")
    status, [found], _ = verdicts("--update")
    assert (status, found["kind"], found["updated"]) == (1, "expectation", False)
    assert (shop / "all/a.json").read_bytes() == before
    prompt(shop, "Be strict.")
    assert [verdicts(*words)[0] for words in ([], ["--update"], [])] == [1, 0, 0]
    assert verdicts("--expect", "missing > 1")[1][0]["got"].startswith("'missing' is not defined")
    assert verdicts("--expect", "len(messages) == 2")[0] == 0
    assert reader.load(shop / "all/a.json").expect == [DECLINES, "len(messages) == 2"]


@pytest.mark.slow
def test_a_live_try_gives_the_pass_rate_and_the_cost_and_changes_no_file(shop):
    before = (shop / "all/a.json").read_bytes()
    prompt(shop, "Toss a coin.")
    status, [found], said = verdicts("--live", "--repeat", "4")
    assert (status, found["passed"], found["tries"], found["cost"]) == (1, 2, 4, pytest.approx(4 * 0.0035))
    assert said.startswith("loopscope: This calls the real model")
    prompt(shop, "Be strict.")
    (shop / "all/b.json").write_bytes(before)
    result = cli("replay", "all", "--live")
    assert (result.status, result.out.splitlines()[-1]) == (
        0,
        "In all: 2 of 2 passed, 2 model calls, 0.0070 USD",
    )
    assert (shop / "all/a.json").read_bytes() == before


def test_no_model_is_called_for_a_recording_without_expectations(shop):
    cli("record", "last", "-o", "all/a.json")
    prompt(shop, "Be strict.")
    status, found, said = verdicts("--live")
    assert (status, found, "has no expectation" in said, (shop / "calls").read_text()) == (2, [], True, ".")


@pytest.mark.parametrize(
    ("words", "said"),
    [
        (["replay", ".", "--repeat", "2"], "goes with --live"),
        (["replay", ".", "--live", "--update"], "not allowed with"),
        (["replay", ".", "--expect", "a ="], "not a Python expression"),
        (["run", "x.py:graph", "--expect", "a"], "Add --record"),
    ],
)
def test_bad_usage_is_refused_before_anything_runs(words, said):
    result = cli(*words)
    assert (result.status, said in result.err) == (2, True)
