"""The clock, ids and chance are served, so whatever is left over is a difference."""

import asyncio
import itertools
import json
import operator
import os
import pickle
import random
import sys
import threading
import time
import uuid
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from datetime import UTC, date, datetime, timedelta
from time import time as imported_earlier
from typing import Annotated, TypedDict

import pytest
import time_machine
from langgraph.graph import START, StateGraph
from langgraph.types import RetryPolicy, interrupt
from pydantic import BaseModel
from support.fake_model import ask, multiply
from support.programs import recorded as under_exec
from support.replays import chain, changing, difference, finish, giving, recorded
from support.running import cli

import loopscope
from loopscope.recordings import reader


def until_a_deadline():
    end = time.monotonic() + 0.01
    while time.monotonic() < end:
        time.sleep(0.004)
    return end


def in_a_pool():
    with ThreadPoolExecutor() as pool:
        return list(pool.map(lambda _: [uuid.uuid4().hex, time.time()], range(6)))


async def gathered():
    async def one(number):
        await asyncio.wait_for(asyncio.sleep(0.001 * (5 - number)), 5)
        return str(uuid.uuid4())

    return await asyncio.gather(*map(one, range(5)))


async def on_threads():
    def one(number):
        time.sleep(0.003 * next(DELAYS))
        return str(uuid.uuid4())

    return await asyncio.gather(*(asyncio.to_thread(one, number) for number in range(3)))


DELAYS = itertools.cycle([0, 1, 2, 2, 1, 0])
VARYING = {
    "threads of coroutines": on_threads,
    "now": lambda: [datetime.now(), datetime.now(UTC), date.today(), f"{datetime.now():%f at %I:%M %p}"],
    "time": lambda: [time.time(), imported_earlier(), time.time_ns(), time.strftime("%c"), time.ctime()],
    "a stopwatch": lambda: -time.perf_counter() + time.perf_counter(),
    "a deadline": until_a_deadline,
    "ids": lambda: [uuid.uuid4().hex[:8], uuid.uuid4().int % 999, str(uuid.uuid4()).upper(), uuid.uuid1()],
    "chance": lambda: [random.random(), random.sample(range(99), 5), random.Random().randint(1, 10**30)],
    "a pool": in_a_pool,
    "coroutines": gathered,
}


@pytest.mark.parametrize("name", VARYING)
def test_what_varies_is_served(name, path):
    assert changing(path, VARYING[name]) is None


class Approved(BaseModel):
    order: str


class Rejected(BaseModel):
    order: str


CHANGES = {
    "an expiry": [lambda h=hours: str(datetime.now() + timedelta(hours=h)) for hours in (1, 12)],
    "a millisecond": [lambda s=seconds: time.time() + s for seconds in (0, 0.001)],
    "a unit": [lambda n=factor: int(time.time() * n) for factor in (1, 1000)],
    "a tenant": [lambda id=str(uuid.uuid4()): id for _ in range(2)],  # noqa: B008
    "an id that is now fixed": [lambda: str(uuid.uuid4()), lambda id=str(uuid.uuid4()): id],  # noqa: B008
    "an id that was fixed": [lambda id=str(uuid.uuid4()): id, lambda: str(uuid.uuid4())],  # noqa: B008
    "one id for two": [lambda: [str(uuid.uuid4()), str(uuid.uuid4())], lambda: [str(uuid.uuid4())] * 2],
    "two ids for one": [lambda: [str(uuid.uuid4())] * 2, lambda: [str(uuid.uuid4()), str(uuid.uuid4())]],
    "an address": [lambda digit=digit: f"The wallet at 0x{digit * 40}, please" for digit in "12"],
    "a class": [lambda: Approved(order="A"), lambda: Rejected(order="A")],
    "a class for a dict": [lambda: Approved(order="A"), lambda: {"order": "A"}],
    "a seed": [lambda n=seed: [random.seed(n), random.random()] for seed in (1, 2)],
    "a range": [lambda n=most: random.randrange(n, 2 * n) for most in (1000, 5000)],
}


@pytest.mark.parametrize("name", CHANGES)
def test_a_change_is_a_difference(name, path):
    assert changing(path, *CHANGES[name]).kind == "state"


def test_a_class_that_was_moved_is_the_same_and_is_built_where_it_now_is(path):
    graph = chain(work=lambda state: {"out": [type(state["x"]).__name__, Approved(order="B")]})
    recorded(graph, path, {"x": Approved(order="A")})
    path.write_text(path.read_text().replace(f"{__name__}:Approved", "old.models:Approved"))
    assert difference(path, graph) is None


def test_an_id_that_langgraph_made_may_differ_one_for_one(path):
    def quoting(*positions):
        def work(state):
            ids = [state["messages"][at].id for at in positions]
            return {"x": ids, "out": [multiply.invoke({"a": 1, "b": 2, "about": ids[0]})]}

        return chain(work=work)

    recorded(quoting(0, 0), path, {"messages": ["a", "b"]})
    assert difference(path, quoting(0, 0)) is None
    assert difference(path, quoting(0, 1)).what == "x[1] in the state"


def test_an_id_may_be_made_in_another_node(path):
    recorded(chain(a=lambda _: {}, b=lambda _: {"x": str(uuid.uuid4())}), path, ask())
    made = []
    moved = chain(a=lambda _: made.append(str(uuid.uuid4())), b=lambda _: {"x": made[-1]})
    assert difference(path, moved) is None


@pytest.mark.slow
def test_each_attempt_has_its_own_readings(path):
    def work(state):
        asked_at, draw = time.time(), random.random()
        if draw < 0.6:
            raise OSError
        return {"x": [asked_at, draw, interrupt("Go?"), time.time()]}

    policy = RetryPolicy(initial_interval=0.001, backoff_factor=1, max_attempts=60, retry_on=OSError)
    builder = chain(first=lambda _: {}).builder
    builder.compiled = False
    graph = builder.add_node(work, retry_policy=policy).add_edge("first", "work").compile()
    recorded(graph, path, ask(), answers=["yes"])
    assert difference(path, graph) is None


def test_a_reducer_and_a_default_of_the_schema_are_served(path):
    @dataclass
    class State:
        log: Annotated[list, lambda old, new: [*old, *((one, time.time()) for one in new)]]
        ticket: str = field(default_factory=lambda: uuid.uuid4().hex[:6])

    builder = StateGraph(State).add_sequence([(name, lambda state: {"log": [state.ticket]}) for name in "ab"])
    graph = builder.add_edge(START, "a").compile()
    assert difference(recorded(graph, path, {"log": ["in"]}), graph) is None


def test_an_input_may_omit_a_key_that_has_a_reducer(path):
    class State(TypedDict):
        n: int
        log: Annotated[list, operator.add]

    graph = StateGraph(State).add_node("a", lambda _: {"log": [1]}).add_edge(START, "a").compile()
    with loopscope.Debugger(graph, database := path.with_name("runs.sqlite")) as debugger:
        finish(debugger, {"n": 1})
    cli("record", "last", "--db", database, "-o", path)
    assert difference(path, graph) is None


def test_recording_leaves_a_seed_and_a_test_clock_alone():
    def work():
        random.seed(7)
        return [random.random(), random.Random(7).random(), datetime.now(UTC).year, date.today().year]

    with loopscope.Debugger(giving(work)) as debugger:
        debugger.start(ask())
        with time_machine.travel(datetime(2001, 6, 1, tzinfo=UTC)):
            assert debugger.run().values["x"] == [random.Random(7).random()] * 2 + [2001] * 2
    assert date.today().year > 2001


def as_format_1(path):
    file = json.loads(path.read_text())
    steps = [{name: part for name, part in step.items() if name != "readings"} for step in file["steps"]]
    kept = {name: part for name, part in file.items() if name not in ("surroundings", "generated", "values")}
    path.write_text(json.dumps({**kept, "format": 1, "steps": steps}))
    return path


def test_in_format_1_a_reading_may_differ_by_no_more_than_the_run_took(path):
    def expiring(seconds, tenant="3f2b8c1e-5d4a-4e6f-9a7b-1c2d3e4f5a6b"):
        return giving(lambda: [str(datetime.now() + timedelta(seconds=seconds)), str(uuid.uuid4()), tenant])

    as_format_1(recorded(expiring(60), path, ask()))
    with time_machine.travel(timedelta(days=-40)):
        assert difference(path, expiring(60)) is None
    assert difference(path, expiring(70)).what == "x[0] in the state"
    assert difference(path, expiring(60, str(uuid.uuid4()))).what == "x[2] in the state"


PROGRAM = """
    import time, uuid
    from datetime import datetime
    from typing import Any, TypedDict
    from langgraph.graph import START, StateGraph

    AT_IMPORT = [datetime.now(), uuid.uuid4().hex[:9]]

    class State(TypedDict):
        x: Any

    def work(state):
        local = datetime.now().astimezone()
        return {"x": [AT_IMPORT, f"{local:%H:%M %z}", time.strftime("%Z"), "".join(set("abcdefghijkl"))]}

    graph = StateGraph(State).add_node(work).add_edge(START, "work").compile()
    if __name__ == "__main__":
        graph.invoke({"x": 0})
"""


@pytest.mark.matrix
@pytest.mark.parametrize("is_attached", [False, True])
def test_the_zone_the_hash_seed_and_readings_at_import_are_served(is_attached, project, monkeypatch):
    folder = project({"app.py": PROGRAM})
    with monkeypatch.context() as elsewhere:
        elsewhere.setenv("TZ", "<+0545>-5:45")
        if is_attached:
            under_exec("runs.sqlite", sys.executable, "app.py")
        else:
            cli("run", "app.py:graph", "--input", '{"x": 0}', "--db", "runs.sqlite")
    cli("record", "last", "--db", "runs.sqlite", "-o", "run.json")
    assert "+0545" in (folder / "run.json").read_text()
    monkeypatch.setenv("PYTHONHASHSEED", "12345")
    monkeypatch.chdir(folder.parent)
    before = dict(os.environ)
    loopscope.replay(folder / "run.json")
    assert dict(os.environ) == before


@pytest.mark.slow
@pytest.mark.parametrize("is_attached", [False, True])
def test_a_changed_seed_at_import_is_a_difference(is_attached, project):
    source = """
        import random
        from langgraph.graph import START, MessagesState, StateGraph
        random.seed(1)
        builder = StateGraph(MessagesState).add_node("say", lambda _: {"messages": [str(random.random())]})
        graph = builder.add_edge(START, "say").compile()
        if __name__ == "__main__":
            graph.invoke({"messages": []})
            graph.invoke({"messages": []})  # its draw is not the seed's first
    """
    project({"app.py": source})
    if is_attached:
        under_exec("runs.sqlite", sys.executable, "app.py")
    else:
        cli("run", "app.py:graph", "--input", "x", "--db", "runs.sqlite")
    cli("record", "last", "--db", "runs.sqlite", "-o", "run.json")
    assert cli("replay", "run.json", "run.json").status == 0
    project({"app.py": source.replace("seed(1)", "seed(22)")})
    assert cli("replay", "run.json").status == 1
    assert [cli("replay", "run.json", *words).status for words in (["--update"], [])] == [0, 0]


def test_graphs_of_other_zones_replay_side_by_side_in_one_process(tmp_path, monkeypatch):
    graph, paths, failures = giving(lambda: [time.sleep(0.02), time.strftime("%z")][1]), [], []
    for number, zone in enumerate(["AAA-3", "BBB+4"] * 2):
        with monkeypatch.context() as patch:
            patch.setenv("TZ", zone)
            time.tzset()
            paths.append(recorded(graph, tmp_path / f"{number}.json", ask()))
    time.tzset()
    usual = time.strftime("%z")
    with ThreadPoolExecutor(4) as threads:
        failures += threads.map(lambda path: loopscope.replay(path, graph), paths)
    assert [reader.load(path).steps[-1].state["x"] for path in paths] == ["+0300", "-0400"] * 2
    assert (failures, time.strftime("%z")) == ([None] * 4, usual)


def test_a_thread_outside_the_graph_keeps_the_real_clock(path):
    inside, seen = threading.Event(), []
    beside = threading.Thread(target=lambda: (inside.wait(5), seen.append(time.time())))
    recorded(giving(time.time), path, ask())
    began = time.time()
    beside.start()
    assert difference(path, giving(lambda: (inside.set(), beside.join(), time.time())[-1])) is None
    assert seen[0] > began


def test_what_is_patched_can_still_be_pickled(path):
    recorded(giving(time.time), path, ask())
    functions = [time.time, datetime.now, random.random, random.Random().random, uuid.uuid1]
    assert [type(pickle.loads(pickle.dumps(one))()) for one in functions] == [
        float,
        datetime,
        float,
        float,
        uuid.UUID,
    ]


def test_an_id_that_is_used_as_a_key_is_not_kept(path):
    made = []
    assert changing(path, lambda: made.append(uuid.uuid4()) or {"api_key": made[-1].hex}) is None
    assert str(made[0])[:8] not in path.read_text()
