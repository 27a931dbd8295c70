"""An agent with two sub-agents, each of which reads a log, draws a chart and leaves a file."""

import base64
import io
import operator
from typing import Annotated, Any

from langchain.agents import AgentState, create_agent
from langchain.tools import ToolRuntime, tool
from langchain_core.messages import ToolMessage
from langgraph.types import Command
from PIL import Image, ImageDraw

from .toy_model import ToyModel

VISITORS = {"harbour": [310, 280, 420, 390], "hilltop": [120, 150, 90, 260]}  # in each week of May


class State(AgentState[Any]):
    files: Annotated[dict[str, str], operator.or_]


@tool
def read_log(museum: str) -> str:
    """How many visitors a museum had in May."""
    return f"The {museum} museum had {sum(VISITORS[museum]):,} visitors."


@tool
def draw_chart(museum: str) -> list[dict[str, str]]:
    """A museum's visitors, week by week."""
    picture, png = Image.new("RGB", (260, 120), "white"), io.BytesIO()
    for week, count in enumerate(VISITORS[museum]):
        ImageDraw.Draw(picture).rectangle([20 + week * 60, 110 - count // 4, 60 + week * 60, 110], "#3b6cf0")
    picture.save(png, "PNG")
    return [{"type": "image", "mime_type": "image/png", "base64": base64.b64encode(png.getvalue()).decode()}]


researching = ToyModel(
    plan=lambda museum: [(name, {"museum": museum}) for name in ("draw_chart", "read_log")]
)
researcher = create_agent(researching, [read_log, draw_chart], name="researcher")


@tool
def research(museum: str, runtime: ToolRuntime) -> Command[Any]:
    """Have a researcher look at one museum, and keep its report as a file."""
    report = researcher.invoke({"messages": [{"role": "user", "content": museum}]})["messages"][-1].text
    finding = report.partition(":")[2].strip()
    result = ToolMessage(finding, tool_call_id=runtime.tool_call_id)
    return Command(update={"files": {f"/notes/{museum}.md": f"# May\n\n{finding}\n"}, "messages": [result]})


leading = ToyModel(plan=lambda question: [("research", {"museum": museum}) for museum in VISITORS])
graph = create_agent(leading, [research], state_schema=State, name="lead")
