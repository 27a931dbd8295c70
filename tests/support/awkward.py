"""A graph whose names are syntax in one format or another."""

from langgraph.graph import START, MessagesState, StateGraph

NAMES = [
    'say "hi"',
    "a[0]",
    "back\\slash\\n",
    "<b>bold</b>",
    "<b>",
    "R&D &amp;",
    "end",
    "graph",
    "__x__",
    "日本語",
]
NAMES += ["`code` *star* #1; (x) {y}", "1. list"]


def build():
    builder = StateGraph(MessagesState)
    for before, name in zip([START, *NAMES], NAMES):
        builder.add_node(name, lambda state: {})
        builder.add_conditional_edges(before, lambda state: "<i>&\\", {"<i>&\\": name})
    return builder.compile()
