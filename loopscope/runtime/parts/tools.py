"""Sample tools. They compute locally and contact nothing."""

from typing import Annotated

from langchain_core.tools import tool
from langgraph.prebuilt import InjectedStore
from langgraph.store.base import BaseStore

SAMPLE_WEATHER = {"oslo": (4, "sleet"), "lima": (22, "cloud"), "cairo": (31, "sun"), "tokyo": (14, "rain")}
GLOSSARY = {
    "checkpoint": "A checkpoint is the state of a graph, saved between two supersteps.",
    "reducer": "A reducer combines a key's current value with what a node writes to it.",
    "superstep": "A superstep runs every scheduled node, then applies all their writes at once.",
}


@tool
def multiply(a: float, b: float) -> str:
    """Multiply two numbers."""
    return f"{a * b:.15g}"


@tool
def divide(a: float, b: float) -> str:
    """Divide a by b."""
    return f"{a / b:.15g}"


@tool
def weather(city: str) -> str:
    """Give the weather in a city, from a table of sample data."""
    if city.lower() not in SAMPLE_WEATHER:
        return f"No data for {city}. Try {', '.join(map(str.title, SAMPLE_WEATHER))}."
    degrees, sky = SAMPLE_WEATHER[city.lower()]
    return f"{degrees} °C and {sky}"


@tool
def lookup(term: str) -> str:
    """Look up a LangGraph term in the glossary."""
    return GLOSSARY.get(term.lower(), f"The glossary has no entry for {term}.")


@tool
def send_email(to: str, body: str) -> str:
    """Draft an email. This sample sends nothing."""
    return f"Drafted an email of {len(body.split())} words to {to}."


@tool
def remember(key: str, value: str, store: Annotated[BaseStore, InjectedStore]) -> str:
    """Save a fact in the store, where other conversations can find it."""
    store.put(("memories",), key, {"value": value})
    return f"Saved {key}."


@tool
def recall(key: str, store: Annotated[BaseStore, InjectedStore]) -> str:
    """Read a fact from the store."""
    item = store.get(("memories",), key)
    return item.value["value"] if item else f"Nothing is saved under {key}."
