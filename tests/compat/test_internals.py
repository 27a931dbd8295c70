"""One test for each private library name that Loopscope relies on."""

import asyncio
import inspect
import sqlite3
import subprocess
import sys
from datetime import date
from importlib import import_module
from typing import Literal

import pytest
from langchain.agents.structured_output import ToolStrategy
from langchain_core.messages import HumanMessage
from langchain_core.tools import BaseTool
from langgraph.channels import DeltaChannel, LastValue
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.checkpoint.serde.jsonplus import JsonPlusSerializer
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.errors import EmptyChannelError
from langgraph.func import entrypoint, task
from langgraph.graph import START, StateGraph
from langgraph.runtime import Runtime
from langgraph.store.memory import InMemoryStore
from langgraph.types import Command, Interrupt, Send, interrupt
from pydantic import BaseModel
from support.fake_model import ask, scripted
from support.foreign import execute, record, their_saver, thread
from support.parity_cases import CASES, counting_down, fails
from support.small_graphs import agent, chain, wired
from support.stored import Sent

from loopscope.compat import agents, blobs, internals, loops, releases
from loopscope.compat.interrupts import answers_given
from loopscope.model.channels import (
    CONTROL,
    DELTA_COUNTERS,
    ERROR,
    HANDLED_ERROR,
    HANDLER_PATH,
    INTERRUPT,
    JOIN,
    PULL_PATH,
    PUSH_PATH,
    RESUME,
    ROOT,
    SENDS,
    TO_NODE,
    ids_of_other_writers,
)
from loopscope.model.storage import Address, Blob


@pytest.fixture
def stored(tmp_path):
    """Runs a graph, and returns the (task path, channel) of each write."""

    def run(graph, *inputs):
        record(path := str(tmp_path / "runs.sqlite"), graph, *(inputs or [{"log": []}]))
        return execute(path, "SELECT task_path, channel FROM writes")

    return run


def test_default_recursion_limit():
    seen = []
    counting_down(seen).copy({"checkpointer": InMemorySaver()}).invoke(
        {"log": []}, thread(), interrupt_after="*"
    )
    assert seen == [(internals.DEFAULT_RECURSION_LIMIT - 1, False)]


def test_config_key_checkpointer_overrides_the_graphs_saver():
    saver = InMemorySaver()
    config = {"configurable": {"thread_id": "t", internals.CONFIG_KEY_CHECKPOINTER: saver}}
    chain().update_state(config, {"value": 1}, as_node="a")
    assert saver.get(Address("t").config)["channel_values"]["value"] == 1


def test_config_key_runtime_reaches_a_router_during_an_update():
    builder = wired("START>a b").add_conditional_edges("a", lambda state, runtime: runtime.context)
    graph = builder.compile(InMemorySaver())
    config = {"configurable": {"thread_id": "t", internals.CONFIG_KEY_RUNTIME: Runtime(context="b")}}
    assert graph.get_state(graph.update_state(config, {}, as_node="a")).next == ("b",)


def test_missing_makes_an_empty_channel():
    with pytest.raises(EmptyChannelError):
        LastValue(int).from_checkpoint(internals.MISSING).get()


def test_safe_msgpack_types_hold_messages_and_nothing_that_runs_commands():
    assert ("langchain_core.messages.ai", "AIMessage") in blobs.SAFE_MSGPACK_TYPES
    assert not {module for module, *_ in blobs.SAFE_MSGPACK_TYPES} & {"os", "subprocess", "importlib"}


def test_delta_snapshot_survives_the_serializer_and_seeds_a_channel():
    serde = JsonPlusSerializer()
    seed = serde.loads_typed(serde.dumps_typed(releases.DeltaSnapshot([1])))
    assert DeltaChannel(lambda old, new: old).from_checkpoint(seed).get() == [1]


def test_delta_counters_name_the_delta_keys(tmp_path):
    case = CASES["unusual_channels"]([])
    states = record(str(tmp_path / "runs.sqlite"), case.graph, case.input)
    assert list(states[-1].metadata[DELTA_COUNTERS]) == ["deltas"]


def test_step_managers_are_the_channels_of_the_managed_keys():
    channels = counting_down([]).channels
    assert channels["remaining_steps"] is internals.RemainingStepsManager
    assert channels["is_last_step"] is internals.IsLastStepManager


def test_runnable_callable_has_no_func_for_an_async_node():
    bound = chain(None, True).nodes["a"].bound
    assert (isinstance(bound, internals.RunnableCallable), bound.func) == (True, None)


def test_pull_path_to_node_and_join(stored):
    writes = stored(wired("START>a>b a+b>c").compile())
    assert (PULL_PATH + "a", TO_NODE + "b") in writes
    assert (PULL_PATH + "b", JOIN + "a+b:c") in writes


def test_push_path_and_sends(stored):
    writes = stored(wired("START>a b", a=lambda state: Command(goto=Send("b", {}))).compile())
    assert (PULL_PATH + "a", SENDS) in writes
    assert (PUSH_PATH + "0000000000, 0000000000", "log") in writes


def test_error_handled_error_and_handler_path(stored):
    writes = stored(CASES["error_handler"]([]).graph)
    assert {ERROR, HANDLED_ERROR} <= {channel for _, channel in writes}
    assert any(path.startswith(PULL_PATH + "a" + HANDLER_PATH) for path, _ in writes)


def test_interrupt_and_resume(stored):
    graph = wired("START>a", a=lambda state: {"value": interrupt("?")}).compile()
    writes = stored(graph, {"log": []}, Command(resume=1))
    assert {INTERRUPT, RESUME} <= {channel for _, channel in writes}


def test_control_is_every_write_that_is_not_output():
    from langgraph.pregel._task_status import CONTROL_WRITES

    assert set(CONTROL) == CONTROL_WRITES


def test_root_is_the_channel_of_a_state_without_keys():
    builder = StateGraph(int).add_node("a", lambda state: 1).add_edge(START, "a")
    assert builder.compile().output_channels == ROOT


def test_is_error_handler():
    seen = []

    def note(state, config):
        seen.append(internals.is_error_handler(config["metadata"]))

    wired("START>a>b", a=note, b=(fails, {"error_handler": note})).compile().invoke({"log": []})
    assert seen == [False, True]


def test_is_call():
    called = task(name="called")(lambda config=None: internals.is_call(config["metadata"]))
    flow = entrypoint()(lambda input, config: [internals.is_call(config["metadata"]), called().result()])
    assert flow.invoke(1) == [False, True]


def test_fixed_writes_branches_and_declared_gotos():
    def jump(state) -> Command[Literal["d"]]: ...

    builder = wired("START>a>b c d", a=jump).add_conditional_edges("a", lambda state: "x", {"x": "c"})
    node = builder.compile().nodes["a"]
    assert list(internals.fixed_writes(node)) == [TO_NODE + "b"]
    assert [branch.ends for branch in internals.branches(node)] == [{"x": "c"}]
    assert internals.declared_gotos(node) == [(TO_NODE + "d", None)]


def test_writer_node_writes_then_follows_edges_with_the_given_view():
    builder = wired("START>a>b c d e").add_conditional_edges("a", lambda state: state["log"][0])
    graph = builder.compile(InMemorySaver())
    writes = [("log", ["d"]), (SENDS, Send("e", {}))]
    graph.nodes["edit"] = internals.writer_node(writes, [(graph.nodes["a"], {"log": ["c"]})])
    state = graph.get_state(graph.update_state(thread(), {}, as_node="edit"))
    assert (state.values, sorted(state.next)) == ({"log": ["d"]}, ["b", "c", "e"])


def test_agent_setting():
    class Answer(BaseModel):
        number: int

    async def choose(state, runtime):
        return scripted("ok")

    structured = agent("create_agent", response_format=ToolStrategy(Answer))
    assert internals.agent_setting(structured, "model", "initial_response_format") is not None
    assert internals.agent_setting(agent("create_agent"), "model", "initial_response_format") is None
    assert internals.agent_setting(agent("v2", choose), "agent", "is_async_dynamic_model") is True


class Point(BaseModel):
    x: int


class Placed(BaseModel):
    point: Point


def test_chat_provider_reads_a_name_as_init_chat_model_does():
    assert agents.chat_provider("azure_openai:m") == ("azure_openai", "langchain_openai")
    assert agents.chat_provider("claude-x") == ("anthropic", "langchain_anthropic")
    assert agents.chat_provider("nobody:m") is None


def test_allow_state_types(monkeypatch):
    monkeypatch.setattr("langgraph._internal._serde.STRICT_MSGPACK_ENABLED", True)
    saver = InMemorySaver(serde=JsonPlusSerializer(allowed_msgpack_modules=None))
    blob = saver.serde.dumps_typed(Point(x=1))
    assert saver.serde.loads_typed(blob) == {"x": 1}
    internals.allow_state_types(saver, wired("START>a", Placed).compile())
    assert saver.serde.loads_typed(blob) == Point(x=1)


def test_skip_setup_reads_an_old_schema_without_changing_it(tmp_path):
    record(path := str(tmp_path / "runs.sqlite"), agent(), ask())
    execute(path, "ALTER TABLE writes DROP COLUMN task_path")
    saver = SqliteSaver(sqlite3.connect(path))
    internals.skip_setup(saver, has_task_path=False)
    assert saver.get_tuple(Address("t").config) is not None
    assert ("task_path",) not in execute(path, "SELECT name FROM pragma_table_info('writes')")


def test_a_postgres_saver_does_all_its_work_through_its_cursor_method(postgres_url):
    with their_saver(postgres_url) as saver:
        cursor, connection, saver.conn = saver._cursor, saver.conn, None

        class Lent:
            """Lends the connection for one cursor only."""

            def __init__(self, *, pipeline=False):
                self.inner = cursor(pipeline=pipeline)

            def __enter__(self):
                saver.conn = connection
                return self.inner.__enter__()

            def __exit__(self, *error):
                saver.conn = None
                return self.inner.__exit__(*error)

        saver._cursor = Lent
        graph = chain(checkpointer=saver)
        graph.invoke({"log": []}, {**thread(), "max_concurrency": 1}, durability="sync")
        assert len(list(graph.get_state_history(thread()))) == 5


def test_a_postgres_savers_queries_name_task_path_where_it_is_replaced():
    saver = pytest.importorskip("langgraph.checkpoint.postgres").PostgresSaver
    assert saver.SELECT_SQL.count("task_path") == saver.SELECT_SQL.count("cw.task_path") == 1
    assert saver.SELECT_PENDING_SENDS_SQL.count("task_path, ") == 1


def test_register_atexit_runs_before_threads_are_joined():
    program = (
        "import threading; done = threading.Event(); threading.Thread(target=done.wait).start();"
        "threading._register_atexit(done.set)"
    )
    assert subprocess.run([sys.executable, "-c", program], timeout=30).returncode == 0


def test_a_tool_class_must_have_run_and_may_have_arun():
    assert "_run" in BaseTool.__abstractmethods__
    assert "_arun" not in BaseTool.__abstractmethods__
    assert inspect.iscoroutinefunction(BaseTool._arun)


@pytest.mark.parametrize("is_async", [False, True])
def test_a_checkpoint_tap_hears_each_subgraph_before_its_tasks_start(is_async):
    heard = []
    graph = wired("START>sub", sub=chain(heard, is_async)).compile(InMemorySaver())
    config = internals.with_checkpoint_tap(thread(), lambda event: heard.append(event["next"]))
    asyncio.run(graph.ainvoke({}, config)) if is_async else graph.invoke({}, config)
    assert heard == [[START], ["sub"], [START], ["a"], "a", ["b"], "b", ["c"], "c", [], []]


@pytest.mark.parametrize(("durability", "stores"), [("async", True), ("exit", False)])
def test_a_graph_reads_its_saver_with_its_own_durability(durability, stores):
    seen = []

    class Saver(InMemorySaver):
        def get_tuple(self, config):
            seen.append(internals.is_run_storing_each_step(config))
            return super().get_tuple(config)

    config = internals.with_checkpoint_tap(thread(), lambda event: None)
    chain(checkpointer=Saver()).invoke({}, config, durability=durability)
    assert seen == [stores]


def test_interrupt_id_counts_the_answers_before_it():
    seen = []

    def asks(state, config):
        seen.append(config["configurable"]["checkpoint_ns"])
        interrupt(interrupt("first"))

    graph = wired("START>q", q=asks).compile(InMemorySaver())
    asked = [graph.invoke(input, thread())["__interrupt__"][0].id for input in ({}, Command(resume=1))]
    assert asked == [releases.interrupt_id(seen[0], count) for count in (0, 1)]


def test_an_update_writes_under_an_id_that_is_no_tasks():
    graph = chain(checkpointer=(saver := InMemorySaver()), interrupt_before=["b"])
    graph.invoke({"log": []}, thread())
    before = graph.get_state(thread()).config
    graph.update_state(thread(), {"value": 1}, as_node="a")
    writers = {task_id for task_id, _, _ in saver.get_tuple(before).pending_writes}
    assert writers and writers <= ids_of_other_writers(before["configurable"]["checkpoint_id"])


def test_a_factory_can_be_given_the_sdks_own_runtime():
    runtime = internals.factory_runtime(None, {"a": 1})
    assert runtime.execution_runtime.context == {"a": 1}


def test_a_stores_tables_hold_its_items_and_their_vectors():
    store = InMemoryStore(index={"embed": lambda texts: [[1.0] for _ in texts], "dims": 1})
    store.put(("notes",), "a", {"text": "hello"})
    items, vectors = internals.store_tables(store)
    assert (items["notes",]["a"].value, vectors["notes",]["a"]) == ({"text": "hello"}, {"$": [1.0]})


def test_the_options_and_codes_that_the_packer_borrows_give_langgraphs_own_bytes():
    value = [
        ask(),
        HumanMessage("hi"),
        Send("a", {1: 2}),
        {3},
        Interrupt("why?", "1"),
        date(2026, 1, 2),
        (1, 2),
    ]
    value.append(releases.DeltaSnapshot([1]))
    assert Sent().blob(value) == Blob(*JsonPlusSerializer().dumps_typed(value))


@pytest.mark.parametrize("kind", loops.OBSERVED)
def test_the_loop_has_each_method_that_is_overridden(kind):
    mixin = loops.OBSERVED[kind].__bases__[0]
    overridden = {*vars(mixin), *vars(loops.OBSERVED[kind])} - {"loopscope_has_ticked"}
    assert [name for name in overridden if not hasattr(kind, name)] == []
    assert getattr(import_module("langgraph.pregel.main"), kind.__name__) is kind


def test_a_tasks_scratchpad_has_the_answers_that_it_was_given():
    counts = []

    def asks(state):
        counts.append(answers_given())
        interrupt("Size?"), interrupt("Colour?")

    graph = wired("START>a", a=asks).compile(InMemorySaver())
    state = graph.invoke({"log": []}, thread())
    while asked := state.get("__interrupt__"):
        state = graph.invoke(Command(resume={asked[0].id: "yes"}), thread())
    assert counts == [0, 1, 2]
