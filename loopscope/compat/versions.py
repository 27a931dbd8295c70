"""The releases of Python and LangGraph that the runtime works on."""

import re

OLDEST_PYTHON, NEWEST_PYTHON = "3.10", "3.14"
OLDEST_LANGGRAPH, NEWEST_LANGGRAPH = "1.0.10", "1.3"


def _numbers(version: str) -> tuple[int, ...]:
    """A release candidate counts as its release."""
    release = re.match(r"\d+(\.\d+)*", version)
    return tuple(map(int, release[0].split("."))) if release else ()


def is_at_least(version: str, wanted: str) -> bool:
    return _numbers(version) >= _numbers(wanted)


def why_too_old(python: str, langgraph: str) -> str | None:
    for name, found, oldest in (
        ("Python", python, OLDEST_PYTHON),
        ("LangGraph", langgraph, OLDEST_LANGGRAPH),
    ):
        if found and not is_at_least(found, oldest):
            return f"has {name} {found}, and Loopscope needs {oldest} or newer"
    return None


def notes_if_newer(python: str, langgraph: str) -> list[str]:
    pairs = (("Python", python, NEWEST_PYTHON), ("LangGraph", langgraph, NEWEST_LANGGRAPH))
    return [
        f"{name} {found} is newer than the {newest} that this Loopscope was tested on. It is tried as it is. "
        "If something looks wrong, upgrade Loopscope."
        for name, found, newest in pairs
        if _numbers(found)[:2] > _numbers(newest)
    ]
