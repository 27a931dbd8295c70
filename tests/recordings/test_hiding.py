"""What is kept out of a recording's file, and what is left as it is."""

import base64
import json
from pathlib import Path

import pytest
from langchain_core.tools import tool
from langgraph.graph import START, MessagesState, StateGraph
from support.fake_model import scripted
from support.replays import difference, recorded

import loopscope
from loopscope.privacy.marks import STAND_IN
from loopscope.privacy.policy import hide
from loopscope.recordings import reader, writer
from loopscope.values.exact import read
from loopscope.values.secret_settings import is_secret, quotes_a_secret

KEY = "sk-proj-FAKE1234567890abcdefghij"
BEFORE = [r"\n", r"\t", r"\\n", r"\u00a0", r"\x00", "%20", "\x1b[32m", r"\u001b[1;31m", "\x1b[m", "在"]


class State(MessagesState):
    value: object


def graph_of(work):
    return StateGraph(State).add_node("work", work).add_edge(START, "work").compile()


def fetching(result):
    @tool
    def fetch() -> object:
        """Gives the result."""
        return result

    return graph_of(lambda _: {"value": fetch.invoke({})})


def stored(path):
    return json.loads(path.read_text())["steps"][-1]["set"]["value"]


@pytest.mark.parametrize("before", BEFORE)
def test_keys_and_paths_are_hidden_after_an_escape(before, tmp_path):
    parts = [KEY, f"{Path.cwd()}/a", f"{Path.home()}/b", "host=db password=hunter22"]
    graph = fetching(" ".join(before + part for part in parts))
    path = recorded(graph, tmp_path / "run.json", {"messages": []})
    hidden = [STAND_IN, "<project folder>/a", "<home folder>/b", f"host=db password={STAND_IN}"]
    assert stored(path) == " ".join(before + part for part in hidden)
    assert difference(path, graph) is None


def test_the_end_of_a_word_is_neither_a_key_nor_a_path(tmp_path):
    text = f"task-0123456789abcdefghij mirror{Path.home()}"
    assert stored(recorded(fetching(text), tmp_path / "run.json", {"messages": []})) == text


def test_what_json_text_spells_otherwise_is_hidden_too(tmp_path, monkeypatch):
    (folder := tmp_path / "café").mkdir()
    monkeypatch.chdir(folder)
    monkeypatch.setenv("SHOP_PASSWORD", 'quote"and-ü-123')
    graph = graph_of(lambda _: {"value": json.dumps([f"{folder}/a", 'quote"and-ü-123'])})
    path = recorded(graph, folder / "run.json", {"messages": []})
    assert stored(path) == f'["<project folder in JSON>/a", "{STAND_IN}"]'
    assert difference(path, graph) is None


@pytest.mark.parametrize("spelt", [str, json.dumps, lambda text: json.dumps(json.dumps(text))])
def test_a_private_key_is_hidden_whole(spelt):
    end = "-----END PRIVATE KEY-----"
    text = "-----BEGIN PRIVATE KEY-----\n" + ("Ab1+/xyz" * 8 + "\n") * 3 + "Ab==\n" + end
    assert hide(spelt(text)) == spelt("***" + end)


@pytest.mark.parametrize("kind", [bytes, bytearray])
def test_keys_and_paths_are_hidden_in_bytes(kind, tmp_path):
    graph = fetching(kind(b"\xff\x00" + f"{KEY} {Path.cwd()}/a".encode()))
    path = recorded(graph, tmp_path / "run.json", {"messages": []})
    assert base64.b64decode(stored(path)["value"]) == b"\xff\x00" + f"{STAND_IN} <project folder>/a".encode()
    assert (
        read(reader.load(path).steps[-1].state["value"])
        == b"\xff\x00" + f"{STAND_IN} {Path.cwd()}/a".encode()
    )
    assert difference(path, graph) is None


def test_a_setting_is_tested_more_widely_than_a_stored_design():
    texts = [rf"a\n{KEY}", r"a\nhost=db password = hunter22", r"a\nBearer 0123456789abcdefgh"]
    assert [(is_secret("note", text), quotes_a_secret(text)) for text in texts] == [(True, False)] * 3


@pytest.mark.parametrize(
    "text", ["A\n**********\nB", "hf_dataset_v2_train_split", "xai-grok-4-fast-reasoning"]
)
def test_ordinary_text_is_served_as_it_was(text, tmp_path):
    model = scripted(text)
    graph = graph_of(lambda state: {"value": [len(state["value"]), len(model.invoke("Hi").text)]})
    path = recorded(graph, tmp_path / "run.json", {"value": text})
    assert (stored(path), difference(path, graph)) == ([len(text)] * 2, None)


@pytest.mark.parametrize(
    "key",
    [
        "hf_" + "aB" * 17,
        "hf_oauth_" + "aB1" * 9,
        "lsv2_pt_" + "a1" * 16 + "_0123456789",
        "tvly-dev-" + "aB1c" * 8,
        "github_pat_" + "1A" * 11 + "_" + "b2" * 29,
        "sk-my-master-key-1234",
        "AIza" + "a1-B_" * 7,
        "AKIA" + "FAKE" * 4,
    ],
)
def test_each_form_of_key_is_hidden(key):
    assert hide(f"Use {key}.") == "Use ***."


def test_a_key_that_a_program_masked_is_the_same_as_a_hidden_one(tmp_path):
    path = recorded(graph_of(lambda _: {"value": "*" * len(KEY)}), tmp_path / "run.json", {"messages": []})
    assert difference(path, graph_of(lambda _: {"value": KEY})) is None


@pytest.mark.parametrize(("text", "is_hidden"), [(f"Use {KEY}", True), ("Use **this**", False)])
def test_a_recording_tells_whether_text_was_hidden(text, is_hidden, tmp_path):
    path = recorded(fetching(text), tmp_path / "run.json", {"messages": []})
    assert writer.has_hidden_text(reader.load(path)) is is_hidden


def test_a_report_says_that_hidden_text_may_be_the_cause(tmp_path):
    graph = graph_of(lambda state: {"value": len(state["value"])})
    with pytest.raises(AssertionError, match="in place of what looked like a key"):
        loopscope.replay(recorded(graph, tmp_path / "run.json", {"value": KEY}), graph)


def test_a_key_in_a_nodes_bytes_is_hidden_on_both_sides(tmp_path):
    graph = graph_of(lambda _: {"value": f"a {KEY}".encode()})
    path = recorded(graph, tmp_path / "run.json", {"messages": []})
    assert difference(path, graph) is None
    assert difference(path, graph_of(lambda _: {"value": f"b {KEY}".encode()})).kind == "state"
