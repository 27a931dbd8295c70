"""A tool call that has finished is named, and the user is asked, before it is made again."""

import threading

import pytest
from langchain_core.language_models import FakeListChatModel
from langchain_core.tools import tool
from langgraph.func import task
from langgraph.graph import START, MessagesState, StateGraph
from support.fake_model import ask
from support.mail_graphs import mailing
from support.small_graphs import PATIENCE
from support.tab import Tab

from loopscope.debugger.commands import Advance, Release
from loopscope.debugger.repeats import reply_warnings
from loopscope.debugger.repetition import TriedReply
from loopscope.history.history import History
from loopscope.model.spans import ModelSpan, ToolSpan

MAIL = 'send_mail(to="ann") finished already'


def names_the_mail(plan):
    return sum(MAIL in warning for warning in plan.get("warnings", ())) == 1


@tool
def send_mail(to: str) -> str:
    """Send a mail."""
    return "sent"


def side_by_side(**nodes):
    builder = StateGraph(MessagesState)
    for name, node in nodes.items():
        builder.add_node(name, node).add_edge(START, name)
    return builder.compile()


@pytest.mark.parametrize("nested", [False, True])
def test_retry_asks_before_it_repeats_the_call_beside_the_one_that_raised(registry, begin, nested):
    sent = []
    tab = Tab(registry, begin(mailing(sent, "flaky", nested=nested), ask()))
    assert tab.press("continue")["reason"] == "error"
    for _ in range(2):
        plan = tab.move("retry")
        assert names_the_mail(plan)
        assert "flaky" not in str(plan["warnings"])
    assert sent == ["ann"]
    assert tab.move("retry", confirmed=True)["reason"] == "finished"
    assert sent == ["ann", "ann"]


@pytest.mark.parametrize("nested", [False, True])
def test_an_answer_asks_before_it_repeats_the_call_beside_the_one_that_asked(registry, begin, nested):
    sent = []
    tab = Tab(registry, begin(mailing(sent, "ask", nested=nested), ask()))
    tab.press("continue")
    asking = tab.step["id"]
    assert names_the_mail(tab.answer(0, "yes"))
    assert sent == ["ann"]
    tab.answer(0, "yes", confirmed=True)
    tab.shown = asking
    assert names_the_mail(tab.answer(0, "no"))  # once, though two attempts made it
    assert sent == ["ann", "ann"]


def test_the_dialog_of_a_rerun_or_an_edit_names_the_calls_of_the_nodes_that_it_runs(registry, begin):
    tab = Tab(registry, begin(mailing([], "flaky"), ask()))
    first = tab.step["id"]
    tab.press("continue")
    for change in (None, {"kind": "message", "index": 0, "content": "Other"}):
        assert names_the_mail(tab.send("preview", at=tab.step["id"], change=change)["value"])
        assert tab.send("preview", at=first, change=change)["value"]["warnings"] == []


def test_a_call_whose_task_or_function_has_finished_is_not_repeated_and_not_named(registry, begin):
    @task
    def kept():
        return send_mail.invoke({"to": "bob"})

    def failing(state):
        kept().result()
        send_mail.invoke({"to": "ann"})
        raise ValueError("no line")

    builder = StateGraph(MessagesState).add_node(failing)
    builder.add_node("before", lambda state: send_mail.invoke({"to": "eve"}) and None)
    tab = Tab(
        registry, begin(builder.add_edge(START, "before").add_edge("before", "failing").compile(), ask())
    )
    tab.press("continue")
    assert tab.move("retry")["warnings"] == [f"{MAIL}, and may be called again when failing starts over."]


def test_going_on_after_a_reload_names_what_a_paused_subgraphs_caller_had_done(registry, begin):
    child = side_by_side(x=lambda state: None)

    def caller(state):
        send_mail.invoke({"to": "ann"})
        return child.invoke(state)

    session = begin(side_by_side(caller=caller), ask())
    tab = Tab(registry, session)
    tab.press("into")
    session.run.do(Release())  # which closes the stream, as a reload does
    tab.settle()
    assert names_the_mail(tab.press("step"))


def test_a_finished_call_is_stored_while_its_node_still_runs(registry, begin):
    """Or a kill would lose it, and going on could not name it."""
    may_end = threading.Event()

    def slow(state):
        send_mail.invoke({"to": "ann"})
        may_end.wait(PATIENCE)

    def stored():
        history = History(session.history.database, session.info.thread_id)
        history.refresh()
        return [one.name for one in history.journal.records if isinstance(one, ToolSpan)]

    session = begin(side_by_side(slow=slow), ask())
    tab = Tab(registry, session)
    tab.exchange([tab.numbered(tab.control("step"))])
    tab.until(lambda: stored() == ["send_mail"])
    assert tab.state["busy"]
    may_end.set()
    tab.settle()


def test_a_tried_reply_names_the_calls_after_it_and_not_those_that_are_served(begin):
    def work(state):
        send_mail.invoke({"to": "bob"})
        FakeListChatModel(responses=["Yes"]).invoke("Send?")
        send_mail.invoke({"to": "ann"})

    session = begin(side_by_side(work=work), ask())
    history, first = session.history, session.here
    session.run.do(Advance("continue"))
    [call] = history.journal.of(first.id, ModelSpan)
    [warning] = reply_warnings(history, first, call, TriedReply(history, first, call, "{}"))
    assert warning.startswith(MAIL)
