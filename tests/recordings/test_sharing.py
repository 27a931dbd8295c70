"""A file holds each value once, and gives every one back."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from langgraph.graph import END, START, StateGraph
from support.outside_graphs import State
from support.replays import difference, recorded
from support.running import cli

from loopscope.recordings import reader
from loopscope.recordings.sharing import Unsharer, changed, changes, shared

TEXTS = st.sampled_from(["", "a", "a" * 300, "a" * 300 + "b", "c" * 150])
KEYS = st.sampled_from(["a", "b", "set", "steps", "calls"])
VALUES = st.recursive(
    TEXTS | st.sampled_from([None, 1, 1.0, True]),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYS, inner, max_size=3),
)
STATES = st.dictionaries(KEYS, VALUES)


@settings(derandomize=True, max_examples=300, deadline=None)
@given(STATES, STATES)
def test_changes_and_shared_values_give_back_the_same(before, after):
    again = changed(before, changes(before, after), lambda items: None)
    assert {key: json.dumps(again[key]) for key in again} == {key: json.dumps(after[key]) for key in after}
    body = {"steps": [{"set": before, "calls": [{"input": after}]}], "messages": {"1": after}, "tools": {}}
    small = shared(body)
    values = {int(number): one for number, one in small.pop("values").items()}
    assert json.dumps(Unsharer(values, lambda items: None).unshared(small)) == json.dumps(body)


def test_files_in_the_state_take_their_own_size(path):
    def write(state):
        text = f"File {len(state['files'])}. " * 1000
        return {"files": {f"/{len(state['files'])}.md": {"content": text}}, "x": text}

    builder = StateGraph(State).add_node(write).add_edge(START, "write")
    graph = builder.add_conditional_edges(
        "write", lambda s: END if len(s["files"]) == 20 else "write"
    ).compile()
    recorded(graph, path, {"files": {}})
    held = len(json.dumps(reader.load(path).steps[-1].state["files"]))
    assert (path.stat().st_size < 1.1 * held, difference(path, graph)) == (True, None)


@pytest.mark.slow
def test_values_that_refer_to_each_other_without_end_are_refused(path):
    recorded(
        StateGraph(State).add_node("a", lambda _: {"x": 1}).add_edge(START, "a").compile(), path, {"x": 0}
    )
    file, to = json.loads(path.read_text()), lambda number: {"$loopscope": "value", "number": number}
    file["steps"][1]["set"]["x"] = to(40)
    for values, said in (
        ({"40": [to(40)]}, "refers to value 40"),
        ({"0": 1, **{str(n + 1): [to(n)] * 9 for n in range(40)}}, "more than the limit"),
    ):
        path.write_text(json.dumps({**file, "values": values}))
        assert said in cli("replay", path).err
