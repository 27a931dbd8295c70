import pytest

from loopscope.loops.designs import default_input, to_design
from loopscope.targets.target import Target, design_target
from loopscope.view.session import Preferences
from loopscope.view.sessions import Sessions


@pytest.fixture
def sessions(tmp_path):
    sessions = Sessions(tmp_path / "runs.sqlite")
    yield sessions
    sessions.close_all()


@pytest.fixture
def begin(sessions):
    """Starts a session from design options, or from a graph and its input."""

    def begin(graph=None, input=None, **options):
        target = Target(graph, "graph") if graph else design_target(to_design(options))
        return sessions.start(target, Preferences(), input or default_input(target.design), {}, None)

    return begin
