"""Answers that have a schema, and the review middleware's two modes."""

import json
from typing import Literal

import pytest
from langchain.agents import create_agent
from langchain.agents.middleware import HumanInTheLoopMiddleware
from langgraph.types import interrupt
from pydantic import BaseModel, field_validator
from support.fake_model import SIX_SEVENS, ask, multiply, scripted
from support.small_graphs import wired
from support.tab import Tab


class Delivery(BaseModel):
    speed: Literal["slow", "fast"]
    postcode: str

    @field_validator("postcode")
    @classmethod
    def served(cls, postcode):
        assert postcode != "0000", "not served"
        return postcode


@pytest.fixture
def asking(registry, begin):
    def asking(graph, input):
        tab = Tab(registry, begin(graph, input))
        assert tab.press("continue")["reason"] == "interrupt"
        return tab

    return asking


def form(schema):
    return wired("START>a", a=lambda state: {"log": [repr(interrupt("?", response_schema=schema))]}).compile()


def values(tab):
    return tab.viewers.session.run.state.stop.values


def test_each_call_is_reviewed_by_itself(asking):
    review = HumanInTheLoopMiddleware({"multiply": True}, interrupt_mode="per_call")
    tab = asking(create_agent(scripted([SIX_SEVENS] * 2, "Done"), [multiply], middleware=[review]), ask())
    assert [question["type"] for question, _ in tab.questions()] == ["tool_approval"] * 2
    wrong = {"type": "edit", "edited_action": {"name": "multiply", "args": {"a": "six", "b": 7}}}
    assert "edited_action.args.a: 'six' is not of type 'integer'" in tab.answer(0, json.dumps(wrong))["error"]
    assert tab.answer(0, "approve")["reason"] == "interrupt"
    waiting = [one["waiting"] for one in tab.step["questions"]].index(True)
    tab.answer(waiting, json.dumps(wrong).replace('"six"', "100"))
    results = [message.text.split()[-1] for message in values(tab)["messages"] if message.type == "tool"]
    assert sorted(results) == ["42", "700"]


def test_an_answer_that_does_not_fit_its_schema_runs_nothing(asking):
    tab = asking(form(Delivery), {"log": []})
    assert tab.value(tab.step["questions"][0]["schema"])["required"] == ["speed", "postcode"]
    assert "speed: 'now' is not one of" in tab.answer(0, '{"speed": "now", "postcode": "1"}')["error"]
    assert tab.step["status"] == "interrupt"


def test_an_answer_that_the_graphs_own_validator_refuses_can_be_given_again(asking):
    tab = asking(form(Delivery), {"log": []})
    assert tab.answer(0, '{"speed": "fast", "postcode": "0000"}')["reason"] == "error"
    assert "not served" in tab.value(tab.step["failure"])["message"]
    assert tab.answer(0, '{"speed": "fast", "postcode": "0150"}')["reason"] == "finished"
    assert values(tab)["log"] == ["Delivery(speed='fast', postcode='0150')"]


def test_digits_stay_text_where_text_is_asked_for(asking):
    tab = asking(form(str), {"log": []})
    tab.answer(0, "1234")
    assert values(tab)["log"] == ["'1234'"]


def test_a_schema_that_cannot_be_used_is_left_to_the_graph(asking):
    tab = asking(form({"$ref": "elsewhere.json"}), {"log": []})
    assert tab.answer(0, "1")["reason"] == "finished"
