"""A program that calls graphs in every way, and prints as JSON all that it can see of each call.

It is run with and without Loopscope, on each release of LangGraph.
"""

import asyncio
import contextvars
import copy
import json
import operator
import re
import sys
import threading
import traceback
import warnings
from functools import partial
from typing import Annotated, Any, TypedDict
from unittest.mock import MagicMock

from langchain_core.callbacks import BaseCallbackHandler
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.config import get_stream_writer
from langgraph.types import Command, interrupt
from pydantic import BaseModel, computed_field
from support.fake_model import ask
from support.parity_cases import CASES, Case, fails
from support.small_graphs import Inner, agent, nested, wired

from loopscope.values.plain import plain

MODES = ["values", "updates", "messages", "custom", "checkpoints", "tasks", "debug"]
WHO = contextvars.ContextVar("who", default="nobody")
_VARIES = re.compile(
    r"[0-9a-f]{8}-[0-9a-f-]{27}|\b[0-9a-f]{32}\b|0x[0-9a-f]+|\d{4}-\d\d-\d\dT[\d:.+]+|\d{32}\.[\d.e-]+|id='\d+'"
)


class Anything(TypedDict, total=False):
    log: Annotated[list, operator.add]
    value: Any


def introspecting(effects):
    """What a node can see of how it was called."""

    def look(state, config):
        get_stream_writer()({"progress": 1})
        place = config["configurable"]
        seen = [sorted(place), place.get("thread_id"), place["__pregel_checkpointer"] is None]
        return {"log": [[*seen, sorted(config["metadata"]), WHO.get()]]}

    return Case(wired("START>look>b", look=look).compile())


def unserialisable(effects):
    mock, circle, numbers = MagicMock(), [], iter(range(3))
    circle.append(circle)

    def make(state):
        return {
            "value": {
                "lock": threading.Lock(),
                "mock": mock,
                "circle": circle,
                "numbers": numbers,
                "n": 10**30,
            }
        }

    def use(state):
        return {"value": [list(state["value"]["numbers"]), len(mock.mock_calls)]}

    return Case(wired("START>make>use", Anything, make=make, use=use).compile())


class Touchy(BaseModel):
    """Looking at it shows."""

    looks: int = 0

    @computed_field
    def looked_at(self) -> int:
        self.looks += 1
        return self.looks


class Lazy(dict):
    @property
    def __class__(self):
        raise RuntimeError("outside a request")

    def items(self):
        raise RuntimeError("outside a request")


def touchy(effects):
    def use(state, writer):
        writer([Lazy(a=1)])
        return {"value": state["value"].looks}

    graph = wired("START>make>use", Anything, make=lambda state: {"value": Touchy()}, use=use).compile()
    return Case(graph, context={"request": Lazy(a=1)})


def asking(effects):
    child = wired("START>x>y", Inner, effects, y=lambda state: {"value": interrupt("How many?")})
    return Case(wired("START>a>sub>b", effects=effects, sub=child.compile()).compile())


GRAPHS = {
    "agent": lambda effects: Case(agent(), ask()),
    "nested": lambda effects: Case(nested(effects)),
    "failing": lambda effects: Case(nested(effects, y=fails)),
    "introspecting": introspecting,
    "unserialisable": unserialisable,
    "asking": asking,
}


async def gathered(events):
    return [event async for event in events]


def first_only(events):
    first = next(events)
    events.close()
    return first


def resumed(graph, input, config):
    return graph.invoke(input, config), graph.invoke(Command(resume=4), config)


def rewound(graph, input, config):
    graph.invoke(input, config)
    earlier = list(graph.get_state_history(config))[1].config
    return graph.invoke(None, earlier), graph.invoke(None, graph.update_state(earlier, {}))


def outline(event):
    return event["event"], event["name"], event["tags"], len(event["parent_ids"])


FORMS = {
    "ainvoke": lambda g, i, c: asyncio.run(g.ainvoke(i, c)),
    "batch": lambda g, i, c: g.batch([i], [c]),
    "abatch": lambda g, i, c: asyncio.run(g.abatch([i], [c])),
    **{
        f"stream {mode}": partial(lambda m, g, i, c: list(g.stream(i, c, stream_mode=m)), mode)
        for mode in MODES
    },
    "stream subgraphs": lambda g, i, c: list(
        g.stream(i, c, stream_mode=["updates", "custom"], subgraphs=True)
    ),
    "astream": lambda g, i, c: asyncio.run(gathered(g.astream(i, c, stream_mode=["updates", "debug"]))),
    "astream_events": lambda g, i, c: list(map(outline, asyncio.run(gathered(g.astream_events(i, c))))),
    "closed early": lambda g, i, c: first_only(g.stream(i, c)),
    "in a chain": lambda g, i, c: (g | (lambda state: state)).invoke(i, c),
    "durability exit": lambda g, i, c: g.invoke(i, c, durability="exit"),
    "interrupt_before": lambda g, i, c: g.invoke(i, c, interrupt_before="*"),
    "two turns": lambda g, i, c: [g.invoke(i, c), g.invoke(i, c)],
    "resumed": resumed,
    "rewound": rewound,
    "no input": lambda g, i, c: g.invoke(None, c),
}


class Tracer(BaseCallbackHandler):
    def __init__(self):
        self.started = []

    def on_chain_start(self, serialized, inputs, **details):
        self.started.append(str(details.get("name")))


def observe(case, effects, form, name, saves):
    graph, saver, tracer = copy.copy(case.graph), InMemorySaver() if saves else None, Tracer()
    graph.checkpointer = saver
    config = {**(case.config or {}), "callbacks": [tracer]}
    config["configurable"] = {**config.get("configurable", {}), **({"thread_id": name} if saves else {})}
    WHO.set("the caller")
    with warnings.catch_warnings(record=True) as warned:
        warnings.simplefilter("always")
        try:
            result = form(graph, case.input, config)
        except Exception as error:
            frames = [
                frame.name for frame in traceback.extract_tb(error.__traceback__) if "tests" in frame.filename
            ]
            result = type(error).__name__, str(error), frames
    saved = list(saver.list({"configurable": {"thread_id": name}})) if saver else []
    seen = {
        "result": result,
        "effects": sorted(effects),
        "traced": sorted(tracer.started),
        "warned": sorted(str(one.message) for one in warned if one.category is not ResourceWarning),
        "saved": sorted(
            _VARIES.sub("", json.dumps(plain([one.metadata, len(one.pending_writes)]))) for one in saved
        ),
    }
    return {"seen": _VARIES.sub("", json.dumps(plain(seen))), "checkpoints": list(map(summary, saved))}


def summary(saved):
    place, parent = saved.config["configurable"], (saved.parent_config or {}).get("configurable", {})
    values = {
        key: value for key, value in saved.checkpoint["channel_values"].items() if key in ("log", "value")
    }
    return [place["checkpoint_id"], place["checkpoint_ns"], parent.get("checkpoint_id"), plain(values)]


def invoke(case, graph, input, config):
    if case.is_async:
        return asyncio.run(graph.ainvoke(input, config, context=case.context))
    return graph.invoke(input, config, context=case.context)


def main(cases):
    found = {}
    for saves in (False, True):
        runs = [(name, CASES[name], None) for name in cases]
        runs += [] if saves else [("touchy", touchy, None)]
        runs += [(f"{graph} {form}", GRAPHS[graph], FORMS[form]) for graph in GRAPHS for form in FORMS]
        # A saver refuses a value in the background, so how far the run gets is a race in LangGraph itself.
        for name, build, form in runs:
            if saves and build is unserialisable and "durability" not in name:
                continue
            effects, name = [], f"{name}, {'with' if saves else 'without'} a saver"
            case = build(effects)
            found[name] = observe(case, effects, form or partial(invoke, case), name, saves)
    print(json.dumps(found))


if __name__ == "__main__":
    main(sys.argv[1:])
