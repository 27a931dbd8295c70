"""What a run's config, context and journal hold once they are stored."""

import json
from dataclasses import dataclass
from datetime import date

import pytest
from pydantic import SecretStr
from support.fake_model import ask, scripted
from support.foreign import read, their_saver
from support.loaded import copy_into
from support.small_graphs import agent, chain, wired
from support.stored import everything_in

from loopscope import Debugger, LoopSpec
from loopscope.model.spans import ModelSpan
from loopscope.privacy.policy import hide
from loopscope.stores.locations import open_database
from loopscope.stores.own.runs import find_run
from loopscope.values.exact import Writer

KEY = "made-up-ABCDEF0123456789"


@dataclass
class Account:
    tier: int
    token: str = ""

    def __post_init__(self):
        self.tier += 1


@dataclass
class Context:
    account: Account
    discounts: dict


def reopened(db, context):
    seen = []
    graph = wired("START>a", a=lambda state, runtime: seen.append(runtime.context)).compile()
    with Debugger(graph, db) as d:
        thread_id = d.start({"log": []}, context=context).thread_id
    with Debugger(graph, db) as d:
        note = d.open(thread_id).note
        d.run()
    return seen[0], note


def test_a_reopened_run_gets_the_context_that_it_had(db):
    context = Context(Account(1), {1: 30, "until": date(2026, 1, 2), "range": (1, 2)})
    assert reopened(db, context) == (context, "")


def test_a_class_that_cannot_be_found_again_is_named(tmp_path):
    @dataclass
    class Local:
        tier: int

    Local.__qualname__ = "Gone"  # by which it is stored
    context, note = reopened(tmp_path / "runs.sqlite", {"user": Local(1)})
    assert context == {"user": {"tier": 1}}
    assert "Gone could not be rebuilt" in note


@pytest.mark.parametrize(
    "entry",
    [
        {"credentials": {"user": "u", "key": KEY}},
        {"token": [KEY]},
        {"api_keys": {"openai": KEY}},
        {"secrets": {"openai": KEY}},
        {"openai_key": KEY},
        {"ls_api_key": KEY},
        {"langgraph_auth_token": KEY},
        {"headers": [("Authorization", KEY)]},
        {"headers": [{"name": "X-Api-Key", "value": KEY}]},
        {"dsn": f"host=db password={KEY}"},
        {"urls": [f"redis://u:{KEY}@cache"]},
        {"anything": f"sk-{KEY}"},
        {"anything": f"Bearer {KEY}"},
        {"anything": SecretStr(KEY)},
        {"account": Account(1, KEY)},
        {"password": KEY.encode()},
        {"api_key_prod": KEY},
        {"db_pass": KEY},
        {"storage": f"Protocol=https;AccountKey={KEY}"},
        {"ssh": f"-----BEGIN OPENSSH PRIVATE KEY-----\n{'b3Bl' * 16}\n{KEY}"},
    ],
    ids=str,
)
@pytest.mark.parametrize("place", ["configurable", "metadata", "context"])
def test_a_secret_is_left_out_and_named(tmp_path, monkeypatch, entry, place):
    with Debugger(chain(), tmp_path / "runs.sqlite") as d:
        stop = d.start({"log": []}, *(({}, entry) if place == "context" else ({place: entry},)))
        d.run()
        assert "Not stored with this run" in d.open(stop.thread_id).note
    assert KEY.encode() not in everything_in(tmp_path)


def test_ordinary_settings_are_kept(tmp_path):
    ordinary = {
        "max_tokens": 5,
        "sort_key": "created_at:2026",
        "key": "colour",
        "stop_tokens": ["<|endoftext|>"],
        "author": "Ann",
        "project_key": "ACME-PLATFORM-2024",
        "s3_key": "reports/2024/q1.pdf",
        "token_url": "https://login.example/token",
        "tokenizer": "cl100k_base",
        "prompt": "Teach Basic characterization of alloys. Never ask for a password = bad.",
    }
    with Debugger(chain(), tmp_path / "runs.sqlite") as d:
        thread_id = d.start({"log": []}, {"configurable": ordinary}).thread_id
    assert find_run(open_database(tmp_path / "runs.sqlite"), thread_id).config == {"configurable": ordinary}


def test_an_error_that_quotes_a_key_of_the_config_is_stored_without_it(tmp_path, monkeypatch):
    def refuse(state, config):
        raise ValueError(f"Refused {config['configurable']['api_key']}")

    with Debugger(wired("START>a", a=refuse).compile(), tmp_path / "runs.sqlite") as d:
        d.start({"log": []}, {"configurable": {"api_key": KEY}})
        assert d.run().reason == "error"
    assert LoopSpec(prompt=KEY).prompt == KEY  # whether a stored design opens does not depend on other runs
    assert KEY.encode() not in everything_in(tmp_path)


def test_a_copied_thread_leaves_its_keys_behind(tmp_path):
    theirs = str(tmp_path / "theirs.sqlite")
    with their_saver(theirs) as saver:
        chain().copy({"checkpointer": saver}).invoke(
            {"log": []}, {"configurable": {"thread_id": "t", "openai_key": KEY}}
        )
    copy_into(open_database(tmp_path / "runs.sqlite"), read(theirs))
    assert KEY.encode() not in everything_in(tmp_path)


def test_passwords_are_hidden_in_a_long_text():
    many = ",".join(["redis://cache:6379"] * 50_000)  # would not end if each were read to the end of the text
    assert hide(f"pg://u:pw@db,{many} https://a.example/@me") == f"pg://u:***@db,{many} https://a.example/@me"


def test_the_journal_keeps_a_long_integer(db):
    number = 1234567890123456789
    with Debugger(agent("v2", scripted([("multiply", {"a": number, "b": 1})], "Done")), db) as d:
        thread_id = d.start(ask()).thread_id
        d.run()
    journal = read(db, thread_id).journal
    calls = [record for record in journal.records if isinstance(record, ModelSpan)]
    assert journal.input_of(calls[-1])[1].tool_calls[0]["args"]["a"] == number


def test_the_journal_does_not_open_a_secret_that_a_message_holds():
    assert KEY not in json.dumps(Writer().write({"artifact": SecretStr(KEY)}))
    assert "*" in Writer().write(SecretStr(KEY))
