"""A replay searches only some steps for findings, and still finds a new fault at its step."""

import json
import operator
from typing import Annotated, TypedDict

import pytest
from langchain_core.messages import AIMessage
from langgraph.graph import END, START, MessagesState, StateGraph
from langgraph.types import Command, interrupt
from support.fake_model import FakeModel, ask
from support.replays import difference, recorded

from loopscope.recordings import reader

ROUNDS, ODD_ROUND = 8, 5


class State(MessagesState):
    round: int
    scratch: dict
    log: Annotated[list, operator.add]


def again(state):
    return "work" if state["round"] < ROUNDS else END


def loop(odd=lambda state, update: update, ran=None):
    """`odd` has a say in one round, after several that went as usual."""

    def work(state):
        number = state["round"] + 1
        ran is None or ran.append(number)
        return odd(state, {"round": number}) if number == ODD_ROUND else {"round": number}

    builder = StateGraph(State).add_node(work).add_edge(START, "work")
    return builder.add_conditional_edges("work", again).compile()


def start():
    return {**ask(), "round": 0, "scratch": {}, "log": []}


def loses_a_change(state, update):
    state["scratch"] = {"lost": True}
    return update


def swallows_a_question(state, update):
    try:
        interrupt("Go on?")
    except Exception:
        return update


@pytest.mark.parametrize(
    ("odd", "code"),
    [
        (lambda state, update: {**update, "misspelt": 1}, "dropped_key"),
        (lambda state, update: Command(update=update, goto="nowhere"), "unknown_node"),
        (loses_a_change, "changed_in_place"),
        (swallows_a_question, "interrupt_swallowed"),
    ],
)
def test_a_fault_in_a_late_round_is_found_there_though_every_state_is_the_same(tmp_path, odd, code):
    path, ran = recorded(loop(), tmp_path / "run.json", start()), []
    first = difference(path, loop(odd, ran))
    assert (first.step, first.node, first.kind, first.what) == (ODD_ROUND, "work", "finding", code)
    assert ran[-1] == ODD_ROUND


def test_a_late_change_in_place_to_a_value_that_is_too_large_to_watch(tmp_path):
    def writes(state, update):
        return {**update, "scratch": {**state["scratch"], "new": 1}}

    def changes(state, update):
        state["scratch"]["new"] = 1
        return update

    large = {**start(), "scratch": {"rows": [{} for _ in range(21_000)]}}
    first = difference(recorded(loop(writes), tmp_path / "run.json", large), loop(changes))
    assert (first.step, first.what) == (ODD_ROUND, "changed_in_place")


def test_a_repeat_by_a_reducer_that_the_first_round_cannot_show(tmp_path):
    class Sums(TypedDict):
        round: int
        total: Annotated[int, operator.add]

    def doubles(state):
        return {"round": state["round"] + 1, "total": 2 ** state["round"]}

    def hands_back(state):
        return {"round": state["round"] + 1, "total": state["total"] + 1}

    def graph(work):
        builder = StateGraph(Sums).add_node("work", work).add_edge(START, "work")
        return builder.add_conditional_edges("work", again).compile()

    path = recorded(graph(doubles), tmp_path / "run.json", {"round": 0, "total": 0})
    first = difference(path, graph(hands_back))
    assert (first.step, first.what) == (2, "repeated_by_reducer")


def test_a_stricter_schema_that_is_in_no_request_and_that_only_a_late_reply_fails(tmp_path):
    def graph(required):
        schema = {"title": "Person", "type": "object", "properties": {"age": {}}, "required": required}
        model = FakeModel(respond=lambda sent: "{}" if sent[0].text == str(ODD_ROUND) else '{"age": 1}')

        def work(state):
            model.invoke(str(state["round"] + 1), ls_structured_output_format={"schema": schema})
            return {"round": state["round"] + 1}

        builder = StateGraph(State).add_node(work).add_edge(START, "work")
        return builder.add_conditional_edges("work", again).compile()

    first = difference(recorded(graph([]), tmp_path / "run.json", start()), graph(["age"]))
    assert (first.step, first.what) == (ODD_ROUND, "invalid_structured_output")


def test_a_fault_that_was_taken_out_of_the_file_is_new(tmp_path):
    path = recorded(exchange(lambda n: "same"), tmp_path / "run.json", start())
    file = json.loads(path.read_text())
    for step in file["steps"]:
        step.pop("findings", None)
    path.write_text(json.dumps(file))
    first = difference(path, exchange(lambda n: "same"))
    assert (first.step, first.what) == (6, "cycle_without_progress")


def test_a_fault_that_the_recording_has_is_not_new_and_hides_no_other(tmp_path):
    def dropping(state, update):
        return {**update, "misspelt": 1}

    path = recorded(loop(dropping), tmp_path / "run.json", start())
    assert [step.step for step in reader.load(path).steps if step.findings] == [ODD_ROUND]
    assert difference(path, loop(dropping)) is None
    first = difference(path, loop(lambda state, update: loses_a_change(state, dropping(state, update))))
    assert (first.step, first.what) == (ODD_ROUND, "changed_in_place")


def exchange(stamp):
    """Two speakers say the same in each round. Only what `stamp` gives may differ between rounds."""
    turns = iter(range(1, 2 * ROUNDS))

    def speak(state):
        return {"messages": AIMessage("After you."), "log": [stamp(len(state["log"]))]}

    builder = StateGraph(State).add_sequence(
        [("one", speak), ("other", lambda state: {"messages": AIMessage("No.")})]
    )
    builder.add_conditional_edges("other", lambda state: "one" if next(turns) < ROUNDS else END)
    return builder.add_edge(START, "one").compile()
