from collections import Counter

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from langchain_core.messages import AIMessage, HumanMessage, ToolMessage
from langchain_core.outputs import ChatGeneration, ChatResult
from support.running import edges_of

import loopscope
from loopscope.analysis.chat import check_messages
from loopscope.runtime.parts.hooks import recent_messages
from loopscope.runtime.parts.models import LocalModel

CALLS = [
    ("multiply", {"a": 2, "b": 3}),
    ("weather", {"city": "Oslo"}),
    ("lookup", {"term": "reducer"}),
    ("no_such_tool", {}),
    ("multiply", {"a": "many"}),
    ("divide", {"a": 1, "b": 0}),
    ("send_email", {"to": "all@example.com", "body": "denied"}),
    ("multiply", '{"a": 2, "b'),
]
call = st.tuples(st.sampled_from(CALLS), st.sampled_from(["a", "b", "c", "d", None]))
rounds = st.lists(st.lists(call, min_size=1, max_size=4), max_size=4)
options = st.fixed_dictionaries(
    {
        "version": st.sampled_from(["v1", "v2"]),
        "post_model_hook": st.sampled_from([None, "policy"]),
        "pre_model_hook": st.sampled_from([None, "trim"]),
        "state_type": st.sampled_from(["typeddict", "pydantic"]),
        "own_nodes": st.sampled_from([[], ["weather", "divide"]]),
        "return_direct": st.sampled_from([[], ["lookup"]]),
        "max_tool_rounds": st.sampled_from([None, 0, 1, 3]),
        "recursion_limit": st.sampled_from([None, 5, 6, 9, 12]),
    }
)


class Unruly(LocalModel):
    model_name: str = "unruly"
    rounds: list

    def _generate(self, messages, stop=None, run_manager=None, **kwargs):
        done = sum(message.type == "ai" for message in messages)
        planned = self.rounds[done] if done < len(self.rounds) else []
        calls = [{"name": name, "args": args, "id": id} for (name, args), id in planned]
        reply = AIMessage(
            "",
            tool_calls=[one for one in calls if isinstance(one["args"], dict)],
            invalid_tool_calls=[{**one, "error": None} for one in calls if isinstance(one["args"], str)],
        )
        return ChatResult(generations=[ChatGeneration(message=reply)])


@pytest.mark.slow
@settings(max_examples=150, derandomize=True, deadline=None, database=None)
@given(rounds, options)
def test_every_call_gets_exactly_one_result(rounds, options):
    spec = loopscope.LoopSpec(engine="explicit", deny=[{"tool": "send_*"}], keep_messages=100, **options)
    messages = loopscope.build(spec, model=Unruly(rounds=rounds)).invoke({"messages": ["go"]})["messages"]
    replies = [index for index, message in enumerate(messages) if message.type == "ai"]
    for start, end in zip(replies, [*replies[1:], len(messages)]):
        asked = [one["id"] for one in messages[start].tool_calls + messages[start].invalid_tool_calls]
        assert Counter(result.tool_call_id for result in messages[start + 1 : end]) == Counter(set(asked))
        assert len(asked) == len(set(asked))


def test_the_minimal_loop_is_two_nodes_a_conditional_edge_and_the_edge_back():
    assert edges_of(loopscope.build(loopscope.LoopSpec(engine="explicit"))) == {
        ("__start__", "model", False),
        ("model", "tools", True),
        ("model", "__end__", True),
        ("tools", "model", False),
    }


def test_tool_rounds_start_again_with_each_turn():
    spec = loopscope.LoopSpec(engine="explicit", max_tool_rounds=1)
    with loopscope.Debugger(loopscope.build(spec)) as debugger:
        debugger.start({"messages": ["What is 2 x 3?"]})
        debugger.run()
        debugger.send({"messages": ["What is 4 x 5?"]})
        assert "20" in debugger.run().values["messages"][-1].text


@settings(max_examples=200, derandomize=True, deadline=None, database=None)
@given(st.lists(st.integers(-1, 4), min_size=1, max_size=12), st.integers(1, 14))
def test_trimming_never_separates_a_call_from_its_result(shape, keep):
    messages = [HumanMessage("first")]
    for position, calls in enumerate(shape):
        ids = [f"{position}-{number}" for number in range(calls)]
        reply = AIMessage("", tool_calls=[{"name": "t", "args": {}, "id": id} for id in ids])
        messages += (
            [HumanMessage("more")] if calls < 0 else [reply, *(ToolMessage("", tool_call_id=i) for i in ids)]
        )
    kept = recent_messages(messages, keep)
    assert check_messages(kept, complete=True) == []
    assert kept[-1] is messages[-1]
    assert any(message.type == "human" for message in kept)
    assert len(kept) <= max(keep, max(shape[-1], 0) + 2)
