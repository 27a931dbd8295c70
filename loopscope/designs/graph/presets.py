"""Graph designs to start from. Each runs with the scripted model, and shows one pattern."""

from itertools import pairwise
from typing import Any

from loopscope.designs.designs import to_graph
from loopscope.designs.graph.spec import GraphSpec
from loopscope.designs.spec import LoopSpec
from loopscope.model.channels import END, START


def extended(loop: LoopSpec) -> GraphSpec:
    """A graph whose only node is the loop. The question and the recursion limit become the graph's."""
    moved = {"question": loop.question, "recursion_limit": loop.recursion_limit}
    nodes = [{"name": "agent", "type": "agent", "loop": loop.model_dump(mode="json", exclude=set(moved))}]
    return to_graph({**moved, "nodes": nodes, "edges": _path(START, "agent", END)}, "As a graph, the design")


def _path(*names: str) -> list[dict[str, Any]]:
    return [{"from": source, "to": target} for source, target in pairwise(names)]


def _agent(name: str, tools: list[str], prompt: str, **more: Any) -> dict[str, Any]:
    return {
        "name": name,
        "type": "agent",
        "loop": {"engine": "create_agent", "tools": tools, "prompt": prompt, **more},
    }


def _cleared(key: str) -> dict[str, Any]:
    """The state lasts from turn to turn, so each preset starts by clearing what it gathers."""
    return {"key": key, "value": "[]", "overwrite": True}


def _script(question: str, tool: str, args: dict[str, str], answer: str) -> list[dict[str, Any]]:
    return [{"when": question, "replies": [{"calls": [{"name": tool, "args": args}]}, {"text": answer}]}]


_FACTORS = {"a": "{a}", "b": "{b}"}
_ROUTER: dict[str, Any] = {
    "name": "router",
    "question": "What is the weather in Lima?",
    "state": [{"name": "topic"}],
    "nodes": [
        {
            "name": "classify",
            "type": "model",
            "prompt": "Name the topic of that question in one lower-case word: forecast, maths or other.",
            "output": "key",
            "key": "topic",
            "replies": [
                {"when": "weather", "text": "forecast"},
                {"when": " x ", "text": "maths"},
                {"when": " / ", "text": "maths"},
                {"text": "other"},
            ],
        },
        _agent(
            "forecaster",
            ["weather"],
            "Answer questions about the weather.",
            script=_script(
                "What is the weather in {city}?", "weather", {"city": "{city}"}, "{city}: {last}."
            ),
        ),
        _agent(
            "calculator",
            ["multiply", "divide"],
            "Work sums out with your tools.",
            script=[
                *_script("What is {a} x {b}?", "multiply", _FACTORS, "The product is {last}."),
                *_script("What is {a} / {b}?", "divide", _FACTORS, "The quotient is {last}."),
            ],
        ),
        {
            "name": "decline",
            "type": "model",
            "system": "Say politely that you help only with the weather and with sums.",
            "replies": [{"text": "Sorry, I help only with the weather and with sums."}],
        },
    ],
    "edges": [
        *_path(START, "classify"),
        {
            "from": "classify",
            "cases": [
                {"when": '"forecast" in topic', "to": "forecaster"},
                {"when": '"maths" in topic', "to": "calculator"},
            ],
            "else": "decline",
        },
        *_path("forecaster", END),
        *_path("calculator", END),
        *_path("decline", END),
    ],
}

_BOTH = "What is {a} x {b}, and the weather in {city}?"
_SUPERVISOR: dict[str, Any] = {
    "name": "supervisor",
    "question": "What is 6 x 7, and the weather in Oslo?",
    "recursion_limit": 25,
    "state": [
        {"name": "request"},
        {"name": "findings", "type": "list", "reducer": "append"},
        {"name": "turns", "type": "int"},
    ],
    "nodes": [
        {
            "name": "intake",
            "type": "set",
            "values": [
                {"key": "request", "value": "messages[-1].text"},
                _cleared("findings"),
                {"key": "turns", "value": "0"},
            ],
        },
        {"name": "supervisor", "type": "set", "values": [{"key": "turns", "value": "turns + 1"}]},
        {
            **_agent(
                "calculator",
                ["multiply", "divide"],
                "Answer only the part that is a sum.",
                script=_script(_BOTH, "multiply", _FACTORS, "The product is {last}."),
            ),
            "task": "{request}",
            "key": "findings",
        },
        {
            **_agent(
                "forecaster",
                ["weather"],
                "Answer only the part about the weather.",
                script=_script(_BOTH, "weather", {"city": "{city}"}, "The forecast for {city} is {last}."),
            ),
            "task": "{request}",
            "key": "findings",
        },
        {
            "name": "answer",
            "type": "model",
            "system": "Answer the user from what your team found.",
            "prompt": "{findings}",
            "replies": [{"text": "{last}"}],
        },
    ],
    "edges": [
        *_path(START, "intake", "supervisor"),
        {
            "from": "supervisor",
            "routes": [
                {"to": "calculator", "description": "A sum is still open"},
                {"to": "forecaster", "description": "The weather is still open"},
                {"to": "answer", "description": "All is found"},
            ],
            "conversation": False,
            "prompt": "The request: {request}\nYour team has found:\n{findings}\n\n"
            "This is turn {turns}. Who is next?",
            "replies": [
                {"when": "The forecast for", "text": "answer"},
                {"when": "The product is", "text": "forecaster"},
                {"when": "no script for that", "text": "answer"},
                {"text": "calculator"},
            ],
        },
        *_path("calculator", "supervisor"),
        *_path("forecaster", "supervisor"),
        *_path("answer", END),
    ],
}

_MAP_REDUCE: dict[str, Any] = {
    "name": "map-reduce",
    "question": "Explain how LangGraph runs a graph.",
    "state": [{"name": "topics", "type": "list"}, {"name": "notes", "type": "list", "reducer": "append"}],
    "nodes": [
        {"name": "clear", "type": "set", "values": [_cleared("notes")]},
        {
            "name": "plan",
            "type": "model",
            "output": "fields",
            "fields": [{"key": "topics", "description": "The terms to look up for the answer"}],
            "replies": [{"structured": {"topics": ["superstep", "reducer", "checkpoint"]}}],
        },
        {
            **_agent(
                "research",
                ["lookup"],
                "Look the term up.",
                script=_script("Define {term}.", "lookup", {"term": "{term}"}, "{last}"),
            ),
            "task": "Define {topic}.",
            "key": "notes",
        },
        {
            "name": "summarize",
            "type": "model",
            "system": "Answer the user from the notes in the last message.",
            "prompt": "{notes}",
            "replies": [{"text": "Here is what I found.\n\n{last}"}],
        },
    ],
    "edges": [
        *_path(START, "clear", "plan"),
        {"from": "plan", "each": "topics", "as": "topic", "to": "research", "else": "summarize"},
        *_path("research", "summarize", END),
    ],
}

_REVIEW: dict[str, Any] = {
    "name": "draft and review",
    "question": "Write one sentence that says what a checkpoint is.",
    "state": [
        {"name": "draft"},
        {"name": "feedback"},
        {"name": "score", "type": "int"},
        {"name": "rounds", "type": "int"},
    ],
    "nodes": [
        {
            "name": "begin",
            "type": "set",
            "values": [
                {"key": "draft", "value": '""'},
                {"key": "feedback", "value": '"None yet."'},
                {"key": "rounds", "value": "0"},
            ],
        },
        {
            "name": "write",
            "type": "model",
            "prompt": "Your last draft: {draft}\nFeedback: {feedback}\n\nWrite the next draft.",
            "output": "key",
            "key": "draft",
            "replies": [
                {"when": "None yet", "text": "A checkpoint is a saved thing."},
                {"text": "A checkpoint is a graph's state, saved between two steps."},
            ],
        },
        {
            "name": "review",
            "type": "model",
            "conversation": False,
            "prompt": "The request: {messages[-1].text}\nReview this draft: {draft}",
            "output": "fields",
            "fields": [
                {"key": "score", "description": "From 1 to 5"},
                {"key": "feedback", "description": "What to change"},
            ],
            "replies": [
                {
                    "when": "saved thing",
                    "structured": {"score": 2, "feedback": "Say what is saved, and when."},
                },
                {"structured": {"score": 5, "feedback": "Nothing."}},
            ],
        },
        {"name": "count", "type": "set", "values": [{"key": "rounds", "value": "rounds + 1"}]},
        {
            "name": "publish",
            "type": "set",
            "values": [{"key": "messages", "value": '[{"role": "assistant", "content": draft}]'}],
        },
    ],
    "edges": [
        *_path(START, "begin", "write", "review", "count"),
        {"from": "count", "cases": [{"when": "score < 4 and rounds < 3", "to": "write"}], "else": "publish"},
        *_path("publish", END),
    ],
}

_APPROVAL: dict[str, Any] = {
    "name": "approval gate",
    "question": "Tell sam@example.com that the release is on Friday.",
    "state": [{"name": "email"}, {"name": "approved", "type": "bool"}],
    "nodes": [
        {
            "name": "draft",
            "type": "model",
            "system": "Draft the email that the user asks for. Start with To: and the address.",
            "output": "key",
            "key": "email",
            "replies": [{"text": "To: sam@example.com\nThe release is on Friday."}],
        },
        {
            "name": "approve",
            "type": "question",
            "prompt": "Send this email?\n\n{email}",
            "choices": ["yes", "no"],
            "key": "approved",
        },
        {
            **_agent(
                "send",
                ["send_email"],
                "Send the email exactly as it is.",
                script=_script("To: {to} {body}", "send_email", {"to": "{to}", "body": "{body}"}, "{last}"),
            ),
            "task": "{email}",
        },
        {
            "name": "discard",
            "type": "set",
            "values": [{"key": "messages", "value": '[{"role": "assistant", "content": "I sent nothing."}]'}],
        },
    ],
    "edges": [
        *_path(START, "draft", "approve"),
        {"from": "approve", "cases": [{"when": "approved", "to": "send"}], "else": "discard"},
        *_path("send", END),
        *_path("discard", END),
    ],
}

GRAPH_PRESETS: dict[str, dict[str, Any]] = {
    title: {"kind": "graph", **design}
    for title, design in {
        "Router": _ROUTER,
        "Supervisor with two agents": _SUPERVISOR,
        "Map-reduce": _MAP_REDUCE,
        "Draft and review": _REVIEW,
        "Approval gate": _APPROVAL,
    }.items()
}
