"""What the page is sent of a run's calls, and what it may ask about them."""

import asyncio
import base64
import json
import threading
from datetime import date

import pytest
from langchain.agents import create_agent
from langchain.agents.middleware import before_model, wrap_model_call
from langchain_core.messages import AIMessage, HumanMessage, ToolMessage
from langchain_core.tools import tool
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.func import entrypoint
from langgraph.graph import MessagesState
from support import span_graphs
from support.fake_model import FakeModel, ask, scripted
from support.small_graphs import PATIENCE
from support.span_graphs import one_node
from support.tab import Tab

from loopscope.model.ranges import unpack
from loopscope.queries.tree import rows_of
from loopscope.sessions.content import message_view
from loopscope.sessions.forms import is_files
from loopscope.sessions.session import Preferences
from loopscope.sessions.share import run_json
from loopscope.sources.own import OwnSource
from loopscope.stores.locations import open_database
from loopscope.values.plain import plain

PNG = base64.b64encode(b"\x89PNG\r\n\x1a\n" + bytes(24)).decode()
SVG = base64.b64encode(b"<svg xmlns='http://www.w3.org/2000/svg' onload='alert(1)'/>").decode()


def finished(registry, session):
    tab = Tab(registry, session)
    tab.press("continue")
    return tab


def with_a_sub_agent():
    usage = {"input_tokens": 1000, "output_tokens": 10, "total_tokens": 1010}
    facts = {"usage_metadata": usage, "response_metadata": {"model_name": "gpt-4.1"}}

    def model(name):
        def respond(messages):
            call = {"name": name, "args": {"topic": "tea"}, "id": f"{name}-1"}
            has_ended = messages[-1].type == "tool"
            return AIMessage("Found." * has_ended, tool_calls=[] if has_ended else [call], **facts)

        return FakeModel(respond=respond)

    @tool
    def look(topic: str) -> str:
        """Looks it up."""
        return "x" * 500

    helper = create_agent(model("look"), [look], name="helper")

    @tool
    def delegate(topic: str) -> str:
        """Asks the helper."""
        return helper.invoke(ask(topic))["messages"][-1].text

    return create_agent(model("delegate"), [delegate], name="lead")


@pytest.mark.parametrize(
    "make", [span_graphs.with_middleware, span_graphs.retried_and_caught, with_a_sub_agent]
)
def test_rows_that_came_step_by_step_are_those_of_the_command_line(registry, begin, make):
    tab = Tab(registry, session := begin(make(), ask()))
    while tab.step["status"] != "finished" or tab.step["owner"]:
        tab.press("into")
    tab.settle()
    rows = rows_of(OwnSource(session.history.database, None).call_tree(session.info.thread_id))
    fields = ("kind", "name", "status", "error", "tokens", "cost", "step")
    assert sorted([row.span.name, row.is_folded] for row in rows) == sorted(
        [span["name"], span["folded"]] for span in tab.spans.values()
    )
    assert sorted(json.dumps([row.data()[name] for name in fields]) for row in rows) == sorted(
        json.dumps([span.get(name) for name in fields]) for span in tab.spans.values()
    )


def test_a_span_comes_with_its_input_and_output(registry, begin):
    tab = finished(registry, begin(span_graphs.with_middleware(), ask("Hi")))
    failed, _, last = tab.spans_of("model")
    (greet,) = tab.spans_of("tool")
    assert (failed["status"], failed["error"]) == ("error", "TimeoutError: busy")
    assert tab.whole(last["input"])["messages"] == ["Be polite.", "Hi", "", "HELLO YOU"]
    assert tab.whole(last["output"]) == "Done."
    assert tab.whole(greet["input"]) == {"times": "2", "config": "night"}
    assert tab.whole(greet["received"])["times"] == 2


def test_middleware_that_changed_nothing_is_folded_in_the_tree_and_on_the_timeline(registry, begin):
    passing = wrap_model_call(lambda request, handler: handler(request), name="passing")
    idle = before_model(lambda state, runtime: None, name="idle")
    adding = before_model(lambda state, runtime: {"messages": ["More."]}, name="adding")
    tab = finished(registry, begin(create_agent(scripted("Yes."), middleware=[passing, idle, adding]), ask()))
    assert [span["folded"] for span in tab.spans_of("middleware")] == [True]
    assert [step["ran"] for step in tab.steps.values() if step["idle"]] == [["idle.before_model"]]


def test_a_step_names_its_tools_also_in_another_programs_thread(registry, begin, tmp_path):
    with SqliteSaver.from_conn_string(str(file := tmp_path / "theirs.sqlite")) as saver:
        (graph := with_a_sub_agent()).checkpointer = saver
        graph.invoke(ask(), {"configurable": {"thread_id": "t"}})
    theirs = Tab(registry, registry.inspect(open_database(file, read_only=True), "t", Preferences()))
    for tab in (theirs, finished(registry, begin(with_a_sub_agent(), ask()))):
        assert sorted(name for step in tab.steps.values() for name in step["tools"]) == ["delegate", "look"]
    (graph,) = theirs.spans_of("graph")
    assert (graph["name"], graph.get("seconds")) == ("helper", None)
    assert theirs.whole(graph["output"])["state"]["messages"][-1] == "Found."
    assert theirs.send("cost")["value"]["is_partial"]


def test_the_cost_is_added_up_by_model_agent_tool_and_turn(registry, begin):
    tab = finished(registry, begin(with_a_sub_agent(), ask()))
    costs = tab.send("cost")["value"]
    each = 1000 * 2e-6 + 10 * 8e-6

    def sums(group):
        return {one["name"]: (len(one["calls"]), round(one["cost"] / each)) for one in costs[group]}

    assert costs["total"]["cost"] == pytest.approx(4 * each)
    assert list(sums("models").values()) == [(4, 4)]
    assert sums("agents") == {"lead": (2, 2), "helper": (2, 2)}
    assert sums("tools") == {"delegate": (1, 2), "look": (1, 0)}
    assert sums("turns") == {"lead": (4, 4)}
    assert {one["name"]: one["resent"] for one in costs["tools"]} == {"delegate": 6, "look": 500}
    assert ["results", "results of look", 500] in costs["requests"][-1]["parts"]
    assert {one["span"] for one in costs["requests"]} == {span["id"] for span in tab.spans_of("model")}


def test_a_sum_with_an_unknown_price_is_unknown_and_a_served_call_is_free(registry, begin):
    costs = finished(registry, begin(span_graphs.priced(), ask())).send("cost")["value"]
    assert (costs["total"]["cost"], costs["served"]) == (None, 1)
    assert costs["total"]["tokens"]["reasoning"] == 60
    assert costs["requests"][0]["cached"] == 0.4


def test_the_store_is_read_only_when_asked(registry, begin):
    tab = finished(registry, begin(span_graphs.retrieving(), ask()))
    assert [span["name"] for span in tab.spans_of("store")] == ["put", "get"]
    (item,) = tab.send("store")["value"]["items"]
    assert (item["namespace"], item["key"], item["value"]) == (["prices"], "tea", {"text": "Tea is 3 EUR."})
    assert tab.send("store", skip=1)["value"]["items"] == []
    assert "no store" in Tab(registry, begin(span_graphs.routed(), ask())).send("store")["error"]


@pytest.mark.parametrize("kind", ["sync", "async", "sync in an async graph"])
def test_a_call_that_waits_has_its_time_and_its_own_stack(registry, begin, kind):
    released, begun = threading.Event(), threading.Semaphore(0)

    def blocking(which: str) -> str:
        """Waits."""
        begun.release()
        if which == "first":
            released.wait(PATIENCE)  # here the first waits
        else:
            released.wait(PATIENCE)  # here the second waits
        return "done"

    async def awaiting(which: str) -> str:
        """Waits."""
        begun.release()
        while which == "first" and not released.is_set():
            await asyncio.sleep(0.01)  # here the first waits
        while not released.is_set():
            await asyncio.sleep(0.01)  # here the second waits
        return "done"

    async def hook(state, runtime):
        pass

    waiting = tool("wait")(awaiting if kind == "async" else blocking)
    model = scripted([("wait", {"which": "first"}), ("wait", {"which": "second"})], "Done.")
    graph = create_agent(model, [waiting], middleware=[before_model(hook)] * (kind != "sync"))
    tab = Tab(registry, begin(graph, ask()))
    tab.exchange([tab.numbered(tab.control("continue"))])
    try:
        assert begun.acquire(timeout=PATIENCE) and begun.acquire(timeout=PATIENCE)
        tab.until(lambda: len(tab.spans_of("tool")) == 2)
        for span in tab.spans_of("tool"):
            assert span["status"] == "running"
            assert tab.state["clock"] >= span["started"]
            stacks = tab.send("stacks", span=span["id"])["value"]
            own = [frame["code"] for stack in stacks for frame in stack["frames"] if frame["user"]]
            assert [code.partition("# ")[2] for code in own] == [
                f"here the {tab.whole(span['input'])['which']} waits"
            ]
    finally:
        released.set()
    tab.settle()
    assert tab.state["clock"] is None
    assert "not running" in tab.send("stacks", span=span["id"])["error"]


def view_of(block):
    message = ToolMessage([block], tool_call_id="1")
    return message_view(message, plain(message))["blocks"][0]


@pytest.mark.parametrize(
    "block",
    [
        {"type": "image", "mime_type": "image/png", "base64": PNG},
        {"type": "image", "source_type": "base64", "mime_type": "image/jpeg", "data": PNG},
        {"type": "image_url", "image_url": {"url": f"data:image/png;base64,{PNG}"}},
        {"type": "input_image", "image_url": f"data:image/png;base64,{PNG[:20]}\n{PNG[20:]}"},
        {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": PNG}},
        {"image": {"format": "png", "source": {"bytes": base64.b64decode(PNG)}}},
        {"type": "media", "mime_type": "image/png", "data": PNG},
    ],
)
def test_an_embedded_image_is_found_in_each_providers_form(block):
    assert view_of(block) == {"kind": "picture", "text": f"data:image/png;base64,{PNG}"}


@pytest.mark.parametrize(
    "block",
    [
        {"type": "image_url", "image_url": {"url": "https://example.com/chart.png"}},
        {"type": "image", "mime_type": "image/svg+xml", "base64": SVG},
        {"type": "image", "mime_type": "image/png", "base64": SVG},
        {"type": "image", "base64": f'{PNG}" onerror="alert(1)'},
        {"type": "picture", "url": "https://example.com/chart.png"},
    ],
)
def test_a_link_or_a_vector_image_stays_text(block):
    assert json.loads(view_of(block)["text"]) == block


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        ({"/a.md": {"content": "x"}, "/gone.md": None}, True),
        ({"notes.txt": "one\ntwo"}, True),
        ({"example.com": "10.0.0.1"}, False),
        ({"/a.md": "x", "count": "3"}, False),
        ({"/health": None, "/users": "GET"}, False),
        ({"example.com": {"content": {"title": "X"}}}, False),
        ({"/old.md": {"content": ["one", "two"]}}, True),
        ({}, False),
    ],
)
def test_only_a_dict_of_paths_is_a_list_of_files(value, expected):
    assert is_files(value) == expected


def test_a_file_that_has_not_changed_is_not_sent_again(registry, begin):
    class State(MessagesState):
        files: dict

    long = {"/long.md": "line\n" * 3000}
    builder = one_node(lambda state: {"files": long}, State)
    builder.add_node("more", lambda state: {"files": {**long, "/b.md": "b"}}).add_edge("work", "more")
    tab = Tab(registry, begin(builder.compile(), ask()))
    tab.press("step")
    tab.press("step")
    assert tab.size < 5000
    assert tab.whole(tab.step["values"]["files"]) == {**long, "/b.md": "b"}


@pytest.mark.parametrize("keeps", [True, False])
def test_the_messages_of_an_entrypoint_are_found(registry, begin, keeps):
    @entrypoint()
    def chat(given, *, previous=None):
        reply = AIMessage("Hello.")
        return (
            entrypoint.final(value=reply, save={"messages": [*given["messages"], reply]}) if keeps else reply
        )

    tab = finished(registry, begin(chat, {"messages": [HumanMessage("Hi")]}))
    said = [tab.whole({"messages": step["exchanged"]}) for step in tab.steps.values()]
    assert said == [["Hi"], ["Hi", "Hello."]]


def test_a_shared_run_has_the_calls_without_their_secrets(registry, begin):
    class State(MessagesState):
        password: str
        passwords: dict

    @tool
    def log_in(password: str, note: str) -> str:
        """Logs in."""
        return "In."

    def work(state):
        log_in.invoke({"password": "tool-" + "secret-77", "note": "n" * 2000})
        return {"messages": ["Done."], "passwords": {"db": "listed-" + "secret-77"}}

    given = {**ask(), "password": "state-" + "secret-77"}
    finished(registry, session := begin(one_node(work, State).compile(), given))
    shared = run_json(session).decode()
    assert "secret-77" not in shared
    assert [span["name"] for span in json.loads(shared)["spans"]][1:] == ["work", "log_in"]


def test_a_message_is_one_item_in_the_state_in_a_request_and_in_a_nodes_input(registry, begin):
    tab = finished(registry, begin(with_a_sub_agent(), {"messages": [HumanMessage("Tea?", id="q")]}))
    first = unpack(tab.step["values"]["messages"]["messages"])[0]
    for span in (tab.spans_of("model")[0], tab.spans_of("node")[0]):
        fields = {one["label"]: one for one in tab.items[span["input"]["fields"]]["fields"]}
        assert unpack(fields["messages"]["messages"]) == [first]


@pytest.mark.parametrize(
    "value",
    [
        {"name": "api_key", "value": "Zq81" + "-beside-its-name", "help": "h" * 2000},
        ["Authorization", "Zq81" + "-beside-its-name"],
        {"header": ["x-api-key", "Zq81" + "-beside-its-name"], "body": "b" * 2000},
    ],
)
def test_a_secret_that_is_known_by_its_neighbour_is_not_shared(registry, begin, value):
    class State(MessagesState):
        found: object

    def work(state):
        return {"found": tool("look_up", description="Looks.")(lambda: value).invoke({})}

    finished(registry, session := begin(one_node(work, State).compile(), ask()))
    assert b"Zq81" not in run_json(session)


def test_a_reply_that_holds_an_object_is_still_a_message(registry, begin):
    model = scripted(AIMessage("Yes.", additional_kwargs={"parsed": date(2020, 1, 2)}))
    tab = finished(registry, begin(create_agent(model), ask()))
    assert list(tab.spans_of("model")[0]["output"]) == ["message"]


def test_messages_inside_a_value_stay_as_they_were_written(registry, begin):
    class State(MessagesState):
        request: dict

    written = [["user", "Hi"], {"role": "assistant", "content": "Hello", "score": 3}]
    tab = Tab(registry, begin(one_node(lambda state: {}, State).compile(), {"request": {"said": written}}))
    (field,) = tab.items[tab.step["values"]["request"]["fields"]]["fields"]
    assert [tab.items[number]["raw"] for number in unpack(field["messages"])] == written
