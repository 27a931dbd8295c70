"""Seeded graph designs with every kind of node and edge, under names that generated code might trip on."""

import random

from support.graph_designs import AWKWARD, END, START, design

from loopscope.designs.graph.problems import problems_of

OWN_CODE = """
    def note(state):
        return {"trail": "own"}

    def first_or_end(state):
        return state["route"]
"""
_NAMES = [
    *["state", "model", "tools", "graph", "builder", "State", "json", "append", "weather", "class", "len"],
    *[
        "a b",
        "a_b",
        "A-B",
        "1",
        "x",
        "日本",
        'q"""',
        "it's",
        "build_x",
        "route_after_x",
        "agent",
        "prompt",
        "END",
    ],
    *["trail", "count", "system", "x_model", "x_router", "sample", "\\", "{x}", "first", "reply", "toolbox"],
]
_TEXTS = ["Hi", AWKWARD, "{count}", "Say {text}, {{text}} and {trail} of {messages[0].text}", "word " * 40]
_CONDITIONS = [
    "count % 2 == 0",
    "len(trail) > 3",
    "'a' in text",
    "flag",
    "any(m.type == 'ai' for m in messages)",
]
_LOOPS = [
    {},
    {"pre_model_hook": "trim", "keep_messages": 6},
    {"structured_output": True},
    {"store": True, "prompt": AWKWARD},
    {"context_keys": [{"name": "who", "default": "me"}], "prompt": "Help {who}", "prompt_kind": "template"},
    {"context_models": {"b": "scripted:b"}, "context_model": "b"},
    {"state_type": "pydantic", "state_keys": [{"name": "mood", "default": "calm"}]},
    {"post_model_hook": "policy", "deny": [{"tool": "weather"}], "script": []},
]


def random_design(seed, size=None):
    """One that can be built. It may name own.py, which is to hold OWN_CODE."""
    chance = random.Random(seed)
    while True:
        spec = _drawn(chance, size or chance.randint(2, 6))
        if not any(problem.blocks for problem in problems_of(spec)):
            return spec


def _drawn(chance, size):
    names = chance.sample(_NAMES, size)
    state = [
        {"name": "trail", "type": "list", "reducer": "append", "default": chance.choice([None, [AWKWARD]])},
        {"name": "count", "type": "int", "reducer": "add", "default": chance.choice([None, 3])},
        {"name": "text", "reducer": chance.choice(["add", "replace"]), "default": chance.choice(_TEXTS)},
        {"name": "facts", "type": "dict", "reducer": "merge", "default": chance.choice([None, {"a": [1]}])},
        {"name": "flag", "type": "bool", "default": chance.choice([None, True])},
        {"name": "route", "default": END},
    ]
    edges = [_edge(chance, names, index) for index in range(-1, size)]
    edges += [{"from": chance.choice(names[:-1]), "to": names[-1]}] * (chance.random() < 0.3)
    nodes = [
        {
            "name": name,
            "defer": chance.random() < 0.15,
            "retries": int(chance.random() < 0.1),
            **_node(chance),
        }
        for name in names
    ]
    return design(nodes, edges, state, name=chance.choice([None, AWKWARD]), recursion_limit=12)


def _node(chance):
    text = chance.choice(_TEXTS)
    loop = {"engine": chance.choice(["prebuilt", "explicit", "create_agent"]), **chance.choice(_LOOPS)}
    values = {"trail": "[len(messages)]", "count": "1", "facts": "{str(count): flag}", "flag": "not flag"}
    assignments = [{"key": key, "value": values[key]} for key in chance.sample(list(values), 2)]
    fields = [{"key": "count", "description": text}, {"key": "trail"}]
    return chance.choice(
        [
            {"type": "agent", "loop": loop},
            {"type": "agent", "loop": loop, "task": text, "key": chance.choice(["", "trail"])},
            {"type": "model", "system": text, "prompt": chance.choice(_TEXTS)},
            {"type": "model", "prompt": text, "output": "key", "key": chance.choice(["text", "count"])},
            {
                "type": "model",
                "output": "fields",
                "fields": fields,
                "replies": [{"when": text, "text": text}],
            },
            {"type": "set", "values": assignments},
            {"type": "set", "values": [{"key": "trail", "value": "trail[-1:]", "overwrite": True}]},
            {"type": "question", "prompt": text, "key": chance.choice(["", "text", "flag"])},
            {"type": "function", "function": "own.py:note", "writes": ["trail"]},
            {"type": "tools"},
        ]
    )


def _edge(chance, names, index):
    """It can lead to the next node, so that each is reached."""
    source, following = [*names, START][index], [*names, END][index + 1]
    other = chance.choice([*names, END])
    routes = [{"to": following, "description": chance.choice(_TEXTS)}, {"to": other}]
    kinds = [
        {"to": following},
        {"to": following},
        {"cases": [{"when": chance.choice(_CONDITIONS), "to": other}], "else": following},
        {"routes": routes, "prompt": chance.choice(_TEXTS)},
        {"each": chance.choice(["[1, 2]", "trail[:2]"]), "to": following, "else": chance.choice(["", other])},
        {"from": [source, chance.choice(names[: max(index, 1)])], "to": following},
    ]
    kinds += [{"router": "own.py:first_or_end", "targets": [following, END]}] * (index > 1)
    return {"from": source, **chance.choice(kinds)}
