"""Findings about what goes wrong over several turns or rounds, and raises nothing."""

import itertools
import json
import operator
import sys
import uuid
from typing import Annotated, get_args

import pytest
from anthropic.types import StopReason
from anthropic.types.beta import BetaStopReason
from google.genai.types import FinishReason
from langchain.agents.middleware import dynamic_prompt, wrap_model_call
from langchain_core.messages import AIMessage, HumanMessage, RemoveMessage, SystemMessage
from langchain_core.tools import tool
from langgraph.graph import MessagesState
from langgraph.graph.message import REMOVE_ALL_MESSAGES
from openai.types.responses import ResponseStatus
from openai.types.responses.response import IncompleteDetails
from support import replays
from support.chat_faults import replying, stopped
from support.conversations import levels, talked
from support.fake_model import SIX_SEVENS, FakeModel, ask, multiply, scripted
from support.programs import recorded
from support.running import counter_source, write_files
from support.small_graphs import agent, chain, remembering, wired
from support.spans import Shown, listed
from typing_extensions import TypedDict

from loopscope import LoopSpec, build, load
from loopscope.recordings import reader, writer

# No checkpointer


def test_a_second_turn_without_a_checkpointer_gets_a_note(debug):
    debugger = talked(debug(chain), {"value": 1})
    assert levels(debugger) == []
    debugger.send({"value": 2})
    assert levels(debugger) == [("no_checkpointer", "note")]


def test_a_graph_with_a_checkpointer_and_a_design_do_not_forget():
    for graph in (remembering(agent()), build(LoopSpec(scenario="one_call"))):
        assert levels(talked(graph, ask(), ask())) == []


@pytest.mark.matrix
@pytest.mark.parametrize(
    ("target", "listed_as", "expected"),
    [
        (".", "./src/agent.py:graph", []),
        ("src/agent.py:graph", "./src/agent.py:graph", []),
        ("src/agent.py:graph", "agent:graph", []),
        ("src/agent.py:graph", "./src/agent.py:other", [("no_checkpointer", "note")]),
    ],
)
def test_a_server_would_give_a_projects_graph_a_checkpointer(project, target, listed_as, expected):
    project({"src/agent.py": counter_source(), "langgraph.json": json.dumps({"graphs": {"a": listed_as}})})
    assert levels(talked(load(target), {"n": 1}, {"n": 2})) == expected


PROGRAM = """
    import asyncio
    from langgraph.checkpoint.sqlite.aio import AsyncSqliteSaver
    from langgraph.graph import START, MessagesState, StateGraph

    builder = StateGraph(MessagesState).add_node("chat", lambda _: {"messages": [("ai", "Hi")]})
    graph = builder.add_edge(START, "chat").compile()
    def say(graph, thread, *texts):
        messages = [*texts[:-1], ("user", texts[-1])]
        return graph.ainvoke({"messages": messages}, {"configurable": {"thread_id": thread}})

    async def main():
        await say(graph, "a", "first")
        await say(graph, "b", "another thread")
        await say(graph, "a", "forgotten")
        await say(graph, "b", "another thread", ("ai", "Hi"), "its own history")
        await say(graph, None, "no thread")
        await say(graph, None, "no thread again")
        async with AsyncSqliteSaver.from_conn_string(":memory:") as saver:
            await say(kept := builder.compile(saver), "locked", "kept")
            await anext(rows := saver.alist(None))
            task = asyncio.ensure_future(say(kept, "locked", "in vain"))
            await asyncio.wait([task], timeout=0.2)
            task.cancel()
            await asyncio.wait([task])
            await rows.aclose()
    asyncio.run(main())
"""


@pytest.mark.slow
def test_a_programs_thread_id_that_comes_twice_and_a_checkpointer_that_is_locked(tmp_path):
    db = tmp_path / "runs.sqlite"
    done = recorded(db, sys.executable, write_files(tmp_path, {"main.py": PROGRAM}) / "main.py")
    assert done.returncode == 0, done.stderr
    assert [row["first_input"] for row in listed(db, "--faulty")] == ["in vain", "forgotten"]
    (finding,) = Shown(db, "a").summary["findings"]
    assert (finding["code"], finding["level"]) == ("no_checkpointer", "fault")
    assert "AsyncSqliteSaver, whose lock is held elsewhere" in Shown(db, "locked").spans[0]["note"]


# A history that is sent again


class Added(TypedDict):
    messages: Annotated[list, operator.add]


def second_turn(*messages, state=MessagesState):
    graph = wired(
        "START>chat",
        state,
        chat=lambda now: {"messages": [AIMessage("Hi", id=str(len(now["messages"]) - 1))]},
    )
    first = {"messages": [HumanMessage("Hello", id="h")]}
    return talked(remembering(graph.compile()), first, {"messages": list(messages)})


@pytest.mark.matrix
@pytest.mark.parametrize("state", [MessagesState, Added])
@pytest.mark.parametrize(
    "messages",
    [
        [("user", "Hello"), ("assistant", "Hi"), ("user", "More")],
        [("system", "Be brief"), ("assistant", "Hi"), ("user", "More")],
        [("user", "Hello"), ("user", "More")],
        [("user", "Hello"), AIMessage("Hi", id="0"), ("user", "More")],
    ],
    ids=["all", "the last few", "only the user's", "replies keep their ids"],
)
def test_a_history_that_the_caller_sends_again_is_repeated(messages, state):
    findings = second_turn(*messages, state=state).findings()
    (fault,) = (one for one in findings if one.level == "fault")
    assert (fault.code, fault.fix[:21]) == ("repeated_by_reducer", "Send only what is new")


@pytest.mark.parametrize(
    "messages",
    [
        [("user", "Hello")],
        [("user", "Context"), ("user", "Hello")],
        [HumanMessage("Hello", id="h"), AIMessage("Hi", id="0"), ("user", "More")],
        [RemoveMessage(REMOVE_ALL_MESSAGES), ("user", "Hello"), ("assistant", "Hi"), ("user", "More")],
    ],
    ids=["said twice", "with more", "with their ids", "in place of the old"],
)
def test_an_input_that_adds_nothing_twice_is_sound(messages):
    assert levels(second_turn(*messages)) == []


def test_a_result_that_is_sent_back_as_the_input_is_repeated():
    debugger = talked(remembering(chain()), {"log": []}, {"log": ["a", "b", "c"]})
    assert levels(debugger) == [("repeated_by_reducer", "fault")]


# A loop that differs only by ids


def saving(result, *, rounds=99, limit=9, arguments=lambda n: {}):
    numbers = itertools.count(100)

    @tool
    def save(id: str = "") -> str:
        """Save."""
        return result(next(numbers))

    model = scripted(*([("save", arguments(n))] for n in range(rounds)), "done")
    return talked(agent("create_agent", model, [save]), ask(), config={"recursion_limit": limit})


@pytest.mark.matrix
@pytest.mark.parametrize(
    "result",
    [
        lambda n: f"stored as {uuid.uuid4()}",
        lambda n: f"Saved.\n{n}fa9c0e",
        lambda n: json.dumps({"id": n, "ok": True}),
        lambda n: f"created ticket #{n}",
        lambda n: f"mem_01HZX{n}QW8R7TK",
        lambda n: f"saved at 2031-05-06T10:11:12.{n}",
    ],
)
def test_an_endless_loop_whose_results_differ_by_an_id_is_not_told_to_raise_the_limit(result):
    findings = {one.code: one for one in saving(result).findings()}
    assert findings["cycle_without_progress"].level == "fault"
    assert findings["out_of_steps"].fix.startswith("Make the loop end")


@pytest.mark.matrix
@pytest.mark.parametrize(
    ("result", "arguments"),
    [
        (lambda n: f"downloaded {n * 10_000} bytes", lambda n: {}),
        (lambda n: f"page-{n}", lambda n: {}),
        (lambda n: f"deleted {uuid.uuid4()}", lambda n: {"id": str(uuid.uuid4())}),
    ],
)
def test_a_loop_that_gets_somewhere_is_no_cycle(result, arguments):
    findings = {one.code: one for one in saving(result, arguments=arguments).findings()}
    assert "cycle_without_progress" not in findings
    assert findings["out_of_steps"].fix.startswith("Raise")


@pytest.mark.matrix
@pytest.mark.parametrize(("rounds", "level"), [(4, "note"), (10, "fault")])
def test_a_few_new_things_may_have_been_asked_for_but_ten_are_a_fault(rounds, level):
    debugger = saving(lambda n: f"ticket #{n}", rounds=rounds, limit=99)
    assert levels(debugger) == [("repeated_tool_call", "note"), ("cycle_without_progress", level)]


@pytest.mark.parametrize("is_generated", [True, False])
def test_an_id_in_the_nowis_progress_unless_the_node_generated_it(is_generated):
    cursors = iter([str(uuid.uuid4()) for _ in range(9)])
    node = lambda _: {"log": [f"at {uuid.uuid4() if is_generated else next(cursors)}"]}  # noqa: E731
    debugger = talked(wired("START>a>a", a=node).compile(), {"log": []}, config={"recursion_limit": 6})
    assert (("cycle_without_progress", "fault") in levels(debugger)) == is_generated


# A prefix that no cache can serve

RULES = "".join(f"Rule {n} is to be kept. " for n in range(300))


def caching(share=0.0):
    """A model that reports what it read from its cache."""

    def respond(messages):
        size = sum(len(one.text) for one in messages) // 4
        details = {"input_token_details": {"cache_read": int(size * share)}}
        return AIMessage(
            "OK", usage_metadata={"input_tokens": size, "output_tokens": 2, "total_tokens": 0} | details
        )

    return FakeModel(respond=respond)


def prompted(*pieces, model=None, turns=3, question="Why?"):
    """Each piece is added by a middleware. `{}` is the number of messages."""

    def adding(name, piece):
        add = lambda request: (request.system_prompt or "") + piece.format(len(request.messages))  # noqa: E731
        add.__name__ = name
        return dynamic_prompt(add)

    middleware = [adding(f"piece{n}", piece) for n, piece in enumerate(pieces)]
    graph = agent("create_agent", model or caching(), [], middleware=middleware)
    return talked(remembering(graph), *[ask(question)] * turns)


def test_text_that_changes_ahead_of_a_long_prompt_is_named_with_its_middleware():
    (finding,) = prompted("You help.\n", "Visit {}.\n", RULES, "Bye {}").findings()
    assert (finding.code, finding.level, finding.node) == ("cache_prefix_broken", "fault", "model")
    assert "the middleware piece1 put “Visit 5.” where the previous request had “Visit 3.”" in finding.message


def test_text_ahead_of_a_short_prompt_loses_a_long_conversation():
    assert levels(prompted("{} messages. ", "Be brief.", question=RULES)) == [
        ("cache_prefix_broken", "fault")
    ]


@pytest.mark.matrix
@pytest.mark.parametrize(
    ("pieces", "options"),
    [
        ([RULES, "Visit {}."], {"question": RULES}),
        (["Visit {}.", "Be brief."], {}),
        ([RULES], {}),
        (["Visit {}.", RULES], {"model": caching(0.95)}),
    ],
    ids=["it comes last", "the prompt is short", "nothing changes", "the cache served it"],
)
def test_a_prompt_that_a_cache_can_serve_has_no_finding(pieces, options):
    assert levels(prompted(*pieces, **options)) == []


@pytest.mark.parametrize("options", [{"turns": 2}, {"model": scripted("OK")}])
def test_one_change_or_a_provider_that_tells_of_no_cache_is_a_note(options):
    assert levels(prompted("Visit {}.", RULES, **options)) == [("cache_prefix_broken", "note")]


def test_a_node_that_sends_a_changing_message_first_is_named():
    def chat(state):
        prompt = [SystemMessage(f"Turn {len(state['messages'])}"), SystemMessage(RULES)]
        return {"messages": caching().invoke([*prompt, *state["messages"]])}

    graph = remembering(wired("START>chat", MessagesState, chat=chat).compile())
    (finding,) = talked(graph, ask(), ask(), ask()).findings()
    assert (finding.level, "chat put “Turn 5”" in finding.message) == ("fault", True)


def test_a_tools_description_that_changes_comes_before_the_prompt():
    @wrap_model_call
    def dated(request, handler):
        described = multiply.model_copy(update={"description": f"As of day {len(request.messages)}."})
        return handler(request.override(tools=[described]))

    graph = agent("create_agent", scripted([SIX_SEVENS], "done"), middleware=[dated], system_prompt=RULES)
    (finding,) = talked(graph, ask()).findings()
    assert finding.message.startswith("In the tool schemas, the middleware dated put")


# Stop reasons

_ENDS_WELL = {"end_turn", "stop_sequence", "tool_use", "completed", "STOP", "FINISH_REASON_UNSPECIFIED"}
_GOES_ON = {"pause_turn", "compaction", "queued", "in_progress", "steered", "CONTINUATION"}


def reasons_in_the_sdks():
    yield from ((one, {"stop_reason": one}) for one in (*get_args(StopReason), *get_args(BetaStopReason)))
    yield from ((one.value, {"finish_reason": one.value}) for one in FinishReason)
    yield from ((one, {"status": one}) for one in get_args(ResponseStatus))
    for one in get_args(get_args(IncompleteDetails.model_fields["reason"].annotation)[0]):
        yield one, {"status": "incomplete", "incomplete_details": {"reason": one}}


@pytest.mark.slow
def test_each_stop_reason_of_the_installed_sdks_that_spoils_a_reply_is_a_fault():
    for reason, metadata in reasons_in_the_sdks():
        findings = talked(replying(stopped("Half an ans", **metadata)), ask()).findings()
        expected = [] if reason in _ENDS_WELL | _GOES_ON else [("fault", True)]
        assert [(one.level, f"={reason}" in one.message) for one in findings] == expected, reason


@pytest.mark.parametrize(
    ("reply", "code", "fix"),
    [
        (stopped("{}", stop_reason="schema_enforcement_failed"), "invalid_structured_output", "Discard"),
        (stopped(finish_reason="MISSING_THOUGHT_SIGNATURE"), "empty_reply", "earlier replies back whole"),
        (stopped("So", status="failed"), "reply_cut_off", "call the model again"),
    ],
)
def test_a_stop_reason_has_a_fix_of_its_own(reply, code, fix):
    (finding,) = talked(replying(reply), ask()).findings()
    assert (finding.code, fix in finding.fix) == (code, True)


# Recordings


@pytest.mark.slow
@pytest.mark.parametrize(
    "run",
    [
        lambda: second_turn(("user", "Hello"), ("assistant", "Hi"), ("user", "More")),
        lambda: saving(lambda n: f"ticket #{n}"),
        lambda: prompted("Visit {}.", RULES),
        lambda: talked(replying(stopped("So", status="failed")), ask()),
        lambda: talked(replying(stopped("{}", stop_reason="schema_enforcement_failed")), ask()),
    ],
)
def test_a_recording_that_is_older_than_a_check_still_replays(run, tmp_path):
    debugger = run()
    recording = reader.load(path := replays.saved(debugger, tmp_path / "run.json"))
    assert any(one.code != "out_of_steps" for step in recording.steps for one in step.findings)
    for step in recording.steps:
        step.findings = [one for one in step.findings if one.code == "out_of_steps"]
    writer.save(recording, path)
    assert replays.difference(path, debugger) is None
