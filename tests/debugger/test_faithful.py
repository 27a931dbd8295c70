"""A stepped run ends with the state, side effects and exception of a plain invoke."""

import asyncio
import random
from typing import Any

import pytest
from langchain_core.messages import BaseMessage
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.errors import GraphRecursionError
from langgraph.graph import END
from langgraph.types import Command, Send, interrupt
from support.fake_model import SIX_SEVENS, ask, scripted
from support.parity_cases import CASES, Case, Counting, counting_down
from support.small_graphs import Inner, Log, agent, logs, walk, wired

from loopscope import Debugger, LoopscopeError, Stop
from loopscope.values.messages import signature

COMMANDS = ("step", "run", "step_into")


def comparable(value: Any) -> Any:
    """Message ids are random. Everything else must match, a tuple's being a tuple included."""
    if isinstance(value, BaseMessage):
        return signature(value)
    if isinstance(value, dict):
        return {key: comparable(item) for key, item in value.items()}
    return [comparable(item) for item in value] if isinstance(value, list) else value


def failure(error: BaseException) -> tuple[type, str]:
    return type(error), str(error)


def invoked(case: Case) -> Any:
    graph, options = case.graph, {"config": case.config, "context": case.context}
    if case.needs_saver:
        graph = graph.copy({"checkpointer": InMemorySaver()})
        options["config"] = {"configurable": {"thread_id": "plain"}}
    try:
        if case.is_async:
            return comparable(asyncio.run(graph.ainvoke(case.input, **options)))
        return comparable(graph.invoke(case.input, **options))
    except Exception as error:
        return failure(error)


def stepped(case: Case, command: str) -> Any:
    with Debugger(case.graph) as debugger:
        stop = debugger.start(case.input, case.config, case.context)
        if stop.reason == "step":
            stop = walk(getattr(debugger, command))[-1]
        if stop.error:
            return failure(stop.error)
        assert stop.reason == "finished"
        values, shown = stop.values, case.graph.output_channels
        if isinstance(shown, list):  # invoke leaves private keys out, and a debugger shows them
            values = {key: value for key, value in values.items() if key in shown}
        return comparable(values)


@pytest.mark.parametrize("command", COMMANDS)
@pytest.mark.parametrize("name", CASES)
def test_a_stepped_run_equals_a_plain_one(name: str, command: str) -> None:
    plain_effects, stepped_effects = [], []
    case = CASES[name](plain_effects)
    expected = invoked(case)
    assert (expected[0] if isinstance(expected, tuple) else None) is case.raises, expected
    assert stepped(CASES[name](stepped_effects), command) == expected
    assert sorted(stepped_effects) == sorted(plain_effects)


def random_graph(seed: int, effects: list[str]) -> Case:
    """Routes mostly lead forward, and depend on the state only, so a run repeats exactly."""
    chance = random.Random(seed)
    names = [f"n{index}" for index in range(chance.randint(3, 7))]
    is_async, nodes, edges, routers = chance.random() < 0.3, {}, ["START>n0"], {}
    for index, name in enumerate(names):
        later = names[index + 1 :] or [END]
        kind = chance.choice(["edge", "fan", "router", "send", "goto", "subgraph", "join", "cycle"])
        first, second = chance.choice(later), later[0]
        node = logs(name, effects, is_async=is_async)
        if kind == "goto":
            node = lambda state, n=name, to=second: Command(goto=to, update={"log": [n]})  # noqa: E731
        elif kind == "subgraph":
            node = wired("START>x>y x>z", Inner, effects, is_async).compile()
        elif kind == "router":
            routers[name] = lambda state, ends=(first, second): ends[len(state["log"]) % 2]
        elif kind == "cycle":
            back = chance.choice(names[: index + 1])
            routers[name] = lambda state, back=back, on=second: back if len(state["log"]) < 9 else on
        elif kind == "send" and second != END:
            routers[name] = lambda state, to=second: [Send(to, {"log": state["log"]})] * 2
        if second != END and kind in ("edge", "fan", "subgraph", "join"):
            edges.append(f"{name}>{second}")
            if kind == "fan" and first != second:
                edges.append(f"{name}>{first}")
            if kind == "join" and index:
                edges.append(f"{names[index - 1]}+{name}>{first}")
        nodes[name] = (node, {"defer": index > 0 and chance.random() < 0.2})
    builder = wired(" ".join(edges), Log, **nodes)
    for name, router in routers.items():
        builder.add_conditional_edges(name, router)
    return Case(builder.compile(), config={"recursion_limit": chance.choice([5, 9, 40])}, is_async=is_async)


@pytest.mark.parametrize("seed", range(40))
def test_a_stepped_random_graph_equals_a_plain_run(seed: int) -> None:
    plain_effects: list[str] = []
    expected = invoked(random_graph(seed, plain_effects))
    for command in COMMANDS:
        effects: list[str] = []
        assert stepped(random_graph(seed, effects), command) == expected
        assert sorted(effects) == sorted(plain_effects)


@pytest.mark.parametrize("edit", [False, True], ids=["rerun", "edit"])
@pytest.mark.parametrize("seed", range(25))
def test_a_fork_that_changes_nothing_ends_as_the_first_run_did(seed: int, edit: bool) -> None:
    case = random_graph(seed, [])
    with Debugger(case.graph) as debugger:
        *stops, end = [debugger.start(case.input, case.config), *walk(debugger.step)]
        for stop in stops:
            assert debugger.goto(stop.checkpoint_id).next == stop.next
            if edit:
                assert debugger.edit_state({"value": 1}).next == stop.next
            again = walk(debugger.run)[-1]
            assert (again.reason, again.values["log"]) == (end.reason, end.values["log"])


WANDERED = [
    *(
        "subgraph_that_remembers",
        "subgraph_called_twice",
        "subgraph_without_checkpoints",
        "entrypoint_as_a_node",
    ),
    *(
        name + driver
        for name in ("subgraphs_three_deep", "parallel_subgraphs", "goto_parent")
        for driver in ("", "_async")
    ),
    *("v2_agents_in_tools", "v1_agents_in_tools", "create_agent_agents_in_async_tools", "error_handler"),
]


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("name", WANDERED)
def test_any_mix_of_commands_ends_as_a_plain_run_does(name: str, seed: int, tmp_path: Any) -> None:
    chance, case = random.Random(f"{name} {seed}"), CASES[name]([])
    with Debugger(case.graph, tmp_path / "runs.sqlite") as debugger:
        stops, done = [debugger.start(case.input)], []
        for _ in range(20):
            done.append(
                command := chance.choice(
                    [*["step_into"] * 5, "step", "step_out", "goto", "goto", "edit", "open", "cancel"]
                )
            )
            if command == "goto":
                earlier = chance.choice(stops)
                stop = debugger.goto(earlier.checkpoint_id)
                assert (stop.next, stop.path) == (earlier.next, earlier.path), done
            elif command == "edit":
                stop = edited_without_change(debugger, stops[-1])
            elif command == "open":
                stop = debugger.open(stops[0].thread_id)
            elif command == "cancel":
                debugger.cancel()
                continue
            else:
                stop = getattr(debugger, command)()
            assert stop.reason in ("step", "finished"), (done, stop)
            stops.append(stop)
        assert comparable(debugger.run().values) == invoked(CASES[name]([])), done


def edited_without_change(debugger: Debugger, stop: Stop) -> Stop:
    try:
        edited = debugger.edit_state(stop.values)
    except LoopscopeError as refusal:
        assert stop.path, refusal
        return stop
    assert (edited.next, edited.path) == (stop.next, stop.path)
    return edited


@pytest.mark.parametrize("how", ["rerun", "edit", "edit twice", "reopen"])
@pytest.mark.parametrize("steps", [0, 2, 5])
def test_the_recursion_budget_survives_a_fork(how: str, steps: int, tmp_path: Any) -> None:
    plain: list[Any] = []
    with pytest.raises(GraphRecursionError) as raised:
        counting_down(plain).invoke({"log": []}, {"recursion_limit": 6})
    seen: list[Any] = []
    with Debugger(counting_down(seen), tmp_path / "runs.sqlite") as debugger:
        stops = [debugger.start({"log": []}, {"recursion_limit": 6})]
        stops += [debugger.step() for _ in range(steps)]
        if how == "rerun":
            debugger.run()
            debugger.goto(stops[-1].checkpoint_id)
            del seen[steps:]
        elif how == "reopen":
            debugger.open(stops[0].thread_id)
        for _ in range(len(how.split()) * how.startswith("edit")):
            debugger.edit_state({"value": 1})
        assert failure(debugger.run().error) == failure(raised.value)
    assert seen == plain


@pytest.mark.parametrize("limit", [3, 6])
def test_an_answer_starts_a_new_budget_as_a_plain_resume_does_and_forks_keep_it(limit: int) -> None:
    def build(seen: list[int]) -> Any:
        def spin(state: Counting) -> None:
            seen.append(state["remaining_steps"])

        return wired("START>a>ask>spin>spin", Counting, ask=lambda state: interrupt("?"), spin=spin)

    plain: list[int] = []
    graph = build(plain).compile(InMemorySaver())
    config = {"recursion_limit": limit, "configurable": {"thread_id": "t"}}
    graph.invoke({"log": []}, config)
    with pytest.raises(GraphRecursionError):
        graph.invoke(Command(resume={"log": []}), config)
    seen: list[int] = []
    with Debugger(build(seen).compile()) as debugger:
        debugger.start({"log": []}, config)
        debugger.run()
        answered = debugger.answer({"log": []})
        for _ in range(2):
            assert isinstance(debugger.run().error, GraphRecursionError)
            debugger.goto(answered.checkpoint_id)
    assert seen == plain * 2


@pytest.mark.parametrize("engine", ["v1", "v2"])
def test_a_forked_agent_apologises_at_the_same_step(engine: str) -> None:
    graph, config = agent(engine, scripted([SIX_SEVENS])), {"recursion_limit": 6}
    expected = graph.invoke(ask(), config)
    assert "need more steps" in expected["messages"][-1].text
    with Debugger(graph) as debugger:
        for stop in [debugger.start(ask(), config), *walk(debugger.step)][:-1]:
            question = debugger.goto(stop.checkpoint_id).values["messages"][0]
            debugger.edit_message(question.id, question.text)
            assert comparable(debugger.run().values) == comparable(expected)
