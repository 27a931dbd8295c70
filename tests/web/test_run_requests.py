"""What the list of runs asks of the server."""

import io
import json
import zipfile

import pytest
from support import desk, list_typedefs
from support.fake_model import ask

import loopscope
from loopscope import Debugger, LoopscopeError
from loopscope.sessions.registry import Registry
from loopscope.sources.own_runs import OwnRuns
from loopscope.web.runs.answers import answer
from loopscope.web.workspace import Workspace

ALL = {
    "place": "",
    "search": "",
    "faulty": False,
    "status": None,
    "graph": "",
    "order": "active",
    "ascending": False,
}


@pytest.fixture
def space(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for thread, question in (("a", "Order 1"), ("b", "Order 1"), ("c", "Order X")):
        with Debugger(desk.graph, tmp_path / "runs.sqlite") as debugger:
            debugger.start(ask(question), {"configurable": {"thread_id": thread}})
            debugger.run()
    registry = Registry(OwnRuns(tmp_path / "runs.sqlite"))
    yield Workspace(registry)
    registry.close_all()


def asked(space, do, **fields):
    return json.loads(answer(space, {"do": do, **fields}))


def test_the_browsers_types_are_those_of_the_python_records():
    assert list_typedefs.FILE.read_text(encoding="utf-8") == list_typedefs.source(), "run `make types`"


def test_a_run_that_is_in_use_is_kept_and_the_others_give_their_space_back(space):
    before = asked(space, "list", wanted=ALL, page=0)["bytes_used"]
    unlock = space.registry.runs.database.try_lock("b")
    kept = asked(space, "delete", ids=[run["id"] for run in asked(space, "all", wanted=ALL)])
    unlock()
    after = asked(space, "list", wanted=ALL, page=0)
    assert list(kept) == [row["id"] for row in after["page"]["rows"]] == ["b"]
    assert "driven elsewhere" in kept["b"] and after["bytes_used"] < before


def test_tests_get_names_that_are_free_and_replay(space, tmp_path):
    first = asked(space, "plan test", id="a", taken=[])
    asked(space, "save test", test={"id": "a", "name": first["name"]})
    names = [asked(space, "plan test", id="b", taken=taken)["name"] for taken in ([], ["order_1_2"])]
    assert [first["name"], *names] == ["order_1", "order_1_2", "order_1_3"]
    with pytest.raises(LoopscopeError, match="already, so nothing was saved"):
        asked(space, "save test", test={"id": "b", "name": "order_1"})
    assert "ends in an error" in " ".join(asked(space, "plan test", id="c", taken=[])["warnings"])
    assert space.registry.showing("a") is None
    loopscope.replay(tmp_path / first["paths"][0], graph=desk.graph)

    tests = [{"id": "b", "name": "fine"}, {"id": "c", "name": "fails"}]
    archive = zipfile.ZipFile(io.BytesIO(answer(space, {"do": "download tests", "tests": tests})))
    assert archive.namelist()[1::2] == ["tests/test_fine.py", "tests/test_fails.py"]


@pytest.mark.parametrize(
    ("request_", "cause"),
    [
        ({"do": "list", "wanted": {**ALL, "order": "number; DROP"}, "page": 0}, "does not understand"),
        ({"do": "list", "wanted": {**ALL, "place": "gone"}, "page": 0}, "has been closed"),
        ({"do": "list", "wanted": {**ALL, "search": "x" * 201}, "page": 0}, "at most 200 characters"),
        ({"do": "save test", "test": {"id": "a", "name": "../up"}}, "letters from a to z"),
        ({"do": "plan test", "id": "gone", "taken": []}, "not in this database"),
    ],
)
def test_a_bad_request_is_refused_with_its_cause(space, request_, cause):
    with pytest.raises(LoopscopeError, match=cause):
        answer(space, request_)
