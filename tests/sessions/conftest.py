import pytest
from support.loaded import design_target, target_of

from loopscope.designs.designs import default_input, to_design
from loopscope.sessions.registry import Registry
from loopscope.sessions.session import Preferences
from loopscope.sources.own_runs import OwnRuns


@pytest.fixture
def registry(tmp_path):
    registry = Registry(OwnRuns(tmp_path / "runs.sqlite"))
    yield registry
    registry.close_all()


@pytest.fixture
def begin(registry):
    """Starts a session from design options, or from a graph and its input."""

    def begin(graph=None, input=None, **options):
        target = target_of(graph) if graph else design_target(to_design(options))
        return registry.start(target, Preferences(), input or default_input(target.design), {}, None)

    return begin
