"""The process that serves the page for `loopscope.attach()`, which starts it.

It reads the database's location from its stdin, and answers on its stdout. Its stdin ends with the program.
"""

import json
import sys
import time
from contextlib import redirect_stdout

from loopscope.cli.exec import attached, page_of
from loopscope.model.errors import LoopscopeError
from loopscope.programs.api import LINGER_MINUTES


def main() -> None:
    location, answers = json.loads(sys.stdin.readline()), sys.stdout
    try:
        with (
            redirect_stdout(sys.stderr),
            attached(location, pause=False, has_page=True, says=False) as program,
            page_of(program, None, open_browser=False) as registry,
        ):
            print(json.dumps({"url": program.url, "channel": program.channel}), file=answers, flush=True)
            sys.stdin.read()
            ended = time.monotonic()
            program.ending = (
                f"Your program has ended. This page stays until {LINGER_MINUTES} minutes after you close it."
            )
            while (
                time.monotonic() - max(ended, registry.last_heard) < LINGER_MINUTES * 60
                or program.catalog.under_way
            ):
                time.sleep(5)
    except LoopscopeError as error:
        print(json.dumps({"error": str(error)}), file=answers, flush=True)


if __name__ == "__main__":
    main()
