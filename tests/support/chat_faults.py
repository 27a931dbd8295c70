"""Graphs whose models or questions go wrong as people report it, and sound ones that look like them.

Workers import this too, where there may be nothing but LangGraph.
"""

import itertools
import json
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, TypedDict

from langchain_core.messages import AIMessage, SystemMessage, ToolMessage
from langchain_core.output_parsers import PydanticOutputParser
from langchain_core.tools import tool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.errors import GraphBubbleUp
from langgraph.func import task
from langgraph.graph import END, START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, tools_condition
from langgraph.types import Command, interrupt
from pydantic import BaseModel
from support.fake_model import SIX_SEVENS, FakeModel, ask, multiply, scripted
from support.small_graphs import PATIENCE, agent, wired


class Verdict(BaseModel):
    """The final answer."""

    answer: str


class LooseVerdict(TypedDict):
    """The final answer."""

    answer: str


def alone(work, **options):
    return wired("START>work", MessagesState, work=work).compile(**options)


def loop(model, tools, **options):
    """All calls of a reply share one task."""
    think = lambda state: {"messages": [model.invoke(state["messages"])]}  # noqa: E731
    builder = wired("START>think tools>think", MessagesState, think=think, tools=ToolNode(tools, **options))
    return builder.add_conditional_edges("think", tools_condition).compile()


def inside(graph):
    async def outer(state):
        await graph.ainvoke(ask())

    return StateGraph(MessagesState).add_node(outer).add_edge(START, "outer").compile()


@tool
def confirm() -> str:
    """Ask a person."""
    return interrupt("Sure?")


@tool
def charge() -> str:
    """Take the money."""
    return "charged"


def catches(state):
    with suppress(Exception):
        interrupt("Sure?")


def wraps(state):
    try:
        interrupt("Sure?")
    except Exception as error:
        raise RuntimeError(f"The step failed: {error}") from error


def tidies_up(state):
    try:
        interrupt("Sure?")
    except GraphBubbleUp:
        raise
    except Exception:
        return


def catching_a_subgraph(**options):
    child = wired("START>asks", MessagesState, asks=lambda state: interrupt("Sure?") and None)
    child = child.compile(**options)

    def work(state):
        with suppress(Exception):
            child.invoke(state)

    return alone(work)


@tool("confirm")
def confirm_or_report() -> str:
    """Ask a person."""
    try:
        return interrupt("Sure?")
    except Exception as error:
        return f"Error: {error}"


def charge_and_confirm():
    """`confirm` waits, so that an async ToolNode has run `charge` by then too."""
    charged = threading.Event()

    def charge() -> str:
        """Take the money."""
        charged.set()
        return "charged"

    def confirm() -> str:
        """Ask a person."""
        charged.wait(PATIENCE)
        return interrupt("Sure?")

    return scripted([("charge", {}), ("confirm", {})], "Done"), [charge, confirm]


def charges_then_asks(state):
    charge.invoke({})
    interrupt("Sure?")


def asks_then_charges(state):
    interrupt("Sure?")
    interrupt("Really?")
    charge.invoke({})


def charges_in_a_task(state):
    task(lambda: charge.invoke({}), name="pay")().result()
    interrupt("Sure?")


def charges_in_two_tasks(state):
    pay = task(lambda: charge.invoke({}), name="pay")
    pay().result()
    interrupt("Again?")
    pay().result()


def asks_in_tasks(state):
    first = task(lambda: interrupt("Size?"), name="size")
    second = task(lambda: interrupt("Colour?"), name="colour")
    first().result()
    second().result()


def fills_in_its_question(state):
    form = {"size": None}
    form["size"] = interrupt(form)


def drafting(drafts):
    model = FakeModel(respond=lambda messages: next(drafts))
    return alone(lambda state: interrupt(model.invoke("Draft it") and "Send it?") and None)


def asking_in_turn(*orders):
    """Each run of the node takes the next order of questions."""
    runs = itertools.chain(orders, itertools.repeat(orders[-1]))
    return alone(lambda state: [interrupt(question) for question in next(runs)] and None)


def size_and_colour(order=("size", "colour")):
    """Whatever their order in the reply, `colour` is first to ask."""
    turns = threading.Semaphore(0)

    def size() -> str:
        """Ask the size."""
        turns.acquire(timeout=PATIENCE)
        return interrupt("Size?")

    def colour() -> str:
        """Ask the colour."""
        try:
            return interrupt("Colour?")
        finally:
            turns.release()

    return scripted([(name, {}) for name in order], "Done"), [size, colour]


def asks_until_valid(state):
    for attempt in range(3):
        interrupt("Age?" if attempt == 0 else "That is no number. Age?")


def stopped(text="", calls=(), **metadata):
    calls = [{"name": name, "args": arguments, "id": "c1"} for name, arguments in calls]
    return AIMessage(text, tool_calls=calls, response_metadata=metadata)


def replying(*replies):
    return agent("v2", scripted(*replies))


def asking_again():
    model = FakeModel(respond=lambda messages: stopped("Yes" * (len(messages) > 1), finish_reason="stop"))

    def work(state):
        reply = model.invoke(state["messages"])
        return {"messages": [reply if reply.text else model.invoke([*state["messages"], "Say something"])]}

    return alone(work)


def going_on():
    """A router sends a reply that was cut off back to the model."""
    model = scripted(stopped("It is", finish_reason="length"), stopped(" 42", finish_reason="stop"))
    work = lambda state: {"messages": [model.invoke(state["messages"])]}  # noqa: E731
    again = lambda state: "work" if len(state["messages"]) < 3 else END  # noqa: E731
    return wired("START>work", MessagesState, work=work).add_conditional_edges("work", again, ["work", END])


def polling(*statuses):
    answers = iter(statuses)

    def status() -> str:
        """Ask how the job is doing."""
        return next(answers)

    return agent("v2", scripted(*[[("status", {})]] * len(statuses), "Done"), [status])


def enriched(error=None, kind=SystemMessage):
    def respond(messages):
        if error:
            raise error
        return "Hello"

    def enrich(state):
        return {"messages": [kind("The user has the gold plan.")]}

    def work(state):
        return {"messages": [FakeModel(respond=respond).invoke([SystemMessage("Hi"), *state["messages"]])]}

    return wired("START>enrich>work", MessagesState, enrich=enrich, work=work).compile()


def extracting(schema, arguments, **options):
    model = scripted("", formatted=arguments).with_structured_output(schema, **options)
    return alone(lambda state: model.invoke(state["messages"]) and None)


def parsing(value):
    chain = scripted(AIMessage(json.dumps(value))) | PydanticOutputParser(pydantic_object=Verdict)
    return alone(lambda state: chain.invoke(state["messages"]) and None)


def formatting(arguments):
    return agent("v2", scripted("Yes", formatted=arguments), response_format=Verdict)


def with_a_strategy(name, schema, *replies):
    from langchain.agents import structured_output

    return agent("create_agent", scripted(*replies), response_format=getattr(structured_output, name)(schema))


@dataclass(frozen=True)
class Mistake:
    build: Callable[[], Any]
    code: str
    node: str
    words: str
    level: str = "fault"
    stored: str | None = None  # its level in another program's database, if that shows it
    line: str = ""  # a part of the line that it points at
    is_sync_only: bool = False


SWALLOWED, REPEATED, MISROUTED = "interrupt_swallowed", "repeated_on_resume", "answer_misrouted"
CUT, EMPTY, UNKNOWN = "reply_cut_off", "empty_reply", "unknown_tool"
LATE, INVALID = "misplaced_system_message", "invalid_structured_output"
WRONG, RIGHT, LACKS = {"wrong": 1}, {"answer": "Yes"}, "it lacks 'answer', which is required"
ASKS = 'interrupt("Sure?")'

MISTAKES = {
    "a node catches": Mistake(lambda: alone(catches), SWALLOWED, "work", "nobody was asked", line=ASKS),
    "a node wraps": Mistake(
        lambda: alone(wraps), SWALLOWED, "work", "into another error", stored="fault", line=ASKS
    ),
    "a tool catches": Mistake(
        lambda: agent("v2", scripted([("confirm", {})], "Done"), [confirm_or_report]),
        *(SWALLOWED, "tools", "confirm called interrupt('Sure?')"),
        stored="fault",
        line=ASKS,
    ),
    "a parent catches": Mistake(catching_a_subgraph, SWALLOWED, "work", "in a subgraph", stored="fault"),
    "a parent catches, with no checkpoints": Mistake(
        lambda: catching_a_subgraph(checkpointer=False), SWALLOWED, "work", "in a subgraph", line=ASKS
    ),
    "a tool beside a question": Mistake(
        lambda: loop(*charge_and_confirm()),
        *(REPEATED, "tools", "charge"),
        stored="note",
        is_sync_only=True,  # an async ToolNode may be ended by the question before the other result is in
    ),
    "a tool before a question": Mistake(
        lambda: alone(charges_then_asks), REPEATED, "work", "charge ran twice with the same input"
    ),
    "another draft": Mistake(lambda: drafting(map(str, itertools.count())), REPEATED, "work", "differs"),
    "the same draft": Mistake(lambda: drafting(itertools.repeat("Hi")), REPEATED, "work", "twice", "note"),
    "two tools ask": Mistake(
        lambda: loop(*size_and_colour()),
        *(MISROUTED, "tools", "The answer to 'Size?', which size (size-1-0) asked, was given to colour"),
        line='interrupt("Colour?")',
        is_sync_only=True,  # an async ToolNode asks the question that came first
    ),
    "the order changes": Mistake(
        lambda: asking_in_turn(["Size?", "Colour?"], ["Colour?", "Size?"]),
        *(MISROUTED, "work", "The answer to 'Size?' was given to the interrupt() that asks 'Colour?'"),
    ),
    "the question changes": Mistake(
        lambda: asking_in_turn(["Pay 5?"], ["Pay 6?"]), MISROUTED, "work", "had become 'Pay 6?'", "note"
    ),
    "a cut call": Mistake(
        lambda: replying(stopped(calls=[("multiply", {"a": 6, "b": 7})], finish_reason="length"), "Done"),
        *(CUT, "agent", "(finish_reason=length) in its call to multiply"),
        stored="fault",
    ),
    "cut text": Mistake(
        lambda: replying(stopped("It is", stop_reason="max_tokens")),
        *(CUT, "agent", "(stop_reason=max_tokens)"),
        stored="fault",
    ),
    "no reply": Mistake(
        lambda: replying(stopped(finish_reason="MALFORMED_FUNCTION_CALL")),
        *(EMPTY, "agent", "finish_reason=MALFORMED_FUNCTION_CALL"),
        stored="fault",
    ),
    "no reply at first": Mistake(asking_again, EMPTY, "work", "work asked again", "note"),
    "cut text that is continued": Mistake(
        lambda: going_on().compile(), CUT, "work", "It ends: “It is”. work runs again.", "note"
    ),
    "a call with one result": Mistake(
        lambda: polling(*["busy"] * 4), "repeated_tool_call", "agent", "3 rounds in a row", stored="fault"
    ),
    "a call whose result changes": Mistake(
        lambda: polling("1%", "40%", "80%", "done"), "repeated_tool_call", "agent", "differ", "note", "note"
    ),
    "a misnamed tool": Mistake(
        lambda: replying([("multiply_numbers", {})], "Done"),
        *(UNKNOWN, "agent", "The nearest is 'multiply'"),
        stored="fault",
    ),
    "a tool that only the model has": Mistake(
        lambda: loop(scripted([("charge", {})], "Done").bind_tools([charge, multiply]), [multiply]),
        *(UNKNOWN, "think", "'charge'"),
        stored="fault",
    ),
    "a refused system message": Mistake(
        lambda: enriched(ValueError("Received multiple non-consecutive system messages.")),
        *(LATE, "enrich", "Message 2, a system message that enrich added"),
        stored="fault",
        line="def enrich",
    ),
    "an accepted system message": Mistake(enriched, LATE, "enrich", "not at the start", "note", "note"),
    "a system message and a timeout": Mistake(
        lambda: enriched(TimeoutError()), LATE, "enrich", "not at the start", "note", "note"
    ),
    "a model's schema": Mistake(lambda: extracting(Verdict, WRONG), INVALID, "work", LACKS),
    "a TypedDict": Mistake(lambda: extracting(LooseVerdict, WRONG), INVALID, "work", "The run went on"),
    "a hidden parsing error": Mistake(
        lambda: extracting(Verdict, WRONG, include_raw=True), INVALID, "work", LACKS
    ),
    "a parser": Mistake(lambda: parsing(WRONG), INVALID, "work", "answer: Field required", stored="fault"),
    "a response format": Mistake(
        lambda: formatting(WRONG), INVALID, "generate_structured_response", "answer", stored="fault"
    ),
    "create_agent's tool strategy": Mistake(
        lambda: with_a_strategy("ToolStrategy", Verdict, [("Verdict", WRONG)], [("Verdict", RIGHT)]),
        *(INVALID, "model", "told to try again", "note"),
        stored="note",
    ),
    "create_agent's unchecked schema": Mistake(
        lambda: with_a_strategy("ToolStrategy", Verdict.model_json_schema(), [("Verdict", WRONG)]),
        *(INVALID, "model", "The run went on"),
    ),
    "create_agent's provider strategy": Mistake(
        lambda: with_a_strategy("ProviderStrategy", Verdict, AIMessage(json.dumps(WRONG))),
        *(INVALID, "model", "'answer', which is required"),
        stored="fault",
    ),
}


def an_asking_expert(engine):
    expert = agent("v2", scripted([SIX_SEVENS], [("confirm", {})], "Done"), [multiply, confirm])

    @tool
    def consult() -> str:
        """Ask the expert."""
        return expert.invoke(ask())["messages"][-1].text

    return agent(engine, scripted([("consult", {})], "Done"), [consult])


def reviewed():
    from langchain.agents.middleware import HumanInTheLoopMiddleware

    model = scripted([SIX_SEVENS, SIX_SEVENS], "Done")
    return agent("create_agent", model, middleware=[HumanInTheLoopMiddleware({"multiply": True})])


def declines_both(state):
    interrupt("Sure?")
    calls = state["messages"][-1].tool_calls
    return {"messages": [ToolMessage("Declined", tool_call_id=call["id"]) for call in calls]}


def declining():
    calls = lambda state: {"messages": [scripted([SIX_SEVENS] * 2).invoke("Go")]}  # noqa: E731
    return wired("START>calls>work", MessagesState, calls=calls, work=declines_both).compile()


SOUND = {
    "an interrupt is let through": lambda: alone(tidies_up),
    "a task for each call": lambda: agent("v2", *charge_and_confirm()),
    "a task for each question": lambda: agent("v2", *size_and_colour()),
    "a call after the questions": lambda: alone(asks_then_charges),
    "a call in a @task": lambda: alone(charges_in_a_task),
    "the same call in two @tasks": lambda: alone(charges_in_two_tasks),
    "a @task for each question": lambda: alone(asks_in_tasks),
    "a question that is filled in": lambda: alone(fills_in_its_question),
    "questions in one order": lambda: asking_in_turn(["Size?", "Colour?"]),
    "a question until it is valid": lambda: alone(asks_until_valid),
    "an agent in a tool asks": lambda: an_asking_expert("v1"),
    "a review by middleware": reviewed,
    "a review that declines": declining,
    "a whole reply": lambda: replying(stopped(calls=[SIX_SEVENS], finish_reason="tool_calls"), "Done"),
    "a node's own empty message": lambda: alone(lambda state: {"messages": [AIMessage("")]}),
    "a provider's pause": lambda: replying(stopped(stop_reason="pause_turn")),
    "a system prompt": lambda: agent("v2", prompt="Be brief."),
    "a model's schema": lambda: extracting(Verdict, RIGHT),
    "a TypedDict with more": lambda: extracting(LooseVerdict, {**RIGHT, **WRONG}),
    "a parser": lambda: parsing(RIGHT),
    "a response format": lambda: formatting(RIGHT),
    "create_agent's tool strategy": lambda: with_a_strategy("ToolStrategy", Verdict, [("Verdict", RIGHT)]),
    "create_agent's provider strategy": lambda: with_a_strategy(
        "ProviderStrategy", Verdict, [SIX_SEVENS], AIMessage(json.dumps(RIGHT))
    ),
}


def answer_to(question):
    asked = question.get("action_requests") if isinstance(question, dict) else None
    return {"decisions": [{"type": "approve"} for _ in asked]} if asked else f"answer to {question}"


def mistaken(name):
    return MISTAKES[name].build()


def run_to_the_end(graph, saver):
    """As a program would, with an answer to each question."""
    graph, config = graph.copy({"checkpointer": saver}), {"configurable": {"thread_id": "t"}}
    with suppress(Exception):
        state = graph.invoke(ask(), config)
        while asked := state.get("__interrupt__"):
            answers = {one.id: answer_to(one.value) for one in asked}
            state = graph.invoke(Command(resume=answers if asked[1:] else answers[asked[0].id]), config)


if __name__ == "__main__":
    for name in sys.argv[1:]:
        build = MISTAKES[name].build if name in MISTAKES else SOUND[name]
        run_to_the_end(build().copy({"name": name}), InMemorySaver())
