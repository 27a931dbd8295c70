"""The page is sent a fault that ends the run."""

import pytest
from support.graph_faults import MISTAKES, inside, shopping
from support.tab import Tab

from loopscope.model.ranges import unpack


@pytest.mark.parametrize("is_inside", [False, True])
@pytest.mark.parametrize("name", ["object", "router with a map"])
def test_a_step_shows_its_failure_though_the_next_one_was_never_stored(registry, begin, name, is_inside):
    builder = MISTAKES[name].build()
    graph, input = (inside(builder), {"total": 0}) if is_inside else (builder.compile(), shopping())
    tab = Tab(registry, begin(graph, input))
    while tab.state["place"]["reason"] == "step":
        tab.press("step")
    assert tab.step["status"] == "error"
    (item,) = unpack(tab.step["findings"])
    assert tab.value(item)["code"] == MISTAKES[name].code
