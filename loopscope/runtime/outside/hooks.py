"""Puts all the hooks of this package in place, once for a process."""

import sys
from functools import cache

from loopscope.compat.patches import ability
from loopscope.files.sources import is_library_file
from loopscope.runtime.outside import chance, clients, clock, methods, unrecordable


@cache
def listen() -> None:
    with ability("The clock, uuid4 and random are not recorded, so a replay gets new values from them."):
        _rebind([*clock.listen(), *chance.listen()])
    for module in (clients, methods, unrecordable):
        module.listen()


def _rebind(hooks: list[clock.Hook]) -> None:
    """For the user's modules that have run `from time import time` already."""
    by_real = {id(hook.real): hook for hook in hooks}
    for module in list(sys.modules.values()):
        names = vars(module) if type(module) is type(sys) else {}
        if isinstance(file := names.get("__file__"), str) and not is_library_file(file):
            names.update({name: by_real[id(one)] for name, one in list(names.items()) if id(one) in by_real})
