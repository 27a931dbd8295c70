"""What holds for any run: growth, long texts, secrets, and stored runs of earlier releases."""

import shutil
import sqlite3
from contextlib import closing
from dataclasses import asdict
from pathlib import Path
from typing import Any, TypedDict

import pytest
from langchain.agents import AgentState, create_agent
from langchain_core.messages import AIMessage
from langchain_core.runnables import RunnableConfig
from langchain_core.tools import tool
from pydantic import SecretStr
from support.fake_model import ask, scripted
from support.follow_graphs import Followed, line, links
from support.foreign import is_postgres, restore_dump
from support.parity_cases import CASES
from support.server import ROOT
from support.small_graphs import delegating

from loopscope import Debugger, LoopscopeError
from loopscope.queries.follow import Follower
from loopscope.queries.follow.verdict import NOWHERE
from loopscope.queries.runs import runs_at


class Box(TypedDict, total=False):
    value: Any
    password: str


def holding(tmp_path, value, kind="stepped", **more):
    graph = line(Box, a=lambda state: {"value": value, **more}).compile()
    return Followed(tmp_path, graph, {"value": None}, kind=kind)


def test_one_follower_keeps_up_with_a_growing_run_and_reads_no_database(monkeypatch):
    with Debugger(delegating()) as debugger:
        stop, counts = debugger.start(ask()), []
        history = debugger._run.history
        follower = Follower(history)
        while stop.reason != "finished":
            stop = debugger.step_into()
            with monkeypatch.context() as patch:
                patch.setattr(history.database, "query_among", None)
                patch.setattr(history.database, "query", None)
                story = follower.follow("42")
            assert story == Follower(history).follow("42")
            assert links(story, "lost") == []
            counts.append(len(story.events))
        assert counts == sorted(counts) and counts[0] == 0
        assert links(story, "origin") == ["origin multiply result"]
        with pytest.raises(LoopscopeError, match="no checkpoint 'nope'"):
            follower.follow("42", "nope")


@pytest.mark.slow
def test_the_index_grows_with_what_is_new_and_not_with_each_state():
    @tool
    def page(number: int) -> str:
        """Read a page."""
        return f"Page {number}. " * 40

    def size(rounds):
        model = scripted(*([("page", {"number": n})] for n in range(rounds)), "Done.")
        with Debugger(create_agent(model, [page])) as debugger:
            debugger.start(ask())
            debugger.run()
            follower = Follower(debugger._run.history)
            assert f"carried fake request.messages x{rounds}" in links(follower.follow("Page 0"))
            return sum(len(text.holders) for text in follower._index.contents.texts)

    assert size(24) < 2.3 * size(12)


def test_a_long_text_is_searched_across_its_stored_pieces(tmp_path):
    """They begin every 8,000 characters, and overlap by 200."""
    phrase = " ".join(f"word{n}" for n in range(100))
    text = (
        f"{'a' * 7800} {phrase} ".ljust(15998, "b") + " 148.75 ".ljust(8197, "c") + " 961.25 " + "d" * 20000
    )
    follow = holding(tmp_path, text)
    assert [bool(follow(one).events) for one in (phrase, "148.75", "961.25")] == [True] * 3
    assert [follow(one).events for one in ("48.75", "961.2", "961")] == [()] * 3
    whole = follow(text[7801:12000])
    assert whole.events and whole.notes == ("Only the first 2,000 characters were followed.",)


@pytest.mark.slow
def test_an_item_is_found_at_any_depth_of_a_long_list_or_dict(tmp_path):
    rows = {f"row {n}": [f"cell {n}"] for n in range(300)}
    follow = holding(tmp_path, [rows, [f"item {n}" for n in range(5000)], list(range(9000))])
    texts = ["row 299", "cell 17", "item 4999", "8,999"]
    assert [follow(text).events[0].excerpt for text in texts] == [*texts[:3], "8999"]


def test_a_long_path_and_a_message_with_many_fields_are_searched(tmp_path):
    path = Path(*(f"a-folder-with-the-number-{n}" for n in range(20)), "amber.txt")
    follow = holding(tmp_path, [path, AIMessage("teal", **{f"extra_{n}": "x" * 20 for n in range(20)})])
    assert [follow(text).events[0].place for text in ("19/amber.txt", "teal")] == ["update"] * 2


def test_a_short_word_is_not_found_in_a_picture(tmp_path):
    follow = holding(tmp_path, "iVBORw0KGgo" + "Q2F0cat9" * 100)
    assert follow("cat").events == () and follow("iVBORw0KGgoQ2F0").events


KEY = "sk-proj-Zq81mVx07LkdP3nWt5Yc"
PEM = (
    "-----BEGIN PRIVATE KEY-----\n" + "MIIEvQIBADANBgkq\n" * 60 + "Tail0fTheKey9Xy\n-----END PRIVATE KEY-----"
)
SECRETS = {
    "Zq81mV": f"the key is {KEY}, they said",
    "Lk29xq": {"api_key": "Lk29xqPw77", "log": ["tried Lk29xqPw77 twice"]},
    "8642": {"db": {"password": "8642"}},
    "975310": {"password": 975310},
    "Hv73": [{"name": "access_token", "value": "Hv73kkQ0z"}],
    "Jd55": [["Authorization", "Bearer Jd55aa01bb02cc03dd04"]],
    "Uy64": "postgresql://ines:Uy64pp0@db/shop",
    "Rt19": '{\\"password\\": \\"Rt19zz88\\"}',
    "Env7": "the environment has Env7aa81bb92cc03",
    "Tail0f": "z " * 3900 + PEM + " y" * 9000,
    "Wn38": {"passwords": {"x" * 300: "Wn38hh61"}},
}


@pytest.mark.matrix
@pytest.mark.parametrize("kind", ["stepped", "recording", "checkpoints"])
def test_no_part_of_a_secret_can_be_found(kind, tmp_path, monkeypatch):
    monkeypatch.setenv("SHOP_API_KEY", "Env7aa81bb92cc03")
    values = [*SECRETS.values(), *[SecretStr("Sx42mm77")] * (kind == "checkpoints")]
    follow = holding(tmp_path, values, kind, password="Gb51")
    with runs_at(follow.db) as runs:
        follow = Follower(runs.history("last")).follow
        guesses = [*SECRETS, "Gb51", "Sx42", KEY, "sk-proj-Z…", "key is sk", "a wrong guess"]
        assert [guess for guess in guesses if follow(guess).verdict != NOWHERE] == []
        beside = [follow(text) for text in ("they said", "twice", "db/shop", "environment has")]
    assert [story.events[0].excerpt for story in beside] == [
        "the key is ***, they said",
        "tried *** twice",
        "postgresql://ines:***@db/shop",
        "the environment has ***",
    ]
    assert [guess for guess in SECRETS if guess in str(list(map(asdict, beside)))] == []


def test_what_a_tool_writes_beside_its_result_is_followed_unless_it_is_a_secret(tmp_path):
    class Account(AgentState):
        password: str
        value: str

    @tool
    def reset(config: RunnableConfig) -> str:
        """Reset."""
        config["configurable"]["__pregel_send"]([("password", "8642"), ("value", "amber")])
        return "Done."

    agent = create_agent(scripted([("reset", {})], "Done."), [reset], state_schema=Account)
    follow = Followed(tmp_path, agent, ask())
    assert links(follow("amber")) == ["origin reset update", "carried tools state.value"]
    assert follow("8642").verdict == NOWHERE


def test_a_secret_is_hidden_in_what_a_sentence_quotes_and_among_the_leads(tmp_path):
    graph = line(Box, a=lambda state: {"value": "amber"}, b=lambda state: {"value": f"{'x' * 85} {KEY}"})
    assert "sk-" not in str(Followed(tmp_path, graph.compile(), {"value": None})("amber"))
    agent = create_agent(scripted("It is 12."), [])
    assert Followed(tmp_path, agent, ask('Add 5 and 7. {"password": "864201"}'))("12").leads == ("5", "7")


def stories_with_an_origin(location):
    """Follows the texts that the runs have, and counts them. Each must begin with its origin."""
    stories = []
    with runs_at(str(location)) as runs:
        for run in list(runs.listed()):
            follower = Follower(runs.history(run.thread_id))
            assert follower.follow("not in any run").verdict == NOWHERE
            texts = dict.fromkeys(str(one.value)[:40] for one in follower._index.contents.texts)
            stories += [follower.follow(text) for text in list(texts)[:40] if any(map(str.isalnum, text))]
    stories = [story for story in stories if story.events]
    assert [story.verdict for story in stories if story.events[0].event != "origin"] == []
    assert [event for story in stories for event in story.events if not event.excerpt] == []
    return len(stories)


@pytest.mark.slow
@pytest.mark.parametrize("fixture", sorted(path.name for path in (ROOT / "tests/fixtures").glob("r*-v*")))
def test_each_released_format_is_followed(fixture, tmp_path):
    location = tmp_path / fixture
    if fixture.endswith(".sql"):
        with closing(sqlite3.connect(location)) as connection:
            connection.executescript((ROOT / "tests/fixtures" / fixture).read_text("utf-8"))
    else:
        shutil.copy(ROOT / "tests/fixtures" / fixture, location)
    assert stories_with_an_origin(location)


@pytest.mark.slow
@pytest.mark.parametrize("release", ["0.2.14", "0.2.76", "0.4.10", "js-1.7.5"])
def test_threads_of_other_releases_of_langgraph_are_followed(release, db):
    dump = f"{release}-{'postgres' if is_postgres(db) else 'sqlite'}"
    assert stories_with_an_origin(restore_dump(dump, db))


@pytest.mark.slow
@pytest.mark.parametrize("name", [name for name in CASES if not name.endswith("_async")])
def test_every_kind_of_graph_is_followed(name, tmp_path):
    case, location = CASES[name]([]), str(tmp_path / "runs.sqlite")
    with Debugger(case.graph, location) as debugger:
        debugger.start(case.input, case.config, case.context)
        debugger.run()
    assert stories_with_an_origin(location)
