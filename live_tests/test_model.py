"""What the page does, with a real model. These judge the protocol, and not how good an answer is."""

import json
import time

from loopscope.model.spans import ModelSpan

STORY = [{"role": "user", "content": "Write a story of 300 words about a lighthouse keeper."}]


def question(city):
    return {"role": "user", "content": f"What is the weather in {city}?"}


def example(number, city, result, tool="weather"):
    call = {"id": f"example0{number}", "name": tool, "args": {"city": city}}
    return [
        question(city),
        {"role": "assistant", "content": "", "tool_calls": [call]},
        {"role": "tool", "tool_call_id": call["id"], "content": result},
        {"role": "assistant", "content": f"It is {result} in {city}."},
    ]


# A very small model calls a tool only after it has seen that done.
ASKING = [
    *example(1, "Oslo", "4 °C and sleet"),
    *example(2, "Cairo", "31 °C and sun"),
    question("Tokyo"),
]
REPLY = len(ASKING)  # the index of the model's first reply


def values(session):
    return session.history.snapshot(session.here).values


def messages(session):
    return values(session)["messages"]


def model_calls(session):
    return [record for record in session.history.journal.records if isinstance(record, ModelSpan)]


def run_until(reason, tab):
    stop = tab.press("continue")
    failure = tab.step.get("failure")
    assert stop.get("reason") == reason, stop if failure is None else tab.value(failure)["message"]


def run_to_the_call(tab, session):
    tab.break_at("before", "tools")
    run_until("breakpoint", tab)
    assert tab.send("breakpoint", kind="before", target="tools", remove=True) == {"value": None}
    return messages(session)[REPLY].tool_calls[0]


def result_of(call, conversation):
    (result,) = [one for one in conversation if one.type == "tool" and one.tool_call_id == call["id"]]
    return result


def accepted_input(session):
    """What the model was last given, which it must have answered."""
    last = model_calls(session)[-1]
    assert (last.error, last.reply is None) == (None, False)
    return session.history.journal.input_of(last)


def test_a_tool_is_called_and_the_model_is_given_its_result(open_tab):
    tab, session = open_tab(ASKING)
    call = run_to_the_call(tab, session)
    assert (call["name"], list(call["args"])) == ("weather", ["city"])
    run_until("finished", tab)
    assert result_of(call, accepted_input(session)).status == "success"
    assert messages(session)[-1].type == "ai"
    assert all(one.input_tokens and one.output_tokens for one in model_calls(session))


def test_structured_output_has_the_schemas_shape(open_tab, engine):
    cities = ["Oslo", "Cairo", "Tokyo"]
    schema = {
        "title": "Place",
        "description": "The city that was last asked about.",
        "properties": {"city": {"type": "string", "enum": cities}},
        "required": ["city"],
        "additionalProperties": False,
    }
    # create_agent may ask for the data as a call to a tool that is named after the schema.
    shown = [*example(1, "Oslo", "cold", "Place"), *example(2, "Cairo", "hot", "Place")]
    said = [*(shown if engine == "create_agent" else []), question("Tokyo")]
    tab, session = open_tab(said, tools=[], structured_output=True, response_schema=schema)
    run_until("finished", tab)
    assert values(session).get("structured_response") in [{"city": city} for city in cities]


def test_cancel_stops_a_stream_at_once_and_lets_a_whole_reply_end(open_tab, stream):
    # The hook is a node after the model. With none, a reply that runs to its end finishes the run.
    tab, session = open_tab(STORY, tools=[], post_model_hook="policy")
    running = tab.numbered(tab.control("continue"))
    tab.exchange([running])
    under_way = "tokens" if stream else "running"
    tab.until(lambda: tab.state[under_way] or running["number"] in tab.results)
    assert running["number"] not in tab.results, "the reply came too soon to be cancelled"
    asked = time.monotonic()
    tab.send("cancel")
    tab.settle()
    waited = time.monotonic() - asked
    assert tab.state["place"]["reason"] == "cancelled"
    replies = [one for one in model_calls(session) if one.reply is not None]
    if stream:
        assert (replies, len(messages(session)), waited < 2) == ([], 1, True)
    else:
        assert len(replies) == 1

    run_until("finished", tab)
    assert [one.type for one in messages(session)] == ["human", "ai"]
    # A reply that ran to its end is kept, and is not paid for twice.
    assert sum(one.reply is not None for one in model_calls(session)) == 1


def test_a_history_with_edited_arguments_is_accepted(open_tab):
    tab, session = open_tab(ASKING)
    call = run_to_the_call(tab, session)
    change = {"kind": "message", "index": REPLY, "args": {call["id"]: json.dumps({"city": "Lima"})}}
    assert "at" in tab.move("fork", change=change)
    run_until("finished", tab)
    given = accepted_input(session)
    assert given[REPLY].tool_calls[0]["args"] == {"city": "Lima"}
    assert result_of(call, given).text == "22 °C and cloud"


def test_a_repaired_history_is_accepted(open_tab):
    tab, session = open_tab(ASKING)
    call = run_to_the_call(tab, session)
    tab.press("step")
    result = result_of(call, before := messages(session))
    assert "at" in tab.move("fork", change={"kind": "delete", "index": before.index(result)})
    assert result not in messages(session)
    assert "at" in tab.move("fork", change={"kind": "repair"})
    stand_in = result_of(call, messages(session))
    assert stand_in.text != result.text
    run_until("finished", tab)
    assert result_of(call, accepted_input(session)).text == stand_in.text
