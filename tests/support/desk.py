"""A help desk's agent, to fill the list of runs. As a program, it reads lines such as `THREAD QUESTION`."""

import sys

from langchain.agents import create_agent
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage
from langchain_core.outputs import ChatGeneration, ChatResult
from langchain_core.tools import tool
from langgraph.checkpoint.memory import InMemorySaver

BAD_ORDER, BAD_ANSWER = "11234", "We ship to the Moon for free"


@tool
def find_order(number: str) -> str:
    """Look an order up."""
    if not number.isdecimal():
        raise ValueError(f"{number} is no order number")
    return f"Parcel P{number[::-1]} left the warehouse in Großenhain on day {int(number) % 28 + 1}."


class Clerk(BaseChatModel):
    """The order is the question's last word. The longer the question, the more tokens it takes."""

    model_name: str = "gpt-4.1-mini"

    @property
    def _llm_type(self):
        return "clerk"

    def bind_tools(self, tools, **options):
        return self

    def _generate(self, messages, *given, **named):
        asked = next(one.text for one in reversed(messages) if one.type == "human")
        number, usage = asked.split()[-1], {"input_tokens": 40 * len(asked), "output_tokens": 20}
        call = {"name": "find_order", "args": {"number": number}, "id": f"call-{len(messages)}"}
        answer = f"{BAD_ANSWER}." if number == BAD_ORDER else f"Order {number} is on its way."
        has_result = messages[-1].type == "tool"
        reply = AIMessage(
            answer if has_result else "",
            tool_calls=[] if has_result else [call],
            usage_metadata={**usage, "total_tokens": sum(usage.values())},
        )
        return ChatResult(generations=[ChatGeneration(message=reply)])


graph = create_agent(Clerk(), [find_order], name="desk")

if __name__ == "__main__":
    graph.checkpointer = InMemorySaver()
    for line in sys.stdin:
        thread, _, question = line.strip().partition(" ")
        try:
            graph.invoke({"messages": [question]}, {"configurable": {"thread_id": thread}})
        except ValueError as error:
            print(error, flush=True)
