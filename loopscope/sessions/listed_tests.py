"""Saves runs from the list as tests: the newest branch of each, under a name that is still free."""

from collections.abc import Collection, Mapping
from itertools import count

from loopscope.recordings.saving_a_test import RegressionTest, zipped
from loopscope.sessions.protocol import SavedTest
from loopscope.sessions.registry import Registry
from loopscope.sessions.saved_tests import plan_test, regression_test


def plan_test_of_run(registry: Registry, thread_id: str, taken: Collection[str]) -> SavedTest:
    with registry.borrowed(thread_id) as session:
        at = session.history.head().id
        first = regression_test(session, at, None)
        names = (first.name + f"_{number}" * (number > 1) for number in count(1))
        free = (
            one for one in names if one not in taken and not RegressionTest(first.recording, one).existing()
        )
        return plan_test(session, at, next(free))


def save_test_of_run(registry: Registry, thread_id: str, name: str) -> None:
    _test_of_run(registry, thread_id, name).save(replacing=[])


def zipped_tests_of_runs(registry: Registry, names: Mapping[str, str]) -> bytes:
    """`names` has the test's name for each run's id."""
    return zipped(_test_of_run(registry, thread_id, name) for thread_id, name in names.items())


def _test_of_run(registry: Registry, thread_id: str, name: str) -> RegressionTest:
    with registry.borrowed(thread_id) as session:
        return regression_test(session, session.history.head().id, name)
