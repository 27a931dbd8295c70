"""A stepped run ends as a plain invoke does, in state, side effects and error. A sound one has no fault."""

import random
from typing import Any

import pytest
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.errors import GraphRecursionError
from langgraph.types import Command, interrupt
from support.fake_model import SIX_SEVENS, ask, scripted
from support.parity_cases import (
    CASES,
    Case,
    Counting,
    comparable,
    counting_down,
    failure,
    graph_after_a_plain_run,
    graph_of,
    invoked,
    named,
    random_graph,
    unexpected_faults,
)
from support.runtimes import WORKERS, seeded
from support.small_graphs import agent, walk, wired

from loopscope import Debugger, LoopscopeError, Stop
from loopscope.values.plain import plain as as_json

COMMANDS = ("step", "run", "step_into")


def stepped(case: Case, command: str, name: Any, effects: list[Any]) -> Any:
    with Debugger(case.graph) as debugger:
        stop = debugger.start(case.input, case.config, case.context)
        if stop.reason == "step":
            stop = walk(getattr(debugger, command))[-1]
        assert unexpected_faults(name, debugger.findings(), effects) == []
        if stop.error:
            return failure(stop.error)
        return comparable(output_of(case, stop))


def output_of(case: Case, stop: Stop) -> Any:
    assert stop.reason == "finished"
    values, shown = stop.values, case.graph.output_channels
    # invoke leaves private keys out, and a debugger shows them.
    return (
        {key: value for key, value in values.items() if key in shown} if isinstance(shown, list) else values
    )


@pytest.mark.parametrize("command", COMMANDS)
@pytest.mark.parametrize("name", CASES)
def test_a_stepped_run_equals_a_plain_one(name: str, command: str) -> None:
    plain_effects, stepped_effects = [], []
    case = CASES[name](plain_effects)
    expected = invoked(case)
    assert (expected[0] if isinstance(expected, tuple) else None) is case.raises, expected
    assert stepped(CASES[name](stepped_effects), command, name, stepped_effects) == expected
    assert sorted(stepped_effects) == sorted(plain_effects)


@pytest.mark.parametrize("seed", range(40))
def test_a_stepped_random_graph_equals_a_plain_run(seed: int) -> None:
    plain_effects: list[str] = []
    expected = invoked(random_graph(seed, plain_effects))
    for command in COMMANDS:
        effects: list[str] = []
        assert stepped(random_graph(seed, effects), command, seed, effects) == expected
        assert sorted(effects) == sorted(plain_effects)


@pytest.mark.parametrize("name", [*CASES, *range(15)])
@pytest.mark.parametrize("runtime", WORKERS)
def test_a_run_that_is_stepped_through_a_worker_equals_a_plain_one_there(name, debug, notes) -> None:
    case, plain_effects, ending = named(name, []), notes(), notes()
    debug(graph_after_a_plain_run, name, plain_effects, ending).close()
    (expected,) = ending.read()
    for command in COMMANDS:
        with debug(graph_of, name, effects := notes()) as debugger:
            stop = debugger.start(case.input, case.config, case.context)
            if stop.reason == "step":
                stop = walk(getattr(debugger, command))[-1]
            ended = str(stop.error) if stop.error else as_json(comparable(output_of(case, stop)))
            assert unexpected_faults(name, debugger.findings(), effects.read()) == []
        assert ended == expected
        assert sorted(effects.read()) == sorted(plain_effects.read())


@pytest.mark.matrix
@pytest.mark.parametrize("edit", [False, True], ids=["rerun", "edit"])
@seeded(here=16, elsewhere=4)
def test_a_fork_that_changes_nothing_ends_as_the_first_run_did(seed: int, edit: bool, debug) -> None:
    case = random_graph(seed, [])
    with debug(graph_of, seed, []) as debugger:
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


@pytest.mark.matrix
@seeded(here=4, elsewhere=1)
@pytest.mark.parametrize("name", WANDERED)
def test_any_mix_of_commands_ends_as_a_plain_run_does(name: str, seed: int, tmp_path: Any, debug) -> None:
    chance, case = random.Random(f"{name} {seed}"), CASES[name]([])
    with debug(graph_of, name, [], db=tmp_path / "runs.sqlite") as debugger:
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
@pytest.mark.parametrize("steps", [0, 2, 4])
def test_the_recursion_budget_survives_a_fork(how: str, steps: int, tmp_path: Any, debug, notes) -> None:
    plain, seen, ending = notes(), notes(), notes()
    debug(graph_after_a_plain_run, "recursion_limit", plain, ending).close()
    with debug(counting_down, seen, db=tmp_path / "runs.sqlite") as debugger:
        stops = [debugger.start({"log": []}, {"recursion_limit": 5})]
        stops += [debugger.step() for _ in range(steps)]
        if how == "rerun":
            debugger.run()
            debugger.goto(stops[-1].checkpoint_id)
        elif how == "reopen":
            debugger.open(stops[0].thread_id)
        for _ in range(len(how.split()) * how.startswith("edit")):
            debugger.edit_state({"value": 1})
        before = len(seen)
        assert str(debugger.run().error) in ending.read()[0]
    assert seen.read()[:steps] + seen.read()[before:] == plain.read()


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
