import itertools

import pytest
from langgraph.prebuilt import create_react_agent
from support.loaded import shape_of
from support.running import comparable, edges_of, outcome

import loopscope
from loopscope.designs.designs import default_input
from loopscope.designs.scenarios import SCENARIOS
from loopscope.designs.spec import DEFAULT_SCHEMA
from loopscope.diagram.topology import topology
from loopscope.runtime.parts import hooks, tools
from loopscope.runtime.parts.scripted import ScriptedModel

TOGGLES = list(itertools.product([False, True], [False, True], [False, True], ["v1", "v2"], [False, True]))


def toggled(pre, post, structured, version, direct, **more):
    return loopscope.LoopSpec(
        pre_model_hook="trim" if pre else None,
        post_model_hook="policy" if post else None,
        structured_output=structured,
        version=version,
        return_direct=["weather"] * direct,
        **more,
    )


@pytest.mark.parametrize(("pre", "post", "structured", "version", "direct"), TOGGLES)
def test_drawing_and_stepped_run_equal_create_react_agent(pre, post, structured, version, direct):
    spec = toggled(pre, post, structured, version, direct)
    weather = tools.weather.model_copy(update={"return_direct": direct})
    theirs = create_react_agent(
        ScriptedModel(script=SCENARIOS["parallel"].script),
        [tools.multiply, tools.divide, weather, tools.lookup, tools.send_email],
        pre_model_hook=hooks.trim_hook(12) if pre else None,
        post_model_hook=hooks.policy_hook([]) if post else None,
        response_format=DEFAULT_SCHEMA if structured else None,
        version=version,
    )
    ours = loopscope.build(spec)
    drawn = {
        (edge.source, edge.target, edge.kind == "conditional") for edge in topology(shape_of(ours)).edges
    }
    assert drawn == edges_of(theirs)

    tasks, expected = outcome(theirs, default_input(spec))
    with loopscope.Debugger(ours) as debugger:
        stop, ran = debugger.start(default_input(spec)), []
        while stop.reason == "step":
            ran += stop.next
            stop = debugger.step()
        assert ran == tasks
        if version == "v1" and post:
            assert (type(stop.error).__name__, str(stop.error)) == expected == ("KeyError", "'tools'")
        else:
            assert {key: comparable(stop.values)[key] for key in expected} == expected


@pytest.mark.parametrize("scenario", ["parallel", "rounds", "long_conversation", "mixed_batch"])
@pytest.mark.parametrize("toggles", TOGGLES)
def test_explicit_engine_agrees_with_prebuilt(toggles, scenario):
    pre, post, structured, version, direct = toggles
    explicit = toggled(*toggles, engine="explicit", scenario=scenario)
    # Where prebuilt crashes, the explicit engine must do what its v2 does.
    prebuilt = toggled(pre, post, structured, "v2" if post else version, direct, scenario=scenario)
    tasks, state = outcome(loopscope.build(explicit), default_input(explicit))
    their_tasks, expected = outcome(loopscope.build(prebuilt), default_input(prebuilt))
    assert state["messages"] == expected["messages"]
    assert state.get("structured_response") == expected.get("structured_response")
    if not (post and version == "v1"):
        assert tasks == ["model" if task == "agent" else task for task in their_tasks]
