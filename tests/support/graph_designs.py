"""Short ways to write graph designs."""

from itertools import pairwise

import loopscope
from loopscope.designs.designs import default_input, to_graph

START, END = "__start__", "__end__"
AWKWARD = 'He said "hi" {not a key} \'\'\' """ \\n\n\r\\"); import os  # \u2028 é 日本'
TRAIL = {"name": "trail", "type": "list", "reducer": "append"}


def path(*names):
    return [{"from": source, "to": target} for source, target in pairwise(names)]


def setter(name, **values):
    return {"name": name, "type": "set", "values": [{"key": k, "value": v} for k, v in values.items()]}


def marker(name, **more):
    """A node that adds its name to the key `trail`."""
    return {**setter(name, trail=repr(name)), **more}


def design(nodes, edges=None, state=(), **more):
    """Without edges, the nodes run one after another."""
    edges = path(START, *(node["name"] for node in nodes), END) if edges is None else edges
    return to_graph({"kind": "graph", "state": list(state), "nodes": nodes, "edges": edges, **more})


def result(spec, question=None, **values):
    return loopscope.build(spec).invoke({**default_input(spec, question), **values})


def texts(state):
    return [message.text for message in state["messages"]]
