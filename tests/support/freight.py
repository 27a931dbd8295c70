"""A small deep agent. It answers 1,325.75 kg, and the right total is 1,290.25.

The clerk for Oslo reports the booked 512.5, though the scales say 477.0. It prefers those once CLERK mentions
the scales. Tests copy this file, so it imports nothing of theirs.
"""

import re

from deepagents import create_deep_agent
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage
from langchain_core.outputs import ChatGeneration, ChatResult
from langchain_core.tools import tool

CLERK = "Report the weight of the cargo of one port."
PAPERS = {
    "Oslo": "Booked for Oslo: 512.5 kg.\nCrates: 1512.55 litres.\nWeighed on the quay: 477.0 kg.",
    "Riga": "Booked for Riga: 813.25 kg.",
}


@tool
def manifest(port: str) -> str:
    """The papers of a port."""
    return PAPERS[port]


def clerk(messages):
    port, said = messages[1].text.split()[-1], "\n".join(one.text for one in messages)
    weighed = "scales" in messages[0].text and re.search(r"quay: ([\d.]+)", said)
    weight = (weighed or re.search(r"Booked for \w+: ([\d.]+)", said) or "??")[1]
    return [
        [("manifest", {"port": port})],
        [("write_file", {"file_path": f"/{port}.txt", "content": f"{weight} kg"})],
        f"{port} ships {weight} kg.",
    ]


def chief(messages):
    weights = re.findall(r"ships ([\d.]+)", "\n".join(one.text for one in messages))
    return [
        [("task", {"description": f"Weigh {port}", "subagent_type": "clerk"}) for port in PAPERS],
        [("read_file", {"file_path": "/Oslo.txt"})],
        f"The cargo weighs **{sum(map(float, weights)):,} kg**.",
    ]


class Planned(BaseChatModel):
    model: str

    @property
    def _llm_type(self):
        return "planned"

    def bind_tools(self, tools, **options):
        return self

    def _generate(self, messages, stop=None, run_manager=None, **options):
        done = sum(one.type == "ai" for one in messages)
        move = {"clerk": clerk, "chief": chief}[self.model](messages)[done]
        wanted = [] if isinstance(move, str) else move
        port = messages[1].text.split()[-1]
        calls = [
            {"name": name, "args": args, "id": f"{port}-{done}-{n}"} for n, (name, args) in enumerate(wanted)
        ]
        return ChatResult(
            generations=[ChatGeneration(message=AIMessage("" if calls else move, tool_calls=calls))]
        )


graph = create_deep_agent(
    Planned(model="chief"),
    system_prompt="Add up the cargo.",
    subagents=[
        {
            "name": "clerk",
            "description": "Weighs one port",
            "system_prompt": CLERK,
            "tools": [manifest],
            "model": Planned(model="clerk"),
        }
    ],
)
