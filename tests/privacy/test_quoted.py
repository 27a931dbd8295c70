"""A password that has its name in one place of a run is hidden wherever that run quotes it."""

import pytest
from langchain_core.messages import AIMessage
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.graph import START, MessagesState, StateGraph
from support.running import cli

from loopscope import Debugger
from loopscope.mcp.answers import Answers
from loopscope.queries.runs import runs_at

PASSWORD = "Zebra7-" + "horse-22"


class State(MessagesState):
    account: dict
    note: str


def sign_up(state):
    return {"account": {"password": PASSWORD + state["note"]}}


def confirm(state):
    text = f"Your login is {state['account']['password']}."
    return {"messages": [("ai", text)], "note": text}


def builder():
    return StateGraph(State).add_sequence([sign_up, confirm]).add_edge(START, "sign_up")


def in_our_store(file):
    for name in "ab":
        with Debugger(builder().compile(), file) as debugger:
            debugger.start({"messages": ["Hi"], "note": name}, config={"configurable": {"thread_id": name}})
            debugger.run()


def in_another_programs(file):
    with SqliteSaver.from_conn_string(str(file)) as saver:
        for name in "ab":
            given = {"messages": ["Hi"], "note": name}
            builder().compile(saver).invoke(given, {"configurable": {"thread_id": name}})


@pytest.mark.parametrize("store", [in_our_store, in_another_programs])
def test_no_command_and_no_answer_to_a_coding_agent_quotes_it(tmp_path, store):
    store(db := str(tmp_path / "runs.sqlite"))
    answers = Answers(db)
    said = [answers.list_runs(), answers.show_run("a"), answers.compare("a", "b"), answers.show_span("a", 3)]
    said += [cli("inspect", db, "--json").out, cli("show", "a", "--db", db, "--span", "3").out]
    assert [("Zebra7" in text, "Your login is ***" in text) for text in said] == [(False, True)] * len(said)


def test_the_text_in_which_a_search_found_it_lacks_it(tmp_path):
    in_our_store(db := str(tmp_path / "runs.sqlite"))
    with runs_at(db) as runs:
        found = [run.found_in for run in runs.listed("password")]
    assert len(found) == 2 and not any("Zebra7" in text for text in found)


def test_a_hint_names_the_database_that_was_asked(tmp_path):
    in_our_store(db := str(tmp_path / "runs.sqlite"))
    assert f"`loopscope show b --db {db} --span ID`" in cli("follow", "last", "Hi", "--db", db).out


def asks_to_log_in(state):
    call = {"name": "log_in", "args": {"password": PASSWORD}, "id": "1"}
    return {"messages": [AIMessage("", tool_calls=[call])]}


def refuses(state):
    raise ValueError(f"{PASSWORD} is wrong")


@pytest.mark.parametrize("is_ours", [True, False], ids=["our store", "another program's"])
def test_a_password_that_the_user_typed_is_hidden_although_only_a_later_call_names_it(tmp_path, is_ours):
    graph = (
        StateGraph(MessagesState).add_sequence([asks_to_log_in, refuses]).add_edge(START, "asks_to_log_in")
    )
    db, config = str(tmp_path / "runs.sqlite"), {"configurable": {"thread_id": "a"}}
    given = {"messages": [f"Log me in with {PASSWORD}"]}
    if is_ours:
        with Debugger(graph.compile(), db) as debugger:
            debugger.start(given, config=config)
            debugger.run()
    else:
        with SqliteSaver.from_conn_string(db) as saver, pytest.raises(ValueError, match="is wrong"):
            graph.compile(saver).invoke(given, config)
    said = [Answers(db).list_runs(), cli("inspect", db).out, cli("inspect", db, "--json").out]
    said += [cli("inspect", db, "--thread", "a", *more).out for more in ([], ["--json"])]
    assert [("Zebra7" in text, "Log me in with ***" in text) for text in said] == [(False, True)] * len(said)
