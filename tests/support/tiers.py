"""Decides which tests `make test` runs, and which it leaves to `make test-slow`.

A test is slow if it is marked so, runs on another release or in each kind of worker, or needs a server:
Postgres or `langgraph dev`.
Of the tests in Chromium, only those marked `journey` are quick. Of a test marked `matrix`, only the first
case is.
"""

import pytest
from support.runtimes import WORKERS
from support.stacks import STACKS


def mark_slow_tests(items):
    first_cases = {}
    for item in items:
        is_a_further_case = first_cases.setdefault(item.function, item) is not item
        if (
            _needs_more_than_python(item)
            or ("browser" in item.fixturenames and not item.get_closest_marker("journey"))
            or (is_a_further_case and item.get_closest_marker("matrix"))
        ):
            item.add_marker(pytest.mark.slow)


def _needs_more_than_python(item):
    case = item.callspec.params if hasattr(item, "callspec") else {}
    return (
        case.get("runtime") in WORKERS
        or case.get("stack") in STACKS
        or not {"postgres_server", "shared_agent_server"}.isdisjoint(item.fixturenames)
        or "postgres" in item.name.partition("[")[2]  # its fixture asks for the server only in this case
    )
