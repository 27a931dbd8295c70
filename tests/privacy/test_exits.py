"""One run with every kind of secret, through each way out of the machine and back."""

import json

import pytest
from langchain_core.messages import AIMessage
from langchain_core.tools import tool
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode
from support.fake_model import scripted
from support.loaded import target_of
from support.replays import difference, recorded
from support.running import cli, write_files
from support.tab import Tab

import loopscope
from loopscope.privacy.marks import STAND_IN
from loopscope.sessions.registry import Registry
from loopscope.sessions.saved_tests import plan_test
from loopscope.sessions.session import Preferences
from loopscope.sessions.share import run_html, run_json
from loopscope.sources.own_runs import OwnRuns

TOKEN = "ghp_" + "A1b2C3d4E5f6G7h8I9j0K1l2M3n4O5p6Q7r8"
PASSWORD, ACCESS, SHORT = "co&rrect_horse_7", "opaque-value-0042", "zq9"
SECRETS = [TOKEN[:12], "URLPWx91", "rrect", "opaque-value", SHORT]
INPUT = {"messages": [("user", f"I am bob, and my word is {PASSWORD}")]}


class State(MessagesState):
    access_token: str
    password: str
    header: str


def graph(logins=None, header="Token {}"):
    @tool
    def log_in(user: str, password: str) -> str:
        """Logs in."""
        (logins if logins is not None else []).append(password)
        return json.dumps({"access_token": ACCESS, "db": "postgres://u:URLPWx91@db/x", "log": "x " * 15_000})

    model = scripted([("log_in", {"user": "bob", "password": PASSWORD})])

    def reset_password(state):
        said = AIMessage(f"Use *{TOKEN}* and {PASSWORD}")
        return {
            "messages": [said],
            "header": header.format(ACCESS),
            "access_token": ACCESS,
            "password": SHORT,
        }

    steps = [("ask", lambda state: {"messages": [model.invoke(state["messages"])]}), ToolNode([log_in])]
    return StateGraph(State).add_sequence([*steps, reset_password]).add_edge(START, "ask").compile()


def leaked(text):
    return [secret for secret in SECRETS if secret in text]


@pytest.fixture
def tab(tmp_path):
    registry = Registry(OwnRuns(tmp_path / "runs.sqlite"))
    tab = Tab(registry, registry.start(target_of(graph()), Preferences(), INPUT, {}, None))
    tab.press("continue")
    yield tab
    registry.close_all()


def test_the_page_shows_the_state_as_it_is_and_no_way_out_has_a_secret(tab, tmp_path):
    session, db, file = tab.viewers.session, tmp_path / "runs.sqlite", tmp_path / "run.json"
    thread = session.info.thread_id
    assert tab.value(tab.step["values"]["access_token"]["item"]) == ACCESS
    assert cli("record", thread, "--db", db, "-o", file).status == 0
    exits = {
        "HTML": run_html(session, private=True).decode().partition('id="run"')[2],
        "JSON": run_json(session, private=True).decode(),
        "recording": file.read_text(),
        "lines": cli("inspect", db, "--thread", thread).out.split("step 1", 1)[1],
        "JSON lines": cli("inspect", db, "--thread", thread, "--json").out.split("\n", 1)[1],
    }
    assert {name: leaked(text) for name, text in exits.items()} == {name: [] for name in exits}
    assert [name for name, text in exits.items() if "bob" not in text or "reset_password" not in text] == []
    assert any(STAND_IN in warning for warning in plan_test(session, tab.step["id"], None).warnings)


def test_a_shared_run_still_folds_and_renders(tab):
    shared = json.loads(run_json(tab.viewers.session))
    [(number, whole)] = shared["whole"].items()
    assert shared["items"][int(number)]["blocks"][0]["text"].startswith('{"access_token": "***", "db"')
    assert len(whole["blocks"][0]["text"]) > 30_000
    assert ["<p>I am bob, and my word is ***</p>\n"] in [html for _, html in shared["markup"]]


def test_a_recording_with_stand_ins_passes_unchanged_code_and_catches_a_change_beside_one(tmp_path):
    path = recorded(graph(), tmp_path / "run.json", INPUT)
    assert difference(path, graph()) is None
    with pytest.raises(AssertionError, match="header in the state") as raised:
        loopscope.replay(path, graph(header="Key {}"))
    assert (leaked(str(raised.value)), "Key " in str(raised.value)) == ([], True)


def test_no_real_tool_is_given_a_stand_in(tmp_path):
    path, logins = recorded(graph(), tmp_path / "run.json", INPUT), []
    with pytest.raises(loopscope.LoopscopeError, match="no real tool is given that"):
        loopscope.replay(path, graph(logins), tools="live")
    assert logins == []


def test_a_live_run_goes_on_from_a_stand_in_only_once_it_is_filled_in():
    seen = []

    def route(state):
        seen.append(("router", state["password"], state["access_token"]))
        return "use"

    builder = StateGraph(State).add_node(
        "get", lambda state: {"password": STAND_IN, "access_token": STAND_IN}
    )
    builder.add_node("use", lambda state: seen.append(("node", state["password"], state["access_token"])))
    builder.add_edge(START, "get").add_conditional_edges("get", route, ["use"])
    with loopscope.Debugger(builder.compile()) as debugger:
        with pytest.raises(loopscope.LoopscopeError, match="The input lacks a secret"):
            debugger.start({"password": STAND_IN})
        debugger.start({"messages": []})
        debugger.step()
        seen.clear()
        debugger.edit_state({"password": "real"})
        with pytest.raises(loopscope.LoopscopeError, match="the key access_token lacks a secret"):
            debugger.run()
        debugger.edit_state({"access_token": "real too"})
        assert debugger.run().reason == "finished"
    assert set(seen) == {("router", "real", "real too"), ("node", "real", "real too")}


def test_the_terminal_hides_a_password_that_is_a_number_and_renames_no_key(tmp_path, monkeypatch):
    source = """
        from langchain_core.messages import AIMessage
        from langgraph.graph import START, MessagesState, StateGraph

        class State(MessagesState):
            answer_v2: str

        def log_in(state):
            call = {"name": "log_in", "args": {"password": 48211}, "id": "1"}
            return {"messages": [AIMessage("", tool_calls=[call])], "answer_v2": "hi"}

        graph = StateGraph(State).add_node(log_in).add_edge(START, "log_in").compile()
    """
    monkeypatch.setenv("OUTPUT_KEY", "answer_v2")
    printed = cli("run", f"{write_files(tmp_path, {'pin.py': source})}/pin.py:graph", "--input", "Hello").out
    assert 'log_in(password="***")' in printed
    assert 'answer_v2 = "hi"' in printed
