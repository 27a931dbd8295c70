"""None of the user's code runs before the first Step, whatever it is that taking an input would call."""

import operator
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Annotated, Any, TypedDict

import pytest
from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.runnables import RunnableLambda
from langgraph.cache.memory import InMemoryCache
from langgraph.channels import LastValue
from langgraph.graph import END, START, StateGraph
from langgraph.types import CachePolicy
from pydantic import AfterValidator, BaseModel, Field, SecretStr, field_validator
from support.graph_designs import TRAIL, design, marker, path
from support.loaded import target_of
from support.tab import Tab

from loopscope import Debugger
from loopscope.debugger.commands import Reload
from loopscope.designs.designs import default_input
from loopscope.sessions.session import Preferences
from loopscope.stores.own.runs import find_run

RAN = []


def noted(value=None):
    RAN.append(value)
    return value


def reducer(old, new, extra=0):
    return noted(old + new)


class Plain(TypedDict):
    n: int


class Reduced(TypedDict):
    n: Annotated[int, lambda old, new: reducer(old, new)]


class PartlyReduced(TypedDict):
    n: Annotated[int, partial(lambda extra, old, new: reducer(old, new, extra), 1)]


class Validated(BaseModel):
    n: int

    @field_validator("n")
    @classmethod
    def check(cls, n):
        return noted(n)


class AnnotatedWithACheck(BaseModel):
    n: Annotated[int, AfterValidator(noted)]


class WithAFactory(BaseModel):
    n: int = 0
    made: Any = Field(default_factory=lambda: noted())


@dataclass
class Initialised:
    n: int = 0

    def __post_init__(self):
        noted()


class Nesting(BaseModel):
    n: int
    inner: Initialised = Field(default_factory=Initialised)


class OwnChannel(LastValue):
    def update(self, values):
        return super().update(noted(values))


class Channelled(TypedDict):
    n: Annotated[int, OwnChannel(int)]


class Listener(BaseCallbackHandler):
    def on_chain_start(self, *arguments, **details):
        noted()


class Harmless(BaseModel):
    n: Annotated[int, operator.add] = Field(gt=0)
    seen: Annotated[list[str], lambda old, new: reducer(old, new)] = Field(default_factory=list)


@dataclass
class PlainContext:
    tags: list[str] = field(default_factory=list)


def graph_of(state=Plain, router=None, node=None, cache=None, **schemas):
    builder = StateGraph(state, **schemas).add_node("work", lambda state: {"n": 2}, **node or {})
    builder.add_conditional_edges(START, router, ["work"]) if router else builder.add_edge(START, "work")
    return builder.compile(cache=cache)


def routed():
    return graph_of(router=lambda state: noted("work"))


GRAPHS = {
    "router": routed,
    "runnable router": lambda: graph_of(router=RunnableLambda(noted) | (lambda state: "work")),
    "reducer": partial(graph_of, Reduced),
    "partial reducer": partial(graph_of, PartlyReduced),
    "validator": partial(graph_of, Validated),
    "annotated validator": partial(graph_of, AnnotatedWithACheck),
    "default factory": partial(graph_of, WithAFactory),
    "post init": partial(graph_of, Initialised),
    "nested class": partial(graph_of, Nesting),
    "channel": partial(graph_of, Channelled),
    "node's schema": partial(graph_of, node={"input_schema": Validated}),
    "context": partial(graph_of, context_schema=WithAFactory),
    "callback": lambda: graph_of().with_config(callbacks=[Listener()]),
    "cache key": lambda: graph_of(
        node={"cache_policy": CachePolicy(key_func=lambda state: noted(str(len(RAN))))}, cache=InMemoryCache()
    ),
}


@pytest.fixture
def started(registry):
    def started(graph):
        target = target_of(graph)
        RAN.clear()
        return Tab(registry, registry.start(target, Preferences(), {"n": 1}, {}, None))

    return started


def state_of(tab):
    return tab.viewers.session.run.state.stop.values


@pytest.mark.parametrize("name", GRAPHS)
def test_nothing_runs_until_the_first_step_and_the_run_is_a_plain_one(started, name):
    graph = GRAPHS[name]()
    tab = started(graph)
    assert RAN == []
    assert tab.state["waiting_input"]["summary"] == '{"n": 1}'
    tab.press("step")
    assert RAN
    assert (tab.step["number"], tab.step["next"], tab.state["waiting_input"]) == (0, ["work"], None)
    assert tab.press("step")["reason"] == "finished"
    assert state_of(tab)["n"] == graph.invoke({"n": 1}, context={})["n"]


def test_a_graph_whose_start_runs_nothing_of_the_users_opens_before_its_first_node(started):
    tab = started(graph_of(Harmless, context_schema=PlainContext))
    assert (tab.step["next"], tab.state["waiting_input"], RAN) == (["work"], None, [])


def test_a_restart_a_reload_and_a_reopening_run_nothing_and_keep_the_input(registry, started):
    first = started(routed())
    session = registry.viewers_of(first.send("restart")["value"]).session
    session.run.do(Reload(lambda: session.loaded.graph))
    tab = Tab(registry, session)
    tab.break_at("before", "work")
    stored = find_run(session.history.database, session.info.thread_id)
    assert (RAN, stored.waiting.input, session.first_input()) == ([], {"n": 1}, {"n": 1})
    assert tab.press("continue")["reason"] == "breakpoint"
    assert RAN == ["work"]
    stored = find_run(session.history.database, session.info.thread_id)
    assert (stored.stepped, stored.waiting) == (True, None)


def test_a_new_turn_waits_too_can_be_replaced_and_a_stale_click_does_not_begin_it(started):
    tab = started(routed())
    tab.press("continue")
    stale = tab.control("step")
    tab.move("send", text='{"n": 4}')
    assert tab.state["waiting_input"]["after"] == tab.step["id"]
    tab.move("send", text='{"n": 5}')
    assert tab.state["waiting_input"]["summary"] == '{"n": 5}'
    assert "moved on" in tab.follow(stale)["error"]
    assert RAN == ["work"]
    tab.press("step")
    assert (RAN, state_of(tab)) == (["work", "work"], {"n": 5})


def test_a_waiting_input_is_never_stored_as_its_description(registry):
    given = {"n": SecretStr("hunter2-hunter2")}
    session = registry.start(target_of(routed()), Preferences(), given, {}, None)
    assert session.first_input() == given
    assert find_run(session.history.database, session.info.thread_id).waiting is None


def test_an_input_that_is_refused_goes_on_waiting(started):
    @dataclass
    class Refusing:
        n: int = 0

        def __post_init__(self):
            if len(noted(RAN)) == 1:
                raise ValueError("not yet")

    tab = started(graph_of(context_schema=Refusing))
    assert "not yet" in tab.press("step")["error"]
    assert tab.state["waiting_input"]
    assert tab.press("continue")["reason"] == "finished"


def test_a_program_that_calls_start_is_still_paused_before_the_first_node():
    with Debugger(routed()) as debugger:
        assert debugger.start({"n": 1}).next == ("work",)


@pytest.mark.slow
def test_a_designs_own_router_on_the_start_waits_too(project, loader, registry):
    project({"routing.py": "def choose(state):\n    open('called', 'w').close()\n    return 'a'"})
    router = {"from": START, "router": "routing.py:choose", "targets": ["a"]}
    target = loader.design(design([marker("a")], [router, *path("a", END)], [TRAIL]))
    tab = Tab(registry, registry.start(target, Preferences(), default_input(target.design), {}, None))
    assert not Path("called").exists()
    assert tab.press("continue")["reason"] == "finished"
    assert Path("called").exists()
