"""The variables that make every Python process of a program report to Loopscope. Standard library only."""

import os
from collections.abc import Mapping

from loopscope.files.paths import PACKAGE
from loopscope.model.program_messages import CHANNEL_VARIABLE

_SITE = str(PACKAGE / "runtime" / "attach" / "site")


def attaching_variables(environment: Mapping[str, str], channel: str) -> dict[str, str]:
    own = environment.get("PYTHONPATH", "")
    others = [entry for entry in own.split(os.pathsep) if entry != _SITE] if own else []
    return {"PYTHONPATH": os.pathsep.join([_SITE, *others]), CHANNEL_VARIABLE: channel}
