"""What a span or a reason must say, where the state and the error do not show the cause."""

import pytest
from langchain.agents.middleware import ToolRetryMiddleware
from langchain_core.exceptions import ContextOverflowError
from langchain_core.tools import BaseTool, tool
from langgraph.graph import END
from langgraph.types import Send
from pydantic import BaseModel, Field
from support import puzzling_graphs as graphs
from support.conversations import failure_of, history_of, spans_of, talked
from support.fake_model import SIX_SEVENS, FakeModel, ask, scripted
from support.small_graphs import agent, wired

from loopscope.analysis.why import reasons

MEMBER = {"total": 10, "member": True}


def why_after_the_first_node(debugger):
    history = history_of(debugger)
    return [reason.text for reason in reasons(history, history.order[2])]


def notes(debugger, kind="tool"):
    return [span.note for span in spans_of(debugger, kind)]


def test_why_shows_what_a_router_got_when_the_state_has_more(debug):
    (text,) = why_after_the_first_node(talked(debug(graphs.checkout), MEMBER))
    assert text.startswith(
        "the router unannotated of price chose 'pay'. It got only total=15, and not member "
    )


def test_a_router_that_got_the_whole_state_needs_no_more_words():
    assert why_after_the_first_node(talked(graphs.checkout("annotated"), MEMBER)) == [
        "the router annotated of price chose 'discount'"
    ]


def test_a_router_that_raises_for_a_key_that_it_never_got_says_so():
    failure = failure_of(talked(graphs.checkout("insisting"), MEMBER))
    assert "The router insisting got only total=15, and not member of the state." in failure.hint


def test_a_router_does_not_see_what_its_neighbour_wrote():
    builder = wired("START>a START>b c", b=lambda state: {"value": 2})
    builder.add_conditional_edges("a", lambda state: "c" if state["value"] == 1 else END)
    (text,) = why_after_the_first_node(talked(builder.compile(), {"value": 1}))
    assert text.endswith("It got value=1: a router does not see what the other tasks of its step wrote")


def test_a_secret_that_a_router_got_is_hidden():
    class Login(BaseModel):
        password: str

    def pick(state: Login):
        return END

    graph = wired("START>a", graphs.Shop, a=lambda _: {}).add_conditional_edges("a", pick).compile()
    (text,) = why_after_the_first_node(talked(graph, {"total": 1, "password": "hunter2-hunter2"}))
    assert "It got only password=" in text and "hunter2" not in text


def test_an_argument_that_langchain_keeps_for_itself_is_named(debug):
    assert notes(talked(debug(graphs.setting_up, host="a", config="night"), ask())) == [
        "its function never got 'config': LangChain keeps that name for itself, so rename the parameter"
    ]


@pytest.mark.parametrize(
    ("arguments", "note"),
    [({}, ""), ({"port": 80}, "its function never got 'port': its schema has no such argument")],
)
def test_only_an_argument_that_the_model_gave_can_be_lost(arguments, note):
    assert notes(talked(graphs.setting_up(host="a", **arguments), ask())) == [note]


def test_an_argument_named_runtime_is_said_to_be_replaced_and_the_config_in_it_is_not_stored():
    @tool
    def deploy(runtime: str) -> str:
        """Deploy."""
        return runtime

    debugger = talked(agent("v2", scripted([("deploy", {"runtime": "node"})], "{}"), [deploy]), ask())
    (span,) = spans_of(debugger, "tool")
    assert span.note.startswith("LangGraph put its ToolRuntime in place of the argument 'runtime'")
    assert history_of(debugger).journal.data(span.input) == {"runtime": "<not stored: ToolRuntime>"}


def test_an_alias_and_a_config_that_does_arrive_are_not_lost():
    class Arguments(BaseModel):
        sender: str = Field(alias="from")
        config: str

    class Own(BaseTool):
        def _run(self, config: str, **rest):
            return config

    own = Own(name="own", description="Own.", args_schema=Arguments)
    debugger = talked(agent("v2", scripted([("own", {"from": "a", "config": "b"})], "{}"), [own]), ask())
    assert (
        notes(debugger),
        history_of(debugger).snapshot(history_of(debugger).head()).messages[-1].text,
    ) == (
        [""],
        "b",
    )


@pytest.mark.parametrize(
    ("how", "note"),
    [
        ("the node is retried", "attempt 2 at the same call: the one before had finished"),
        (
            "the tool is retried",
            "attempt 2 at the same call: the one before failed, and may have had its effect",
        ),
        ("the node means to", ""),
    ],
)
def test_a_tool_call_that_is_made_again_says_so(debug, how, note):
    assert notes(talked(debug(graphs.mailing, how), {"value": 1})) == ["", note]


def test_each_of_two_equal_calls_counts_its_own_attempts_under_a_middleware():
    @tool
    def pay() -> str:
        """Pay."""
        raise TimeoutError

    retry = ToolRetryMiddleware(initial_delay=0, max_retries=2)
    graph = agent("create_agent", scripted([("pay", {})] * 2, "done"), [pay], middleware=[retry])
    assert sorted(note[:9] for note in notes(talked(graph, ask()))) == [
        *["", ""],
        *["attempt 2"] * 2,
        *["attempt 3"] * 2,
    ]


def refusing(error):
    @tool("multiply")
    def wordy(a: int, b: int) -> str:
        """Multiply."""
        return "42 " * 3000

    def respond(messages):
        if len(messages) > 1:
            raise error
        return [SIX_SEVENS]

    return talked(agent("v2", FakeModel(respond=respond), [wordy]), ask())


@pytest.mark.matrix
@pytest.mark.parametrize(
    "error",
    [
        ContextOverflowError("no"),
        ValueError("prompt is too long: 210000 tokens > 200000 maximum"),
        ValueError("The input token count exceeds the maximum number of tokens allowed"),
        ValueError("the request exceeds the available context size"),
    ],
)
def test_a_request_that_is_too_long_names_its_largest_parts(error):
    debugger = refusing(error)
    hint = failure_of(debugger).hint
    assert hint.endswith("characters: results of multiply 97%, tool schemas 2%.")
    assert notes(debugger, "model") == ["", hint]


def test_another_failure_of_a_model_says_nothing_of_length():
    debugger = refusing(ValueError("max_tokens is too large"))
    assert (failure_of(debugger).hint, notes(debugger, "model")) == ("", ["", ""])


def test_the_routers_of_many_sent_tasks_give_one_reason():
    builder = wired("START>a work z").add_conditional_edges("work", lambda state: "z")
    builder.add_conditional_edges("a", lambda state: [Send("work", {}) for _ in range(5)])
    history = history_of(talked(builder.compile(), {"value": 1}))
    assert len(reasons(history, history.order[3])) == 1
