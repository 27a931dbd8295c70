"""An update keeps all that still holds, or else refuses."""

import uuid

import pytest
from langchain_core.messages import AIMessage
from langchain_core.tools import tool
from langgraph.graph import END, START, StateGraph
from langgraph.types import interrupt
from support.fake_model import FakeModel, ask, scripted
from support.outside_graphs import EFFECTS, count_words
from support.replays import State, chain, difference, recorded, update

from loopscope.model.errors import LoopscopeError

MODEL = scripted("Hello")


@pytest.fixture
def path(tmp_path):
    return tmp_path / "run.json"


def nothing(state):
    return {}


def reply(state):
    return {"out": [MODEL.invoke("Hi").text]}


def looping(work, first):
    """It runs `work` until that gives "done". With `first`, another node comes before."""
    builder = StateGraph(State).add_node("work", lambda state: {"out": [work()]})
    builder.add_conditional_edges("work", lambda state: END if state["out"][-1] == "done" else "work")
    if first:
        builder.add_node("first", nothing).add_edge("first", "work")
    return builder.add_edge(START, "first" if first else "work").compile()


def test_a_question_in_other_words_keeps_its_answer_and_what_followed(path):
    def graph(question):
        return chain(review=lambda state: {"x": interrupt(question)}, reply=reply)

    recorded(graph("Approve?"), path, ask(), answers=["yes"])
    said, new = update(path, graph("Approve it?"))
    assert said == ["The question of review changed. It gets the recorded answer."]
    assert (new.steps[-1].state["x"], new.steps[-1].state["out"]) == ("yes", ["Hello"])


def test_a_new_question_is_refused_and_the_file_is_kept(path):
    before = recorded(chain(review=nothing, reply=reply), path, ask()).read_text()
    with pytest.raises(LoopscopeError, match="no answer to a question of review"):
        update(path, chain(review=lambda state: {"x": interrupt("Sure?")}, reply=reply))
    assert path.read_text() == before


def test_a_failed_call_is_not_stored_though_its_node_was_served_before(path):
    def respond(messages):
        if messages[-1].text == "new":
            raise RuntimeError("401")
        return "fine"

    def graph(prompt):
        model = FakeModel(respond=respond)
        return chain(work=lambda state: {"x": [model.invoke(one).text for one in ("first", prompt)]})

    recorded(graph("old"), path, ask())
    with pytest.raises(LoopscopeError, match="failed: 401"):
        update(path, graph("new"))


@pytest.mark.parametrize("asks", ["a tool", "a person", "a tool that asks a person"])
def test_on_a_new_route_each_result_and_answer_is_used_once_in_order(path, asks):
    given = ["waiting", "soon", "done"]
    results = iter(given)

    @tool
    def status() -> str:
        """How far the job is."""
        return next(results) if asks == "a tool" else interrupt("How far?")

    def work():
        return interrupt("How far?") if asks == "a person" else status.invoke({})

    recorded(looping(work, first=False), path, ask(), answers=[] if asks == "a tool" else given)
    said, new = update(path, looping(work, first=True))
    assert (said, new.steps[-1].state["out"]) == ([], given)
    assert difference(path, looping(work, first=True)) is None


def test_a_renamed_node_calls_no_model(path):
    recorded(chain(old=reply), path, ask())
    said, new = update(path, chain(new=reply))
    assert (said, new.steps[-1].ran) == ([], ["new"])


def test_the_calls_inside_tools_are_kept_once(path):
    @tool
    def consult(number: int) -> str:
        """Ask the model."""
        return MODEL.invoke("Hi").text

    def graph(version):
        return chain(work=lambda state: {"x": [version, *(consult.invoke({"number": n}) for n in (1, 2))]})

    recorded(graph(0), path, ask())
    assert [len(update(path, graph(version))[1].steps[-1].calls) for version in (1, 2)] == [4, 4]


def test_a_call_is_served_that_quotes_the_new_id_of_an_earlier_one(path):
    def graph(prompt):
        def work(state):
            first = FakeModel(respond=asks_to_count).invoke(prompt).tool_calls[0]
            count_words.invoke(first)
            return {"x": next(iter(count_words.invoke({"text": f"/results/{first['id']}"})))}

        return chain(work=work)

    def asks_to_count(messages):
        call = {"name": "count_words", "args": {"text": "a"}, "id": f"call_0{uuid.uuid4().hex[:23]}"}
        return AIMessage("", tool_calls=[call])

    recorded(graph("Count."), path, {"messages": []})
    EFFECTS.clear()
    new = update(path, graph("Please count."))[1].steps[-1]
    assert (new.state["x"], EFFECTS) == (f"/results/{new.calls[1].id}", [])
