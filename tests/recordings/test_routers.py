"""A router's calls are never made in a replay: not at the start, and not for an edit."""

import pytest
from support import routing_graphs
from support.replays import difference, saved
from support.runtimes import debugger_in


@pytest.mark.parametrize(
    ("runtime", "name", "wanted"),
    [("in-process", "plain", "a"), ("in-process", "asynchronous", "send"), ("oldest", "plain", "send")],
)
def test_no_tool_of_a_router_runs(runtime, name, wanted, shared_workers, tmp_path):
    notes, path = tmp_path / "notes.txt", tmp_path / "run.json"
    with debugger_in(runtime, shared_workers, getattr(routing_graphs, name)) as debugger:
        debugger.start({"x": {"notes": str(notes), "wanted": "first"}})
        debugger.step()
        debugger.edit_state({"x": {"notes": str(notes), "wanted": wanted}})
        assert debugger.run().values["out"] == ["a" if wanted == "a" else "sent"]
        made = notes.read_text()
        assert difference(saved(debugger, path), debugger) is None
    assert notes.read_text() == made
