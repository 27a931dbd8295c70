"""A run whose questions go wrong is what people record, and it too replays as the same."""

import itertools
import json
import threading

import pytest
from langchain_core.messages import ToolMessage
from langgraph.types import interrupt
from support.chat_faults import loop, mistaken, reviewed, size_and_colour
from support.fake_model import ask, scripted
from support.replays import difference, recorded

from loopscope import replay


@pytest.mark.parametrize("order", [("size", "colour"), ("colour", "size")])
def test_two_tools_that_ask_in_one_task_replay_as_the_same(order, tmp_path):
    graph = loop(*size_and_colour(order))
    path = recorded(graph, tmp_path / "run.json", ask(), answers=["first", "second"])
    assert [difference(path, graph) for _ in range(5)] == [None] * 5


def test_the_id_in_the_text_of_a_caught_interrupt_is_no_difference(tmp_path):
    path = recorded(mistaken("a node wraps"), tmp_path / "run.json", ask())
    assert difference(path, mistaken("a node wraps")) is None


def test_a_question_that_sorted_keys_have_changed_is_put_down_to_the_edit(tmp_path):
    path = recorded(reviewed(), tmp_path / "run.json", ask())
    path.write_text(
        json.dumps(json.loads(path.read_text(), object_hook=lambda one: dict(reversed(one.items()))))
    )
    with pytest.raises(AssertionError, match="was edited"):
        replay(path, reviewed())


def test_a_tool_beside_a_question_ends_as_it_last_did_though_an_attempt_is_skipped(tmp_path):
    def asking(skips):
        counts, counted = itertools.count(), threading.Semaphore(0)

        def count() -> str:
            """Count."""
            return str(next(counts))

        def colour() -> str:
            """Ask the colour."""
            return interrupt("Colour?")

        def in_turn(request, run):
            if request.tool_call["name"] == "colour":
                counted.acquire(timeout=10)
                return run(request)
            try:
                return ToolMessage("skipped", tool_call_id="x") if skips and skips.pop() else run(request)
            finally:
                counted.release()

        return loop(
            scripted([("count", {}), ("colour", {})], "Done"), [count, colour], wrap_tool_call=in_turn
        )

    path = recorded(asking([]), tmp_path / "run.json", ask(), answers=["red"])
    assert difference(path, asking([True])) is None
