"""Each place at which a text can begin, or be lost."""

import operator
from functools import partial
from typing import Annotated, TypedDict

import pytest
from langchain.agents import create_agent
from langchain.agents.middleware import wrap_model_call, wrap_tool_call
from langchain_core.documents import Document
from langchain_core.messages import SystemMessage
from langchain_core.retrievers import BaseRetriever
from langchain_core.tools import tool
from langgraph.config import get_store, get_stream_writer
from langgraph.func import entrypoint, task
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.store.base import GetOp, PutOp
from langgraph.store.memory import InMemoryStore
from langgraph.types import Send, interrupt
from pydantic import BaseModel
from support.fake_model import ask, scripted
from support.follow_graphs import Followed, chatting, line, links
from support.small_graphs import delegating

from loopscope import Debugger
from loopscope.queries.follow import Follower


@pytest.fixture
def run(tmp_path):
    return partial(Followed, tmp_path)


def last_two(old, new):
    return (old + new)[-2:]


class Notes(TypedDict, total=False):
    note: str
    recent: Annotated[list[str], last_two]
    log: Annotated[list[str], operator.add]


def writes(**update):
    return lambda state: update


def loss(story):
    [lost] = [one for one in story.events if one.event == "lost"]
    return lost.sentence


# The state


def test_a_node_replaces_a_key(run):
    story = run(line(Notes, a=writes(note="amber"), b=writes(note="teal")).compile(), {"log": []})("amber")
    assert links(story) == ["origin a update", "carried a state.note", "lost b state.note"]
    assert loss(story) == "The node b replaced `note` with a value that lacks it. It wrote: teal"


def test_a_reducer_is_told_by_its_effect_where_the_graph_is_not_at_hand(run):
    graph = line(Notes, a=writes(recent=["amber", "teal"]), b=writes(recent=["rust"])).compile()
    story = run(graph, {"log": []}, kind="checkpoints")("amber")
    assert loss(story) == "The node b wrote to `recent`, and its reducer did not keep it."


def test_a_reducer_drops_what_is_old_and_what_it_is_given():
    graph = line(Notes, a=writes(recent=["amber"]), b=writes(recent=["teal", "rust", "sage"])).compile()
    with Debugger(graph) as debugger:
        debugger.start({"log": []})
        debugger.run()
        follow = Follower(debugger._run.history).follow
        assert (
            loss(follow("amber")) == "The node b wrote to `recent`, and its reducer last_two did not keep it."
        )
        assert (
            loss(follow("teal"))
            == "The node b wrote it to `recent`, but its reducer last_two did not keep it."
        )


def test_a_node_that_changes_the_state_in_place_is_named(run):
    def swap(state):
        state["log"][0] = "teal"

    follow = run(line(Notes, a=writes(), swap=swap, b=writes()).compile(), {"log": ["amber"]})
    assert loss(follow("amber")) == "The node swap took it out of `log` by changing that in place."
    assert links(follow("teal")) == ["origin swap state.log"]


def test_a_key_that_the_schema_lacks_is_named(run):
    follow = run(line(Notes, a=writes(notes="amber")).compile(), {"log": [], "topic": "teal"})
    assert loss(follow("amber")).startswith(
        "The node a returned it under `notes`, which the state did not take"
    )
    assert loss(follow("teal")) == "The input had it under a key that the graph does not take."


def test_a_value_is_found_with_its_key_and_a_key_by_itself(run):
    class Orders(TypedDict):
        orders: dict

    update = {"orders": {"Ines": {"total": 1234.5, "paid": False, "rate": 0.00001}}}
    follow = run(line(Orders, a=writes(**update)).compile(), {"orders": {}})
    excerpts = [follow(text).events[0].excerpt for text in ("1,234.50", '"paid": false', "ines", "0.00001")]
    assert excerpts == ["total: 1234.5", "paid: false", "Ines", "rate: 1e-05 (0.00001)"]


def test_the_name_of_a_state_key_is_not_its_value(run):
    follow = run(line(Notes, a=writes(note="amber"), b=writes(log=["Take note."])).compile(), ask())
    assert links(follow("note")) == ["origin b update", "carried b state.log"]


def test_a_default_of_the_schema_is_an_origin(run):
    class Settings(BaseModel):
        n: int
        tone: str = "frosty"

    story = run(line(Settings, a=writes(n=2)).compile(), {"n": 1})("frosty")
    assert links(story) == ["origin a input"] and "a default of the state's schema" in story.verdict


def test_a_router_that_sends_it_is_its_origin(run):
    def fan_out(state):
        return [Send("b", {"note": "amber"}), Send("b", {"note": "teal"})]

    builder = line(Notes, a=writes()).add_node("b", lambda given: {"log": [given["note"]]})
    story = run(builder.add_conditional_edges("a", fan_out, ["b"]).compile(), {"log": []})("teal")
    assert links(story) == ["origin fan_out result", "carried b input", "carried b state.log"]
    assert story.events[1].span == story.events[2].span


def test_what_a_node_prints_or_streams_is_followed(run):
    def a(state):
        print("checking", state["note"])
        get_stream_writer()({"progress": "halfway"})

    follow = run(line(Notes, a=a).compile(), {"note": "amber"})
    assert (links(follow("amber"))[-1], links(follow("halfway"))) == ("carried a output", ["origin a stream"])


def test_an_error_is_followed_from_the_call_that_raised_it(run):
    @tool
    def pay() -> str:
        """Pay."""
        raise RuntimeError("card declined")

    assert links(run(create_agent(scripted([("pay", {})]), [pay]), ask())("declined")) == ["origin pay error"]


def test_an_error_of_the_turn_itself_is_found(tmp_path):
    with Debugger(
        line(Notes, a=writes()).add_edge("a", "a").compile(), str(tmp_path / "runs.sqlite")
    ) as debugger:
        debugger.start({"log": []}, {"recursion_limit": 3})
        debugger.run()
    assert Followed(tmp_path, None)("recursion limit").verdict.startswith("The turn failed with it.")


def test_the_functional_api_is_followed_through_its_tasks(run):
    @task
    def colour(thing):
        return f"amber {thing}"

    @entrypoint()
    def paint(thing):
        return colour(thing).result()

    follow = run(paint, "door")
    assert links(follow("amber"))[0] == "origin colour result"
    assert links(follow("door"), "origin", "lost") == ["origin LangGraph input"]


@pytest.mark.parametrize("kind", ["stepped", "recording", "checkpoints"])
@pytest.mark.matrix
def test_of_parallel_tasks_only_the_one_that_got_it_is_named(run, kind):
    builder = StateGraph(Notes).add_node("a", writes(log=["teal"])).add_node("b", writes(log=["amber"]))
    story = run(builder.add_edge(START, "a").add_edge(START, "b").compile(), {"log": []}, kind=kind)("amber")
    if kind == "recording":
        assert "It is not recorded which task wrote it" in story.verdict
        assert [one.name for one in story.events if one.kind == "node"] == []
    else:
        assert links(story) == ["origin b update", "carried b state.log"]


# Requests


def test_a_node_that_trims_its_request_is_named(run):
    model = scripted("Fine.")
    graph = line(MessagesState, chat=lambda state: {"messages": [model.invoke(state["messages"][-1:])]})
    story = run(graph.compile(), ask("I am in Porto"), ask("Where?"), ask("Where?"))("porto")
    assert links(story, "lost") == ["lost chat request.messages"]
    assert "It is still in `messages`, but in no request after step 1." in story.verdict


def test_a_call_on_the_side_that_lacks_it_is_no_loss(run):
    def classify(state):
        scripted("urgent").invoke("Say a word.")

    def chat(state):
        classify(state)
        return chatting(scripted("Fine."))(state)

    graph = line(MessagesState, classify=classify, chat=chat).compile()
    assert links(run(graph, ask("I am in Porto"), ask("Where?"))("porto"), "lost") == []


def test_middleware_is_named_for_what_it_adds_and_takes_out(run):
    @wrap_model_call
    def window(request, handler):
        return handler(request.override(messages=request.messages[-1:]))

    @wrap_model_call
    def persona(request, handler):
        return handler(request.override(system_message=SystemMessage(f"{request.system_prompt} Be curt.")))

    agent = create_agent(scripted("Fine."), [], system_prompt="You sell boats.", middleware=[window, persona])
    follow = run(agent, ask("I am in Porto"), ask("Where?"))
    assert links(follow("porto"), "lost") == ["lost window request.messages"]
    assert links(follow("be curt"), "origin") == ["origin persona request.system_prompt x2"]
    assert links(follow("sell boats"), "origin") == ["origin model request.system_prompt x2"]


def test_middleware_that_cuts_a_result_is_named_once(run):
    @tool
    def read() -> str:
        """Read the lease."""
        return "Rent is due monthly. No pets."

    @wrap_tool_call
    def clip(request, handler):
        result = handler(request)
        return result.model_copy(update={"content": result.content[:20]})

    follow = run(create_agent(scripted([("read", {})], "Done."), [read], middleware=[clip]), ask())
    assert links(follow("no pets")) == ["origin read result", "lost clip result"]
    assert links(follow("the lease")) == ["origin model request.tools x2", "carried fake request.tools x2"]


def test_a_tools_artifact_is_in_the_state_and_in_no_request(run):
    @tool(response_format="content_and_artifact")
    def query() -> tuple[str, dict]:
        """Query."""
        return "One row.", {"city": "Porto"}

    story = run(create_agent(scripted([("query", {})], "Done."), [query]), ask())("porto")
    assert "It is in `messages`, but in no request." in story.verdict
    assert "such as a tool's artifact" in loss(story)


# Tools, retrievers and the store


def test_a_tool_that_reads_back_a_file_on_disk_is_no_origin(run, tmp_path):
    @tool
    def save(name: str, text: str) -> str:
        """Save."""
        return str((tmp_path / name).write_text(text))

    @tool
    def load(name: str) -> str:
        """Load."""
        return (tmp_path / name).read_text()

    (tmp_path / "old.txt").write_text("It was amber before.")
    calls = [("save", {"name": "new.txt", "text": "amber"})], [("load", {"name": "new.txt"})]
    story = run(create_agent(scripted(*calls, [("load", {"name": "old.txt"})], "Done."), [save, load]), ask())
    origins = [(one.name, one.excerpt) for one in story("amber").events if one.event == "origin"]
    assert origins == [("fake", "amber"), ("load", "It was amber before.")]


def test_a_document_that_a_node_leaves_out_is_lost_there(run):
    class Shelf(BaseRetriever):
        def _get_relevant_documents(self, query):
            return [Document("Doors are amber."), Document("Windows are teal.")]

    def look(state):
        return {"note": Shelf().invoke("colours")[0].page_content}

    follow = run(line(Notes, look=look).compile(), {"log": []})
    assert links(follow("amber")) == ["origin Shelf result", "carried look state.note"]
    assert links(follow("teal")) == ["origin Shelf result", "lost look update"]


def test_what_the_run_put_into_the_store_does_not_begin_there(run):
    def keep(state):
        get_store().batch([PutOp(("users",), "ines", {"likes": state["note"]})])
        return {"note": ""}

    def recall(state):
        get_store().batch([GetOp(("users",), "ines")])
        found = get_store().search(("users",))
        get_store().delete(("users",), "ines")
        return {"log": [found[0].value["likes"]]}

    story = run(line(Notes, keep=keep, recall=recall).compile(store=InMemoryStore()), {"note": "amber"})(
        "amber"
    )
    assert links(story, "origin", "lost") == [
        "origin LangGraph input",
        "lost keep state.note",
        "lost delete store",
    ]
    assert "carried search store" in links(story) and "It is in the store" not in story.verdict


def test_many_sources_of_one_kind_are_folded(run):
    @tool
    def page(number: int) -> str:
        """Read a page."""
        return f"Amber, on page {number}."

    story = run(create_agent(scripted([("page", {"number": n}) for n in range(9)], "Done."), [page]), ask())
    assert [one.count for one in story("amber").events if one.event == "origin"] == [1, 1, 1, 6]


# Subgraphs


def test_a_sub_agent_that_is_not_told_is_named(run):
    helper = create_agent(scripted("A walnut cake."), [], name="baker")

    @tool
    def delegate(job: str) -> str:
        """Ask the baker."""
        return helper.invoke(ask(job))["messages"][-1].text

    agent = create_agent(scripted([("delegate", {"job": "Bake."})], "Here."), [delegate])
    story = run(agent, ask("I have a nut allergy."))("allergy")
    assert loss(story) == "The subgraph baker was started without it. Its caller has it in `messages`."


@pytest.mark.parametrize("checkpointer", [None, False, True])
def test_a_subgraphs_own_key_stays_inside_it(run, checkpointer):
    class Inner(Notes):
        draft: str

    inner = line(Inner, think=writes(draft="amber", note="teal")).compile(
        checkpointer=checkpointer, name="inner"
    )
    follow = run(line(Notes, sub=inner).compile(), {"log": []})
    assert links(follow("amber"), "origin", "lost") == ["origin think update", "lost sub update"]
    assert "under `draft`, which the state did not take" in loss(follow("amber"))
    assert links(follow("teal"), "origin", "lost") == ["origin think update"]
    assert follow("teal").events[0].graphs == ("inner",)


# People


def test_an_answer_is_the_users(tmp_path):
    graph = line(Notes, asks=lambda state: {"note": interrupt("Which colour?")}).compile()
    with Debugger(graph, str(tmp_path / "runs.sqlite")) as debugger:
        debugger.start({"log": []})
        debugger.run()
        debugger.answer("amber")
        debugger.run()
    follow = Followed(tmp_path, None)
    assert links(follow("amber")) == ["origin LangGraph answer", "carried asks state.note"]
    assert links(follow("which colour")) == ["origin asks question"]


def test_an_edit_begins_a_text_on_its_own_branch_and_ends_another():
    graph = line(Notes, a=writes(note="amber"), b=lambda state: {"log": [state["note"]]}).compile()
    with Debugger(graph) as debugger:
        debugger.start({"log": []})
        written, first_end = debugger.step(), debugger.run()
        debugger.goto(written.checkpoint_id)
        edit = debugger.edit_state({"note": "teal"})
        debugger.run()
        follow = Follower(debugger._run.history).follow
        new, old = follow("teal"), follow("amber")
        assert [(one.event, one.branch) for one in new.events] == [
            ("origin", "edit at step 1"),
            ("carried", "edit at step 1"),
        ]
        assert new.events[0].checkpoint_id == edit.checkpoint_id
        assert old.verdict.endswith("The last state lacks it. At step 2, an edit took it out of `note`.")
        assert follow("amber", first_end.checkpoint_id).verdict.endswith(
            "It is in `log` and `note` at the end."
        )
        elsewhere = follow("teal", written.checkpoint_id).verdict
        assert elsewhere.startswith("It is not on this branch, but on `edit at step 1`. At step 2, an edit")


def test_an_edit_inside_a_sub_agent_is_followed_out_of_it():
    with Debugger(delegating()) as debugger:
        debugger.start(ask())
        while (stop := debugger.step_into()).values["messages"][-1].text != "42":
            assert stop.reason == "step"
        debugger.edit_message(stop.values["messages"][-1].id, content="57")
        assert debugger.run().values["messages"][-1].text == "Expert: It is 57"
        follow = Follower(debugger._run.history).follow
        [origin] = [one for one in follow("57").events if one.event != "carried"]
        assert (origin.sentence, origin.graphs) == ("An edit put it into `messages`.", ("expert",))
        assert "carried consult result" in links(follow("57"))
        assert loss(follow("42")) == "An edit took it out of `messages`."
