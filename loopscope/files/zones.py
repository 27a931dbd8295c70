"""Time zones, as the variable TZ names them."""

import os
import time
from contextlib import suppress
from functools import cache
from pathlib import Path


def zone_of_the_process() -> str:
    return os.environ.get("TZ") or zone_of_the_machine()


@cache
def zone_of_the_machine() -> str:
    """One whose name is unknown is given by its present distance from UTC, which TZ counts westward."""
    with suppress(OSError):
        if name := str(Path("/etc/localtime").readlink()).partition("zoneinfo/")[2]:
            return name
    now = time.localtime()
    hours, minutes = divmod(abs(now.tm_gmtoff) // 60, 60)
    return f"<{now.tm_zone}>{'-' if now.tm_gmtoff > 0 else '+'}{hours}:{minutes:02}"
