"""What changed since an agent's previous request, and who changed it."""

import pytest
from langchain.agents.middleware import (
    ClearToolUsesEdit,
    ContextEditingMiddleware,
    ModelFallbackMiddleware,
    SummarizationMiddleware,
    dynamic_prompt,
    wrap_model_call,
)
from langchain_core.messages import AIMessage, HumanMessage, SystemMessage
from langchain_core.tools import tool
from langgraph.graph import MessagesState
from support import replays
from support.conversations import history_of, spans_of, talked
from support.fake_model import SIX_SEVENS, FakeModel, ask, lookup, multiply, scripted
from support.small_graphs import ENGINES, agent, delegating, wired
from support.spans import Shown

from loopscope import Debugger
from loopscope.queries.request_difference import request_difference

TWICE = ([SIX_SEVENS], [("multiply", {"a": 2, "b": 3})], "done")


def differences(graph, *inputs):
    debugger = talked(graph, *inputs or [ask()])
    return [request_difference(history_of(debugger), span.id) for span in spans_of(debugger, "model")]


def with_middleware(*middleware, replies=TWICE, **options):
    return differences(agent("create_agent", scripted(*replies), middleware=middleware, **options))


def told(difference):
    return [(one.kind, one.by[0].name) for one in difference.changes]


def wrapping(name, change):
    return wrap_model_call(name=name)(lambda request, handler: handler(request.override(**change(request))))


def chatting(node, *inputs):
    return differences(wired("START>chat", MessagesState, chat=node).compile(), *inputs)


@pytest.mark.parametrize("engine", ENGINES)
def test_a_round_adds_a_reply_and_its_result_each_with_the_span_of_its_node(engine):
    debugger = talked(agent(engine), ask())
    history, nodes = history_of(debugger), spans_of(debugger, "node")
    first, second = (request_difference(history, span.id) for span in spans_of(debugger, "model"))
    assert (first.previous, first.changes, first.prefix, second.previous) == (None, (), None, first.span)
    assert [(one.kind, one.positions, one.by[0].span) for one in second.changes] == [
        ("added", (1,), nodes[0].id),
        ("added", (2,), nodes[1].id),
    ]
    assert second.changes[1].text == "tools added a result of multiply (+2 characters)."
    assert (second.prefix.ends_in, second.prefix.size) == ("end", first.size)
    assert second.size - first.size == sum(one.growth for one in second.changes)
    assert [(part.label, part.previous) for part in second.parts][-1] == ("results of multiply", 0)
    assert request_difference(history, nodes[0].id) is None


def test_a_new_turn_is_the_inputs_doing_and_so_is_a_history_that_it_repeats():
    again = {"messages": [("user", "Hi"), ("assistant", "Hello"), ("user", "More")]}
    debugger = talked(agent("v2", scripted("Hello")), ask("Hi"), again)
    second = request_difference(history_of(debugger), spans_of(debugger, "model")[1].id)
    assert told(second) == [("added", "agent"), ("repeated", "the input"), ("added", "the input")]
    assert second.changes[1].by[0].span == spans_of(debugger, "turn")[1].id


def test_results_of_parallel_tasks_are_each_traced_to_their_own():
    debugger = talked(agent("v2", scripted([SIX_SEVENS, SIX_SEVENS], "done")), ask())
    second = request_difference(history_of(debugger), spans_of(debugger, "model")[1].id)
    parents = {span.call_id: span.parent for span in spans_of(debugger, "tool")}
    assert [[one.span for one in change.by] for change in second.changes[1:]] == [
        [parents[id]] for id in sorted(parents)
    ]


def test_a_summary_removes_messages_and_its_own_call_is_another_agents():
    short = SummarizationMiddleware(scripted("In short"), trigger=("messages", 5), keep=("messages", 2))
    replies = iter(TWICE)
    model = FakeModel(respond=lambda _: next(replies))
    _, second, summary, third = differences(agent("create_agent", model, middleware=[short]))
    assert (summary.previous, third.previous) == (None, second.span)
    node = "SummarizationMiddleware.before_model"
    assert told(third) == [("removed", node), ("added", node), ("added", "model"), ("added", "tools")]
    assert third.changes[0].old_positions == (0, 1, 2)
    assert third.prefix.text.startswith("The shared prefix ends before message 1.")


def test_a_result_that_a_middleware_clears_is_rewritten_by_it():
    editing = ContextEditingMiddleware(edits=[ClearToolUsesEdit(trigger=1, keep=1)])
    third = with_middleware(wrapping("outer", lambda _: {}), editing, wrapping("inner", lambda _: {}))[2]
    change = third.changes[0]
    assert (change.kind, change.before, change.after) == ("rewritten", "42", "[cleared]")
    assert [(one.kind, one.name) for one in change.by] == [("middleware", "ContextEditingMiddleware")]


def test_what_a_middleware_leaves_out_or_repeats_is_its_doing():
    trims = wrapping("trims", lambda request: {"messages": request.messages[-2:]})
    nags = wrapping("nags", lambda request: {"messages": request.messages + request.messages[:-1][:1]})
    model = FakeModel(respond=lambda messages: "done" if len(messages) > 1 else [SIX_SEVENS])
    trimmed, nagged = (
        differences(agent("create_agent", model, middleware=[one]))[1] for one in (trims, nags)
    )
    assert told(trimmed) == [("removed", "trims"), ("added", "model"), ("added", "tools")]
    assert told(nagged) == [("added", "model"), ("added", "tools"), ("repeated", "nags")]


def test_the_middleware_that_changed_its_piece_of_the_prompt_is_named():
    @dynamic_prompt
    def counts(request):
        return f"{request.system_prompt}\nSeen: {len(request.messages)}"

    @dynamic_prompt
    def signs(request):
        return f"Hello.\n{request.system_prompt}\nBye."

    second = with_middleware(counts, signs, system_prompt="Be brief.")[1]
    change = second.changes[0]
    assert change.text == "The middleware counts rewrote the system prompt."
    assert (change.before, change.after) == ("Seen: 1", "Seen: 3")
    assert (second.prefix.messages, second.prefix.offset) == (0, len("Hello.\nBe brief.\nSeen: "))


def test_tools_that_come_and_go_are_named_with_their_middleware():
    picks = wrapping("picks", lambda request: {"tools": request.tools[: len(request.messages)][-1:]})
    second = with_middleware(picks, wrapping("idle", lambda _: {}), tools=[multiply, lookup])[1]
    assert [one.text.partition(" (")[0] for one in second.changes[:2]] == [
        "The middleware picks added the tool lookup",
        "The middleware picks removed the tool multiply",
    ]
    assert second.prefix.ends_in == "tools"


def test_a_fallback_is_compared_with_the_call_that_failed():
    class Other(FakeModel):
        model: str = "other"

    def fail(messages):
        raise ConnectionError

    fallback = ModelFallbackMiddleware(Other(respond=lambda _: "done"))
    first, second = differences(agent("create_agent", FakeModel(respond=fail), middleware=[fallback]))
    assert second.previous == first.span
    assert [(one.text, one.before, one.after) for one in second.changes] == [
        ("The middleware ModelFallbackMiddleware changed the setting model.", "fake", "other")
    ]


def test_a_node_that_trims_and_builds_its_own_prompt_is_the_author():
    def chat(state):
        prompt = SystemMessage(f"Turn {len(state['messages'])}")
        return {"messages": scripted("OK").invoke([prompt, state["messages"][-1]])}

    assert told(chatting(chat, ask("One"), ask("Two"))[1]) == [
        ("removed", "chat"),
        ("rewritten", "chat"),
        ("added", "the input"),
    ]


def test_messages_that_a_node_puts_in_another_order_have_moved():
    def chat(state):
        examples = [HumanMessage("a"), HumanMessage("b"), HumanMessage("c")]
        scripted("OK").invoke(examples[2:] + examples[:2] if len(state["messages"]) > 1 else examples)

    assert told(chatting(chat, ask(), ask())[1]) == [("moved", "chat")]


def test_each_of_a_nodes_two_questions_is_compared_with_its_like():
    def chat(state):
        for task in ("Draft", "Review"):
            scripted("OK").invoke([SystemMessage(task), HumanMessage(state["messages"][-1].text)])

    draft, review, *later = chatting(chat, ask("One"), ask("Two"))
    assert [one.previous for one in later] == [draft.span, review.span]


def test_sub_agents_side_by_side_are_not_each_others_previous():
    debugger = talked(delegating("v2", ("one", "two")), ask())
    calls = {span.id: span for span in spans_of(debugger, "model")}
    found = {id: request_difference(history_of(debugger), id).previous for id in calls}
    assert list(found.values()).count(None) == 3
    graph_of = lambda id: calls[id].task.rpartition("|")[0]  # noqa: E731
    assert all(graph_of(id) == graph_of(previous) for id, previous in found.items() if previous)


def test_a_sub_agent_that_is_called_again_begins_with_another_input():
    inner = agent("v2", scripted("OK"), name="expert")

    @tool
    def consult(question: str) -> str:
        """Ask."""
        return inner.invoke(ask(question))["messages"][-1].text

    model = scripted(*([("consult", {"question": one})] for one in ("a", "b")), "done")
    _, first, _, second, _ = differences(agent("v2", model, [consult]))
    assert second.previous == first.span
    assert told(second) == [("removed", "the input"), ("added", "the input")]


def test_a_branch_is_compared_with_its_own_past_and_an_edit_is_named():
    debugger = talked(agent("v2", scripted(*TWICE)), ask())
    history = history_of(debugger)
    stop = debugger.goto(history.order[3].id)
    debugger.edit_message(stop.values["messages"][0].id, "What is 7 x 6?")
    debugger.run()
    first, _, _, forked, _ = (request_difference(history, span.id) for span in spans_of(debugger, "model"))
    assert (forked.previous, told(forked)[0]) == (first.span, ("rewritten", "an edit"))


def test_a_key_is_in_no_excerpt():
    def chat(state):
        key = "sk-proj-" + "aB3dE6gH9" * 6 + str(len(state["messages"]))
        scripted("OK").invoke(
            [SystemMessage(f"Use {key}"), AIMessage(key)] if state["messages"][1:] else "Use"
        )

    found = chatting(chat, ask(), ask(), ask())
    assert told(found[2]) == [("rewritten", "chat")]
    assert "aB3dE6gH9" not in repr(found)


def test_show_gives_it_for_a_stored_run_and_for_a_recording(tmp_path):
    db = str(tmp_path / "runs.sqlite")
    with talked(Debugger(agent(), db), ask()) as debugger:
        file = str(replays.saved(debugger, tmp_path / "run.json"))
    for source in (db, file):
        assert (
            "tools added a result of multiply (+2 characters)."
            in (Shown(source).detail("model", position=1)["difference"])
        )


def test_a_recording_does_not_say_which_middleware_it_was(tmp_path):
    counts = wrapping("counts", lambda request: {"system_message": SystemMessage(str(len(request.messages)))})
    file = replays.recorded(agent("create_agent", middleware=[counts]), tmp_path / "run.json", ask())
    said = Shown(str(file)).detail("model", position=1)["difference"]
    assert said[1].startswith("model or its middleware rewrote the system prompt.")
