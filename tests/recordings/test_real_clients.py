"""An agent with parallel sub-agents and an approval, recorded through the real clients, then replayed."""

import json
import os
import shutil
from contextlib import closing

import pytest
from support.provider_server import ProviderServer
from support.replays import finish, saved
from support.running import cli, write_files

import loopscope

pytestmark = pytest.mark.filterwarnings("ignore:One process cannot keep two projects apart")
KEYS = {"OPENAI_API_KEY": "sk-openai-0123456789abcdefgh", "ANTHROPIC_API_KEY": "sk-ant-0123456789abcdefgh"}
AGENT = '''
    import operator, os, pathlib, uuid
    from datetime import datetime
    from typing import Annotated
    from langchain.agents import create_agent
    from langchain_anthropic import ChatAnthropic
    from langchain_core.tools import tool
    from langchain_openai import ChatOpenAI
    from langgraph.graph import END, START, MessagesState, StateGraph
    from langgraph.types import interrupt

    @tool
    def multiply(a: int, b: int) -> int:
        """Multiply two numbers."""
        with open("effects.txt", "a") as effects:
            print("multiplied", file=effects)
        return a * b

    gpt = ChatOpenAI(model="gpt-4o", base_url="{openai}", max_retries=0)
    key = os.environ["ANTHROPIC_API_KEY"]
    claude = ChatAnthropic(model="claude-x", base_url="{anthropic}", api_key=key, streaming=True)
    first = create_agent(gpt, [multiply], system_prompt=f"It is {{datetime.now():%Y-%m-%d %H:%M:%S}}.")
    second = create_agent(claude, [multiply], system_prompt="Be careful.")

    class State(MessagesState):
        answers: Annotated[list, operator.add]
        ticket: str
        payout: int

    def asking(agent, note):
        return lambda state: {{"answers": [agent.invoke(state)["messages"][-1].text + note]}}

    def approve(state):
        ticket = f"{{uuid.uuid4()}} in {{pathlib.Path.cwd()}}/out"
        return {{"ticket": ticket, "payout": 42 * interrupt("Pay?")}}

    builder = StateGraph(State).add_node("left", asking(first, "")).add_node("right", asking(second, "!"))
    builder.add_node(approve).add_node("pay", lambda state: {{"messages": ["Paid"]}})
    builder.add_edge(START, "left").add_edge(START, "right").add_edge(["left", "right"], "approve")
    route = lambda state: "pay" if state["payout"] > 10 else END
    builder.add_conditional_edges("approve", route, ["pay", END])
    graph = builder.compile()
'''
FILE = "tests/recordings/approval.json"


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    """Once it is recorded, its server is stopped and its keys are gone."""
    folder = tmp_path_factory.mktemp("original")
    with closing(ProviderServer()) as server, pytest.MonkeyPatch.context() as patch:
        write_files(
            folder, {"agent.py": AGENT.format(openai=server.url("openai"), anthropic=server.url("anthropic"))}
        )
        patch.chdir(folder)
        for name, key in KEYS.items():
            patch.setenv(name, key)
        result = cli(
            "run",
            "agent.py:graph",
            "--input",
            "6 x 7?",
            "--answer",
            "1",
            "--db",
            "runs.sqlite",
            "--record",
            FILE,
        )
        assert (result.status, len(server.requests)) == (0, 4), result
    return folder


@pytest.fixture
def moved(original, project, tmp_path):
    shutil.copytree(original, tmp_path, dirs_exist_ok=True)
    return tmp_path


def plant(folder, old, new):
    source = (folder / "agent.py").read_text()
    assert old in source
    (folder / "agent.py").write_text(source.replace(old, new))


@pytest.mark.slow
def test_it_replays_from_anywhere_with_no_server_key_or_tool(original, moved, monkeypatch):
    text = (moved / FILE).read_text()
    assert [secret for secret in (*KEYS.values(), str(original), "127.0.0.1") if secret in text] == []
    assert text.count("Be careful.") == text.count("6 x 7?") - 1 == 1
    monkeypatch.chdir(moved / "tests")
    result = cli("replay", "recordings")
    assert (result.status, result.out) == (0, "same     recordings/approval.json (4 steps)\n")
    assert (moved / "effects.txt").read_text().count("multiplied") == 2
    assert not os.environ.keys() & KEYS.keys()


@pytest.mark.matrix
@pytest.mark.parametrize(
    ("old", "new", "place"),
    [
        ("42 * interrupt", "41 * interrupt", "Step 2, approve (state): payout in the state differs"),
        ('"payout"] > 10', '"payout"] > 100', "Step 2, approve (route): the next nodes differ"),
        ("Be careful.", "Be quick.", "Step 1, right › model (model_input): messages[0].content in"),
        ("a: int, b: int", "a: int, b: float", "model (model_input): tools.multiply."),
        (
            "list, operator.add",
            "list, lambda old, new: new + old",
            "Step 1, left (state): answers[0] in the state",
        ),
        ('second, "!"', 'second, "?"', "Step 1, right (state): answers[1] in the state"),
        ("max_retries=0", "temperature=0.3", "Step 1, left › model (model_input): options.temperature in"),
    ],
)
def test_a_planted_change_is_traced_to_its_step(moved, old, new, place):
    plant(moved, old, new)
    with pytest.raises(AssertionError) as caught:
        loopscope.replay(FILE)
    assert place in str(caught.value)


@pytest.mark.slow
def test_update_calls_the_model_only_for_requests_that_changed(moved, monkeypatch):
    with closing(ProviderServer()) as server:
        plant(moved, "Be careful.", "Be quick.")
        plant(moved, 'claude-x", base_url=', f'claude-x", base_url="{server.url("anthropic")}" or ')
        monkeypatch.setenv("ANTHROPIC_API_KEY", KEYS["ANTHROPIC_API_KEY"])
        result = cli("replay", FILE, "--update", "--json")
        assert [request["system"] for request in server.requests] == ["Be quick."] * 2
    assert result.err.count("The request of model changed, so claude-x is called.") == 2
    said = json.loads(result.out)
    assert (result.status, said["updated"], said["expected"], said["got"]) == (
        0,
        True,
        "Be careful.",
        "Be quick.",
    )
    assert (said["step"], said["path"], said["node"], said["kind"]) == (1, ["right"], "model", "model_input")
    assert (moved / "effects.txt").read_text().count("multiplied") == 2
    monkeypatch.delenv("ANTHROPIC_API_KEY")
    loopscope.replay(FILE)


def test_a_providers_error_comes_again_with_its_class_and_without_its_key(project, monkeypatch):
    with closing(ProviderServer()) as server:
        server.fault = 401
        source = f"""
            import openai
            from langchain_openai import ChatOpenAI
            from langgraph.graph import MessagesState, StateGraph
            model = ChatOpenAI(base_url="{server.url("openai")}")
            def ask(state):
                try:
                    model.invoke("Hi")
                except openai.AuthenticationError as error:
                    return {{"messages": [f"{{error.status_code}} {{error.response.status_code}} {{error}}"]}}
            graph = StateGraph(MessagesState).add_node(ask).set_entry_point("ask").compile()
        """
        folder = project({"asking.py": source})
        monkeypatch.setenv("OPENAI_API_KEY", KEYS["OPENAI_API_KEY"])
        with loopscope.Debugger(loopscope.load("asking.py:graph")) as debugger:
            finish(debugger, {"messages": []})
            saved(debugger, folder / "run.json")
        monkeypatch.delenv("OPENAI_API_KEY")
        loopscope.replay("run.json", loopscope.load("asking.py:graph"))
        assert len(server.requests) == 1
    assert "401 401 Error code: 401" in (text := (folder / "run.json").read_text())
    assert "0123456789" not in text
