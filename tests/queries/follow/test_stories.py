"""Each kind of fault gives a short story that names its cause, in each kind of record."""

import sys

import pytest
from support.fake_model import ask
from support.follow_graphs import (
    Followed,
    forgets_its_list,
    keeps_an_error_as_its_history,
    links,
    reads_its_rules_once,
    thinks_aloud,
)
from support.programs import recorded
from support.server import ROOT

with_calls = pytest.mark.parametrize("kind", ["stepped", "recording"])


@pytest.mark.matrix
@with_calls
def test_a_summary_takes_away_what_the_state_still_has(kind, tmp_path):
    story = Followed(tmp_path, forgets_its_list(), ask("Go"), kind=kind)("Smoked  Paprika")
    assert "It is still in `shopping`, but in no request after step 7." in story.verdict
    assert links(story, "origin", "lost") == [
        "origin fake reply",
        "lost SummarizationMiddleware.before_model state.messages",
    ]
    assert "carried tools state.shopping" in links(story)


@pytest.mark.matrix
@with_calls
def test_a_loss_names_the_error_that_its_node_had_caught(kind, tmp_path):
    turns = ask("I am in Porto"), ask("Where am I?")
    follow = Followed(tmp_path, keeps_an_error_as_its_history(), *turns, kind=kind)
    story = follow("porto")
    assert story.verdict.startswith("At step 0, the user's input had it.")
    assert story.verdict.endswith(
        "Its call of the model fake had failed with TimeoutError: no answer in 30 s."
    )
    assert (story.events[-1].event, story.events[-1].name, story.events[-1].step) == ("lost", "shrink", 5)
    assert story.events[-1].excerpt == "I am in Porto"
    assert links(follow("no answer in 30 s"), "origin") == ["origin fake error"]
    assert links(follow("unavailable"), "origin") == ["origin shrink update"]


@pytest.mark.matrix
@with_calls
def test_what_was_read_once_is_still_sent_after_the_store_has_changed(kind, tmp_path):
    follow = Followed(tmp_path, reads_its_rules_once(), ask("Code?"), ask("And now?"), kind=kind)
    old, new = follow("tulip"), follow("crocus")
    assert links(old, "origin", "lost") == ["origin get store", "lost put store"]
    assert {"carried load.before_agent state.rules", "carried fake request.system_prompt x2"} < {*links(old)}
    assert old.verdict.endswith("replaced with one that lacks it. A model was still sent it after that.")
    assert new.verdict.endswith("It is in no request. It is in the store.")


def test_a_reply_that_is_not_stored_may_be_streamed_unless_it_has_the_tag(tmp_path_factory):
    plain, tagged = (
        Followed(tmp_path_factory.mktemp("run"), graph, ask())("tiresome")
        for graph in (thinks_aloud(), thinks_aloud("nostream"))
    )
    assert links(plain) == ["origin fake reply", "lost rate.before_model update", "carried fake stream"]
    assert "has no `nostream` tag. A caller that streams `messages` is sent its reply." in plain.verdict
    assert links(tagged) == links(plain)[:2]


@pytest.mark.slow
@pytest.mark.parametrize(("tags", "is_streamed"), [("", True), ("'nostream'", False)])
def test_a_programs_run_has_what_its_caller_was_streamed(tags, is_streamed, tmp_path):
    code = f"""
import sys
sys.path.insert(0, {str(ROOT / "tests")!r})
from support.follow_graphs import thinks_aloud
list(thinks_aloud({tags}).stream({ask()!r}, stream_mode="messages"))
"""
    assert recorded(tmp_path / "runs.sqlite", sys.executable, "-c", code).returncode == 0
    follow = Followed(tmp_path, None)
    said = "The caller was sent it in the stream `messages`, from rate.before_model. That model call has no"
    assert (said in follow("tiresome").verdict) == is_streamed
    assert links(follow("gladly"))[-1] == "carried fake stream"


def test_another_programs_database_tells_what_its_checkpoints_do(tmp_path):
    story = Followed(tmp_path, forgets_its_list(), ask("Go"), kind="checkpoints")("smoked paprika")
    assert links(story) == [
        "origin model update",
        "carried model state.messages",
        "carried tools state.shopping",
        "lost SummarizationMiddleware.before_model state.messages",
    ]
    assert "The request is not recorded." in story.verdict and "no request" not in story.verdict
    assert "it is unknown what models and tools were sent" in story.notes[0]


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["stepped", "recording", "checkpoints"])
def test_a_number_is_followed_across_sub_agents_and_files(kind, tmp_path):
    from support.freight import graph

    follow = Followed(tmp_path, graph, ask("How heavy?"), kind=kind)
    total, booked, weighed = follow("1325.750"), follow("512.5"), follow("477")
    [origin] = [one for one in booked.events if one.event != "carried"]
    assert (origin.step, origin.excerpt) == (3, "Booked for Oslo: 512.5 kg.")
    assert "the tool manifest" in origin.sentence.lower() and len(origin.graphs) == 1
    assert [one.event for one in weighed.events if one.event != "carried"] == ["origin", "lost"]
    assert (weighed.events[-1].kind, weighed.events[-1].place) == ("graph", "result")
    if kind != "checkpoints":
        assert "had not been sent it. It may have computed it" in total.verdict
        assert total.leads == ("512.5", "813.25")
        assert {"carried task result", "carried read_file result"} < {*links(booked)}
        assert "It was sent to a model twice, and repeated in no reply." in weighed.verdict
