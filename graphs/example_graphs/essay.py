"""The functional API. An @entrypoint is a single superstep, however many tasks it calls."""

from langgraph.func import entrypoint, task
from langgraph.types import interrupt


@task
def draft(topic: str) -> str:
    return f"Three things are worth knowing about {topic}."


@entrypoint()
def write_essay(request: dict[str, str]) -> dict[str, str]:
    text = draft(request["topic"]).result()
    return {"essay": text, "review": interrupt({"draft": text, "question": "What do you think?"})}
