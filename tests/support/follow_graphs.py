"""Graphs that forget, leak or misreport a text, and a way to follow one through each kind of record."""

from contextlib import suppress
from typing import Any

from langchain.agents import create_agent
from langchain.agents.middleware import (
    AgentState,
    SummarizationMiddleware,
    before_agent,
    before_model,
    wrap_model_call,
)
from langchain.tools import ToolRuntime
from langchain_core.messages import HumanMessage, RemoveMessage, SystemMessage, ToolMessage
from langchain_core.tools import tool
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.graph.message import REMOVE_ALL_MESSAGES
from langgraph.store.memory import InMemoryStore
from langgraph.types import Command
from support.fake_model import FakeModel, scripted
from support.foreign import record
from support.running import cli

from loopscope import Debugger
from loopscope.queries.follow import Follower
from loopscope.queries.runs import runs_at


class Followed:
    """A finished run of some turns. `kind` is stepped, recording or checkpoints."""

    def __init__(self, folder, graph, *inputs, kind="stepped"):
        self.db = str(folder / "runs.sqlite")
        if kind == "checkpoints":
            with suppress(ConnectionError):
                record(self.db, graph, *inputs)
        elif graph:
            with Debugger(graph, self.db) as debugger:
                for number, given in enumerate(inputs):
                    (debugger.send if number else debugger.start)(given)
                    debugger.run()
        if kind == "recording":
            assert cli("record", "last", "--db", self.db, "-o", folder / "run.json").status == 0
            self.db = str(folder / "run.json")

    def __call__(self, text):
        with runs_at(self.db) as runs:
            return Follower(runs.history("last")).follow(text)


def links(story, *kinds):
    """Each event in a few words."""
    events = (one for one in story.events if one.event in kinds or not kinds)
    return [f"{one.event} {one.name} {one.place}" + f" x{one.count}" * (one.count > 1) for one in events]


def line(schema, **nodes):
    builder = StateGraph(schema).add_sequence(list(nodes.items()))
    return builder.add_edge(START, next(iter(nodes)))


def chatting(model):
    return lambda state: {"messages": [model.invoke(state["messages"])]}


class Listing(AgentState):
    shopping: list[str]


def forgets_its_list():
    """A summary takes the place of the only messages that show the list."""

    @tool
    def note_down(item: str, runtime: ToolRuntime) -> Command:
        """Put an item on the list."""
        told = ToolMessage("Noted.", tool_call_id=runtime.tool_call_id)
        return Command(update={"shopping": [item], "messages": [told]})

    @tool
    def walk(aisle: int) -> str:
        """Walk an aisle."""
        return f"aisle {aisle}"

    def respond(messages):
        if len(messages) == 1:
            return [("note_down", {"item": "smoked paprika"})]
        aisle = int(messages[-1].text.removeprefix("aisle ").replace("Noted.", "0"))
        return [("walk", {"aisle": aisle + 1})] if aisle < 3 else "Nothing to buy."

    summary = SummarizationMiddleware(scripted("We walked."), trigger=("messages", 5), keep=("messages", 2))
    return create_agent(
        FakeModel(respond=respond), [note_down, walk], middleware=[summary], state_schema=Listing
    )


def keeps_an_error_as_its_history():
    def refuse(messages):
        raise TimeoutError("no answer in 30 s")

    def shrink(state):
        if len(state["messages"]) < 3:
            return {}
        try:
            gist = FakeModel(respond=refuse).invoke(state["messages"]).text
        except TimeoutError as error:
            gist = f"(unavailable: {error})"
        return {"messages": [RemoveMessage(REMOVE_ALL_MESSAGES), HumanMessage(gist), state["messages"][-1]]}

    return line(MessagesState, shrink=shrink, answer=chatting(scripted("Fine."))).compile()


class Remembering(AgentState):
    rules: str


def reads_its_rules_once():
    """They change in the store during the first turn."""
    store = InMemoryStore()
    store.put(("office",), "rules", {"text": "The door code is tulip."})

    @before_agent(state_schema=Remembering)
    def load(state, runtime):
        if "rules" in state:
            return None
        rules = store.get(("office",), "rules").value["text"]
        store.put(("office",), "rules", {"text": "The door code is crocus."})
        return {"rules": rules}

    @wrap_model_call
    def brief(request, handler):
        return handler(request.override(system_message=SystemMessage(request.state["rules"])))

    return create_agent(scripted("Ask reception."), [], middleware=[load, brief], store=store)


def thinks_aloud(*tags: str) -> Any:
    """A reply that is never stored."""
    rater = scripted("Rating: a tiresome customer.").with_config(tags=list(tags))

    @before_model
    def rate(state, runtime):
        rater.invoke(state["messages"])

    return create_agent(scripted("Gladly."), [], middleware=[rate])
