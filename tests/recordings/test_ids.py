"""An id that the code made is followed through a replay. One that the user gave must come again."""

import uuid
from datetime import datetime
from typing import Annotated

import pytest
from langchain_core.messages import HumanMessage, RemoveMessage, ToolMessage
from langchain_core.tools import InjectedToolCallId, tool
from langgraph.prebuilt import InjectedState, ToolNode
from langgraph.types import Command, interrupt
from support.fake_model import ask, scripted
from support.replays import chain, difference, finish, recorded, saved

from loopscope import Debugger

USER, TEAM = str(uuid.uuid4()), str(uuid.uuid4())
MODEL = scripted("Hello")


@pytest.fixture
def path(tmp_path):
    return tmp_path / "run.json"


@pytest.mark.parametrize("other", [lambda config: str(uuid.uuid4()), lambda config: config["team"]])
@pytest.mark.parametrize("given", [lambda state, config: state["x"], lambda state, config: config["user"]])
def test_an_id_from_the_input_or_the_config_counts(path, given, other):
    before = chain(work=lambda state, config: {"out": [given(state, config["configurable"])]})
    after = chain(work=lambda state, config: {"out": [other(config["configurable"])]})
    recorded(before, path, {"x": str(uuid.uuid4())}, config={"configurable": {"user": USER, "team": TEAM}})
    assert difference(path, before) is None
    assert difference(path, after).kind == "state"


@pytest.mark.parametrize("key", [lambda: str(uuid.uuid4()), lambda: datetime.now().isoformat()])
def test_a_key_that_is_an_id_or_a_time_does_not_count_and_its_value_does(path, key):
    def graph(last):
        return chain(work=lambda state: {"x": {key(): "first", f"{key()} too": last}})

    recorded(graph("second"), path, ask())
    assert difference(path, graph("second")) is None
    assert difference(path, graph("other")).got == "other"


def test_an_answer_that_repeats_a_generated_id_repeats_the_new_one(path):
    graph = chain(
        make=lambda state: {"x": str(uuid.uuid4())},
        pick=lambda state: {"out": [interrupt(state["x"]) == state["x"]]},
    )
    with Debugger(graph) as debugger:
        (question,) = finish(debugger, ask()).interrupts
        assert debugger.answer({question.id: question.value}).values["out"] == [True]
        saved(debugger, path)
    assert difference(path, graph) is None


NEXT_TURNS = {
    "repeats an id": lambda state: {"x": state["out"][0]},
    "sends the history again": lambda state: {"messages": [*state["messages"], HumanMessage("More")]},
    "says the same again": lambda state: {"messages": [HumanMessage(state["messages"][0].text)]},
    "replaces a message": lambda state: {"messages": [HumanMessage("Or", id=state["messages"][0].id)]},
    "removes a message": lambda state: {
        "messages": [RemoveMessage(id=state["messages"][0].id), HumanMessage("More")]
    },
}


@pytest.mark.parametrize("turn", NEXT_TURNS)
def test_a_later_turn_may_use_the_ids_of_the_state(path, turn):
    def work(state):
        known = state.get("x") in state["out"]
        return {"out": [str(uuid.uuid4()), known], "messages": [MODEL.invoke(state["messages"])]}

    with Debugger(graph := chain(work=work)) as debugger:
        debugger.send(NEXT_TURNS[turn](finish(debugger, ask()).values))
        assert debugger.run().reason == "finished"
        saved(debugger, path)
    assert difference(path, graph) is None


def test_a_served_tool_may_remove_a_message(path):
    @tool
    def forget(state: Annotated[dict, InjectedState], id: Annotated[str, InjectedToolCallId]) -> Command:
        """Forget the question."""
        removal = RemoveMessage(id=state["messages"][0].id)
        return Command(update={"messages": [removal, ToolMessage("Done", tool_call_id=id)]})

    model = scripted([("forget", {})])
    graph = chain(
        model=lambda state: {"messages": [model.invoke(state["messages"])]}, tools=ToolNode([forget])
    )
    assert difference(recorded(graph, path, ask()), graph) is None


def test_a_replay_has_the_thread_id_that_the_user_chose(path):
    graph = chain(work=lambda state, config: {"x": config["configurable"]["thread_id"]})
    recorded(graph, path, ask(), config={"configurable": {"thread_id": "customer-7"}})
    assert difference(path, graph) is None
