"""Try it, through the page's protocol, with the real OpenAI and Anthropic clients on loopback."""

import gc
import json
import threading
from collections import OrderedDict

import pytest
from langchain.agents import create_agent
from langchain_anthropic import ChatAnthropic
from langchain_core.caches import InMemoryCache
from langchain_core.language_models import FakeListChatModel
from langchain_core.messages import SystemMessage
from langchain_core.tools import tool
from langchain_openai import ChatOpenAI
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.types import interrupt
from pydantic import BaseModel
from support.programs import recorded as run_attached
from support.programs import stored_runs
from support.provider_server import ProviderServer
from support.runtimes import venv_of
from support.tab import Tab

from loopscope.history.branches import tried_on
from loopscope.runtime.trials import uses
from loopscope.sessions.session import Preferences
from loopscope.sessions.share import run_json

KEY = "sk-made-up-0123456789abcdefghij"
QUESTION = {"messages": [{"role": "user", "content": "What is 6 times 7?"}]}


@tool
def multiply(a: int, b: int) -> int:
    """Multiply two numbers."""
    return a * b


class Product(BaseModel):
    """The result."""

    value: int


@pytest.fixture
def provider():
    server = ProviderServer()
    yield server
    server.close()


@pytest.fixture
def forget(monkeypatch):
    """What a new worker knows of the calls that an earlier one made."""
    return lambda: monkeypatch.setattr(uses, "_by_task", OrderedDict())


@pytest.fixture
def ran(registry, begin):
    def ran(graph=None, input=None, **options):
        tab = Tab(registry, begin(graph, input or (graph and QUESTION), **options))
        tab.press("continue")
        return tab

    return ran


def client(name, provider, **options):
    kind = {"openai": ChatOpenAI, "anthropic": ChatAnthropic}[name]
    return kind(model="m", api_key=KEY, base_url=provider.url(name), max_retries=0, **options)


def one_node(node):
    return StateGraph(MessagesState).add_node("ask", node).add_edge(START, "ask").compile()


def calls(tab):
    """How a command names each model call, oldest first."""
    made = [step.get("calls") or step.get("attempts") or [] for step in tab.steps.values()]
    named = [(call["started"], call["checkpoint_id"], at) for one in made for at, call in enumerate(one)]
    return [{"at": step, "call": at} for _, step, at in sorted(set(named))]


def sample(tab, call=0, **edits):
    outcome = tab.send(
        "sample", **calls(tab)[call], edits={key.replace("_", " "): edits[key] for key in edits}
    )
    return outcome.get("value") or outcome


def trial(tab, call=0):
    outcome = tab.send("trial", **calls(tab)[call])
    return outcome.get("value") or outcome


def said(sampled):
    return "".join(block["text"] for block in sampled["message"]["blocks"])


CACHED_PROMPT = SystemMessage([{"type": "text", "text": "Be brief.", "cache_control": {"type": "ephemeral"}}])
BINDINGS = {
    "forced tool": lambda model: model.bind_tools(
        [multiply], tool_choice="multiply", parallel_tool_calls=False
    ),
    "stop and options": lambda model: model.bind(stop=["END"], max_tokens=77),
    "structured by tool": lambda model: model.with_structured_output(Product, method="function_calling"),
    "response format": lambda model: model.with_structured_output(Product, method="json_schema"),
}


@pytest.mark.parametrize("binding", BINDINGS)
@pytest.mark.parametrize("name", ["openai", "anthropic"])
def test_with_nothing_edited_the_request_is_the_recorded_one(ran, provider, forget, name, binding):
    model = BINDINGS[binding](client(name, provider, temperature=0.5))
    tab = ran(one_node(lambda state: model.invoke([CACHED_PROMPT, *state["messages"]]) and {}))
    sample(tab)
    forget()
    sample(tab)
    first, live, found = provider.requests
    assert live == first
    assert found == first


@pytest.mark.parametrize("name", ["openai", "anthropic"])
def test_each_edit_reaches_the_provider_and_nothing_else_changes(ran, provider, name):
    model = client(name, provider, temperature=0.5, cache=InMemoryCache())
    tab = ran(create_agent(model, [multiply], system_prompt=CACHED_PROMPT))
    steps, recorded = len(tab.steps), json.dumps(provider.requests[-1])
    parts = {part["key"]: part["text"] for part in trial(tab, 1)["parts"]}
    assert (parts["block 0 0"], parts["model"], parts["temperature"]) == ("Be brief.", "m", "0.5")
    edits = {
        "block_0_0": "Be long.",
        "args_2_0": '{"a": 6, "b": 8}',
        "text_3": "48",
        "tool_multiply": "Times.",
    }
    for _ in range(2):  # the model's cache must not answer the second
        reply = sample(tab, 1, **edits, model=f"{name}:n", temperature="0.25")
    for old, new in [("brief", "long"), ("7}", "8}"), ('"42"', '"48"'), ("0.5", "0.25"), ('"m"', '"n"')]:
        recorded = recorded.replace(old, new)
    assert provider.requests[2:] == [json.loads(recorded.replace("Multiply two numbers", "Times"))] * 2
    assert (said(reply), reply["input_tokens"], reply["output_tokens"]) == ("It is 48.", 11, 5)
    assert (len(tab.steps), len(calls(tab))) == (steps, 2)
    assert b"It is 48" not in run_json(tab.viewers.session)


def test_a_node_that_streams_on_the_event_loop_is_sampled_in_the_same_way(ran, provider):
    async def ask(state):
        model = client("openai", provider).bind_tools([multiply])
        assert [chunk async for chunk in model.astream(state["messages"])]

    tab = ran(one_node(ask))
    assert sample(tab)["message"]["calls"][0]["args"] == {"a": 6, "b": 7}
    assert provider.requests[1] == provider.requests[0]
    sample(tab, system="Be brief.")
    assert provider.requests[2]["messages"][0] == {"role": "system", "content": "Be brief."}


def test_a_failed_call_is_tried_its_errors_hide_the_key_and_a_reply_mends_the_run(ran, provider):
    provider.fault = 401
    tab = ran(create_agent(client("openai", provider), [multiply]))
    error = sample(tab)["error"]
    assert "401" in error
    assert KEY not in error + json.dumps([tab.items, tab.steps])
    provider.fault = None
    tab.move("use reply", sample=sample(tab, system="Use the tool.")["id"])
    assert (tab.step["next"], len(provider.requests)) == (["tools"], 3)


def test_another_provider_gets_the_tools_in_its_own_form(ran, provider, monkeypatch):
    model = client("openai", provider).bind_tools([multiply], tool_choice="multiply", seed=1)
    tab = ran(one_node(lambda state: {"messages": model.invoke(state["messages"])}))
    assert "Set ANTHROPIC_API_KEY" in sample(tab, model="anthropic:c")["error"]
    monkeypatch.setenv("ANTHROPIC_API_KEY", KEY)
    monkeypatch.setenv("ANTHROPIC_BASE_URL", provider.url("anthropic"))
    assert "without seed" in sample(tab, model="anthropic:c")["note"]
    sent = provider.requests[-1]
    assert (sent["tool_choice"], sent["model"]) == ({"type": "tool", "name": "multiply"}, "c")
    assert "input_schema" in sent["tools"][0]


def test_bad_edits_are_refused_before_any_call(ran, provider):
    tab = ran(create_agent(client("openai", provider), [multiply]))
    assert "must be a number" in sample(tab, temperature="hot")["error"]
    assert "must be a number" in sample(tab, temperature="nan")["error"]
    assert "has no name" in sample(tab, model=" ")["error"]
    assert "not valid JSON" in sample(tab, 1, args_1_0="{")["error"]
    assert "must be an object" in sample(tab, 1, args_1_0="[]")["error"]
    assert "Reload the page" in sample(tab, text_9="x")["error"]
    assert "no such model call" in tab.send("trial", at=tab.step["id"], call=5)["error"]
    assert "Sample again" in tab.move("use reply", sample="gone")["error"]
    assert len(provider.requests) == 2


def test_models_that_tell_no_settings_are_never_guessed_between(ran, forget):
    first, second = (FakeListChatModel(responses=["same"], name=name) for name in "ab")
    tab = ran(one_node(lambda state: {"messages": [one.invoke("Hi") for one in (first, second)]}))
    assert said(sample(tab, 1)) == "same"
    forget()
    assert "unknown which one" in trial(tab)["error"]


def test_sampling_holds_up_neither_the_run_nor_another_tab(registry, begin):
    class Slow(FakeListChatModel):
        def _call(self, messages, *given, **named):
            return str(messages[0].type == "system" and gate.wait(10))

    gate, model = threading.Event(), Slow(responses=[])
    ask = lambda state: {"messages": model.invoke(state["messages"])}  # noqa: E731
    graph = StateGraph(MessagesState).add_sequence([("a", ask), ("b", ask)]).add_edge(START, "a").compile()
    tab = Tab(registry, begin(graph, QUESTION))
    tab.press("step")
    other = Tab(registry, tab.viewers.session)
    other.exchange(
        [slow := other.numbered({"do": "sample", **calls(other)[0], "edits": {"system": "Wait."}})]
    )
    assert tab.press("continue")["reason"] == "finished"
    gate.set()
    assert said(other.result_of(slow)["value"]) == "True"


@pytest.mark.parametrize("engine", ["prebuilt", "explicit", "create_agent"])
def test_a_designs_scripted_model_is_found_in_each_engine(ran, forget, engine):
    tab = ran(engine=engine, scenario="one_call")
    forget()
    assert sample(tab, text_0="What is 2 x 3?")["message"]["calls"][0]["args"] == {"a": 2, "b": 3}
    assert "real one in the builder" in sample(tab, model="openai:x")["error"]


PROJECT = """
    import os
    from langchain_openai import ChatOpenAI
    from langgraph.graph import START, MessagesState, StateGraph

    URL, KEY = "{url}", "{key}"
    shared = ChatOpenAI(model="shared", base_url=URL, api_key=KEY, temperature={temperature})

    def at_import(state):
        return {{"messages": shared.invoke("Hi", stop=["END"]).text}}

    def in_the_node(state):
        model = ChatOpenAI(model="own", base_url=URL + "/own", api_key=KEY)
        return {{"messages": model.invoke("Hi").text}}

    inner = StateGraph(MessagesState).add_node(at_import).add_edge(START, "at_import").compile()
    builder = StateGraph(MessagesState).add_sequence([("inner", inner), in_the_node])
    graph = builder.add_edge(START, "inner").compile()
"""


@pytest.mark.slow
def test_a_projects_calls_are_tried_in_its_worker_and_in_the_next(registry, project, provider):
    source = lambda heat: PROJECT.format(url=provider.url("openai"), key=KEY, temperature=heat)  # noqa: E731
    project({"agent.py": source(0.5)})
    session = registry.start(registry.loader.target("agent.py:graph"), Preferences(), QUESTION, {}, None)
    tab = Tab(registry, session)
    tab.press("continue")
    assert sample(tab, 0)["message"]
    assert sample(tab, 1)["message"]
    assert provider.requests[2:] == provider.requests[:2]

    tab.send("end worker")
    project({"agent.py": source(0.75)})
    assert "another temperature" in trial(tab, 0)["notes"][0]
    assert sample(tab, 0)["message"]
    assert provider.requests[4:] == provider.requests[:1]
    assert "Rerun from here" in trial(tab, 1)["error"]  # its key is only in the node

    registry.close(session)
    tab = Tab(registry, registry.open(session.info.thread_id, Preferences()))
    plan = tab.move("use reply", sample=(reply := sample(tab, 0, system="Be brief.")["id"]))
    assert "subgraph in inner runs again" in plan["warnings"][0]
    tab.move("use reply", sample=reply, confirmed=True)
    assert (tab.step["next"], len(provider.requests)) == (["in_the_node"], 6)


def test_a_model_that_the_node_makes_is_made_again_with_the_environments_key(
    ran, provider, forget, monkeypatch
):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    url = provider.url("openai") + "/made"
    tab = ran(one_node(lambda state: ChatOpenAI(model="m", base_url=url, seed=3).invoke("Hi") and {}))
    forget()
    uses._by_node.clear()
    gc.collect()
    assert f"It calls {url}" in trial(tab)["notes"][0]
    sample(tab)
    assert provider.requests[1] == provider.requests[0]


def test_a_reply_is_used_at_the_attempt_that_it_was_tried_on(ran, provider):
    provider.fault = 429
    tab = ran(create_agent(client("openai", provider), [multiply]))
    provider.fault = None
    tab.move("retry")
    tab.move("use reply", sample=sample(tab, 1)["id"])
    assert (tab.step["next"], len(provider.requests)) == (["tools"], 3)


def test_the_call_that_was_given_a_reply_is_tried_again_on_its_branch(ran, provider, forget):
    tab = ran(create_agent(client("openai", provider), [multiply]))
    tab.move("use reply", at=calls(tab)[0]["at"], sample=sample(tab, system="Be brief.")["id"])
    for heat in (1, 2):
        assert sample(tab, -1, temperature=str(heat))["message"]
        assert provider.requests[2 + heat] == {**provider.requests[0], "temperature": heat}
        forget()


def test_a_node_that_fails_on_a_tried_reply_shows_its_failure(ran):
    model = FakeListChatModel(responses=["1", "one"])
    tab = ran(one_node(lambda state: {"messages": str(int(model.invoke("Count").text))}))
    tab.move("use reply", sample=sample(tab)["id"])
    assert (tab.value(tab.step["failure"])["kind"], len(tab.step["tried"])) == ("ValueError", 1)


def test_the_mark_goes_when_an_answer_makes_the_call_again(ran):
    model = FakeListChatModel(responses=["Hello"])
    tab = ran(one_node(lambda state: {"messages": model.invoke("Hi").text + interrupt("And?")}))
    history, reply = tab.viewers.session.history, sample(tab, system="Be brief.")["id"]
    assert "the code's own prompt" in tab.move("use reply", sample=reply)["warnings"][0]
    tab.move("use reply", sample=reply, confirmed=True)
    assert tried_on(history, history.head())
    tab.answer(0, "more")
    assert not tried_on(history, history.head())
    assert tab.steps[tab.step["parent"]]["tried"] == []


ECHO = """
    from langchain_core.language_models import SimpleChatModel
    from langgraph.graph import START, MessagesState, StateGraph

    class Echo(SimpleChatModel):
        _llm_type = "echo"

        def _call(self, messages, *given, **named):
            return messages[0].text

    model = Echo()
    builder = StateGraph(MessagesState).add_node("ask", lambda state: {"messages": model.invoke("Hi")})
    graph = builder.add_edge(START, "ask").compile()
    if __name__ == "__main__":
        graph.invoke({"messages": []})
"""


@pytest.mark.slow
def test_a_programs_call_is_tried_in_its_copy_on_the_oldest_release(registry, project):
    python = str(venv_of("oldest") / "bin" / "python")
    project({"agent.py": ECHO})
    run_attached("runs.sqlite", python, "agent.py")
    ((run, _),) = stored_runs("runs.sqlite")
    program = registry.open(run.thread_id, Preferences())
    assert "Copy it to your runs" in trial(Tab(registry, program))["error"]
    target = registry.loader.target("agent.py:graph", python=python)
    tab = Tab(registry, registry.adopt(program.history, target, Preferences(), {}, None))
    assert said(sample(tab, system="Be brief.")) == "Be brief."
    tab.move("rerun", at=tab.step["parent"])
    assert said(sample(tab, 1, text_0="Hello")) == "Hello"
