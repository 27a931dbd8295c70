from contextlib import closing

import pytest
from support.outside_graphs import Server


@pytest.fixture
def path(tmp_path):
    return tmp_path / "run.json"


@pytest.fixture(scope="module")
def url():
    with closing(Server()) as server:
        yield server.url
