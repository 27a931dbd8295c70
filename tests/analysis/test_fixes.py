"""A finding's words and its fix fit the cause."""

import asyncio
from contextlib import suppress
from typing import Annotated

import pytest
from langchain_core.messages import ToolMessage
from langchain_core.tools import InjectedToolCallId, tool
from langgraph.graph import MessagesState
from langgraph.types import Command, interrupt
from support.chat_faults import catches, loop
from support.fake_model import ask, scripted
from support.graph_faults import fan_out, line, quiet, shopping
from support.small_graphs import wired

from loopscope import Debugger
from loopscope.analysis.finding import faults_among
from loopscope.runtime.instruments.hints import hint_for


def only_fault(builder, input=None):
    with Debugger(builder.compile()) as d:
        d.start(input or shopping())
        d.run()
        (fault,) = faults_among(d.findings())
        return fault


def last(state):
    return {}


async def gathers(state):
    async def confirm():
        return interrupt("Sure?")

    await asyncio.gather(confirm(), return_exceptions=True)


def excepts(state):
    with suppress(KeyError):
        try:
            interrupt("Sure?")
        except Exception:
            return


@pytest.mark.parametrize(
    ("builder", "words", "fix"),
    [
        (line(quiet, lambda _: last, ends=None), "chose the function last,", "name, 'last', and not"),
        (line(quiet, lambda _: last), "chose the function last,", "name, 'last', and not"),
        (line(quiet, lambda _: "last\n"), "Nearest: 'last'", r"Write 'last' in place of 'last\n'."),
        (fan_out(lambda _: {"total": 1}), "2 tasks of work wrote 'total'", "reducer"),
        (line(gathers), "nobody was asked", "return_exceptions=True"),
        (line(catches), "nobody was asked", "outside `suppress`"),
        (line(excepts), "nobody was asked", "`except GraphBubbleUp: raise`"),
    ],
)
def test_a_fix_fits_its_cause(builder, words, fix):
    fault = only_fault(builder)
    assert words in fault.message
    assert fix in fault.fix


def test_a_coroutine_in_the_state_is_to_be_awaited():
    coroutine = gathers({})
    coroutine.close()
    assert only_fault(line(lambda _: {"total": coroutine})).fix.startswith("Await")
    assert "Await it" in hint_for(TypeError("Type is not msgpack serializable: coroutine"), None)


def test_a_handoff_is_told_to_pass_its_call_up():
    @tool
    def transfer(id: Annotated[str, InjectedToolCallId]):
        """Hands over."""
        update = {"messages": [ToolMessage("Done", tool_call_id=id)]}
        return Command(goto="b", graph=Command.PARENT, update=update)

    first = loop(scripted([("transfer", {})]), [transfer])
    fault = only_fault(wired("START>a", MessagesState, a=first, b=quiet), ask())
    assert (fault.code, "the AI message that made the call" in fault.fix) == ("orphan_tool_result", True)
