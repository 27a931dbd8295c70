"""A program gets what it would have got without Loopscope, and what is stored is what its graphs did."""

import json
import os
import sys
from contextlib import closing

import pytest
from support.parity_cases import CASES
from support.programs import ROOT, finish, recorded, start_attached, stored_runs
from support.runtimes import WORKERS, can_run, venv_of

from loopscope.analysis.finding import faults_among
from loopscope.analysis.findings import Findings
from loopscope.debugger.commands import Control
from loopscope.programs.program import Program
from loopscope.sources.origin import origin_of
from loopscope.sources.own_runs import OwnRuns
from loopscope.values.plain import plain

ENVIRONMENT = {"PYTHONPATH": os.pathsep.join([str(ROOT / "tests"), str(ROOT)]), "PYTHONHASHSEED": "1"}
# Those that some of the cases are built to have.
BUILT_IN_FAULTS = {
    ("changed_in_place", "b"),
    ("conflicting_writes", "a, b"),
    ("cycle_without_progress", "spin"),
    ("no_checkpointer", "__start__"),  # a subgraph with a thread id of its own
    ("repeated_tool_call", "model"),
}


def command_for(runtime):
    python = sys.executable if runtime == "worker" else venv_of(runtime) / "bin" / "python"
    return [python, "-m", "support.program_cases", *(name for name in CASES if can_run(runtime, name))]


def seen(output):
    return {name: one["seen"] for name, one in json.loads(output).items()}


def faults_of(runs):
    found = set()
    for run, history in runs:
        if history.order:
            history.use_shape(origin_of(run).shape)
            found |= {(one.code, one.node) for one in faults_among(Findings(history).at(history.head()))}
    return found


@pytest.mark.slow
@pytest.mark.parametrize("stack", WORKERS)
def test_every_way_to_call_a_graph_gives_the_same_and_is_stored_as_it_ran(stack, tmp_path):
    db, options = tmp_path / "runs.sqlite", {"env": {**os.environ, **ENVIRONMENT}, "cwd": tmp_path}
    alone, attached = finish(command_for(stack), **options), recorded(db, *command_for(stack), **options)
    assert (alone.returncode, attached.returncode) == (0, 0), attached.stderr
    assert seen(attached.stdout) == seen(alone.stdout)
    assert attached.stderr.splitlines()[:-1] == alone.stderr.splitlines()

    calls, runs = json.loads(attached.stdout), stored_runs(db)
    assert len(runs) >= len(calls)
    assert [run.name for run, _ in runs if "Recording stopped" in origin_of(run).unfinished] == []
    steps = {step.id: (history, step) for _, history in runs for step in history.order}
    for name, call in calls.items():
        for id, namespace, parent, values in call["checkpoints"]:
            if id not in steps and "rewound" in name:  # an edit that no call went on from
                continue
            history, step = steps[id]
            assert step.namespace == namespace, name
            assert step.parent == parent or "durability exit" in name, name
            shown = plain(history.snapshot(step).values)
            assert {key: shown.get(key) for key in values} == values or name.startswith("change_in_place"), (
                name
            )
    if stack == "worker":
        assert [one for one in faults_of(runs) - BUILT_IN_FAULTS if one[0] != "out_of_steps"] == []
    threads = [origin_of(run).thread_id or "" for run, _ in runs]
    assert [name for name in calls if "turns, with a" in name and threads.count(name) > 1] == []


class Stepper(Program):
    """Steps into each run as soon as it is held."""

    stops = 0

    def note(self, run):
        super().note(run)
        if run.is_open and not run.state.busy:
            self.stops += 1
            control = Control("into", run.state.stop.checkpoint_id)
            run.send(control, run.state.revision)


@pytest.mark.slow
@pytest.mark.parametrize("stack", ["worker", *WORKERS[1:2]])
def test_and_so_it_does_when_every_step_is_held(stack, tmp_path, monkeypatch, caplog):
    monkeypatch.chdir(tmp_path)
    program = Stepper(OwnRuns(tmp_path / "runs.sqlite"), pause=True, has_page=True, say=lambda text: None)
    # Subgraphs side by side are stepped one at a time, which takes a user to choose between them.
    words = [word for word in command_for(stack) if "parallel" not in str(word) and "_tools" not in str(word)]
    alone = finish(words, env={**os.environ, **ENVIRONMENT})
    with closing(program):
        output, _ = start_attached(program, *words, env=ENVIRONMENT).communicate(timeout=240)
    assert seen(output) == seen(alone.stdout)
    assert program.stops > 2 * len(json.loads(output))
    assert caplog.text == ""
