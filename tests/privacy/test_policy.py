"""What the one policy hides, and what it leaves as it is."""

import json
import logging
import time

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from loopscope import LoopscopeError
from loopscope.privacy.keys import KEYS
from loopscope.privacy.marks import STAND_IN
from loopscope.privacy.policy import LOG, hide
from loopscope.values.exact import Writer, read
from loopscope.values.settings import remember_keys_in

SECRET = "hunter22x"


@pytest.mark.parametrize(
    "form",
    [
        {"password": "%s"},
        {"newPassword": "%s"},
        {"access_token": "%s"},
        {"X-Api-Key": "%s"},
        {"api_keys": ["%s"]},
        {"token": "%s"},
        {"credentials": {"user": "bob", "pw": "%s"}},
        {"headers": [["Authorization", "%s"]]},
        {"name": "client_secret", "value": "%s"},
        '{"user": "bob", "password": "%s"}',
        '"{\\"access_token\\": \\"%s\\"}"',
        "{'api_key': '%s'}",
        "login(user='bob', password='%s')",
        "DB_PASSWORD=%s\nDEBUG=1",
        "İstanbul password: %s",
        "https://shop.example/v1?page=2&access_token=%s&n=1",
        "postgres://bob:%s@db/shop",
        {"forgot_password": "%s"},
    ],
    ids=str,
)
def test_a_secret_is_hidden_by_its_name_or_its_form_and_all_around_it_is_kept(form):
    text = json.dumps(form)
    assert hide(json.loads(text.replace("%s", SECRET))) == json.loads(text.replace("%s", "***"))


@pytest.mark.parametrize(
    "data",
    [
        {"token": "Hel", "authorization": "pending", "secret": "the answer is a banana"},
        {"next_page_token": "CAoQAA1234", "max_tokens": 100, "has_password": True, "password": None},
        {"forgot_password": "yes", "max_api_keys": 3, "reset_password": {"status": "done"}},
        "ssh://git@example.com and https://firstname.lastname@example.com",
        {"key": "doc-2026-000123-abcdef", "sort_key": "created_at:2026"},
        {"password": "To change it, open the settings and choose Security."},
        {
            "properties": {"password": {"type": "string", "title": "Password"}},
            "required": ["password", "user"],
        },
        {"credentials": {"$ref": "#/$defs/Credentials", "expires": "2026-01-02T03:04:05Z"}},
        "def login(password: str, token=None): return post(password=password, token=tokens[0])",
        "***Bold*** and a rule:\n***\n",
    ],
    ids=str,
)
def test_ordinary_data_is_left_as_it_is(data):
    assert hide(data) == data


def test_what_one_entry_names_is_hidden_wherever_else_it_is_quoted():
    said = ["Log in with hunter22x or swordfish.", "It began with hunter2…", "swordfishes", {SECRET: 1}]
    data = {"said": said, "calls": [{"password": SECRET}, {"password": "swordfish"}], "node": "swordfish"}
    assert hide(data) == {
        "said": ["Log in with *** or ***.", "It began with ***…", "swordfishes", {"***": 1}],
        "calls": [{"password": "***"}] * 2,
        "node": "swordfish",
    }


def test_a_password_that_reads_as_words_is_hidden_where_it_is_all_that_was_said():
    word = "CorrectHorseBattery"
    data = {"title": word, "said": [{"content": word}], "passwords": {"db": word, "mail": "sunshine"}}
    assert hide(data) == {
        "title": "***",
        "said": [{"content": "***"}],
        "passwords": {"db": "***", "mail": "***"},
    }


def test_a_token_in_place_of_the_user_of_a_url_is_hidden():
    assert hide("https://a1b2c3d4e5f6a7b8c9d0@git.example/x") == "https://***@git.example/x"


def test_a_short_key_in_the_settings_is_hidden_wherever_it_is_quoted_and_a_region_is_not():
    remember_keys_in({"configurable": {"credentials": {"pw": "Xk29fjq7Lp-44z", "in": "us-east-1"}}}, None)
    assert hide("Used Xk29fjq7Lp-44z in us-east-1") == "Used *** in us-east-1"


def test_values_that_json_lacks_are_searched_and_can_still_be_read():
    value = {
        "password": (b"hunter22x", 1234),
        "pairs": {1: {"api_key": SECRET}},
        "token": {"at": time.gmtime(0)},
    }
    hidden = read(hide(Writer().write(value)))
    assert (hidden["password"], hidden["pairs"]) == ((b"***", "***"), {1: {"api_key": "***"}})


def test_two_entries_that_are_named_by_secrets_stay_two():
    assert list(hide({f"ghp_{letter * 20}1": letter for letter in "ab"}).values()) == ["a", "b"]


@pytest.mark.parametrize(
    ("variable", "value", "is_a_key"),
    [
        ("OUTPUT_KEY", "structured_response", False),
        ("MEMORY_KEY", "chatHistory", False),
        ("S3_KEY", "reports/2026/q3.csv", False),
        ("OUTPUT_KEY", "answer_v2", False),
        ("OUTPUT_KEY", "final-answer", False),
        ("S3_KEY", "reports/2024/q3", False),
        ("EOS_TOKEN", "<|endoftext|>", False),
        ("OLDPWD", "/home/someone/work2", False),
        ("DB_PASS", "q8Zr7TTx19", True),
        ("AZURE_OPENAI_API_KEY_2", "0f8e7d6c5b4a39281706", True),
        ("MAPBOX_API_KEY", "", False),
        ("SHOP_KEY", "from-the-env-4567", True),
        ("ENCRYPTION_KEY", "only_some_plain_words", True),
    ],
)
def test_a_variable_holds_a_key_by_its_name_and_its_value(monkeypatch, variable, value, is_a_key):
    monkeypatch.setenv(variable, value)
    assert (variable in KEYS.variable_names(), hide(f"Uses {value}") == "Uses ***") == (is_a_key, is_a_key)


def test_an_error_and_the_log_are_exits(caplog):
    address = f"postgres://bob:{SECRET}@db/shop"
    LOG.log(logging.ERROR, "Cannot use %s", address, exc_info=ValueError(address))
    assert caplog.text.count("postgres://bob:***@db/shop") == 2
    assert str(LoopscopeError(f"Cannot use {address}")) == "Cannot use postgres://bob:***@db/shop"


PIECES = ["password", "token", "=", ": ", '"', "\\", "://", "u:", "@", "sk-", "a1" * 9, " ", "…", "***", "\n"]


@settings(derandomize=True, deadline=None, max_examples=300)
@given(st.lists(st.sampled_from(PIECES), max_size=14).map("".join))
def test_a_text_with_no_mark_in_it_has_lost_nothing(text):
    hidden = hide(text, STAND_IN)
    assert STAND_IN in hidden or hidden == text
    assert all(part in text for part in hidden.split(STAND_IN))


@pytest.mark.parametrize("piece", ['password="', "token=a", "sk-", "eyJ", "://a:", "Bearer a", "key:"])
def test_a_long_text_of_near_misses_is_searched_to_its_end(piece):
    assert hide(f"{piece * 20_000} \npg://u:pw@db").endswith("\npg://u:***@db")
