"""An agent with two sub-agents, each of which reads a log, draws a chart and leaves a file.

It answers 2,520 visitors, and the right total is 2,020. docs/tour.md finds the cause, and fixes it.
"""

import base64
import io
import operator
import re
from typing import Annotated, Any

from langchain.agents import AgentState, create_agent
from langchain.tools import ToolRuntime, tool
from langchain_core.messages import BaseMessage, ToolMessage
from langgraph.types import Command
from PIL import Image, ImageDraw

from .toy_model import ToyModel

PROMPT = "Read the museum's log, and report its visitors."
WEEKS = {"harbour": [310, 280, 420, 390], "hilltop": [120, 150, 90, 260]}
LOGS = {
    "harbour": "First count for May: 1,900 visitors.\nThe lift was repaired.\nCorrected to 1,400 visitors.",
    "hilltop": "First count for May: 620 visitors.\nThe garden has opened.",
}


class State(AgentState[Any]):
    files: Annotated[dict[str, str], operator.or_]


@tool
def read_log(museum: str) -> str:
    """What a museum's staff wrote down in May."""
    return LOGS[museum]


@tool
def draw_chart(museum: str) -> list[dict[str, str]]:
    """A museum's visitors, week by week."""
    picture, png = Image.new("RGB", (260, 120), "white"), io.BytesIO()
    for week, count in enumerate(WEEKS[museum]):
        ImageDraw.Draw(picture).rectangle([20 + week * 60, 110 - count // 4, 60 + week * 60, 110], "#3b6cf0")
    picture.save(png, "PNG")
    return [{"type": "image", "mime_type": "image/png", "base64": base64.b64encode(png.getvalue()).decode()}]


def counts_in(messages: list[BaseMessage]) -> list[str]:
    return re.findall(r"([\d,]+) visitors", " ".join(one.text for one in messages if one.type == "tool"))


def report(messages: list[BaseMessage]) -> str:
    """The toy researcher takes the first figure that it sees, unless its prompt mentions corrections."""
    prompt, museum = messages[0].text.lower(), messages[1].text
    return f"The {museum} museum had {counts_in(messages)[-1 if 'correct' in prompt else 0]} visitors."


def add_up(messages: list[BaseMessage]) -> str:
    total = sum(int(count.replace(",", "")) for count in counts_in(messages[-len(LOGS) :]))
    return f"Our museums had {total:,} visitors in May."


def look_at(museum: str) -> list[tuple[str, dict[str, Any]]]:
    return [("read_log", {"museum": museum}), ("draw_chart", {"museum": museum})]


researcher = create_agent(
    ToyModel(plan=look_at, answer=report), [read_log, draw_chart], system_prompt=PROMPT, name="researcher"
)


@tool
def research(museum: str, runtime: ToolRuntime) -> Command[Any]:
    """Have a researcher look at one museum, and keep its report as a file."""
    finding = researcher.invoke({"messages": [{"role": "user", "content": museum}]})["messages"][-1].text
    result = ToolMessage(finding, tool_call_id=runtime.tool_call_id)
    return Command(update={"files": {f"/notes/{museum}.md": f"# May\n\n{finding}\n"}, "messages": [result]})


leading = ToyModel(plan=lambda question: [("research", {"museum": name}) for name in LOGS], answer=add_up)
graph = create_agent(leading, [research], state_schema=State, name="lead")
