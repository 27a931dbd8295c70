import numpy
import pytest
from langchain.agents.middleware import HumanInTheLoopMiddleware
from langchain_core.tools import tool
from langgraph.func import entrypoint, task
from langgraph.types import interrupt
from support import fork_graphs as graphs
from support.fake_model import ask, scripted
from support.fork_graphs import asks
from support.small_graphs import Log, agent, run_to, texts, walk, wired

from loopscope import Debugger, LoopscopeError


def questions(stop):
    assert stop.reason == "interrupt", stop
    return sorted(item.value for item in stop.interrupts)


@pytest.mark.parametrize("answer", ["yes", None, False, {}, {"a": 1}])
def test_an_answer_reaches_the_node_and_the_run_pauses_after_it(answer, debug):
    with debug(graphs.asking, "ok?") as d:
        d.start({"log": []})
        waiting = d.run()
        assert (questions(waiting), waiting.next) == (["ok?"], ("q",))
        assert d.step() == waiting
        stop = d.answer(answer)
        assert (stop.reason, stop.next, stop.values) == ("step", ("b",), {"log": [f"ok?={answer}"]})


def test_one_node_can_ask_twice():
    with Debugger(wired("START>q", q=asks("first", "second")).compile()) as d:
        d.start({"log": []})
        d.run()
        assert questions(d.answer(1)) == ["second"]
        assert d.answer(2).values == {"log": ["first=1", "second=2"]}


def test_several_questions_are_answered_by_id_together_or_in_turn():
    effects = []
    with Debugger(wired("START>p START>q START>r", Log, effects, p=asks("p"), q=asks("q")).compile()) as d:
        d.start({"log": []})
        ids = {item.value: item.id for item in d.run().interrupts}
        with pytest.raises(LoopscopeError, match="2 interrupts are waiting"):
            d.answer("both")
        assert d.answer({ids["p"]: 1, ids["q"]: 2}).values == {"log": ["p=1", "q=2", "r"]}
        d.start({"log": []})
        ids = {item.value: item.id for item in d.run().interrupts}
        assert questions(d.answer({ids["q"]: 2})) == ["p"]
        assert d.answer(1).values == {"log": ["p=1", "q=2", "r"]}
    assert effects == ["r", "r"]


@pytest.mark.parametrize("is_async", [False, pytest.param(True, id="async_question")])
def test_going_back_and_answering_differently_uses_the_new_answer(is_async, debug):
    with debug(graphs.asking, "ok?", is_async=is_async) as d:
        d.start({"log": []})
        asked = d.run()
        d.answer("yes")
        first = d.run()
        assert questions(d.goto(asked.checkpoint_id)) == ["ok?"]
        d.answer("no")
        assert d.run().values == {"log": ["ok?=no", "b"]}
        d.goto(asked.checkpoint_id)
        assert questions(d.step()) == ["ok?"]
        assert d.answer("maybe").values == {"log": ["ok?=maybe"]}
        assert d.goto(first.checkpoint_id).values == {"log": ["ok?=yes", "b"]}


def test_several_old_questions_each_get_their_own_new_answer(debug):
    with debug(graphs.asking_side_by_side, "pqrs") as d:
        d.start({"log": []})
        asked = d.run()
        d.answer({item.id: "old" for item in asked.interrupts})
        again = d.goto(asked.checkpoint_id)
        stop = d.answer({item.id: item.value.upper() for item in again.interrupts})
        assert stop.values == {"log": ["p=P", "q=Q", "r=R", "s=S"]}


def test_a_new_answer_to_a_second_question_is_never_given_to_the_first(debug):
    with debug(graphs.asking, "first", "second") as d:
        d.start({"log": []})
        asked = d.run()
        d.answer(1), d.answer(2)
        assert questions(d.goto(asked.checkpoint_id)) == ["second"]
        assert d.answer("new").values == {"log": ["first=1", "second=new"]}


@pytest.mark.parametrize(
    ("decision", "result"),
    [
        ({"type": "approve"}, "42"),
        ({"type": "edit", "edited_action": {"name": "multiply", "args": {"a": 2, "b": 3}}}, "6"),
        ({"type": "reject", "message": "Not today"}, "Not today"),
    ],
)
def test_the_approval_middleware_takes_each_decision(decision, result):
    with Debugger(agent("create_agent", middleware=[HumanInTheLoopMiddleware({"multiply": True})])) as d:
        d.start(ask())
        (request,) = d.run().interrupts
        assert request.value["action_requests"][0]["args"] == {"a": 6, "b": 7}
        d.answer({"decisions": [decision]})
        assert result in texts(d.run())[2]
        assert d.findings() == []


def test_an_answer_that_the_node_refuses_can_be_replaced():
    with Debugger(agent("create_agent", middleware=[HumanInTheLoopMiddleware({"multiply": True})])) as d:
        d.start(ask())
        d.run()
        assert d.answer("yes").reason == "error"
        d.answer({"decisions": [{"type": "approve"}]})
        assert texts(d.run())[-1] == "It is 42"


@pytest.mark.parametrize("command", ["run", "step_into"])
@pytest.mark.parametrize("is_async", [False, pytest.param(True, id="async_question")])
def test_a_question_inside_a_subgraph_is_answered_without_restarting_it(is_async, command, debug, notes):
    with debug(graphs.asking_inside, effects := notes(), is_async) as d:
        d.start({"value": 1})
        asked = walk(getattr(d, command))[-1]
        assert questions(asked) == ["how many?"]
        assert d.answer(5).next == ("b",)
        assert (d.run().values["value"], effects.read()) == (5, ["a", "x", "b"])
        d.goto(asked.checkpoint_id)
        assert d.answer(6).values["value"] == 6


def test_a_question_can_be_answered_from_the_step_inside_the_subgraph(debug):
    with debug(graphs.asking_inside) as d:
        d.start({"value": 1})
        inside = run_to(d, "y")
        d.step()
        assert questions(d.goto(inside.checkpoint_id)) == ["how many?"]
        assert d.answer(5).values["value"] == 5
        d.goto(inside.checkpoint_id)
        assert d.answer(6).values["value"] == 6


def test_a_tool_can_ask():
    @tool
    def confirm() -> str:
        """Ask the user."""
        return interrupt("sure?")

    with Debugger(agent("v2", scripted([("confirm", {})], "Said {}"), [confirm])) as d:
        d.start(ask())
        assert questions(d.run()) == ["sure?"]
        d.answer("yes")
        assert texts(d.run())[-1] == "Said yes"


@pytest.mark.parametrize("in_task", [False, True])
def test_an_entrypoint_resumes_without_rerunning_its_tasks(in_task):
    effects = []
    work, confirm = task(name="work")(lambda: effects.append("work")), lambda: interrupt("sure?")

    @entrypoint()
    def flow(input):
        work().result()
        return task(name="confirm")(confirm)().result() if in_task else confirm()

    with Debugger(flow) as d:
        d.start("go")
        assert questions(d.run()) == ["sure?"]
        assert (d.answer("yes").values, effects) == ("yes", ["work"])


def test_a_question_survives_a_restart(db):
    graph = wired("START>q", q=asks("ok?")).compile()
    with Debugger(graph, db) as d:
        d.start({"log": []})
        thread_id = d.run().thread_id
    with Debugger(graph, db) as d:
        assert questions(d.open(thread_id)) == ["ok?"]
        assert d.answer("yes").values == {"log": ["ok?=yes"]}


def test_an_edit_at_a_question_asks_it_again_with_the_new_state():
    with Debugger(wired("START>a>q", q=lambda state: {"log": [interrupt(state["value"])]}).compile()) as d:
        d.start({"value": 1})
        d.run()
        d.edit_state({"value": 2})
        assert questions(d.step()) == [2]
        assert d.answer("fine").values["log"] == ["a", "fine"]


def test_a_question_is_answered_although_a_node_beside_it_has_failed():
    attempts = iter([True, None])
    flaky = lambda state: next(attempts) and 1 / 0  # noqa: E731
    with Debugger(wired("START>ask START>flaky", ask=asks("ok?"), flaky=flaky).compile()) as d:
        d.start({"log": []}, {"max_concurrency": 1})  # LangGraph may lose a question that follows a failure
        assert d.run().reason == "error"
        assert d.answer("yes").values == {"log": ["ok?=yes"]}


def test_a_question_may_hold_values_that_cannot_be_compared():
    def node(state):
        return {"log": [interrupt(numpy.arange(3)), interrupt(numpy.arange(3))]}

    with Debugger(wired("START>q", q=node).compile()) as d:
        d.start({"log": []})
        d.run(), d.answer("a")
        assert d.answer("b").values == {"log": ["a", "b"]}


def test_a_new_answer_does_not_repeat_another_nodes_approval(debug, notes):
    with debug(graphs.asking_twice_inside, effects := notes()) as d:
        d.start({"log": []})
        asked = d.run()
        d.answer("yes"), d.answer("yes")
        d.goto(asked.checkpoint_id)
        stop = d.answer("no")
        assert (questions(stop), "not used" in stop.note, effects.read()) == (["charge?"], True, ["charge"])


def test_an_entrypoint_can_be_answered_again(debug):
    with debug(graphs.asking_entrypoint) as d:
        d.start("go")
        asked = d.run()
        assert d.answer("yes").values == "yes"
        d.goto(asked.checkpoint_id)
        assert d.answer("no").values == "no"
