import os
import sys

import pytest
from support.running import write_files


@pytest.fixture
def project(tmp_path, monkeypatch):
    """Writes files into an empty working folder. What loading them changes in the process is undone."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    before = dict(os.environ)
    yield lambda files: write_files(tmp_path, files)
    for name in set(os.environ) - set(before):
        del os.environ[name]
