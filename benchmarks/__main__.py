import argparse
import tempfile
from pathlib import Path

from benchmarks import (
    agent_server,
    attaching,
    calls,
    following,
    page,
    replaying,
    run_list,
    stepping,
    storage,
    worker,
)

GROUPS = {
    one.__name__: one
    for one in (
        page.clicking,
        page.editing,
        calls.reading_calls,
        stepping.stepping,
        attaching.attaching,
        replaying.replaying,
        worker.worker,
        worker.starting,
        storage.opening,
        agent_server.served,
        storage.listing,
        storage.searching,
        run_list.browsing,
        storage.showing,
        following.following,
        page.painting,
        page.memory,
    )
}

parser = argparse.ArgumentParser("python -m benchmarks")
parser.add_argument("--only", choices=GROUPS, action="append")
chosen = parser.parse_args().only or GROUPS
print("| What | Measured | Baseline | Ratio | Target | |\n|---|---|---|---|---|---|")
for name in chosen:
    with tempfile.TemporaryDirectory() as folder:
        for figure in GROUPS[name](Path(folder)):
            print(figure, flush=True)
