import json
import shutil
import sys

import pytest
from support.fake_model import ask
from support.follow_graphs import Followed, keeps_an_error_as_its_history
from support.programs import finish
from support.running import cli
from support.server import ROOT
from support.spans import Shown


@pytest.fixture
def runs(tmp_path):
    return Followed(tmp_path, keeps_an_error_as_its_history(), ask("I am in \x1b[2JPorto"), ask("Where?")).db


def test_follow_prints_the_verdict_and_then_each_event_with_its_span(runs):
    done = cli("follow", "last", "PORTO", "--db", runs)
    verdict, _, origin, excerpt, *rest = done.out.splitlines()
    assert (done.status, done.err) == (0, "")
    assert verdict.startswith("At step 0, the user's input had it.")
    assert origin == "1  origin   step 0: The user's input had it."
    assert excerpt.strip() == "| I am in  [2JPorto"
    assert any(line.startswith("6  lost     step 5: The node shrink removed it") for line in rest)


def test_each_json_event_names_a_span_as_show_does(runs):
    done = cli("follow", "last", "porto", "--db", runs, "--json")
    events, spans = (
        list(map(json.loads, done.out.splitlines())),
        {one["id"]: one for one in Shown(runs).spans},
    )
    assert [one["event"] for one in events] == ["origin", "carried", "carried", "carried", "lost"]
    for event in events:
        assert {"event", "span", "kind", "name", "node", "step", "place", "excerpt"} <= event.keys()
        span = spans[event["span"]]
        assert (span["kind"], span["name"]) == (event["kind"], event["name"])
        assert span["step"] in (event["step"], None)
    assert (events[-1]["node"], events[-1]["place"]) == ("shrink", "state.messages")
    assert "in no request after step 5" in done.err


def test_a_text_that_is_nowhere_exits_with_1_and_bad_input_with_2(runs):
    nowhere = cli("follow", "last", "Lisbon", "--db", runs, "--json")
    assert (nowhere.status, nowhere.out) == (1, "") and "nowhere" in nowhere.err
    blank, unknown = cli("follow", "last", " ", "--db", runs), cli("follow", "zz", "Porto", "--db", runs)
    assert (blank.status, unknown.status) == (2, 2)
    assert "nothing to follow" in blank.err and "no thread or run 'zz'" in unknown.err


@pytest.mark.slow
def test_the_command_line_leads_from_a_wrong_answer_to_a_passing_test(tmp_path):
    agent = tmp_path / "freight.py"
    shutil.copy(ROOT / "tests/support/freight.py", agent)

    def loopscope(*words, status=0):
        done = finish([sys.executable, "-m", "loopscope", *words], cwd=tmp_path)
        assert done.returncode == status, done.stdout + done.stderr
        return [json.loads(line) for line in done.stdout.splitlines()] if "--json" in words else None

    def follow(text):
        return loopscope("follow", "last", text, "--json")

    right = "'1,290.25' in messages[-1].content"
    loopscope("run", "freight.py:graph", "--input", "How heavy?", "--record", "cargo.json", "--expect", right)
    assert loopscope("replay", "cargo.json", "--json", status=1)[0]["kind"] == "expectation"

    # A model computed the total. One of the numbers that it was sent has a rival in the same papers.
    total = follow("1325.75")[0]
    assert (total["event"], total["kind"], total["leads"][0]) == ("origin", "model", "512.5")
    booked = follow(total["leads"][0])
    [papers] = loopscope("show", "last", "--span", booked[0]["span"], "--json")
    assert "Weighed on the quay: 477.0 kg." in papers["output"]["content"]
    assert [one["place"] for one in follow("477.0") if one["kind"] == "model"] == ["request.messages"]

    chose = next(one["span"] for one in booked if one["place"] == "reply")
    prompt = "Report the weight of the cargo of one port, as the scales have it."
    samples = loopscope("try", "last", chose, "--system", prompt, "--samples", "2", "--json")
    assert [one["tool_calls"][0]["args"]["content"] for one in samples] == ["477.0 kg"] * 2

    agent.write_text(agent.read_text().replace("Report the weight of the cargo of one port.", prompt))
    loopscope("run", "freight.py:graph", "--input", "How heavy?", "--record", "cargo.json", "--expect", right)
    assert loopscope("replay", "cargo.json", "--json")[0]["same"]
