"""The presets, and through them the command line, stored runs and recordings."""

import json

import pytest
from support.graph_designs import END, START, design, path, texts
from support.replays import finish
from support.running import cli
from support.runtimes import WORKERS, venv_of

import loopscope
from loopscope.analysis.compare import Side, compare
from loopscope.designs.designs import default_input, design_json, to_design
from loopscope.designs.graph.presets import GRAPH_PRESETS
from loopscope.designs.graph.problems import problems_of
from loopscope.drivers.in_process import use_graph

LAST_WORDS = {
    "Router": "Lima: 22 °C and cloud.",
    "Supervisor with two agents": "The product is 42.\nThe forecast for Oslo is 4 °C and sleet.",
    "Map-reduce": "Here is what I found.\n\nA superstep runs",
    "Draft and review": "A checkpoint is a graph's state, saved between two steps.",
    "Approval gate": "Drafted an email of 5 words to sam@example.com",
}


def preset(title):
    return to_design(GRAPH_PRESETS[title])


def steps_of(result):
    assert result.status == 0, result.err
    return [json.loads(line) for line in result.out.splitlines()]


@pytest.mark.parametrize("title", GRAPH_PRESETS)
def test_a_preset_runs_with_no_finding_and_its_recording_replays(title, project):
    project({"design.json": design_json(preset(title))})
    end = steps_of(cli("run", "design.json", "--answer", "yes", "--json", "--record", "run.json"))[-1]
    assert (end["reason"], end["findings"], problems_of(preset(title))) == ("finished", [], [])
    assert end["values"]["messages"][-1]["content"].startswith(LAST_WORDS[title])
    assert cli("replay", "run.json").out.startswith("same")


@pytest.mark.parametrize("title", ["Supervisor with two agents", "Map-reduce", "Draft and review"])
def test_a_presets_second_turn_starts_afresh(title):
    question = default_input(preset(title))
    with loopscope.Debugger(loopscope.build(preset(title))) as debugger:
        first = finish(debugger, question).values
        debugger.send(question)
        second = debugger.run().values
    assert texts(second) == texts(first) * 2
    assert {**second, "messages": 0} == {**first, "messages": 0}


@pytest.mark.parametrize(
    ("title", "question", "answer", "said"),
    [
        ("Router", "What is 8 / 2?", None, "The quotient is 4."),
        ("Router", "Tell me a joke", None, "Sorry, I help only"),
        ("Supervisor with two agents", "Tell me a joke", None, "I am a scripted model"),
        ("Approval gate", None, "no", "I sent nothing."),
    ],
)
def test_a_presets_other_branches_run_too(title, question, answer, said):
    with loopscope.Debugger(loopscope.build(preset(title))) as debugger:
        stop = finish(debugger, default_input(preset(title), question), answers=[answer])
        assert texts(stop.values)[-1].startswith(said)


def test_a_replay_names_the_node_of_a_changed_condition(project):
    text = design_json(preset("Draft and review"))
    project({"design.json": text, "changed.json": text.replace("score < 4", "score < 2")})
    cli("run", "design.json", "--record", "run.json")
    difference = json.loads(cli("replay", "run.json", "--target", "changed.json", "--json").out)
    assert (difference["same"], difference["node"], difference["kind"]) == (False, "count", "route")


def test_compare_finds_where_two_runs_of_a_design_part():
    gate = preset("Approval gate")
    with loopscope.Debugger(loopscope.build(gate)) as yes, loopscope.Debugger(loopscope.build(gate)) as no:
        finish(yes, default_input(gate), answers=["yes"])
        finish(no, default_input(gate), answers=["no"])
        parting = compare(*(Side(one._run.history, one._run.here) for one in (yes, no))).parting
    assert (parting.difference.node, parting.difference.kind) == ("approve", "state")


def test_a_default_is_known_without_asking_the_graph():
    shape = use_graph(loopscope.build(preset("Draft and review"))).shape
    assert (shape.channels["score"].computed, shape.channels["score"].empty) == (False, 0)


def test_a_stored_run_is_read_without_its_graph(project):
    project({"design.json": design_json(preset("Supervisor with two agents"))})
    end = steps_of(cli("run", "design.json", "--db", "runs.sqlite", "--json"))[-1]
    stored = steps_of(cli("inspect", "runs.sqlite", "--thread", end["thread_id"], "--json"))[-1]
    assert stored["values"] == end["values"]


@pytest.mark.parametrize("stack", [name for name in WORKERS if name != "worker"])
def test_a_design_runs_on_each_supported_release(stack, project):
    options = json.loads(design_json(preset("Map-reduce")).replace("create_agent", "explicit"))
    project({"design.json": json.dumps(options)})
    end = steps_of(cli("run", "design.json", "--python", venv_of(stack), "--json"))[-1]
    assert end["values"]["messages"][-1]["content"].startswith(LAST_WORDS["Map-reduce"])


def test_a_condition_is_not_explained_by_the_rules_of_an_agent_loop(project):
    edges = [
        *path(START, "model"),
        {"from": "model", "cases": [{"when": "False", "to": "model"}], "else": END},
    ]
    project({"design.json": design_json(design([{"name": "model", "type": "model"}], edges))})
    assert "-> end: the router route_after_model of model chose END" in cli("run", "design.json").out


def test_the_command_line_names_what_an_unfinished_design_lacks(project, tmp_path):
    project({"design.json": design_json(design([{"name": "a", "type": "set"}], path(START, "a")))})
    for words in (["run"], ["export", "-o", "out.py"]):
        result = cli(*words, "design.json")
        assert (result.status, "Node a: It has no way out." in result.err) == (2, True)
    assert not (tmp_path / "out.py").exists()
