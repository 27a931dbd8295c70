"""No false "same", no false difference and no real effect, for runs that were stepped or attached."""

import os
import sys

import pytest
from support.fake_model import ask
from support.programs import ROOT
from support.programs import recorded as under_exec
from support.random_agents import random_graph
from support.replays import recorded, without_effects
from support.running import cli

from loopscope.recordings import reader

SEEDS = [*range(12), *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(12, 80))]


def check(path, url, seed):
    assert reader.load(path).unrecorded() == []
    assert without_effects(path, random_graph(url, seed)[0]) is None
    graph, node, _ = random_graph(url, seed, change=True)
    found = without_effects(path, graph)
    assert (*found.path, found.node)[0] == node


@pytest.mark.parametrize("seed", SEEDS)
def test_stepped(seed, url, path):
    check(recorded(random_graph(url, seed)[0], path, ask()), url, seed)


@pytest.mark.slow
@pytest.mark.parametrize("seeds", [range(100, 108), pytest.param(range(108, 160), marks=pytest.mark.slow)])
def test_attached(seeds, url, path):
    database, environment = (
        path.with_name("runs.sqlite"),
        {**os.environ, "PYTHONPATH": os.pathsep.join([str(ROOT), str(ROOT / "tests")])},
    )
    under_exec(
        database, sys.executable, "-m", "support.random_agents", url, *map(str, seeds), env=environment
    )
    for seed in seeds:
        assert cli("record", f"seed {seed}", "--db", database, "-o", path).status == 0
        check(path, url, seed)
