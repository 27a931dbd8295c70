"""The stepping machine alone. Each test is a script: give this control, expect this stop and these nodes.

A stop is named by what is next there. `!` marks a breakpoint, and `show` is a move on the timeline.
"""

from support.toy_run import ToyRun

from loopscope.debugger import machine

CHAIN = ["a", "b", "c"]
NESTED = ["a", {"sub": ["x", "y", "z"]}, "b"]
DEEP = [{"top": ["a", {"sub": ["x"]}, "b"]}, "last"]
SIDE_BY_SIDE = [{"p": ["x", "y"], "q": ["x", "y"]}, "last"]


def play(run, *script):
    for control, stop, *nodes in script:
        before = len(run.ran)
        if control == "show":
            run.show(stop)
            continue
        verb, _, ahead = control.partition(" ")
        run.give(verb, ahead=ahead == "ahead")
        reached = run.name(run.at.step) + "!" * (run.at.reason == "breakpoint")
        assert (control, reached, run.ran[before:]) == (control, stop, nodes)


def test_step_runs_one_superstep_and_nothing_at_the_end():
    play(ToyRun(CHAIN), ("step", "b", "a"), ("step", "c", "b"), ("step", "end", "c"), ("step", "end"))


def test_step_goes_over_a_subgraph_and_into_enters_it():
    play(ToyRun(NESTED), ("step", "sub", "a"), ("step", "b", "sub/x", "sub/y", "sub/z"))
    play(ToyRun(NESTED), ("into", "sub", "a"), ("into", "sub/x"), ("into", "sub/y", "sub/x"))


def test_out_climbs_one_level_and_does_nothing_at_the_root():
    play(
        ToyRun(DEEP),
        ("into", "top/a"),
        ("step", "top/sub", "top/a"),
        ("into", "top/sub/x"),
        ("out", "top/b", "top/sub/x"),
        ("out", "last", "top/b"),
        ("out", "last"),
    )


def test_over_recorded_steps_the_controls_stop_where_they_did_live():
    run = ToyRun(DEEP)
    run.give("continue")
    play(
        run,
        ("show", "top"),
        ("into", "top/a"),
        ("step", "top/sub"),
        ("into", "top/sub/x"),
        ("step", "top/sub/end"),
        ("step", "top/b"),
        ("out", "last"),
        ("step", "end"),
    )


def test_continue_stops_at_the_same_breakpoint_again_after_back():
    play(
        ToyRun(CHAIN, {"c"}),
        ("continue", "c!", "a", "b"),
        ("show", "b"),
        ("continue", "c!"),
        ("continue", "end", "c"),
    )


def test_continue_from_the_start_stops_at_each_recorded_breakpoint_and_then_runs_on():
    play(
        ToyRun(NESTED, {"sub/y", "b"}),
        ("continue", "sub/y!", "a", "sub/x"),
        ("continue", "b!", "sub/y", "sub/z"),
        ("show", "a"),
        ("continue", "sub/y!"),
        ("continue", "b!"),
        ("continue", "end", "b"),
    )


def test_out_from_an_earlier_step_moves_over_what_is_recorded_and_then_finishes_the_subgraph():
    play(
        ToyRun(NESTED),
        ("step", "sub", "a"),
        ("into", "sub/x"),
        ("step", "sub/y", "sub/x"),
        ("step", "sub/z", "sub/y"),
        ("show", "sub/y"),
        ("out", "b", "sub/z"),
    )


def test_step_over_a_half_run_subgraph_meets_its_breakpoints_and_runs_only_the_rest():
    run = ToyRun(NESTED, {"sub/y"})
    play(run, ("continue", "sub/y!", "a", "sub/x"), ("show", "sub"), ("step", "sub/y!"), ("show", "sub"))
    run.breakpoints.clear()
    play(run, ("step", "b", "sub/y", "sub/z"))


def test_stepping_one_subgraph_holds_the_one_beside_it():
    play(
        ToyRun(SIDE_BY_SIDE),
        ("into", "p/x"),
        ("step", "p/y", "p/x"),
        ("step", "p/end", "p/y"),
        ("step", "q/x"),
        ("out", "last", "q/x", "q/y"),
    )


def test_a_breakpoint_that_is_set_during_a_pause_holds_the_subgraph_beside_the_shown_one():
    run = ToyRun(SIDE_BY_SIDE)
    play(run, ("into", "p/x"))
    run.breakpoints |= {"p/x", "q/x"}
    play(run, ("continue", "q/x!", "p/x"), ("continue", "end", "q/x", "p/y", "q/y", "last"))


def test_a_click_that_was_ahead_of_the_page_does_not_pass_a_breakpoint():
    run = ToyRun(CHAIN, {"c"})
    play(run, ("step", "b", "a"), ("step ahead", "c", "b"), ("step ahead", "c!"), ("continue ahead", "c!"))
    assert machine.NOT_SEEN in run.at.note
    play(run, ("step", "end", "c"))


def test_no_control_retries_a_failure():
    run = ToyRun(CHAIN, failing={"b"})
    play(run, ("continue", "b", "a", "b"), ("show", "a"), ("continue", "b"), ("continue", "b"), ("step", "b"))
    assert run.at.note == machine.FAILED


def test_into_shows_a_failed_subgraph_and_runs_nothing():
    run = ToyRun(NESTED, failing={"y"})
    play(run, ("continue", "sub", "a", "sub/x", "sub/y"), ("into", "sub/x"), ("out", "sub"))
    assert run.at.reason == "error"


def test_with_a_refusal_a_control_moves_and_runs_nothing():
    run = ToyRun(CHAIN)
    play(run, ("step", "b", "a"), ("show", "a"))
    run.give("continue", refusal="Not now")
    assert (run.name(run.at.step), run.at.note, run.ran) == ("b", "Not now", ["a"])


def test_the_cap_counts_steps_in_a_row_and_not_side_by_side(monkeypatch):
    monkeypatch.setattr(machine, "STEP_CAP", 6)
    wide = ToyRun([{f"s{number}": ["x"] for number in range(10)}, *"abcdef"])
    wide.give("continue")
    assert (wide.at.reason, wide.name(wide.at.step), len(wide.ran)) == ("step_cap", "d", 13)
    wide.give("continue", ahead=True)
    assert len(wide.ran) == 13
