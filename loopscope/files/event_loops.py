"""An event loop serves all of a program's requests, so nothing of ours may wait or use the disk on one."""

import sys


def is_on_a_loop() -> bool:
    asyncio = sys.modules.get("asyncio")
    return bool(asyncio and asyncio._get_running_loop())
